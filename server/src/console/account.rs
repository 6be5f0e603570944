//! One's own devices and password.

use maud::{Markup, html};
use rookery_protocol::identity::PasswordChange;

use super::admin::devices::device_table;
use super::visit::{Visit, unknown_action};
use super::{Page, parts};
use crate::error::Result;
use crate::identity::{devices, invites, passwords};

pub async fn page(mut visit: Visit) -> Page {
    visit.perform(act).await;
    let devices = devices::own(&visit.app.db, &visit.person()?).await?.devices;
    visit.page("Account", html! {
        .heading {
            div { h1 { (visit.me.email) } p.hint { "in " (visit.me.org) } }
            form method="post" action="/sign-out" { (visit.token_field()) button { "Sign out" } }
        }
        .heading { h2 { "Your devices" } (visit.form("", html! { button.primary name="action" value="enroll" { "Add a device" } })) }
        (device_table(Some(&visit), "Your devices", &devices))
        @if !visit.caller.is_from_provider() {
            h2 { "Password" }
            (visit.form("card padded fields", html! {
                label { span { "Current" } input type="password" name="password" required autocomplete="current-password"; }
                label { span { "New" } input type="password" name="new" required minlength="8" autocomplete="new-password"; }
                button name="action" value="password" { "Change" }
            }))
        }
    })
}

async fn act(visit: &Visit, action: &str) -> Result<Markup> {
    let (db, form, me) = (&visit.app.db, &visit.form, visit.caller.clone().logged_in()?);
    Ok(match action {
        "enroll" => parts::enrollment(&invites::invite_self(&visit.app, &me).await?),
        "revoke" => devices::revoke_own(db, &visit.person()?, &form.text("target"))
            .await
            .map(|()| html! { "The device is revoked." })?,
        "password" => {
            let [current, new] = ["password", "new"].map(|it| form.exact(it).unwrap_or_default());
            passwords::change(db, &me, PasswordChange { current, new }).await?;
            html! { "Your password is changed, and your other sign-ins have ended." }
        }
        _ => return Err(unknown_action()),
    })
}
