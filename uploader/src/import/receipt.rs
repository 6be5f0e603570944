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
}

impl ImportReceipt {
    pub(super) fn skip(&mut self, path: String, reason: String) {
        self.skipped.push(SkippedFile { path, reason });
    }

    pub(super) fn fail(&mut self, path: String, reason: String) {
        self.failed += 1;
        self.skipped.insert(0, SkippedFile { path, reason });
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
