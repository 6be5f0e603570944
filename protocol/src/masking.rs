//! The requests and responses for masking text that is already stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct MaskLines {
    /// `SESSION/N`, `SESSION/N:LINE` or `SESSION/N:FIRST-LAST`.
    pub address: String,
    /// Also in every other message that has these lines: your own, or for an admin anyone's.
    #[serde(default)]
    pub all_copies: bool,
    /// The `id` of a preview. The redaction is refused if it would now do anything else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
}

/// What masking lines would do to the messages that you can read.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct MaskPreview {
    pub id: String,
    /// The first 500 lines that would change. A long line is cut around its first change.
    pub changed: Vec<ChangedLine>,
    pub changed_count: u64,
    /// The first 20 lines of the same sessions that would still show the text.
    pub remaining: Vec<RemainingLine>,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ChangedLine {
    pub address: String,
    pub before: String,
    pub after: String,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct RemainingLine {
    pub address: String,
    pub text: String,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct MaskValue {
    pub value: String,
}

crate::names::named_enum! {
    /// Where a redaction has yet to mask. Uploads are masked from the start. One that reaches other
    /// people's sessions says `archive` until it is done.
    RedactionState as "redaction state" {
        Archive = "archive",
        Rows = "rows",
        Index = "index",
        Done = "done",
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Redaction {
    pub id: uuid::Uuid,
    pub state: RedactionState,
    /// The masks written so far. This and the fields below tell only of what you can read.
    pub masks: u64,
    /// The short ids of the sessions that held them.
    pub sessions: Vec<String>,
    /// Files that are damaged in the archive, and so could not be checked.
    pub unreadable: u64,
    /// Who was shown any part of those sessions before. Only an admin is told.
    pub readers: Option<Vec<Reader>>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Reader {
    pub user: String,
    pub reads: u64,
    pub last_at: Timestamp,
}
