//! Writes whole sessions out, as Markdown, as JSON, or as their archived files.

mod document;
mod folder;

use std::collections::HashSet;
use std::path::Path;

pub use folder::FileChanges;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::query::{Filters, ReadRequest, SessionsRequest};
use rookery_protocol::{Code, ServerScope};
use serde_json::{Value, json};

use self::folder::ExportFolder;
use crate::error::Result;
use crate::http::{Client, Sink};
use crate::{archive, query, terminal};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "md")]
    Markdown,
    Json,
    Raw,
}

pub struct ExportOptions<'a> {
    /// Without any, all sessions that pass the filters are exported.
    pub sessions: &'a [String],
    pub filters: Filters,
    pub format: Format,
    /// Without one, everything goes to standard output.
    pub folder: Option<&'a Path>,
    /// Whose raw files to take, if several devices have a copy.
    pub from_device: Option<&'a str>,
    pub scope: ServerScope,
}

pub struct Exported {
    pub session_count: usize,
    /// `None` if everything went to standard output.
    pub files: Option<FileChanges>,
    /// Whether the server warned that a document lacks something.
    pub is_incomplete: bool,
}

/// `warn` is given each of the server's warnings.
pub fn run(options: ExportOptions, warn: impl Fn(&str)) -> Result<Exported> {
    let ExportOptions { sessions, filters, format, folder, from_device, scope } = options;
    let client = query::client(scope)?;
    let addresses = choose(&client, sessions, &filters, folder.is_some())?;
    if format == Format::Raw && folder.is_none() && addresses.len() > 1 {
        let detail = "the raw files of several sessions would run together";
        return Err(Code::BadRequest.because(detail, "name a folder with `--output`"));
    }
    let mut folder = folder.map(ExportFolder::open).transpose()?;
    let mut gaps = Vec::new();
    let written = addresses.iter().try_for_each(|address| {
        if format == Format::Raw {
            return write_raw(&client, address, from_device, folder.as_mut(), &warn);
        }
        let as_json = format == Format::Json;
        let mut fill = |sink: Sink| {
            let warnings = document::write(&client, address, &filters, as_json, sink)?;
            gaps.extend(warnings.iter().map(|warning| format!("{address}: {warning}")));
            Ok(())
        };
        let Some(folder) = &mut folder else { return fill(&mut terminal::print) };
        let name = format!("{address}.{}", if as_json { "json" } else { "md" });
        folder.write(&name, fill, |old, _| document::is_document_of(address, old))
    });
    // The files that were written before a failure are still listed.
    let files = folder.map(ExportFolder::close).transpose();
    written?;
    gaps.iter().for_each(|gap| warn(gap));
    Ok(Exported { session_count: addresses.len(), files: files?, is_incomplete: !gaps.is_empty() })
}

fn write_raw(
    client: &Client,
    address: &str,
    from_device: Option<&str>,
    folder: Option<&mut ExportFolder>,
    warn: impl Fn(&str),
) -> Result<()> {
    let session = archive::files(client, address, from_device)?;
    session.warnings.iter().for_each(|warning| warn(warning));
    let mut files = session.files.iter().filter(|file| file.address == address);
    let Some(folder) = folder else {
        let mut main = files.filter(|file| session.is_main(file));
        return main.try_for_each(|file| archive::download(client, file, &mut terminal::print));
    };
    files.try_for_each(|file| {
        // The archive holds a compressed rollout unpacked.
        let name = format!("{address}/{}", file.path.trim_end_matches(".zst"));
        let fill = |sink: Sink| archive::download(client, file, sink);
        folder.write(&name, fill, |old, new| new.starts_with(old))
    })?;
    folder.remove_stale(address)
}

/// The addresses of the named sessions and, for a folder, their subagents. Without names, those of
/// all sessions that pass the filters.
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
    addresses.retain(|address| seen.insert(address.clone()));
    Ok(addresses)
}
