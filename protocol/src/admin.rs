//! What admins send and receive.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Agent;
use crate::identity::Role;

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct InviteRequest {
    pub email: String,
    /// For a new person. Someone who is already a member keeps their role.
    pub role: Role,
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Invite {
    /// Enrolls one device.
    pub enroll_token: String,
    pub expires_at: Timestamp,
}

/// A source whose parsing failed too often. Uploads to it continue.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Quarantined {
    /// The short id of its session, by which it is released.
    pub session: String,
    pub session_id: String,
    pub agent: Agent,
    pub user: String,
    pub device: String,
    pub path: String,
    pub attempts: u32,
    pub reason: String,
    pub since: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct QuarantineList {
    pub sources: Vec<Quarantined>,
    pub next_cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ReleaseRequest {
    /// Short ids from the list.
    #[serde(default)]
    pub sessions: Vec<String>,
    /// Release everything instead.
    #[serde(default)]
    pub all: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Released {
    pub released: u64,
}
