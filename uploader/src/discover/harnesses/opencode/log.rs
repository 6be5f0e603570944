//! Turns an opencode session from any store into the lines that are shipped. Each line can be
//! understood by itself.

use std::io;

use serde::Serialize;
use serde_json::{Value, json};

use crate::discover::content::RowSink;
use crate::discover::lenient_json;

/// Only this many of the last messages can still be streaming; prompts may queue behind a reply.
const OPEN_MESSAGES: usize = 4;

#[derive(Serialize)]
#[serde(tag = "type", rename = "session")]
pub struct Head {
    pub id: String,
    pub cwd: String,
    pub title: String,
    pub parent: String,
    pub forked_from: String,
    pub version: String,
    pub created: Option<i64>,
    /// Where a revert starts. Its rows stay in the store until the next prompt.
    #[serde(skip)]
    pub revert: Value,
}

impl Head {
    /// Only named members are taken, because a shared session's document holds the share's secret.
    pub fn of_document(session: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            id: text(&session["id"]),
            cwd: text(session.get("directory").unwrap_or(&session["location"]["directory"])),
            title: text(&session["title"]),
            parent: text(&session["parentID"]),
            forked_from: String::new(),
            version: text(&session["version"]),
            created: session["time"]["created"].as_i64(),
            revert: session["revert"].clone(),
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Table {
    #[default]
    Message,
    Part,
    /// A message of the second major release, which holds its parts itself.
    Whole,
}

#[derive(Default)]
pub struct Row {
    pub table: Table,
    pub id: String,
    pub created: i64,
    /// Changes with the data, and is known without reading it.
    pub stamp: String,
    /// The type of a whole message.
    pub kind: String,
    pub parts: Vec<Row>,
}

impl Row {
    pub fn with_parts(self, mut parts: Vec<Self>) -> Self {
        parts.sort_by(|one, other| one.id.cmp(&other.id));
        Self { parts, ..self }
    }
}

pub trait Store {
    fn data(&self, row: &Row) -> io::Result<Vec<u8>>;
}

pub fn offer(
    store: &dyn Store,
    head: &Head,
    messages: &[Row],
    sink: &mut dyn RowSink,
) -> io::Result<()> {
    let line = serde_json::to_vec(head)?;
    if sink.wants(&head.id, &blake3::hash(&line).to_hex()[..16]) {
        sink.put(&line)?;
    }
    let mut is_reverted = false;
    for (index, message) in messages.iter().enumerate() {
        is_reverted |= head.revert["messageID"] == *message.id && head.revert["partID"].is_null();
        let is_open = index + OPEN_MESSAGES >= messages.len();
        let mut data = LazyRow::new(store, message);
        for row in &message.parts {
            is_reverted |= head.revert["partID"] == *row.id;
            let mut part = LazyRow::new(store, row);
            if sink.wants(&row.id, &part.version(is_open, is_reverted)?) {
                let owner = data.get()?;
                let owner = json!({
                    "id": message.id, "role": owner["role"], "summary": owner["summary"] == true
                });
                let fields = json!({ "type": "part", "message": owner });
                sink.put(&part.line(fields, message.created, is_reverted)?)?;
            }
        }
        // A message is written after its parts, because its token counts and its error come last.
        let is_whole = message.table == Table::Whole;
        if sink.wants(&message.id, &data.version(is_open && is_whole, is_reverted)?) {
            let fields = match is_whole {
                true => json!({ "type": "session_message", "kind": message.kind }),
                false => json!({ "type": "message" }),
            };
            sink.put(&data.line(fields, message.created, is_reverted)?)?;
        }
    }
    Ok(())
}

/// A row whose data is read only if it is needed.
struct LazyRow<'a> {
    store: &'a dyn Store,
    row: &'a Row,
    data: Option<Value>,
}

impl<'a> LazyRow<'a> {
    fn new(store: &'a dyn Store, row: &'a Row) -> Self {
        Self { store, row, data: None }
    }

    /// What is not JSON is kept as a string.
    fn get(&mut self) -> io::Result<&Value> {
        let data = match self.data.take() {
            Some(data) => data,
            None => {
                let bytes = self.store.data(self.row)?;
                lenient_json::parse(&bytes)
                    .map_or_else(|_| String::from_utf8_lossy(&bytes).into(), without_diffs)
            }
        };
        Ok(self.data.insert(data))
    }

    fn version(&mut self, is_open: bool, is_reverted: bool) -> io::Result<String> {
        let stage = if is_open { unfinished_stage(self.get()?) } else { None };
        let version = stage.unwrap_or_else(|| self.row.stamp.clone());
        Ok(if is_reverted { version + " reverted" } else { version })
    }

    fn line(mut self, mut fields: Value, created: i64, is_reverted: bool) -> io::Result<Vec<u8>> {
        self.get()?;
        if is_reverted {
            fields["reverted"] = true.into();
        }
        fields["id"] = self.row.id.as_str().into();
        fields["created"] = created.into();
        fields["data"] = self.data.unwrap_or_default();
        Ok(serde_json::to_vec(&fields)?)
    }
}

/// Drops the diffs that opencode rewrites into a prompt's row after every step. The edit calls have
/// them too.
fn without_diffs(mut data: Value) -> Value {
    if let Some(summary) = data.get_mut("summary").and_then(Value::as_object_mut) {
        summary.shift_remove("diffs");
    }
    data
}

/// The version of a row that is still growing. Text is shipped each time that its length doubles,
/// and a tool call at each new status.
fn unfinished_stage(data: &Value) -> Option<String> {
    let doublings = |part: &Value| part["text"].as_str().map_or(0, str::len).checked_ilog2();
    let time = &data["time"];
    if let Some(parts) = data["content"].as_array() {
        let stages = parts.iter().map(|part| (part["state"]["status"].as_str(), doublings(part)));
        return time["completed"].is_null().then(|| format!("{:?}", stages.collect::<Vec<_>>()));
    }
    match data["state"]["status"].as_str().or(data["status"].as_str()) {
        Some(status @ ("pending" | "running")) => Some(status.into()),
        _ if time["start"].is_number() && time["end"].is_null() && data["text"].is_string() => {
            Some(format!("{:?}", doublings(data)))
        }
        _ => None,
    }
}
