//! The `export` command.

use std::path::{Path, PathBuf};

use clap::Args;
use rookery_protocol::Code;
use serde_json::json;

use super::filters::FilterFlags;
use super::output::{self, Outcome};
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::export::{self, ExportOptions, Exported, Format};
use crate::{query, terminal};

#[derive(Args)]
pub struct Export {
    /// Without any, all that pass the filters
    sessions: Vec<String>,
    /// [default: markdown, or json with --json]
    #[arg(long, short)]
    format: Option<Format>,
    /// Write a file for each session and subagent here, instead of to standard output
    #[arg(long, short, alias = "out", value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// For raw files, take this device's copy where there are several
    #[arg(long, value_name = "DEVICE")]
    from: Option<String>,
    #[command(flatten)]
    filters: FilterFlags,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Export {
    pub fn run(self, json: bool) -> Result<Outcome> {
        let folder = self.output.as_deref().filter(|path| *path != Path::new("-"));
        let options = ExportOptions {
            sessions: &self.sessions,
            filters: self.filters.into(),
            format: self.format.unwrap_or(if json { Format::Json } else { Format::Markdown }),
            folder,
            from_device: self.from.as_deref(),
            scope: self.scope.get(),
        };
        let Exported { session_count, written, kept, is_incomplete } =
            export::run(options, output::warn)?;
        if let Some(first) = kept.first() {
            let others = kept.len() - 1;
            let written = written.len();
            let detail = format!(
                "{first} exists and was left as it is, as were {others} more; {written} new ones were written"
            );
            return Err(Code::Conflict.because(detail, "export to another folder, or remove them"));
        }
        if session_count == 0 && !json {
            terminal::note("no sessions");
        } else if folder.is_some() {
            let report =
                json!({ "scope": query::scope_name(self.scope.get()), "written": written });
            output::report(json, &report, || written.join("\n"))?;
        }
        Ok(if is_incomplete { Outcome::Incomplete } else { Outcome::Complete })
    }
}
