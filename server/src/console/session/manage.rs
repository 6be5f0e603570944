//! What a session's owner can do to it.

use maud::{Markup, html};
use rookery_protocol::answer::SessionHeading;
use rookery_protocol::identity::Visibility;
use rookery_protocol::masking::MaskLines;
use rookery_protocol::policy::Audience;

use crate::console::parts::{checkbox, select};
use crate::console::visit::{Visit, unknown_action};
use crate::error::Result;
use crate::identity::teams;
use crate::policy::audience;
use crate::{erasure, masks};

pub async fn forms(visit: &Visit, session: &SessionHeading, focus: Option<u32>) -> Result<Markup> {
    let teams = teams::list(&visit.app.db, &visit.person()?).await?.teams;
    let audiences: &[_] = if teams.is_empty() {
        &["organization", "owner"]
    } else {
        &["organization", "teams", "owner"]
    };
    Ok(html! {
        details open[visit.notice.is_some()] {
            summary { "Manage" }
            (visit.form("stack", html! {
                (select("Who can see it", "visibility", audiences, session.visibility.as_str()))
                @for team in &teams { (checkbox(&team.name, "teams", &team.name, false)) }
                button name="action" value="visibility" { "Change visibility" }
            }))
            (visit.form("stack", html! {
                label { span { "Message, or lines of it" } input name="lines" required value=[focus] placeholder="12, or 12:3-5"; }
                (checkbox("Also in its copies", "copies", "1", false))
                button.danger name="action" value="redact" data-confirm="Mask this text for good?" { "Redact" }
            }))
            (visit.form("stack", html! {
                label.check { input type="checkbox" name="sure" required; "Erase it and its subagents for good" }
                button.danger name="action" value="delete" { "Delete session" }
            }))
        }
    })
}

pub async fn act(visit: &Visit, action: &str) -> Result<Markup> {
    let (app, form, owner, session) =
        (&visit.app, &visit.form, visit.person()?, visit.path.text("session"));
    Ok(match action {
        "visibility" => {
            let visibility = form.choice("visibility")?.unwrap_or(Visibility::Owner);
            let teams =
                if visibility == Visibility::Teams { form.all("teams") } else { Vec::new() };
            let now =
                audience::choose(&app.db, &owner, &session, Audience { visibility, teams }).await?;
            html! { "It is now visible to: " (now.visibility) " " (now.teams.join(", ")) @if now.visibility != visibility { " (policy allows no more)" } }
        }
        "redact" => {
            let address = format!("{session}/{}", form.text("lines").trim_start_matches('#'));
            masks::request::own_lines(
                app,
                &owner,
                &MaskLines { address, all_copies: form.has("copies") },
            )
            .await?;
            html! { "It is being masked everywhere that it is stored. Reload in a moment to see." }
        }
        "delete" if form.has("sure") => {
            erasure::own_session(&app.db, &owner, &session).await?;
            html! { "The session is gone from every answer, and is being erased from storage." }
        }
        _ => return Err(unknown_action()),
    })
}
