//! The organization's OpenID Connect provider.

use axum::extract::State;
use maud::{Markup, html};
use rookery_accounts::{Accounts, oidc};
use rookery_common::error::Result;
use rookery_protocol::oidc::{Provider, ProviderChange};

use crate::console::Page;
use crate::console::parts::checkbox;
use crate::console::visit::{Fields, Visit, seen, unknown_action};

pub async fn page(State(accounts): State<Accounts>, mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(async |visit, action| act(&accounts, visit, action).await).await;
    let provider = oidc::settings(&accounts, &admin).await?;
    let set = provider.as_ref();
    let own_url = oidc::redirect_url(&accounts, Some(&visit.me.org));
    super::framed(
        &visit,
        html! {
            @if let Some(url) = set.and_then(|set| set.trial_url.as_ref()) {
                .notice role="status" {
                    p { "Single sign-on is required, so your changes wait until you have signed in with them. The settings below are still in effect." }
                    p { a href=(url) { "Sign in with the new settings" } }
                }
            }
            .session {
                (visit.form("card padded stack", fields(&visit, set)))
                aside aria-label="Help" {
                    p { "Let people sign in through an OpenID Connect provider. Register this redirect URL there:" }
                    pre.copyable { (own_url) }
                    @if let Some(set) = set.filter(|set| set.redirect_url != own_url) { p.hint { "The present client stays with " code { (set.redirect_url) } "." } }
                    p.hint { "To require it, first sign in through it yourself." }
                }
            }
        },
    )
}

/// After a refused Save they hold all that was typed, so that the next one does not drop the secret.
fn fields(visit: &Visit, set: Option<&Provider>) -> Markup {
    let shown = match set {
        _ if visit.has_failed() => typed(&visit.form),
        Some(set) => ProviderChange {
            issuer: set.issuer.clone(),
            client_id: set.client_id.clone(),
            client_secret: None,
            required: set.required,
            trust_email: set.trust_email,
            hosted_domain: set.hosted_domain.clone(),
        },
        None => typed(&Fields::default()),
    };
    html! {
        (seen(&in_effect(set)))
        label { span { "Issuer" } input name="issuer" type="url" required placeholder="https://accounts.example.com" value=(shown.issuer); }
        label { span { "Client id" } input name="client_id" required value=(shown.client_id); }
        label { span { "Client secret" } input name="client_secret" type="password" autocomplete="off" value=[shown.client_secret] placeholder=[set.filter(|set| set.has_secret).map(|_| "unchanged")]; }
        label { span { "Google Workspace domain, to admit no other account" } input name="hosted_domain" value=[shown.hosted_domain]; }
        (checkbox("Believe unverified addresses, because nobody can choose their own there", "trust_email", "1", shown.trust_email))
        (checkbox("Require it, and refuse passwords", "required", "1", shown.required))
        .actions {
            button.primary name="action" value="save" { "Save" }
            @if set.is_some() { button.danger name="action" value="remove" data-confirm="Stop using single sign-on?" { "Remove" } }
        }
    }
}

fn typed(form: &Fields) -> ProviderChange {
    ProviderChange {
        issuer: form.text("issuer"),
        client_id: form.text("client_id"),
        client_secret: form.get("client_secret"),
        required: form.has("required"),
        trust_email: form.has("trust_email"),
        hosted_domain: form.get("hosted_domain"),
    }
}

fn in_effect(set: Option<&Provider>) -> Option<Provider> {
    set.map(|set| Provider { trial_url: None, ..set.clone() })
}

async fn act(accounts: &Accounts, visit: &Visit, action: &str) -> Result<Markup> {
    let admin = visit.admin()?;
    visit.require_unchanged(&in_effect(oidc::settings(accounts, &admin).await?.as_ref()))?;
    match action {
        "save" => {
            let provider = oidc::configure(accounts, &admin, typed(&visit.form)).await?;
            Ok(
                html! { @if provider.trial_url.is_some() { "One more step is needed." } @else { "Saved." } },
            )
        }
        "remove" => oidc::remove(&visit.db, &admin).await.map(|()| html! { "Removed." }),
        _ => Err(unknown_action()),
    }
}
