//! The `redact` and `redaction` commands.

use clap::{ArgGroup, Args};
use rookery_protocol::ServerScope;
use rookery_protocol::masking::{MaskPreview, Redaction, RedactionState};
use rookery_protocol::text::{pluralize, visible};

use super::output;
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::redaction::{self, RedactOptions, RedactResult, Target};
use crate::{query, terminal};

#[derive(Args)]
#[command(group = ArgGroup::new("what").required(true))]
pub struct Redact {
    /// SESSION/N, SESSION/N:LINE or SESSION/N:FIRST-LAST
    #[arg(group = "what")]
    address: Option<String>,
    /// Also in every other message that has these lines
    #[arg(long, requires = "address", conflicts_with_all = ["value_stdin", "patterns"])]
    all_copies: bool,
    /// In anyone's sessions; needs an admin's login
    #[arg(long, conflicts_with = "local")]
    admin: bool,
    /// Mask the value on standard input everywhere, now and later; needs an admin's login
    #[arg(long, group = "what", conflicts_with = "local")]
    value_stdin: bool,
    /// Apply the policy's patterns to all that is stored; needs an admin's login
    #[arg(long, group = "what", conflicts_with = "local")]
    patterns: bool,
    /// Show the lines before and after, and mask nothing
    #[arg(long, requires = "address", conflicts_with_all = ["value_stdin", "patterns"])]
    dry_run: bool,
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Return once it has begun
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Redact {
    pub fn run(self, json: bool) -> Result<()> {
        let Self { address, all_copies, admin, value_stdin, dry_run, yes, no_wait, .. } = self;
        let scope = self.scope.get();
        let target = match address {
            Some(address) => Target::Lines { address, all_copies, as_admin: admin },
            None if value_stdin => Target::PipedValue,
            None => Target::Patterns,
        };
        let options = RedactOptions { scope, dry_run, yes, wait: !no_wait };
        let text = |preview: &MaskPreview| describe(preview, admin && all_copies);
        match redaction::run(target, options, |preview| terminal::note(&text(preview)))? {
            RedactResult::Previewed(preview) => {
                output::report_in_scope(json, scope, &preview, text(&preview))
            }
            RedactResult::Started(redaction) => report(json, scope, &redaction),
        }
    }
}

fn describe(preview: &MaskPreview, reaches_unreadable: bool) -> String {
    let mut lines =
        vec![format!("This would change {}.", pluralize(preview.changed_count, "line"))];
    for line in &preview.changed {
        lines.push(format!(
            "{}\n- {}\n+ {}",
            line.address,
            visible(&line.before),
            visible(&line.after)
        ));
    }
    let unlisted = preview.changed_count.saturating_sub(preview.changed.len() as u64);
    if unlisted > 0 {
        lines.push(format!("And {}.", pluralize(unlisted, "more line")));
    }
    if reaches_unreadable {
        lines.push("Any copies in sessions that you cannot read would be masked too.".into());
    }
    if !preview.remaining.is_empty() {
        lines.push("The text would still be readable here:".into());
    }
    for line in &preview.remaining {
        lines.push(format!("{}\n  {}", line.address, visible(&line.text)));
    }
    lines.join("\n")
}

pub fn show(id: &str, scope: ScopeFlag, json: bool) -> Result<()> {
    report(json, scope.get(), &redaction::progress(id, scope.get())?)
}

fn report(json: bool, scope: ServerScope, redaction: &Redaction) -> Result<()> {
    let Redaction { id, state, masks, sessions, unreadable, readers } = redaction;
    let flag = query::scope_flag(scope);
    output::report_in_scope(json, scope, redaction, {
        let found = format!(
            "{} in {}",
            pluralize(*masks, "place"),
            pluralize(sessions.len() as u64, "session")
        );
        let mut lines = vec![match state {
            RedactionState::Done => format!("Masked {found}: in the archive, rows and the index."),
            _ => format!("Found {found} so far. To follow it: rookery redaction {id}{flag}"),
        }];
        if readers.is_some() {
            lines.push("Only sessions that you can read are counted and named.".into());
        }
        lines.extend((!sessions.is_empty()).then(|| format!("Sessions: {}", sessions.join(" "))));
        lines.extend(
            (*unreadable > 0).then(|| {
                format!("Damaged, and so not checked: {}", pluralize(*unreadable, "file"))
            }),
        );
        for reader in readers.iter().flatten() {
            let reads = pluralize(reader.reads, "time");
            lines.push(format!("Read by {} {reads}, last at {:.0}", reader.user, reader.last_at));
        }
        lines.join("\n")
    })
}
