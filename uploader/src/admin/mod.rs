//! Administers the organization. Nearly every function is one request, made with an admin's login.

pub mod invites;
pub mod people;
pub mod policy;
pub mod price_list;
pub mod repo_aliases;
pub mod settings;

use std::io::Read;
use std::path::Path;

use rookery_protocol::admin::{AuditRequest, QuarantineList, ReleaseRequest, Released};
use rookery_protocol::json_document;
use rookery_protocol::limits::{MAX_PAGE, MAX_REQUEST_BYTES};
use serde_json::Value;

use crate::account::login;
use crate::error::{Result, io_problem};
use crate::http::{Method, segment};

/// Returns one page of the audit log.
pub fn audit(request: &AuditRequest) -> Result<Value> {
    login::client()?.post("/v1/admin/audit", request)
}

/// Calls `handle` with every matching record of the audit log.
pub fn export_audit(
    request: AuditRequest,
    mut handle: impl FnMut(&Value) -> Result<()>,
) -> Result<()> {
    let client = login::client()?;
    let mut request = AuditRequest { limit: Some(MAX_PAGE), ..request };
    loop {
        let page: Value = client.post("/v1/admin/audit", &request)?;
        page["records"].as_array().into_iter().flatten().try_for_each(&mut handle)?;
        request.cursor = page["next_cursor"].as_str().map(Into::into);
        if request.cursor.is_none() {
            return Ok(());
        }
    }
}

/// Who has access, and whether the organization is closed after a restore.
pub fn access_review() -> Result<Value> {
    login::client()?.get("/v1/admin/access")
}

pub fn open_organization() -> Result<()> {
    login::client()?.execute(Method::POST, "/v1/admin/access/open", &())
}

pub fn quarantined(limit: u32, cursor: Option<String>) -> Result<QuarantineList> {
    let cursor = segment(&cursor.unwrap_or_default());
    login::client()?.get(&format!("/v1/admin/quarantine?limit={limit}&cursor={cursor}"))
}

pub fn all_quarantined(cursor: Option<String>) -> Result<QuarantineList> {
    let mut list = quarantined(MAX_PAGE, cursor)?;
    while let Some(cursor) = list.next_cursor.take() {
        let page = quarantined(MAX_PAGE, Some(cursor))?;
        list.sources.extend(page.sources);
        list.next_cursor = page.next_cursor;
    }
    Ok(list)
}

pub fn release_from_quarantine(request: &ReleaseRequest) -> Result<Released> {
    login::client()?.post("/v1/admin/quarantine/release", request)
}

/// Reads a JSON file, or standard input for `-`. It is checked here so that an error names the file.
fn read_document(file: &Path) -> Result<Vec<u8>> {
    let document = read_input(file, MAX_REQUEST_BYTES as u64)?;
    // The server refuses a longer one, and states the limit.
    if document.len() <= MAX_REQUEST_BYTES {
        let name = if file == "-" { "standard input".into() } else { file.to_string_lossy() };
        json_document::parse::<Value>(&document)
            .map_err(|error| error.into_problem(&name, "mend it; nothing was changed"))?;
    }
    Ok(document)
}

/// Reads a file, or standard input for `-`, as far as one byte past the limit.
fn read_input(file: &Path, max_bytes: u64) -> Result<Vec<u8>> {
    let input: std::io::Result<Box<dyn Read>> = match file.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => std::fs::File::open(file).map(|opened| Box::new(opened) as _),
    };
    let mut document = Vec::new();
    input
        .and_then(|reader| reader.take(max_bytes + 1).read_to_end(&mut document))
        .map_err(io_problem("read", file))?;
    Ok(document)
}
