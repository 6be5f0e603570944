//! What a session's owner can do to it.

use maud::{Markup, html};
use rookery_accounts::teams;
use rookery_common::error::Result;
use rookery_operations::erase;
use rookery_operations::redact::Redactions;
use rookery_protocol::Code;
use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Audience;
use rookery_sessions::visibility::owner_choice;

use super::redact;
use crate::console::parts::{checkbox, select};
use crate::console::visit::{Visit, seen, unknown_action};

async fn current_audience(visit: &Visit) -> Result<Audience> {
    owner_choice::current(&visit.db, &visit.caller, &visit.path.text("session")).await
}

pub async fn forms(visit: &Visit) -> Result<Markup> {
    let teams = teams::list(&visit.db, &visit.person()?).await?.teams;
    let current = current_audience(visit).await?;
    let audiences: &[_] = if teams.is_empty() && current.visibility != Visibility::Teams {
        &["organization", "owner"]
    } else {
        &["organization", "teams", "owner"]
    };
    Ok(html! {
        details open[visit.notice.is_some()] {
            summary { "Manage" }
            (visit.form("stack audience", html! {
                (seen(&current))
                (select("Who can see it", "visibility", audiences, current.visibility.as_str()))
                @for team in &teams { (checkbox(&team.name, "teams", &team.name, current.teams.contains(&team.name))) }
                button name="action" value="visibility" { "Change visibility" }
            }))
            p.hint.stack { "To redact, select text in a message or use its Redact link. You see the result before anything is masked." }
            (visit.form("stack", html! {
                label.check { input type="checkbox" name="sure" required; "Erase it and its subagents for good" }
                button.danger name="action" value="delete" { "Delete session" }
            }))
        }
    })
}

/// The form has two controls. The one that was changed decides, and if both were, the narrower.
fn wanted_audience(current: &Audience, chosen: Visibility, mut ticked: Vec<String>) -> Audience {
    ticked.sort();
    let has_new_tick = ticked.iter().any(|team| !current.teams.contains(team));
    let is_made_private = chosen == Visibility::Owner && current.visibility != chosen;
    if chosen == Visibility::Teams || (has_new_tick && !is_made_private) {
        Audience { visibility: Visibility::Teams, teams: ticked }
    } else {
        Audience { visibility: chosen, teams: Vec::new() }
    }
}

async fn change_audience(visit: &Visit) -> Result<Markup> {
    let current = current_audience(visit).await?;
    visit.require_unchanged(&current)?;
    let chosen = visit.form.choice("visibility")?.unwrap_or(current.visibility);
    let wanted = wanted_audience(&current, chosen, visit.form.all("teams"));
    if wanted.visibility == Visibility::Teams && wanted.teams.is_empty() {
        let hint = "tick a team, or choose `owner` to keep it to yourself";
        return Err(Code::BadRequest.because("no team is ticked", hint).into());
    }
    let ticked = wanted.teams.len();
    let session = visit.path.text("session");
    let now = owner_choice::choose(&visit.db, &visit.person()?, &session, wanted).await?;
    Ok(html! {
        "It is now visible to "
        @match now.visibility {
            Visibility::Organization => "the whole organization",
            Visibility::Teams if !now.teams.is_empty() => { "you and these teams: " (now.teams.join(", ")) },
            _ => "you alone",
        }
        "."
        @if now.teams.len() < ticked { " The policy, or its parent session, allows no more." }
    })
}

pub async fn act(redactions: &Redactions, visit: &Visit, action: &str) -> Result<Markup> {
    match action {
        "visibility" => change_audience(visit).await,
        "redact" => redact::act(redactions, visit).await,
        "delete" if visit.form.has("sure") => {
            let session = visit.path.text("session");
            erase::own_session(&visit.db, &visit.person()?, &session).await?;
            Ok(html! { "The session is gone from every answer, and is being erased from storage." })
        }
        _ => Err(unknown_action()),
    }
}
