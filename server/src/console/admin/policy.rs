//! The policy, and what a change of it would do.

use maud::{Markup, html};
use rookery_protocol::Code;
use rookery_protocol::policy::DryRun;
use rookery_protocol::text::counted;

use crate::console::Page;
use crate::console::parts::table;
use crate::console::visit::{Visit, unknown_action};
use crate::error::{Error, Result};
use crate::policy::{self, edit};

pub async fn page(mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(act).await;
    let current = policy::read(&mut visit.app.db.begin(admin.0.org).await?).await?;
    // A draft stays, with the version that it was made from, until it is saved.
    let draft = visit
        .form
        .exact("document")
        .filter(|_| visit.has_failed() || visit.form.text("action") != "save");
    let version =
        draft.as_ref().map_or(current.version.to_string(), |_| visit.form.text("version"));
    let document = draft
        .map_or_else(|| serde_json::to_string_pretty(&current.policy), Ok)
        .map_err(Error::internal)?;
    super::framed(
        &visit,
        html! {
            .session {
                (visit.form("stack", html! {
                    input type="hidden" name="version" value=(version);
                    label { span { "Policy document, version " (version) } textarea name="document" rows="24" spellcheck="false" { (document) } }
                    .actions { button name="action" value="try" { "Dry run" } button.primary name="action" value="save" { "Save" } }
                }))
                aside aria-label="Help" {
                    p { "Each of " code { "path_rules" } " is a mode and a folder or repository. The strictest that matches wins." }
                    pre { "\"deny ~/clients/**\"\n\"private repo:acme/payroll\"" }
                    dl.terms {
                        dt { "allow" } dd { "The organization sees it" }
                        dt { "private" } dd { "Only its owner does" }
                        dt { "local" } dd { "It stays on the device's own server" }
                        dt { "deny" } dd { "It goes nowhere" }
                    }
                    p.hint { "A dry run lists the sessions whose audience would change." }
                }
            }
        },
    )
}

async fn act(visit: &Visit, action: &str) -> Result<Markup> {
    let (db, admin) = (&visit.app.db, visit.admin()?);
    let document = serde_json::from_str(visit.form.text("document").trim_start_matches('\u{feff}'));
    let document = document.map_err(|error| {
        Code::BadRequest
            .because(format!("this is no JSON object: {error}"), "mend it; nothing was changed")
    })?;
    match action {
        "try" => Ok(effects(&edit::dry_run(db, &admin, document).await?)),
        "save" => {
            let saved =
                edit::replace(db, &admin, document, Some(&visit.form.text("version"))).await?;
            Ok(html! { "Saved as version " (saved.version) "." })
        }
        _ => Err(unknown_action()),
    }
}

fn effects(run: &DryRun) -> Markup {
    html! {
        p { "Nothing is saved yet. It would change the audience of " (counted(run.affected_count, "session")) ", and erase " (run.past_retention) " for their age." }
        @if !run.affected.is_empty() {
            (table("Affected sessions", &["Session", "Person", "Place", "From", "To"], html! { @for each in &run.affected {
                tr { td.id { (each.address) } td { (each.user) } td { (each.place.as_deref().unwrap_or_default()) } td { (each.from) } td { strong { (each.to) } } }
            } }))
        }
    }
}
