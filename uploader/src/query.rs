//! Asks a server about history. The server renders each answer, and this program passes it on.

use std::time::Duration;

use rookery_protocol::ServerScope;
use rookery_protocol::query::{COMPLETE_HEADER, RawRequest};
use rookery_protocol::usage::UsageRequest;
use serde::Serialize;

use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::http::{Client, Sink};
use crate::{caller, gate};

/// An answer as the server rendered it, ready to be printed.
pub struct Answer {
    pub bytes: Vec<u8>,
    /// False if the server had to leave something out, for example because time ran out.
    pub is_complete: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum UsageFormat {
    Text,
    Json,
    Csv,
}

/// A client that names the calling session, if that server may know of it.
pub fn client(scope: ServerScope) -> Result<Client> {
    let client = Enrollment::load_in(scope)?.client()?;
    Ok(client.with_caller(gate::disclosable_caller(caller::from_shell(), scope)))
}

/// What a suggested command needs to stay in this scope.
pub fn scope_flag(scope: ServerScope) -> &'static str {
    if scope == ServerScope::Local { " --local" } else { "" }
}

/// Turns the value of a `--repo` flag into what may be sent to a server.
pub fn repo_filter(given: &str) -> String {
    gate::repo_name(given)
}

/// Runs the query that has this name below `/v1/query`.
pub fn run(
    scope: ServerScope,
    name: &str,
    request: &impl Serialize,
    timeout_ms: Option<u64>,
    json: bool,
) -> Result<Answer> {
    // Longer than the server's budget, so that an answer cut short by it still arrives.
    let timeout = Duration::from_millis(timeout_ms.unwrap_or(10_000) + 10_000);
    rendered(&client(scope)?.with_timeout(timeout), &format!("/v1/query/{name}"), request, json)
}

/// Posts to any route that renders its answer as text or JSON.
pub fn rendered(
    client: &Client,
    path: &str,
    request: &impl Serialize,
    json: bool,
) -> Result<Answer> {
    let accept = if json { "application/json" } else { "text/plain" };
    let response = client.post_accepting(path, request, accept)?;
    let complete = response.header(COMPLETE_HEADER);
    let is_complete =
        complete.ok_or_else(|| client.unreachable("something else answered"))? == "true";
    let mut bytes = response.bytes()?;
    bytes.extend(json.then_some(b'\n'));
    Ok(Answer { bytes, is_complete })
}

/// Streams the archived bytes of one of a session's files.
pub fn raw(scope: ServerScope, request: &RawRequest, sink: Sink) -> Result<()> {
    client(scope)?.post_accepting("/v1/query/raw", request, "*/*")?.stream_to(sink)
}

pub fn usage(scope: ServerScope, request: &UsageRequest, format: UsageFormat) -> Result<Vec<u8>> {
    let accept = match format {
        UsageFormat::Text => "text/plain",
        UsageFormat::Json => "application/json",
        UsageFormat::Csv => "text/csv",
    };
    let mut bytes = client(scope)?.post_accepting("/v1/query/usage", request, accept)?.bytes()?;
    bytes.extend((format == UsageFormat::Json).then_some(b'\n'));
    Ok(bytes)
}
