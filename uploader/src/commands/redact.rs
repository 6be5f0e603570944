//! `redact` and `redaction`.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use clap::{ArgGroup, Args};
use rookery_protocol::ServerScope;
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use rookery_protocol::masking::{MaskLines, MaskPreview, MaskValue, Redaction, RedactionState};
use rookery_protocol::text::{counted, visible};
use ureq::http::Method;

use super::local::{self, ScopeFlag};
use super::login;
use crate::client::segment;
use crate::{Result, io_problem, terminal};

/// Looking for every copy reads all of someone's sessions.
const TIMEOUT: Duration = Duration::from_secs(600);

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
        let Self { address, all_copies, admin, value_stdin, yes, .. } = self;
        let client = match admin || address.is_none() {
            true => login::client()?,
            false => self.scope.client()?,
        };
        let client = client.with_timeout(TIMEOUT);
        let mut redaction: Redaction = match address {
            Some(address) => {
                let route = if admin { "/v1/admin/redactions" } else { "/v1/redactions" };
                let mut lines = MaskLines { address, all_copies, preview: None };
                if self.dry_run || (!yes && terminal::is_attended()) {
                    let preview = client.ask(Method::POST, &format!("{route}/preview"), &lines)?;
                    let text = describe(&preview, admin && all_copies);
                    if self.dry_run {
                        return local::report(json, client.scope(), &preview, text);
                    }
                    terminal::note(&text);
                    lines.preview = Some(preview.id);
                }
                terminal::confirm("Mask that text for good?", yes)?;
                client.ask(Method::POST, route, &lines)?
            }
            None if value_stdin => {
                let value = MaskValue { value: read_value()? };
                terminal::confirm("Mask that value everywhere, for good?", yes)?;
                client.ask(Method::POST, "/v1/admin/redactions/value", &value)?
            }
            None => {
                terminal::confirm("Mask whatever the patterns match, for good?", yes)?;
                client.ask(Method::POST, "/v1/admin/redactions/patterns", &())?
            }
        };
        while !self.no_wait && redaction.state != RedactionState::Done {
            std::thread::sleep(Duration::from_millis(100));
            redaction = client.get(&format!("/v1/redactions/{}", redaction.id))?;
        }
        report(json, client.scope(), &redaction)
    }
}

fn describe(preview: &MaskPreview, reaches_unreadable: bool) -> String {
    let mut lines = vec![format!("This would change {}.", counted(preview.changed_count, "line"))];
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
        lines.push(format!("And {}.", counted(unlisted, "more line")));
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

fn read_value() -> Result<String> {
    let mut value = String::new();
    let mut input = std::io::stdin().take(MAX_REQUEST_BYTES as u64 / 8);
    input.read_to_string(&mut value).map_err(io_problem("read", Path::new("standard input")))?;
    Ok(value)
}

pub fn show(id: &str, scope: ScopeFlag, json: bool) -> Result<()> {
    let path = format!("/v1/redactions/{}", segment(id));
    let admin = login::client().ok().filter(|_| scope.get() == ServerScope::Team);
    let as_admin = admin.and_then(|admin| admin.get(&path).ok());
    report(json, scope.get(), &as_admin.map_or_else(|| scope.client()?.get(&path), Ok)?)
}

fn report(json: bool, scope: ServerScope, redaction: &Redaction) -> Result<()> {
    let Redaction { id, state, masks, sessions, unreadable, readers } = redaction;
    let flag = local::flag(scope);
    local::report(json, scope, redaction, {
        let found = format!(
            "{} in {}",
            counted(*masks, "place"),
            counted(sessions.len() as u64, "session")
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
            (*unreadable > 0)
                .then(|| format!("Damaged, and so not checked: {}", counted(*unreadable, "file"))),
        );
        for reader in readers.iter().flatten() {
            let reads = counted(reader.reads, "time");
            lines.push(format!("Read by {} {reads}, last at {:.0}", reader.user, reader.last_at));
        }
        lines.join("\n")
    })
}
