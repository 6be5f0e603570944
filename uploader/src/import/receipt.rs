//! The record of which files an import took, and why it skipped the others.

use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::query::DiagnosticsRequest;
use rookery_protocol::{Agent, SourceRole};
use serde::Serialize;
use serde_json::Value;

use crate::error::Result;
use crate::http::Client;

#[derive(Serialize)]
pub struct ImportedFile {
    pub path: String,
    pub agent: Agent,
    pub session_id: String,
    pub role: SourceRole,
}

#[derive(Serialize)]
pub struct SkippedFile {
    pub path: String,
    pub reason: String,
    pub cause: Skip,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    /// It could not be read or stored.
    Failed,
    /// A rule withheld it, its session was erased, or it is in no known format.
    Missed,
    AlreadyStored,
    /// It only lies beside history, or repeats another file.
    NotHistory,
}

impl Skip {
    /// Whether the server lacks something that it was given.
    pub fn is_loss(self) -> bool {
        matches!(self, Self::Failed | Self::Missed)
    }
}

#[derive(Default, Serialize)]
pub struct ImportReceipt {
    pub dry_run: bool,
    pub taken: Vec<ImportedFile>,
    pub skipped: Vec<SkippedFile>,
    /// Of the skipped, those that could not be read or stored.
    pub failed: u64,
    /// Records that were archived, and gave no message.
    pub warnings: Vec<String>,
    /// Some of those records are damaged, and not merely of an unknown type.
    #[serde(skip)]
    pub(super) has_damaged_records: bool,
}

impl ImportReceipt {
    pub(super) fn skip(&mut self, cause: Skip, path: String, reason: String) {
        let position =
            if cause == Skip::Failed { self.failed as usize } else { self.skipped.len() };
        self.skipped.insert(position, SkippedFile { path, reason, cause });
        self.failed += u64::from(cause == Skip::Failed);
    }

    pub fn count(&self, cause: Skip) -> usize {
        self.skipped.iter().filter(|skipped| skipped.cause == cause).count()
    }

    /// Whether the server holds none of what it was given.
    pub fn is_empty(&self) -> bool {
        self.taken.is_empty() && self.count(Skip::AlreadyStored) == 0
    }

    pub fn is_complete(&self) -> bool {
        !self.has_damaged_records && self.skipped.iter().all(|skipped| !skipped.cause.is_loss())
    }

    pub(super) fn add_parser_warnings(&mut self, client: &Client) -> Result<()> {
        let mut request = DiagnosticsRequest { limit: Some(MAX_PAGE), ..Default::default() };
        loop {
            let page: Value = client.post("/v1/query/diagnostics", &request)?;
            for source in page["sources"].as_array().into_iter().flatten() {
                let Some(taken) =
                    self.taken.iter().find(|taken| source["session_id"] == taken.session_id)
                else {
                    continue;
                };
                for problem in source["problems"].as_array().into_iter().flatten() {
                    let code = problem["code"].as_str().unwrap_or_default();
                    self.has_damaged_records |= code != "unknown_record";
                    let detail = problem["detail"].as_str().unwrap_or_default();
                    self.warnings.push(
                        format!("{}, lines {}: {code} {detail}", taken.path, problem["lines"])
                            .trim_end()
                            .into(),
                    );
                }
            }
            request.cursor = page["next_cursor"].as_str().map(Into::into);
            if request.cursor.is_none() {
                return Ok(());
            }
        }
    }
}
