//! The `export` command.

use std::path::{Path, PathBuf};

use clap::Args;
use rookery_protocol::Code;
use serde_json::json;

use super::filters::FilterFlags;
use super::output::{self, Outcome};
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::export::{self, ExportOptions, Exported, FileChanges, Format};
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
        let Exported { session_count, files, is_incomplete } = export::run(options, output::warn)?;
        if session_count == 0 && !json {
            terminal::note("no sessions");
        } else if let Some(files) = files {
            refuse_kept(&files)?;
            let mut report = json!(files);
            report["scope"] = json!(query::scope_name(self.scope.get()));
            if json || !files.written.is_empty() {
                output::report(json, &report, || files.written.join("\n"))?;
            }
            if !json {
                terminal::note(&counts(&files));
            }
        }
        Ok(if is_incomplete { Outcome::Incomplete } else { Outcome::Complete })
    }
}

fn counts(FileChanges { written, unchanged, removed, .. }: &FileChanges) -> String {
    let counts = format!("{} written, {} unchanged", written.len(), unchanged.len());
    if removed.is_empty() { counts } else { format!("{counts}, {} removed", removed.len()) }
}

fn refuse_kept(files: &FileChanges) -> Result<()> {
    let Some((first, others)) = files.kept.split_first() else { return Ok(()) };
    let more = match others.len() {
        0 => String::new(),
        count => format!(", as were {count} more"),
    };
    let detail = format!(
        "{first} exists and is not as an export wrote it, so it was left alone{more}; of the other files, {}",
        counts(files)
    );
    Err(Code::Conflict.because(detail, "export to another folder, or remove what was left alone"))
}

pub fn report_takeout(json: bool, file: &Path, is_written: bool) -> Result<()> {
    output::report(json, &json!({ "is_written": is_written }), || match is_written {
        true => format!("Wrote {}.", file.display()),
        false => format!("{} is unchanged.", file.display()),
    })
}
