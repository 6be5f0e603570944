//! Ships a store's session as a log: a line for each row that is new, changed or gone.

use std::collections::HashMap;
use std::io;

use blake3::Hasher;
use rookery_protocol::redact::Syntax;

use super::appender::Appender;
use super::chunker::Chunker;
use super::ledger::RowChanges;
use super::{ReadResult, proof};
use crate::discover::{RowSink, Rows};
use crate::error::Result;
use crate::gate::NotSent;

const FLUSH_BYTES: usize = 2 * 1024 * 1024;

struct RowLog<'a> {
    appender: Appender<'a>,
    key: &'a [u8; 32],
    /// The versions that the server has, of rows not yet offered again.
    shipped: HashMap<String, String>,
    changes: RowChanges,
    /// The row that was last wanted, until it is put.
    wanted: Option<(String, String)>,
    lines: Vec<u8>,
    stopped: Option<NotSent>,
}

/// `shipped` has the version of each row in the server's log, if that is known.
pub fn read<'a>(
    store: &dyn Rows,
    mut appender: Appender<'a>,
    shipped: Option<HashMap<String, String>>,
    key: &'a [u8; 32],
) -> Result<ReadResult, NotSent> {
    // Without knowing which rows the server's log holds, the only safe thing is a new log.
    let changes = RowChanges { is_new_log: shipped.is_none(), versions: Vec::new() };
    if changes.is_new_log {
        appender.start_over();
    }
    let shipped = shipped.unwrap_or_default();
    let mut log =
        RowLog { appender, key, shipped, changes, wanted: None, lines: Vec::new(), stopped: None };
    let exported = store.export(&mut log);
    log.stopped.take().map_or(exported.map_err(NotSent::Io), Err)?;

    let mut gone: Vec<String> = std::mem::take(&mut log.shipped).into_keys().collect();
    gone.sort();
    for id in gone {
        log.lines.extend(format!("{}\n", serde_json::json!({ "type": "gone", "id": id })).bytes());
        log.changes.versions.push((id, None));
    }
    log.flush()?;
    Ok(ReadResult { rows: Some(log.changes), ..log.appender.close(true) })
}

impl RowLog<'_> {
    fn flush(&mut self) -> Result<(), NotSent> {
        let lines = std::mem::take(&mut self.lines);
        let mut chunker = Chunker::new(&lines[..], Syntax::Json, true);
        while let Some(chunk) = chunker.next()? {
            let mut chain = Hasher::new_keyed(self.key);
            chain
                .update(self.appender.position.proof.as_bytes())
                .update(&chunk.window[chunk.body.clone()]);
            self.appender.put(chunk, proof(&chain))?;
        }
        Ok(())
    }
}

impl RowSink for RowLog<'_> {
    /// Rows that have nothing in common with the log are from another store, so they start a new one.
    fn expect(&mut self, ids: &[&str]) {
        let is_known = |id: &&str| self.shipped.contains_key(*id);
        if self.shipped.len() > 1 && !ids.is_empty() && !ids.iter().any(is_known) {
            self.appender.start_over();
            self.shipped.clear();
            self.changes.is_new_log = true;
        }
    }

    fn wants(&mut self, id: &str, version: &str) -> bool {
        let is_new = self.shipped.remove(id).is_none_or(|shipped| shipped != version);
        self.wanted = is_new.then(|| (id.into(), version.into()));
        is_new
    }

    fn put(&mut self, line: &[u8]) -> io::Result<()> {
        self.changes.versions.extend(self.wanted.take().map(|(id, version)| (id, Some(version))));
        self.lines.extend(line);
        self.lines.push(b'\n');
        if self.lines.len() >= FLUSH_BYTES {
            self.stopped = self.flush().err();
        }
        if self.stopped.is_some() {
            Err(io::Error::other("the export was stopped"))
        } else {
            Ok(())
        }
    }
}
