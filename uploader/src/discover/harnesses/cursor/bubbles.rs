//! Picks the conversation out of the editor's records, which it calls composers and bubbles.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::chat;
use crate::discover::reading::items;
use crate::discover::row_export::{RowExport, pick_fields};

/// A smaller number counts from the start of the editor, and is no date.
const MIN_MILLISECONDS: i64 = 1_000_000_000_000;

/// `stored` has the bubbles that lie outside the composer, by id and oldest first. Older composers
/// hold theirs.
pub fn export(composer: &Value, mut stored: Vec<(String, Value)>) -> RowExport {
    let ids: HashSet<String> = stored.iter().map(|(id, _)| id.clone()).collect();
    let inline = inline(composer).filter(|(id, _)| !ids.contains(id));
    stored.splice(..0, inline.map(|(id, bubble)| (id, bubble.clone())));
    let shown = items(&composer["fullConversationHeadersOnly"]);
    let order: HashMap<&str, usize> =
        shown.filter_map(|header| header["bubbleId"].as_str()).zip(0..).collect();
    let rows = stored.into_iter().map(|(id, bubble)| (id, row(&bubble)));
    let (mut rows, unlisted): (Vec<_>, Vec<_>) =
        rows.partition(|(id, _)| order.is_empty() || order.contains_key(id.as_str()));
    rows.sort_by_key(|(id, _)| order.get(id.as_str()).copied());
    // The editor keeps the bubbles that an edited prompt took back, and leaves copies of others.
    let content =
        |row: &Value| json!([row["text"], row["thinking"], row["toolFormerData"]]).to_string();
    let mut seen: HashSet<String> =
        rows.iter().filter(|_| !unlisted.is_empty()).map(|(_, row)| content(row)).collect();
    for (id, mut row) in unlisted.into_iter().filter(|(_, row)| seen.insert(content(row))) {
        row["isUnlisted"] = true.into();
        let is_later = |(_, other): &(String, Value)| {
            row["createdAt"].is_string() && other["createdAt"].as_str() > row["createdAt"].as_str()
        };
        rows.insert(rows.iter().position(is_later).unwrap_or(rows.len()), (id, row));
    }
    let head = json!({
        "title": composer.get("name").unwrap_or(&composer["chatTitle"]),
        "time": composer.get("createdAt").unwrap_or(&composer["lastSendTime"]),
        "model": composer["modelConfig"]["modelName"],
    });
    RowExport { head, rows }
}

/// The bubbles inside a composer, or inside a tab of the first chat panel.
pub fn inline(composer: &Value) -> impl Iterator<Item = (String, &Value)> {
    let listed = items(&composer["conversation"]).chain(items(&composer["bubbles"]));
    let listed = listed.enumerate().map(|(index, bubble)| {
        let id = chat::text(bubble.get("bubbleId").unwrap_or(&bubble["id"]));
        (id.unwrap_or_else(|| format!("#{index}")), bubble)
    });
    let by_id = composer["conversationMap"].as_object().into_iter().flatten();
    listed.chain(by_id.map(|(id, bubble)| (id.clone(), bubble)))
}

fn row(bubble: &Value) -> Value {
    let mut row = pick_fields(bubble, &["type", "text", "createdAt", "tokenCount"]);
    row["thinking"] = pick_fields(&bubble["thinking"], &["text"]);
    row["modelInfo"] = pick_fields(&bubble["modelInfo"], &["modelName"]);
    let call = &bubble["toolFormerData"];
    row["toolFormerData"] =
        pick_fields(call, &["name", "status", "params", "rawArgs", "result", "error"]);

    // Earlier releases have other names for the same things.
    match bubble["type"].as_str() {
        Some("user") => row["type"] = 1.into(),
        Some(_) => row["type"] = 2.into(),
        None => {}
    }
    if chat::text(&bubble["text"]).is_none()
        && let Some(text) = chat::text(&bubble["rawText"])
    {
        row["text"] = text.into();
    }
    if let Some(model) = chat::text(&bubble["modelType"]) {
        row["modelInfo"]["modelName"] = model.into();
    }
    let timing = &bubble["timingInfo"];
    let times = [&bubble["timestamp"], &timing["clientRpcSendTime"], &timing["clientEndTime"]];
    if bubble["createdAt"].is_null()
        && let Some(time) = times.into_iter().find(|time| time.as_i64() > Some(MIN_MILLISECONDS))
    {
        row["createdAt"] = time.clone();
    }

    let details = &call["additionalData"];
    let verdicts = [&call["userDecision"], &details["userDecision"], &details["status"]];
    let says = |word: &str| verdicts.iter().any(|verdict| *verdict == word);
    for (mark, applies) in [
        ("isSimulated", bubble["isSimulatedMsg"] == true),
        ("isError", says("error")),
        ("isRejected", says("rejected") || says("cancelled")),
    ] {
        if applies {
            row[mark] = true.into();
        }
    }
    row
}
