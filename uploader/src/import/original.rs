//! Finds out whether the server already has the session that an export was made from.

use jiff::Timestamp;
use rookery_protocol::export::IMPORTED_EXPORT_PATH;
use rookery_protocol::query::ReadRequest;
use serde_json::Value;

use crate::discover::LocalSource;
use crate::http::Client;

/// The original's address, if importing the export would only repeat it. A colleague's session
/// would be repeated however old it is, because an import belongs to whoever makes it.
pub fn address(client: &Client, own_email: &str, found: &LocalSource) -> Option<String> {
    let source = Some(&found.source).filter(|source| source.path == IMPORTED_EXPORT_PATH)?;
    let head: Value = serde_json::from_slice(&found.content.head().ok()?).ok()?;
    let time = |value: &Value| value.as_str()?.parse::<Timestamp>().ok();
    // The session's address finds it on the server that exported it, and its id on any other.
    let names = [head["address"].as_str()?, &source.session_id];
    names.into_iter().find_map(|name| {
        let request =
            ReadRequest { address: name.into(), limit: Some(1), ..ReadRequest::default() };
        let reading: Value = client.post("/v1/query/read", &request).ok()?;
        let session = &reading["session"];
        let is_same = session["agent"] == head["source_agent"]
            && session["session_id"] == source.session_id
            // An import starts later if the export left out the harness's own first messages.
            && (session["imported"] == true || time(&session["started_at"]) == time(&head["time"]));
        let is_whole = session["imported"] == false
            && time(&session["last_activity_at"]) >= time(&head["last_activity_at"]);
        let is_repeated = is_same && (is_whole || session["user"] != own_email);
        is_repeated.then(|| session["address"].as_str().map(Into::into))?
    })
}
