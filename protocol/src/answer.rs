//! The JSON responses to queries.

use jiff::Timestamp;
use serde::Serialize;

use crate::identity::Visibility;
use crate::presence::Presence;
use crate::{Agent, Kind, ServerScope, SourceRole};

/// What a hit and a read message both say about the message.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct MessageFacts {
    pub kind: Kind,
    pub time: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// On a result, the address of its call.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    pub failed: bool,
    /// A person refused or stopped the call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub declined: bool,
    /// Copied from another session by a fork or a resume.
    pub copied: bool,
    /// The file was rewritten without this message.
    pub superseded: bool,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hit {
    /// `SESSION/N:LINE`.
    pub address: String,
    pub session_id: String,
    pub agent: Agent,
    #[serde(flatten)]
    pub facts: MessageFacts,
    pub text: String,
    /// The line was too long to return whole; `read` has all of it.
    pub cut: bool,
    /// The start and end of each match in `text`, in UTF-8 bytes.
    pub matches: Vec<[usize; 2]>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// How many more messages have the same text.
    pub copies: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
}

/// Enough about a session to judge a hit in it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SessionHeading {
    /// The server's short id: the `SESSION` of an address.
    pub address: String,
    /// The harness's own id.
    pub session_id: String,
    pub parent_session_id: Option<String>,
    pub parent_address: Option<String>,
    pub agent: Agent,
    pub user: String,
    pub device: String,
    /// `host/owner/name`, or the main checkout of a repository with no remote.
    pub repo: Option<String>,
    pub cwd: Option<String>,
    pub branches: Vec<String>,
    pub title: Option<String>,
    pub intent: Option<String>,
    pub visibility: Visibility,
    /// It was imported from a snapshot, and no device syncs it.
    pub imported: bool,
    /// Null when no hook has told of it, or its device has gone quiet.
    pub presence: Option<Presence>,
    pub started_at: Option<Timestamp>,
    pub last_activity_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct MatchedSession {
    #[serde(flatten)]
    pub heading: SessionHeading,
    /// Matching lines, when they were asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Hits {
    pub scope: ServerScope,
    pub hits: Vec<Hit>,
    /// The sessions that match on this page.
    pub sessions: Vec<MatchedSession>,
    /// False when time ran out or the index is catching up. More pages do not make it false.
    pub complete: bool,
    /// The calling session, if it was left out.
    pub left_out: Option<String>,
    pub warnings: Vec<String>,
    pub next_cursor: Option<String>,
}

/// Each model reply counts once. Subagents and copied history are left out.
#[derive(Clone, Copy, Debug, Default, Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Tokens {
    /// Without cache.
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Commit {
    /// Empty for a quiet commit whose id neither git nor a hook has shown.
    pub id: String,
    pub subject: String,
}

/// A session with its digest.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Session {
    #[serde(flatten)]
    pub heading: SessionHeading,
    pub model: Option<String>,
    pub messages: u64,
    pub prompts: u64,
    pub commands: u64,
    pub failures: u64,
    pub files_edited: Vec<String>,
    /// More files were edited than are listed.
    pub files_more: bool,
    /// Its own and those of its subagents.
    pub commits: Vec<Commit>,
    pub pull_requests: Vec<String>,
    pub last_reply: Option<String>,
    pub tokens: Tokens,
    /// The address of the session that this one was forked or resumed from.
    pub forked_from: Option<String>,
    /// The addresses of its subagents.
    pub subagents: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SessionList {
    pub scope: ServerScope,
    pub sessions: Vec<Session>,
    /// The calling session, if it was left out.
    pub left_out: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Message {
    /// `SESSION/N`.
    pub address: String,
    #[serde(flatten)]
    pub facts: MessageFacts,
    /// The address of the subagent that this message started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// The call runs a shell command.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_command: bool,
    /// The files that the call changes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edited: Vec<String>,
    /// Whole, but for an outline's single line.
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reading {
    pub scope: ServerScope,
    pub session: Session,
    pub messages: Vec<Message>,
    pub warnings: Vec<String>,
    pub next_cursor: Option<String>,
}

/// Records of one sort that the parser could not use.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SkippedRecords {
    pub code: String,
    pub detail: String,
    pub count: u64,
    /// The first few, as line numbers of the file.
    pub lines: Vec<u64>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SourceReport {
    /// The short id of its session.
    pub address: String,
    pub session_id: String,
    pub agent: Agent,
    pub device: String,
    pub path: String,
    pub role: SourceRole,
    pub generation: u32,
    pub bytes: u64,
    pub records: u64,
    pub problems: Vec<SkippedRecords>,
    /// Why parsing stopped, when the session is quarantined.
    pub quarantined: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SourceReports {
    pub scope: ServerScope,
    pub sources: Vec<SourceReport>,
    pub next_cursor: Option<String>,
}

/// How far semantic search reaches, among the sessions that the caller may see.
#[derive(Clone, Debug, Default, Serialize, serde::Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Coverage {
    /// Null where semantic search is off.
    pub model: Option<String>,
    pub sessions: u64,
    /// Those that are embedded up to their last message.
    pub embedded: u64,
    /// Why embedding is held up on this server.
    pub failure: Option<String>,
}
