//! What a JSON export holds besides a session's messages, so that importing it gives the same
//! session.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::answer::Tokens;

/// The path of the source that `rookery import` makes of a JSON export.
pub const IMPORTED_EXPORT_PATH: &str = "rookery-export.jsonl";

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct DetailsRequest {
    pub session: String,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SessionDetails {
    /// The harness's id of the session among whose files this subagent's lie. Otherwise empty.
    pub top_session_id: String,
    /// The remote as it was recorded. Unlike a session's `repo`, it is never a guess or an alias.
    pub remote: Option<String>,
    /// Every folder that the session worked in.
    pub directories: Vec<String>,
    /// One page of the model replies whose tokens count for this session.
    pub replies: Vec<ModelReply>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ModelReply {
    /// The same on every server, in hexadecimal.
    pub id: String,
    /// The address of its last message.
    pub after: Option<String>,
    pub time: Option<Timestamp>,
    pub model: Option<String>,
    pub tokens: Tokens,
    /// The part of `tokens.cache_write` that is kept for an hour.
    pub cache_write_1h: u64,
    pub tier: String,
    /// For a sum of several calls this is the longest prompt, or 0 if that is unknown.
    pub prompt_tokens: u64,
    pub branch: Option<String>,
    pub directory: Option<String>,
}
