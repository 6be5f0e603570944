//! The organization's OpenID Connect provider.

use maud::{Markup, html};
use rookery_protocol::oidc::ProviderChange;

use crate::console::Page;
use crate::console::parts::checkbox;
use crate::console::visit::{Visit, unknown_action};
use crate::error::Result;
use crate::identity::oidc;

pub async fn page(mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(act).await;
    let provider = oidc::settings(&visit.app.db, &admin).await?;
    let (set, typed) =
        (provider.as_ref(), |name| visit.form.get(name).filter(|_| visit.has_failed()));
    super::framed(
        &visit,
        html! {
            .session {
                (visit.form("card padded stack", html! {
                    label { span { "Issuer" } input name="issuer" type="url" required placeholder="https://accounts.example.com" value=[typed("issuer").as_ref().or(set.map(|it| &it.issuer))]; }
                    label { span { "Client id" } input name="client_id" required value=[typed("client_id").as_ref().or(set.map(|it| &it.client_id))]; }
                    label { span { "Client secret" } input name="client_secret" type="password" autocomplete="off" placeholder=[set.filter(|it| it.has_secret).map(|_| "unchanged")]; }
                    (checkbox("Require it, and refuse passwords", "required", "1", set.is_some_and(|it| it.required)))
                    .actions {
                        button.primary name="action" value="save" { "Save" }
                        @if set.is_some() { button.danger name="action" value="remove" data-confirm="Stop using single sign-on?" { "Remove" } }
                    }
                }))
                aside aria-label="Help" {
                    p { "Let people sign in through an OpenID Connect provider. Register this redirect URL there:" }
                    pre.copyable { (oidc::redirect_url(&visit.app)) }
                    p.hint { "To require it, first sign in through it yourself." }
                }
            }
        },
    )
}

async fn act(visit: &Visit, action: &str) -> Result<Markup> {
    let (admin, form) = (visit.admin()?, &visit.form);
    let change = ProviderChange {
        issuer: form.text("issuer"),
        client_id: form.text("client_id"),
        client_secret: form.get("client_secret"),
        required: form.has("required"),
    };
    match action {
        "save" => oidc::configure(&visit.app, &admin, change).await.map(|_| html! { "Saved." }),
        "remove" => oidc::remove(&visit.app.db, &admin).await.map(|()| html! { "Removed." }),
        _ => Err(unknown_action()),
    }
}
