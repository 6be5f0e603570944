//! Pushes messages with Claude Code's `--cloud`, which cannot list sessions or tell whether one is
//! busy.

use rookery_protocol::Agent;
use serde_json::Value;

use super::id::CloudId;
use super::vendor_cli::VendorCli;
use crate::error::Result;

pub fn push(id: &CloudId, text: &str) -> Result<()> {
    let arguments = ["-p", "--cloud", &id.to_string(), "--output-format", "json"];
    let mut claude = VendorCli::start(Agent::Claude, &arguments)?;
    claude.write(text.into());
    claude.end_input();
    // The answer may follow a notice, and may span lines.
    let mut answer = String::new();
    loop {
        let line = claude.line()?;
        answer = if line.starts_with('{') { line } else { answer + &line };
        let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
        match answer["ok"].as_bool() {
            Some(true) => return Ok(()),
            Some(false) => {
                return Err(claude.failure(answer["error"].as_str().unwrap_or("it refused")));
            }
            None => {}
        }
    }
}
