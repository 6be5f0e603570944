//! The one shape of an error, on the wire and on a terminal.

use serde::{Deserialize, Serialize};

use crate::ServerScope;
use crate::names::named_enum;

named_enum! {
    /// What kind of thing went wrong. A code's meaning never changes.
    Code as "error code" {
        BadRequest = "bad_request",
        BadPattern = "bad_pattern",
        BadCursor = "bad_cursor",
        TooLarge = "too_large",
        Unauthorized = "unauthorized",
        /// The device has been revoked, or its person deactivated.
        Revoked = "revoked",
        Forbidden = "forbidden",
        RateLimited = "rate_limited",
        /// The organization has too many queries under way.
        Overloaded = "overloaded",
        QuotaExceeded = "quota_exceeded",
        PreconditionFailed = "precondition_failed",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        Ambiguous = "ambiguous",
        Conflict = "conflict",
        PasswordRequired = "password_required",
        /// The server does not know the calling session as one of this device's.
        UnknownCaller = "unknown_caller",
        /// A rule keeps the calling session from the team's server.
        Withheld = "withheld",
        RecipientFull = "recipient_full",
        ConversationStopped = "conversation_stopped",
        /// The wait would close a cycle.
        Deadlock = "deadlock",
        /// The flow has changed since the revision that the call expected.
        StaleRevision = "stale_revision",
        /// Another request has used that operation id.
        OperationReused = "operation_reused",
        /// The flow is at another step.
        WrongStep = "wrong_step",
        /// No current passing validation allows this.
        NotValidated = "not_validated",
        /// The workspace has changed since the review began.
        WorkspaceChanged = "workspace_changed",
        /// The verdict comes from a session that did the work.
        NotIndependent = "not_independent",
        Unavailable = "unavailable",
        Internal = "internal",
        /// The device has no enrollment.
        NotEnrolled = "not_enrolled",
        /// A setting or a file of settings cannot be used.
        BadConfiguration = "bad_configuration",
        /// The device got no answer from the server.
        Unreachable = "unreachable",
        /// The person has paused uploads.
        Paused = "paused",
        /// A local file could not be read or written.
        Io = "io",
    }
}

impl Code {
    pub fn http_status(self) -> u16 {
        match self {
            Self::BadRequest | Self::BadPattern | Self::BadCursor | Self::PasswordRequired => 400,
            Self::Unauthorized | Self::Revoked | Self::NotEnrolled => 401,
            Self::Forbidden | Self::QuotaExceeded | Self::Withheld => 403,
            Self::UnknownCaller
            | Self::RecipientFull
            | Self::ConversationStopped
            | Self::Deadlock => 409,
            Self::StaleRevision
            | Self::OperationReused
            | Self::WrongStep
            | Self::NotValidated
            | Self::WorkspaceChanged
            | Self::NotIndependent => 409,
            Self::PreconditionFailed => 412,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Ambiguous | Self::Conflict | Self::Paused => 409,
            Self::TooLarge => 413,
            Self::RateLimited | Self::Overloaded => 429,
            Self::Internal | Self::BadConfiguration | Self::Io => 500,
            Self::Unavailable | Self::Unreachable => 503,
        }
    }

    /// An error whose detail says what happened, and whose hint says what to do next.
    pub fn because(self, detail: impl Into<String>, hint: impl Into<String>) -> Problem {
        Problem {
            code: self,
            status: self.http_status(),
            detail: detail.into(),
            hint: hint.into(),
            errors: Vec::new(),
            scope: None,
        }
    }
}

/// An error, served as `application/problem+json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[error("{detail}")]
pub struct Problem {
    #[serde(deserialize_with = "known_code")]
    pub code: Code,
    pub status: u16,
    /// What happened.
    pub detail: String,
    /// What to do next.
    pub hint: String,
    /// One for each wrong field of a document.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<FieldError>,
    /// The scope that failed, where one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<ServerScope>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FieldError {
    pub field: String,
    pub message: String,
}

impl Problem {
    /// Names the scope that failed, unless one is named already.
    pub fn within(self, scope: ServerScope) -> Self {
        Self { scope: self.scope.or(Some(scope)), ..self }
    }

    /// The form for a terminal or an agent.
    pub fn to_text(&self) -> String {
        let [detail, hint] = [&self.detail, &self.hint].map(|text| crate::text::visible(text));
        let scope = self.scope.map(|scope| format!(" ({scope} scope)")).unwrap_or_default();
        format!("error{scope}: {detail}\nhint: {hint}")
    }
}

/// A newer server's detail and hint are worth showing even when its code is new.
fn known_code<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Code, D::Error> {
    Ok(String::deserialize(input)?.parse().unwrap_or(Code::Internal))
}
