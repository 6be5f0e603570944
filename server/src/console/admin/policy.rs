//! The policy, and what a change of it would do.

use maud::{Markup, html};
use rookery_accounts::policy;
use rookery_common::error::{Error, Result};
use rookery_operations::change_policy;
use rookery_protocol::json_document;
use rookery_protocol::policy::{CurrentPolicy, DryRun};
use rookery_protocol::rules::Rule;
use rookery_sessions::visibility::sharing;

use crate::console::Page;
use crate::console::parts::table;
use crate::console::visit::{Visit, unknown_action};

const MAX_OWNERS_OFFERED: usize = 5;

/// What a dry run showed of one document. Save goes ahead only if it would do no more than that.
struct Shown {
    document: String,
    /// Sessions that are shown to more people, hidden, and past the retention age.
    counts: Vec<u64>,
}

impl Shown {
    fn of(document: &str, run: &DryRun) -> Self {
        let document = blake3::hash(document.replace('\r', "").trim().as_bytes()).to_string();
        Self { document, counts: vec![run.widened_count, run.hidden_count, run.past_retention] }
    }

    fn is_covered_by(&self, visit: &Visit) -> bool {
        let counts =
            visit.form.all("shown_count").into_iter().map(|count| count.parse().unwrap_or(0));
        let shown: Vec<u64> = counts.collect();
        visit.form.text("shown_document") == self.document
            && shown.len() == self.counts.len()
            && self.counts.iter().zip(shown).all(|(now, shown)| *now <= shown)
    }

    /// They stand in the notice, and are sent with the form below it.
    fn fields(&self) -> Markup {
        html! {
            input type="hidden" name="shown_document" value=(self.document) form="policy";
            @for count in &self.counts { input type="hidden" name="shown_count" value=(count) form="policy"; }
        }
    }
}

pub async fn page(mut visit: Visit) -> Page {
    let admin = visit.admin()?;
    visit.perform(act).await;
    let current = policy::read(&mut visit.db.begin(admin.0.org).await?).await?;
    let owners = sharing::private_sessions(&visit.db, &visit.person()?).await?.unlisted_owners();
    // A draft stays, with the version that it was made from, until it is saved.
    let is_unsaved =
        visit.has_failed() || visit.form.text("version") == current.version.to_string();
    let draft = visit.form.exact("document").filter(|_| is_unsaved);
    let version =
        draft.as_ref().map_or(current.version.to_string(), |_| visit.form.text("version"));
    let document = draft
        .map_or_else(|| serde_json::to_string_pretty(&current.policy), Ok)
        .map_err(Error::internal)?;
    super::framed(
        &visit,
        html! {
            @if !owners.is_empty() {
                .card.padded.stack {
                    p { "Sessions are private until a rule names their repository. Your own sessions are in repositories of these owners:" }
                    .actions { @for owner in owners.iter().take(MAX_OWNERS_OFFERED) { (offer(&visit, &current, owner)) } }
                }
            }
            .session {
                form #policy .stack method="post" {
                    (visit.token_field())
                    input type="hidden" name="version" value=(version);
                    label { span { "Policy document, version " (version) } textarea name="document" rows="24" spellcheck="false" { (document) } }
                    .actions { button name="action" value="try" { "Dry run" } button.primary name="action" value="save" { "Save" } }
                }
                aside aria-label="Help" {
                    p { "Each of " code { "path_rules" } " is a mode and a folder or repository. The strictest that matches wins." }
                    pre { "\"allow repo:github.com/acme/*\"\n\"deny ~/clients\"\n\"private repo:acme/payroll\"" }
                    dl.terms {
                        dt { "allow" } dd { "The organization sees it" }
                        dt { "private" } dd { "Only its owner does" }
                        dt { "local" } dd { "It stays on the device's own server" }
                        dt { "deny" } dd { "It goes nowhere" }
                    }
                    p.hint { "A dry run lists the sessions whose audience would change, and counts those that you cannot see." }
                }
            }
        },
    )
}

/// A button that saves the policy with one more rule.
fn offer(visit: &Visit, current: &CurrentPolicy, owner: &str) -> Markup {
    let mut policy = current.policy.clone();
    policy.path_rules.extend(Rule::sharing(owner).map(|rule| rule.to_string()));
    visit.form("inline", html! {
        input type="hidden" name="version" value=(current.version);
        input type="hidden" name="document" value=(serde_json::to_string_pretty(&policy).unwrap_or_default());
        button name="action" value="save" { "Share " (owner) }
    })
}

async fn act(visit: &Visit, action: &str) -> Result<Markup> {
    if !["try", "save"].contains(&action) {
        return Err(unknown_action());
    }
    let db = &visit.db;
    let admin = visit.admin()?;
    let text = visit.form.text("document");
    let version = visit.form.text("version");
    let document: serde_json::Map<_, _> = json_document::parse(text.as_bytes())
        .map_err(|error| error.into_problem("the policy", "mend it; nothing was changed"))?;
    let run = change_policy::dry_run(db, &admin, document.clone(), Some(&version)).await?;
    let effect = Shown::of(&text, &run);
    let has_effect = run.affected_count + run.hidden_count + run.past_retention > 0;
    if action == "try" || has_effect && !effect.is_covered_by(visit) {
        return Ok(html! { (effect.fields()) (effects(&run, action == "save")) });
    }
    let saved = change_policy::replace(db, &admin, document, Some(&version)).await?;
    Ok(
        html! { "Saved as version " (saved.version) ". Each person can share their earlier sessions under " a href="/sharing" { "Sharing" } "." },
    )
}

fn effects(run: &DryRun, was_to_be_saved: bool) -> Markup {
    html! {
        p { "Nothing is saved yet. " (run.to_text()) @if was_to_be_saved { " Press Save to go ahead." } }
        @if !run.affected.is_empty() {
            (table("Affected sessions", &["Session", "Person", "Place", "From", "To"], html! { @for each in &run.affected {
                tr { td.id { (each.address) } td { (each.user) } td { (each.place.as_deref().unwrap_or_default()) } td { (each.from) } td { strong { (each.to) } } }
            } }))
        }
    }
}
