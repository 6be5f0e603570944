//! Sources that could not be parsed, and sessions that are erased.

use maud::{Markup, html};
use rookery_protocol::admin::ReleaseRequest;
use rookery_protocol::policy::ErasureState;
use rookery_protocol::text::counted;

use crate::console::Page;
use crate::console::parts::{self, ago, badge, table};
use crate::console::visit::{Visit, unknown_action};
use crate::erasure;
use crate::error::Result;
use crate::queue::quarantine;

pub async fn quarantine(mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(release).await;
    let held =
        quarantine::list(&visit.app.db, &admin, None, visit.query.get("cursor").as_deref()).await?;
    super::framed(
        &visit,
        html! {
            @if held.sources.is_empty() { (parts::empty("Nothing is in quarantine", html! { "A source lands here when parsing it fails too often. Its bytes are kept." })) } @else {
                ul.card.rows { @for source in &held.sources { li.split {
                    div {
                        p.removed { strong { (source.reason) } }
                        p.id { (source.path) }
                        .meta { span.id { (source.address) } span.agent { (source.agent) } span { (source.user) " on " (source.device) } span { (counted(source.attempts.into(), "attempt")) } (ago(source.quarantined_at)) }
                    }
                    (visit.button("release", &source.address, "Release", None))
                } } }
                @if held.sources.len() > 1 { (visit.button("all", "", "Release all", None)) }
            }
            (parts::more(&visit.query, held.next_cursor.as_deref()))
        },
    )
}

async fn release(visit: &Visit, action: &str) -> Result<Markup> {
    let request = ReleaseRequest { sessions: visit.form.all("target"), all: action == "all" };
    let released = quarantine::release(&visit.app.db, &visit.admin()?, &request).await?.released;
    Ok(html! { "Released " (counted(released, "session")) " to be parsed again." })
}

pub async fn deletions(mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(erase).await;
    let recent = erasure::recent(&visit.app, &admin).await?;
    let form = |action, field: Option<&str>, label| {
        visit.form("card padded stack", html! {
        @match field {
            Some(field) => label { span { (field) } input name="target" required; },
            None => p.hint { "Sessions that a rule hides are erased after a week." },
        }
        button.danger name="action" value=(action) data-confirm="Erase for good?" { (label) }
    })
    };
    super::framed(
        &visit,
        html! {
            .columns.three { (form("session", Some("A session's whole id"), "Erase the session")) (form("person", Some("A person's e-mail"), "Erase all their sessions")) (form("hidden", None, "Erase them now")) }
            h2 { "The latest" }
            @if recent.is_empty() { p.hint { "Nothing has been erased." } } @else {
                (table("Deletions", &["When", "Asked for by", "State", "#Sessions"], html! { @for (erasure, by, at) in &recent {
                    tr { td { (ago(at.0)) } td { (by.as_deref().unwrap_or("policy")) } td { (badge(if erasure.state == ErasureState::Done { "done" } else { "erasing" })) } td.number { (erasure.session_count) } }
                } }))
            }
        },
    )
}

async fn erase(visit: &Visit, action: &str) -> Result<Markup> {
    let (db, admin, target) = (&visit.app.db, visit.admin()?, visit.form.text("target"));
    let erasure = match action {
        "session" => erasure::any_session(db, &admin, &target).await?,
        "person" => erasure::everything_of(db, &admin, &target).await?,
        "hidden" => erasure::hidden(db, &admin).await?,
        _ => return Err(unknown_action()),
    };
    Ok(html! { "Erasing " (counted(erasure.session_count, "session")) "." })
}
