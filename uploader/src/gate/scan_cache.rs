//! Scans transcripts for the paths that they name, and remembers the result so that each byte is
//! read once.

use std::collections::{HashMap, HashSet};
use std::hash::BuildHasher;
use std::io::{self, Read};
use std::path::PathBuf;

use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::{Agent, ServerScope};
use serde::{Deserialize, Serialize};

use super::Gate;
use super::path_inspector::{Findings, PathInspector};
use crate::discover::{Content, RowSink};
use crate::enrollment::Enrollment;
use crate::files;

const FILE: &str = "survey.json";
const READ_BYTES: u64 = 1024 * 1024;
/// A longer line is read in parts. The gate sees it whole before it leaves.
const MAX_WINDOW_BYTES: usize = 4 * 1024 * 1024;

/// How many sources a daemon remembers for the team's server.
const MAX_REMEMBERED: usize = 500;

#[derive(Default, Serialize, Deserialize)]
pub struct ScanCache {
    /// A hash of the rules under which the findings were made.
    rules: String,
    files: HashMap<PathBuf, ScannedFile>,
    /// By source key.
    #[serde(skip)]
    stores: HashMap<String, ScannedRows>,
}

#[derive(Serialize, Deserialize)]
struct ScannedFile {
    /// The end of the last whole line that was read.
    offset: u64,
    #[serde(rename = "notes")]
    findings: Findings,
    /// The file's fingerprint just before it was last read.
    fingerprint: String,
}

struct ScannedRows {
    /// Hashes of the rows' ids and versions.
    seen: HashSet<u64>,
    findings: Findings,
}

/// One transcript to look through.
pub struct Transcript<'a> {
    pub key: &'a str,
    pub agent: Agent,
    pub content: &'a Content,
    /// What is known before any of it is read.
    pub start: Findings,
}

impl ScanCache {
    /// Loads the findings for files that have not changed. Little history goes to the personal
    /// server, so without this each sync would scan all the rest again.
    pub fn load(enrollment: &Enrollment) -> Self {
        let saved = enrollment.state_file(FILE).and_then(|path| files::read_json(&path, ""));
        let mut scan_cache: Self = saved.ok().flatten().unwrap_or_default();
        scan_cache.files.retain(|path, file| {
            Content::File(path.clone())
                .snapshot()
                .is_ok_and(|now| now.fingerprint == file.fingerprint)
        });
        scan_cache
    }

    pub fn save(&self, enrollment: &Enrollment) {
        let json = serde_json::to_vec(self).unwrap_or_default();
        let _ = enrollment.state_file(FILE).and_then(|path| files::write_private(&path, &json));
    }

    /// Empties the cache if it was made under other rules.
    pub fn valid_for(self, inspector: &PathInspector) -> Self {
        let rules = format!("{:?}", (&inspector.own.rules, &inspector.org.rules));
        let rules = blake3::hash(rules.as_bytes()).to_string();
        if self.rules == rules { self } else { Self { rules, ..Self::default() } }
    }

    pub fn findings(
        &mut self,
        transcript: Transcript,
        inspector: &mut PathInspector,
    ) -> io::Result<Findings> {
        let Transcript { key, agent, content, mut start } = transcript;
        let unread =
            || ScannedFile { offset: 0, findings: start.clone(), fingerprint: String::new() };
        let findings = match content {
            Content::Rows(rows) => {
                let unread = || ScannedRows { seen: HashSet::new(), findings: start.clone() };
                let scanned = self.stores.entry(key.into()).or_insert_with(unread);
                rows.export(&mut NewRows { agent, inspector, scanned, wanted: 0 })?;
                scanned.findings.clone()
            }
            Content::File(path) => self
                .files
                .entry(path.clone())
                .or_insert_with(unread)
                .scan_new_bytes(agent, content, inspector)?,
            _ => unread().scan_new_bytes(agent, content, inspector)?,
        };
        start.add(&findings);
        Ok(start)
    }
}

impl Gate {
    /// Frees what one batch needed, and passes nothing until the next refresh. A source that the
    /// team's server has is not read again unless it changes, so a backfill's findings can go too.
    /// The personal server withholds most sources, and so looks at them again and again.
    pub fn release_memory(&mut self) {
        self.compressor = None;
        if let Some(evaluator) = self.evaluator.take() {
            self.scan_cache = evaluator.scan_cache;
        }
        let remembered = self.scan_cache.files.len() + self.scan_cache.stores.len();
        if self.enrollment.scope != ServerScope::Local && remembered > MAX_REMEMBERED {
            self.scan_cache = ScanCache::default();
        }
    }
}

impl ScannedFile {
    fn scan_new_bytes(
        &mut self,
        agent: Agent,
        content: &Content,
        inspector: &mut PathInspector,
    ) -> io::Result<Findings> {
        let now = content.snapshot()?;
        if self.fingerprint == now.fingerprint && self.offset == now.size {
            return Ok(self.findings.clone());
        }
        if self.offset > now.size {
            self.offset = 0;
        }
        let mut input = content.open_at(self.offset)?;
        let mut window = Vec::new();
        while (&mut input).take(READ_BYTES).read_to_end(&mut window)? > 0 {
            let (seen, done) = match memchr::memrchr(b'\n', &window) {
                Some(newline) => (newline + 1, newline + 1),
                // The next part overlaps this one, so that a path which is cut here is seen whole.
                None if window.len() > MAX_WINDOW_BYTES => {
                    (window.len(), window.len() - 2 * MAX_PATH_BYTES)
                }
                None => continue,
            };
            inspector.inspect(agent, &window[..seen], &mut self.findings);
            window.drain(..done);
            self.offset += done as u64;
        }
        self.fingerprint = now.fingerprint;
        // The last line may be half written, so it is read again next time.
        let mut findings = self.findings.clone();
        inspector.inspect(agent, &window, &mut findings);
        Ok(findings)
    }
}

struct NewRows<'a> {
    agent: Agent,
    inspector: &'a mut PathInspector,
    scanned: &'a mut ScannedRows,
    wanted: u64,
}

impl RowSink for NewRows<'_> {
    fn wants(&mut self, id: &str, version: &str) -> bool {
        self.wanted = self.scanned.seen.hasher().hash_one((id, version));
        !self.scanned.seen.contains(&self.wanted)
    }

    fn put(&mut self, line: &[u8]) -> io::Result<()> {
        self.inspector.inspect(self.agent, line, &mut self.scanned.findings);
        self.scanned.seen.insert(self.wanted);
        Ok(())
    }
}
