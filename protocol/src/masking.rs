//! Asking for stored text to be masked.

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
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct MaskValue {
    pub value: String,
}

crate::names::named_enum! {
    /// Where a redaction has yet to mask. Uploads are masked from the start.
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
    /// The masks written so far.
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
