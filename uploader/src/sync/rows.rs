//! Ships a store's session as a log: a line for each row that is new, changed or gone.

use std::collections::HashMap;
use std::io;

use blake3::Hasher;
use rookery_protocol::redact::Syntax;

use super::ledger::{Ledger, RowChanges};
use super::outlet::Outlet;
use super::pieces::Pieces;
use super::{Reading, proof};
use crate::discover::{RowSink, Rows};
use crate::gate::Stopped;

const FLUSH_BYTES: usize = 2 * 1024 * 1024;

struct Log<'a> {
    outlet: Outlet<'a>,
    key: &'a [u8; 32],
    /// The versions that the server has, of rows not yet offered again.
    shipped: HashMap<String, String>,
    changes: RowChanges,
    /// The row that was last wanted, until it is put.
    wanted: Option<(String, String)>,
    lines: Vec<u8>,
    stopped: Option<Stopped>,
}

pub fn read(
    store: &dyn Rows,
    mut outlet: Outlet,
    ledger: &Ledger,
    key: &[u8; 32],
) -> Result<Reading, Stopped> {
    // Without knowing which rows the server's log holds, the only safe thing is a new log.
    let shipped =
        ledger.rows(&outlet.found.source.key, &outlet.position).map_err(io::Error::other)?;
    let changes = RowChanges { is_new_log: shipped.is_none(), versions: Vec::new() };
    if changes.is_new_log {
        outlet.start_over();
    }
    let shipped = shipped.unwrap_or_default();
    let mut log =
        Log { outlet, key, shipped, changes, wanted: None, lines: Vec::new(), stopped: None };
    let exported = store.export(&mut log);
    log.stopped.take().map_or(exported.map_err(Stopped::Io), Err)?;

    let mut gone: Vec<String> = std::mem::take(&mut log.shipped).into_keys().collect();
    gone.sort();
    for id in gone {
        log.lines.extend(format!("{}\n", serde_json::json!({ "type": "gone", "id": id })).bytes());
        log.changes.versions.push((id, None));
    }
    log.flush()?;
    Ok(Reading { rows: Some(log.changes), ..log.outlet.close(true) })
}

impl Log<'_> {
    fn flush(&mut self) -> Result<(), Stopped> {
        let lines = std::mem::take(&mut self.lines);
        let mut pieces = Pieces::new(&lines[..], Syntax::Json, true);
        while let Some(piece) = pieces.next()? {
            let mut chain = Hasher::new_keyed(self.key);
            chain
                .update(self.outlet.position.proof.as_bytes())
                .update(&piece.window[piece.body.clone()]);
            self.outlet.put(piece, proof(&chain))?;
        }
        Ok(())
    }
}

impl RowSink for Log<'_> {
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
