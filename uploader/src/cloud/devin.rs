//! Lists Devin's cloud sessions and pushes messages to them, over `devin acp --cloud`.

use std::ops::ControlFlow;

use rookery_protocol::Agent;
use rookery_protocol::presence::Presence;
use serde_json::{Value, json};

use super::acp::Acp;
use super::id::{CloudId, Vendor};
use super::vendor_cli::VendorCli;
use crate::error::Result;

const MAX_PAGES: usize = 50;

fn connect() -> Result<Acp> {
    Acp::open(VendorCli::start(Agent::Devin, &["acp", "--cloud"])?)
}

fn own_user_id() -> Result<String> {
    let mut status = VendorCli::start(Agent::Devin, &["auth", "status"])?;
    status.end_input();
    loop {
        match status.line()?.trim().strip_prefix("User ID:").map(str::trim) {
            None | Some("") => {}
            Some(id) => return Ok(id.into()),
        }
    }
}

/// The user's own live sessions. Devin lists the whole organization's, so the rest are dropped.
pub fn list() -> Result<Vec<(CloudId, Presence)>> {
    let user = own_user_id()?;
    let mut acp = connect()?;
    let mut own = Vec::new();
    let mut params = json!({});
    for _ in 0..MAX_PAGES {
        let page = acp.call("session/list", params)?;
        let sessions = page["sessions"].as_array().into_iter().flatten();
        own.extend(sessions.filter_map(|session| own_and_live(session, &user)));
        match page["nextCursor"].as_str() {
            None | Some("") => break,
            Some(cursor) => params = json!({ "cursor": cursor }),
        }
    }
    Ok(own)
}

fn own_and_live(session: &Value, user: &str) -> Option<(CloudId, Presence)> {
    let meta = |name| &session["_meta"][format!("cognition.ai/{name}")];
    let is_over = meta("isArchived") == true || meta("sessionStatus") == "exited";
    let id = session["sessionId"].as_str().filter(|_| meta("creatorUserId") == user && !is_over)?;
    let presence = if meta("statusEnum") == "working" { Presence::Busy } else { Presence::Idle };
    Some((CloudId::listed(Vendor::Devin, id)?, presence))
}

/// Devin answers only when the turn ends, so this returns as soon as the session echoes the text.
pub fn push(id: &CloudId, text: &str) -> Result<()> {
    let prompt = json!({ "sessionId": id, "prompt": [{ "type": "text", "text": text }] });
    let until_echo = |params: &Value| {
        let chunk = params["update"]["content"]["text"].as_str().unwrap_or_default().trim();
        let is_echo = params["sessionId"] == id.to_string()
            && params["update"]["sessionUpdate"] == "user_message_chunk"
            && !chunk.is_empty()
            && text.starts_with(chunk);
        if is_echo { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    connect()?.call_until("session/prompt", prompt, until_echo).map(drop)
}
