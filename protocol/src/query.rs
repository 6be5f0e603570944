//! The questions that the CLI, MCP and REST all ask in the same form.

use std::fmt::Display;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Agent, Kind};

/// Request header: the answer must include everything up to this counter.
pub const AFTER_HEADER: &str = "rookery-after";
/// Response header on text answers: `false` when the answer is incomplete.
pub const COMPLETE_HEADER: &str = "rookery-complete";

/// Narrows a query. A list admits any of its values; all filters must hold.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Filters {
    #[serde(deserialize_with = "names", skip_serializing_if = "is_default")]
    pub agent: Vec<Agent>,
    /// `name`, `owner/name`, `host/owner/name`, a remote URL, a glob or an absolute path.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub repo: Vec<String>,
    /// A name or a glob.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub branch: Vec<String>,
    /// An e-mail address, its part before the `@`, or `me`.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub user: Vec<String>,
    /// A device's name.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub device: Vec<String>,
    /// A session, with its subagents.
    #[serde(deserialize_with = "one_or_many", skip_serializing_if = "is_default")]
    pub session: Vec<String>,
    /// By default every kind but `injected`.
    #[serde(deserialize_with = "names", skip_serializing_if = "is_default")]
    pub kind: Vec<Kind>,
    /// A tool's name: its calls and their results.
    #[serde(deserialize_with = "names", skip_serializing_if = "is_default")]
    pub tool: Vec<String>,
    /// An age (`90m`, `7d`), a date or a time. UTC unless it says otherwise.
    #[serde(skip_serializing_if = "is_default")]
    pub since: Option<String>,
    /// Like `since`, and exclusive.
    #[serde(skip_serializing_if = "is_default")]
    pub until: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub include_injected: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub no_subagents: bool,
    /// Only sessions that are running.
    #[serde(skip_serializing_if = "is_default")]
    pub live: bool,
    /// Keep the calling session, which is otherwise left out.
    #[serde(skip_serializing_if = "is_default")]
    pub include_self: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Case {
    /// Insensitive unless the pattern has an upper-case letter.
    #[default]
    Smart,
    Sensitive,
    Insensitive,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum GrepOutput {
    /// Each matching line.
    #[default]
    Lines,
    /// Each match alone.
    Matches,
    /// The sessions that match.
    Sessions,
    /// The sessions that match, each with its count of lines.
    Count,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct GrepRequest {
    /// Regexes, any of which may match.
    #[serde(deserialize_with = "one_or_many")]
    pub pattern: Vec<String>,
    #[serde(default)]
    pub fixed_strings: bool,
    #[serde(default)]
    pub case: Case,
    #[serde(default)]
    pub word: bool,
    #[serde(default)]
    pub multiline: bool,
    #[serde(default)]
    pub output: GrepOutput,
    /// Lines on both sides of each hit.
    pub context: Option<u32>,
    pub before: Option<u32>,
    pub after: Option<u32>,
    /// List every copy of a text.
    #[serde(default)]
    pub no_fold: bool,
    #[serde(default)]
    pub filters: Filters,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    /// The time budget; 10,000 by default.
    pub timeout_ms: Option<u64>,
    /// The size of a text answer; 10,000 by default.
    pub max_bytes: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct SearchRequest {
    /// Words or a question. A phrase in double quotes must appear.
    pub query: String,
    /// By words alone, even where the server has semantic search.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lexical: bool,
    #[serde(default)]
    pub no_fold: bool,
    #[serde(default)]
    pub filters: Filters,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub timeout_ms: Option<u64>,
    pub max_bytes: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct SessionsRequest {
    /// Text or a glob to find in the title, intent, id, repository or directory.
    pub matching: Option<String>,
    pub filters: Filters,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub max_bytes: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ReadRequest {
    /// `SESSION`, `SESSION/N` or `SESSION/N:LINE`.
    pub address: String,
    /// Messages before the addressed one; 2 by default.
    pub before: Option<u32>,
    /// Messages after the addressed one; 2 by default.
    pub after: Option<u32>,
    /// The digest, then one line for each prompt and tool call.
    #[serde(default)]
    pub outline: bool,
    #[serde(default)]
    pub include_injected: bool,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub max_bytes: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct DiagnosticsRequest {
    /// List every source of this session, with problems or without.
    pub session: Option<String>,
    pub limit: Option<u32>,
    pub cursor: Option<String>,
    pub max_bytes: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct RawRequest {
    pub session: String,
    /// The name or path of one of the session's files; its main file by default.
    pub file: Option<String>,
    /// A version from before the file was rewritten; the newest by default.
    pub generation: Option<u32>,
    /// One device's copy of a file, as `/v1/query/files` numbers it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<i64>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Agents write `"x"` as readily as `["x"]`.
fn one_or_many<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a string or a list of strings")]
    enum Given {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Option::deserialize(input)? {
        None => Vec::new(),
        Some(Given::One(one)) => vec![one],
        Some(Given::Many(many)) => many,
    })
}

/// Like [`one_or_many`], for names that never hold a comma and so may be joined by one.
pub(crate) fn names<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    let given = one_or_many(input)?;
    let names =
        given.iter().flat_map(|it| it.split(',')).map(str::trim).filter(|it| !it.is_empty());
    names.map(|name| name.parse().map_err(serde::de::Error::custom)).collect()
}

impl SearchRequest {
    /// Agents search often and mostly need the first few hits, so by default the text is short.
    pub fn text_bytes(&self) -> Option<u32> {
        self.max_bytes.or(self.limit.is_none().then_some(2_000))
    }
}
