//! Joins a task's messages with the token counts that Cline's extension keeps for its interface.
//! Only those tell cache writes from reads, and cover subagents and requests that gave no reply.

use serde_json::{Value, json};

use super::items;
use crate::discover::database::parse_cell;
use crate::discover::row_export::pick_fields;

pub const FILE: &str = "ui_messages.json";
const STARTED: &str = "api_req_started";
const KINDS: &[&str] = &[STARTED, "subagent_usage", "deleted_api_reqs"];
const COUNTS: [&str; 4] = ["tokensIn", "tokensOut", "cacheWrites", "cacheReads"];

struct Request {
    /// What is uploaded: the counts, the time and the kind.
    summary: Value,
    model: Value,
    /// The index of the last message that there was when it started, or -1.
    follows: Option<i64>,
    reply: Option<usize>,
}

/// Gives each reply its `request`, and adds a row for each request that has no reply.
pub fn attach(interface: &Value, rows: &mut Vec<(String, Value)>) {
    let mut requests = requests(interface);
    find_replies(&mut requests, rows);
    let latest = requests.iter().rposition(Request::is_call);
    let mut others = Vec::new();
    let mut next_reply = rows.len();
    for (index, request) in requests.into_iter().enumerate().rev() {
        let has_tokens = request.counts() != [0; 3];
        match request.reply {
            Some(reply) if has_tokens => rows[reply].1["request"] = request.summary,
            // The reply to the latest request may not have been written yet.
            None if has_tokens && Some(index) != latest => {
                let id = format!("request {} {}", request.summary["ts"], request.summary["say"]);
                let row = json!({ "request": request.summary, "modelInfo": request.model });
                others.push((next_reply, (id, row)));
            }
            _ => {}
        }
        next_reply = next_reply.min(request.reply.unwrap_or(next_reply));
    }
    // The positions descend, so each is still right when its turn comes.
    for (position, row) in others {
        rows.insert(position, row);
    }
}

/// Older releases name no model in a message, but list the times at which the model changed.
pub fn name_models(metadata: &Value, rows: &mut [(String, Value)]) {
    let changes = || items(&metadata["model_usage"]);
    for (_, row) in rows.iter_mut().filter(|(_, row)| row["modelInfo"]["modelId"].is_null()) {
        let Some(time) = row["request"]["ts"].as_i64() else { continue };
        let latest = changes().take_while(|change| change["ts"].as_i64() <= Some(time)).last();
        if let Some(change) = latest.or_else(|| changes().next()) {
            row["modelInfo"] = json!({ "modelId": change["model_id"] });
        }
    }
}

fn requests(interface: &Value) -> Vec<Request> {
    let earlier = [&Value::Null].into_iter().chain(items(interface));
    let counted = items(interface).zip(earlier);
    let counted = counted.filter(|(entry, _)| KINDS.iter().any(|kind| entry["say"] == *kind));
    let request = |(entry, earlier): (&Value, &Value)| {
        let mut summary = pick_fields(&parse_cell(&entry["text"]), &COUNTS);
        summary["say"] = entry["say"].clone();
        summary["ts"] = entry["ts"].clone();
        if entry["say"] == "deleted_api_reqs" {
            summary["after"] = earlier["ts"].clone();
        }
        let model = pick_fields(&entry["modelInfo"], &["modelId"]);
        Request { summary, model, follows: entry["conversationHistoryIndex"].as_i64(), reply: None }
    };
    counted.map(request).collect()
}

/// A reply that has counts of its own is found by them, and any other by its position.
fn find_replies(requests: &mut [Request], rows: &[(String, Value)]) {
    let is_reply = |index: &usize| rows[*index].1["role"] == "assistant";
    let mut unclaimed: Vec<usize> = (0..rows.len()).filter(is_reply).collect();
    let counts = |reply: usize| {
        let tokens = &rows[reply].1["metrics"]["tokens"];
        ["prompt", "completion", "cached"].map(|name| tokens[name].as_u64().unwrap_or(0))
    };
    for request in requests.iter_mut().filter(|request| request.is_call()) {
        let own = request.counts();
        let found = unclaimed.iter().position(|reply| own != [0; 3] && counts(*reply) == own);
        request.reply = found.map(|position| unclaimed.remove(position));
    }
    let is_open = |request: &&mut Request| request.is_call() && request.reply.is_none();
    // Of several attempts at one reply, the last gave it.
    for request in requests.iter_mut().rev().filter(is_open) {
        let Some(follows) = request.follows else { continue };
        let first = usize::try_from(follows.saturating_add(1)).unwrap_or(0);
        let reply = (first..rows.len()).find(is_reply);
        let found = unclaimed.iter().position(|unclaimed| Some(*unclaimed) == reply);
        request.reply = found.map(|position| unclaimed.remove(position));
    }
    // The oldest releases record no position.
    let unplaced = requests.iter_mut().filter(is_open).filter(|request| request.follows.is_none());
    for (request, reply) in unplaced.zip(unclaimed) {
        request.reply = Some(reply);
    }
}

impl Request {
    fn is_call(&self) -> bool {
        self.summary["say"] == STARTED
    }

    /// Input, output and cached tokens, as a reply's own metrics have them.
    fn counts(&self) -> [u64; 3] {
        let [input, output, writes, reads] =
            COUNTS.map(|name| self.summary[name].as_u64().unwrap_or(0));
        [input, output, writes.saturating_add(reads)]
    }
}
