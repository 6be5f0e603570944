//! Reads what `opencode export` prints. It gives the same rows as the session's database.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rookery_protocol::presence::is_id;
use serde_json::Value;

use super::log::{self, Head, Row, Store, Table};
use crate::discover::content::{Content, RowSink, Rows, Snapshot};
use crate::discover::lenient_json;
use crate::discover::loose_file::{LooseFile, digest_id};
use crate::discover::reading::{items, read_text};
use crate::discover::search::SearchContext;

/// opencode says this first. It is in the file if standard error was redirected too.
const BANNER: &str = "Exporting session";

struct ExportFile {
    path: PathBuf,
    snapshot: Snapshot,
}

pub fn recognize(search: &mut SearchContext, file: &LooseFile) -> Option<()> {
    let after_banner = file.start.starts_with(BANNER).then(|| read(file.path).ok()).flatten();
    let document = after_banner.as_ref().unwrap_or(file.first());
    let id = document["info"]["id"].as_str().filter(|id| id.starts_with("ses") && is_id(id))?;
    document["messages"].as_array()?;
    let snapshot = Content::File(file.path.into()).snapshot().ok()?;
    let rows = Content::Rows(Arc::new(ExportFile { path: file.path.into(), snapshot }));
    super::add_session(search, &format!("rows/{id}.jsonl"), id, rows);
    Some(())
}

fn read(path: &Path) -> io::Result<Value> {
    let text = read_text(path)?;
    Ok(lenient_json::parse(&text.as_bytes()[text.find('{').unwrap_or(0)..])?)
}

impl Rows for ExportFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn snapshot(&self) -> Snapshot {
        self.snapshot.clone()
    }

    fn export(&self, sink: &mut dyn RowSink) -> io::Result<()> {
        let document = read(&self.path)?;
        let mut records = Records::default();
        let mut messages = Vec::new();
        for message in items(&document["messages"]) {
            messages.push(match message.get("info") {
                Some(info) => {
                    let parts = items(&message["parts"]).map(|part| records.row(Table::Part, part));
                    Row { parts: parts.collect(), ..records.row(Table::Message, info) }
                }
                None => records.row(Table::Whole, message),
            });
        }
        log::offer(&records, &Head::of_document(&document["info"]), &messages, sink)
    }
}

/// Each row's data, by its id.
#[derive(Default)]
struct Records(HashMap<String, String>);

impl Records {
    fn row(&mut self, table: Table, record: &Value) -> Row {
        let data = record.to_string();
        let row = Row {
            table,
            id: record["id"].as_str().map_or_else(|| format!("#{}", self.0.len()), Into::into),
            created: record["time"]["created"].as_i64().unwrap_or_default(),
            stamp: digest_id(&data),
            kind: record["type"].as_str().unwrap_or_default().into(),
            parts: Vec::new(),
        };
        self.0.insert(row.id.clone(), data);
        row
    }
}

impl Store for Records {
    fn data(&self, row: &Row) -> io::Result<Vec<u8>> {
        Ok(self.0.get(&row.id).ok_or(ErrorKind::NotFound)?.clone().into_bytes())
    }
}
