//! `export`: whole sessions as Markdown, JSON or their archived files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use rookery_protocol::Code;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::query::{Filters, ReadRequest, SessionsRequest};
use rookery_protocol::text::visible;
use serde_json::{Value, json};

use super::Outcome;
use super::filters::FilterFlags;
use super::local::ScopeFlag;
use crate::carry::drafts::Draft;
use crate::carry::{self, Sink, document};
use crate::client::Client;
use crate::{Result, terminal};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
    Raw,
}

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
        let client = self.scope.client()?;
        let filters = Filters::from(self.filters);
        let format = self.format.unwrap_or(if json { Format::Json } else { Format::Markdown });
        let folder = self.output.as_deref().filter(|it| *it != Path::new("-"));
        let addresses = choose(&client, &self.sessions, &filters, folder.is_some())?;
        if format == Format::Raw && folder.is_none() && addresses.len() > 1 {
            let detail = "the raw files of several sessions would run together";
            return Err(Code::BadRequest.because(detail, "name a folder with `--output`"));
        }
        let mut outlet = Outlet { folder, ..Outlet::default() };
        let mut gaps = Vec::new();
        let warn = |it: &String| terminal::note(&format!("warning: {}", visible(it)));
        for address in &addresses {
            if format == Format::Raw {
                let session = carry::files(&client, address, self.from.as_deref())?;
                session.warnings.iter().for_each(warn);
                let files = session.files.iter().filter(|it| it.address == *address);
                for file in files.filter(|it| folder.is_some() || session.is_main(it)) {
                    // The archive holds a compressed rollout unpacked.
                    let name = format!("{address}/{}", file.path.trim_end_matches(".zst"));
                    outlet.write(&name, |sink| carry::download(&client, file, sink))?;
                }
            } else {
                let as_json = format == Format::Json;
                outlet.write(
                    &format!("{address}.{}", if as_json { "json" } else { "md" }),
                    |sink| {
                        let warnings = document::write(&client, address, &filters, as_json, sink)?;
                        gaps.extend(warnings.iter().map(|it| format!("{address}: {it}")));
                        Ok(())
                    },
                )?;
            }
        }
        gaps.iter().for_each(warn);
        let Outlet { written, kept, .. } = outlet;
        if let Some(first) = kept.first() {
            let others = kept.len() - 1;
            let written = written.len();
            let detail = format!(
                "{first} exists and was left as it is, as were {others} more; {written} new ones were written"
            );
            return Err(Code::Conflict.because(detail, "export to another folder, or remove them"));
        }
        if addresses.is_empty() && !json {
            terminal::note("no sessions");
        } else if folder.is_some() {
            let report = json!({ "scope": self.scope.get(), "written": written });
            terminal::report(json, &report, || written.join("\n"))?;
        }
        Ok(if gaps.is_empty() { Outcome::Complete } else { Outcome::Incomplete })
    }
}

/// The named sessions and, for a folder, their subagents; or all that pass the filters.
fn choose(
    client: &Client,
    names: &[String],
    filters: &Filters,
    is_folder: bool,
) -> Result<Vec<String>> {
    if names.is_empty() && json!(filters) == json!({}) {
        let hint = "name sessions, or give a filter such as `--user me` or `--repo .`";
        return Err(Code::BadRequest.because("nothing was chosen to export", hint));
    }
    let address = |session: &Value| session["address"].as_str().map(String::from);
    let mut addresses = Vec::new();
    for name in names {
        let request =
            ReadRequest { address: name.clone(), limit: Some(1), ..ReadRequest::default() };
        addresses.extend(address(&document::page(client, &request)?.session));
    }
    let mut request = SessionsRequest { limit: Some(MAX_PAGE), ..SessionsRequest::default() };
    request.filters = Filters { include_self: true, ..filters.clone() };
    request.filters.session.extend(addresses.iter().cloned());
    let mut has_more = names.is_empty() || is_folder;
    while has_more {
        let page: Value = client.post("/v1/query/sessions", &request)?;
        addresses.extend(page["sessions"].as_array().into_iter().flatten().filter_map(address));
        request.cursor = page["next_cursor"].as_str().map(Into::into);
        has_more = request.cursor.is_some();
    }
    let mut seen = HashSet::new();
    addresses.retain(|it| seen.insert(it.clone()));
    Ok(addresses)
}

#[derive(Default)]
struct Outlet<'a> {
    folder: Option<&'a Path>,
    written: Vec<String>,
    kept: Vec<String>,
}

impl Outlet<'_> {
    fn write(&mut self, name: &str, fill: impl FnOnce(Sink) -> Result<()>) -> Result<()> {
        let Some(folder) = self.folder else { return fill(&mut terminal::print) };
        let target = folder.join(carry::plain_parts(name)?.join("/"));
        let is_new = !target.exists() && Draft::write(folder, fill)?.publish(&target)?;
        let list = if is_new { &mut self.written } else { &mut self.kept };
        list.push(target.display().to_string());
        Ok(())
    }
}
