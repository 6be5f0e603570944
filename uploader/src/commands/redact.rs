//! `redact` and `redaction`.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use clap::{ArgGroup, Args};
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use rookery_protocol::masking::{MaskLines, MaskValue, Redaction, RedactionState};
use rookery_protocol::text::counted;
use ureq::http::Method;

use super::login;
use crate::client::segment;
use crate::enrollment::Enrollment;
use crate::{Result, caller, io_problem, terminal};

/// Looking for every copy reads all of someone's sessions.
const PATIENCE: Duration = Duration::from_secs(600);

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
    #[arg(long)]
    admin: bool,
    /// Mask the value on standard input everywhere, now and later; needs an admin's login
    #[arg(long, group = "what")]
    value_stdin: bool,
    /// Apply the policy's patterns to all that is stored; needs an admin's login
    #[arg(long, group = "what")]
    patterns: bool,
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Return once it has begun
    #[arg(long)]
    no_wait: bool,
}

impl Redact {
    pub fn run(self, json: bool) -> Result<()> {
        let Self { address, all_copies, admin, value_stdin, yes, .. } = self;
        let client = match admin || address.is_none() {
            true => login::client()?,
            false => Enrollment::load()?.client()?.called_by(caller::of_shell()),
        };
        let client = client.with_patience(PATIENCE);
        let mut redaction: Redaction = match address {
            Some(address) => {
                terminal::confirm("Mask that text for good?", yes)?;
                let route = if admin { "/v1/admin/redactions" } else { "/v1/redactions" };
                client.ask(Method::POST, route, &MaskLines { address, all_copies })?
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
        report(json, &redaction)
    }
}

fn read_value() -> Result<String> {
    let (mut value, mut input) =
        (String::new(), std::io::stdin().take(MAX_REQUEST_BYTES as u64 / 8));
    input.read_to_string(&mut value).map_err(io_problem("read", Path::new("standard input")))?;
    Ok(value)
}

pub fn show(id: &str, json: bool) -> Result<()> {
    let path = format!("/v1/redactions/{}", segment(id));
    let as_admin = login::client().and_then(|admin| admin.get(&path));
    report(json, &as_admin.or_else(|_| Enrollment::load()?.client()?.get(&path))?)
}

fn report(json: bool, redaction: &Redaction) -> Result<()> {
    let Redaction { id, state, places, sessions, unreadable, readers } = redaction;
    terminal::report(json, redaction, || {
        let found = format!(
            "{} in {}",
            counted(*places, "place"),
            counted(sessions.len() as u64, "session")
        );
        let mut lines = vec![match state {
            RedactionState::Done => format!("Masked {found}: in the archive, rows and the index."),
            _ => format!(
                "Found {found} so far, and masks the {state} next. To follow it: rookery redaction {id}"
            ),
        }];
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
