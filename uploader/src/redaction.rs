//! Masks text that a server has stored already. The gate is what redacts text before it is sent.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use rookery_protocol::ServerScope;
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use rookery_protocol::masking::{MaskLines, MaskPreview, MaskValue, Redaction, RedactionState};

use crate::account::login;
use crate::error::{Result, io_problem};
use crate::http::segment;
use crate::{query, terminal};

/// This is long, because finding every copy means reading all of someone's sessions.
const TIMEOUT: Duration = Duration::from_secs(600);

/// What to mask.
pub enum Target {
    /// Some lines of a message. An admin can name them in anyone's session.
    Lines { address: String, all_copies: bool, as_admin: bool },
    /// The value on standard input, wherever it is.
    PipedValue,
    /// Whatever the policy's patterns match.
    Patterns,
}

pub struct RedactOptions {
    pub scope: ServerScope,
    /// Return only a preview of the lines.
    pub dry_run: bool,
    /// The user has agreed already, so they are not asked.
    pub yes: bool,
    pub wait: bool,
}

pub enum RedactResult {
    Previewed(MaskPreview),
    Started(Redaction),
}

/// `show` is given the preview before the user is asked to agree to it.
pub fn run(
    target: Target,
    options: RedactOptions,
    show: impl FnOnce(&MaskPreview),
) -> Result<RedactResult> {
    let RedactOptions { scope, dry_run, yes, wait } = options;
    let client = match target {
        Target::Lines { as_admin: false, .. } => query::client(scope)?,
        _ => login::client()?,
    };
    let client = client.with_timeout(TIMEOUT);
    let mut redaction: Redaction = match target {
        Target::Lines { address, all_copies, as_admin } => {
            let route = if as_admin { "/v1/admin/redactions" } else { "/v1/redactions" };
            let mut lines = MaskLines { address, all_copies, preview: None };
            if dry_run || (!yes && terminal::is_interactive()) {
                let preview = client.post(&format!("{route}/preview"), &lines)?;
                if dry_run {
                    return Ok(RedactResult::Previewed(preview));
                }
                show(&preview);
                lines.preview = Some(preview.id);
            }
            terminal::confirm("Mask that text for good?", yes)?;
            client.post(route, &lines)?
        }
        Target::PipedValue => {
            let value = MaskValue { value: read_value()? };
            terminal::confirm("Mask that value everywhere, for good?", yes)?;
            client.post("/v1/admin/redactions/value", &value)?
        }
        Target::Patterns => {
            terminal::confirm("Mask whatever the patterns match, for good?", yes)?;
            client.post("/v1/admin/redactions/patterns", &())?
        }
    };
    while wait && redaction.state != RedactionState::Done {
        std::thread::sleep(Duration::from_millis(100));
        redaction = client.get(&format!("/v1/redactions/{}", redaction.id))?;
    }
    Ok(RedactResult::Started(redaction))
}

fn read_value() -> Result<String> {
    let mut value = String::new();
    let mut input = std::io::stdin().take(MAX_REQUEST_BYTES as u64 / 8);
    input.read_to_string(&mut value).map_err(io_problem("read", Path::new("standard input")))?;
    Ok(value)
}

/// An admin's login is tried first, because it is told more.
pub fn progress(id: &str, scope: ServerScope) -> Result<Redaction> {
    let path = format!("/v1/redactions/{}", segment(id));
    let admin = login::client().ok().filter(|_| scope == ServerScope::Team);
    let as_admin = admin.and_then(|admin| admin.get(&path).ok());
    as_admin.map_or_else(|| query::client(scope)?.get(&path), Ok)
}
