//! Reads a conversation as Cursor's agent keeps it: messages by their hash, and a protobuf root
//! that puts them in order.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::discover::lenient_json;
use crate::discover::row_export::{folder, pick_fields};

const MESSAGE_FIELD: usize = 1;
const TURN_FIELD: usize = 8;
const WORKSPACE_FIELD: usize = 9;

/// Gives the blob that has this hash.
pub type Blobs<'a> = &'a dyn Fn(&str) -> Option<Vec<u8>>;

pub struct Root(pub Vec<u8>);

impl Root {
    /// The hashes of the messages that the model is given.
    pub fn messages(&self) -> Vec<String> {
        field(&self.0, MESSAGE_FIELD).map(hexadecimal).collect()
    }

    pub fn turn_count(&self) -> Option<usize> {
        Some(field(&self.0, TURN_FIELD).count()).filter(|count| *count > 0)
    }

    pub fn folders(&self) -> Vec<String> {
        let uris = field(&self.0, WORKSPACE_FIELD);
        uris.filter_map(|uri| folder(&String::from_utf8_lossy(uri).into())).collect()
    }

    /// The rows of these messages. If there are none, the turns still have what was said.
    pub fn rows(&self, hashes: &[String], blobs: Blobs) -> Vec<(String, Value)> {
        let mut repeats: HashMap<&str, u32> = HashMap::new();
        let mut rows = Vec::new();
        for hash in hashes {
            if let Some(message) = blobs(hash).and_then(|bytes| message(&bytes)) {
                let repeat = repeats.entry(hash).and_modify(|count| *count += 1).or_default();
                rows.push((format!("{hash} {repeat}"), message));
            }
        }
        if rows.is_empty() { self.turn_rows(blobs) } else { rows }
    }

    /// A turn has its prompt as field 1 and its steps as field 2. A step has a reply as field 1, or
    /// a thought as field 3. Each of those has its text as field 1.
    fn turn_rows(&self, blobs: Blobs) -> Vec<(String, Value)> {
        let blob = |hash: &[u8]| blobs(&hexadecimal(hash));
        let mut rows = Vec::new();
        let mut add = |role: &str, kind: &str, message: &[u8]| {
            for text in field(message, 1).map(String::from_utf8_lossy) {
                let row = json!({ "role": role, "content": [{ "type": kind, "text": text }] });
                rows.push((format!("step {}", rows.len()), row));
            }
        };
        for turn in field(&self.0, TURN_FIELD).filter_map(blob) {
            let Some(turn) = field(&turn, 1).next() else { continue };
            field(turn, 1).filter_map(blob).for_each(|prompt| add("user", "text", &prompt));
            for step in field(turn, 2).filter_map(blob) {
                field(&step, 1).for_each(|reply| add("assistant", "text", reply));
                field(&step, 3).for_each(|thought| add("assistant", "reasoning", thought));
            }
        }
        rows
    }
}

fn message(bytes: &[u8]) -> Option<Value> {
    let message = lenient_json::parse(Some(bytes).filter(|bytes| bytes.starts_with(b"{"))?).ok()?;
    message["role"].as_str().filter(|role| *role != "system")?;
    let mut row = pick_fields(&message, &["role", "content"]);
    let options = &message["providerOptions"]["cursor"];
    let result = &options["highLevelToolCallResult"];
    let has_ending = |ending: &str| result["output"].get(ending).is_some();
    let has_failed = ["failure", "error", "timeout", "spawnError"].into_iter().any(has_ending);
    for (mark, applies) in [
        ("isSummary", options["isSummary"] == true),
        ("isError", result["isError"] == true || has_failed),
        ("isRejected", has_ending("rejected")),
    ] {
        if applies {
            row[mark] = true.into();
        }
    }
    if let Some(reason) = result["output"]["rejected"].get("reason") {
        row["rejectionReason"] = reason.clone();
    }
    Some(row)
}

fn hexadecimal(hash: &[u8]) -> String {
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn field(message: &[u8], number: usize) -> impl Iterator<Item = &[u8]> {
    fields(message).filter(move |field| field.0 == number).map(|field| field.1)
}

/// A protobuf message's fields by number. A field that is a number has no bytes.
fn fields(mut rest: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    fn number(rest: &mut &[u8]) -> Option<usize> {
        let bytes = rest.split_off(..=rest.iter().position(|byte| *byte < 0x80)?)?;
        Some(bytes.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)))
    }
    std::iter::from_fn(move || {
        let tag = number(&mut rest)?;
        let length = match tag & 7 {
            0 => number(&mut rest).map(|_| 0)?,
            1 => 8,
            2 => number(&mut rest)?,
            5 => 4,
            _ => return None,
        };
        Some((tag >> 3, rest.split_off(..length)?))
    })
}
