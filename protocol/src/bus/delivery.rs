//! Delivery of messages to a device, which polls for them, leases them, prints them and confirms.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Agent;
use crate::presence::PresenceReport;

pub const MAX_POLL_MS: u32 = 25_000;

/// Stands for a message in one state at one recipient. Any change gives it a new one.
pub type Ticket = i64;

/// What the device knows. The answer comes once there is anything else, or after `wait_ms`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Poll {
    pub policy_version: Option<u64>,
    pub cloud: bool,
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<i64>))]
    pub known: Vec<Ticket>,
    pub wait_ms: u32,
}

/// All that waits. Something that has merely gone does not end a poll early.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Polled {
    pub policy_version: u64,
    /// Changes when the server is restored, and may then lack what it had acknowledged.
    pub epoch: Uuid,
    /// The device's `cloud` setting.
    pub cloud: bool,
    pub waiting: Vec<Waiting>,
    /// For the person alone.
    pub held: Vec<HeldMessage>,
}

/// A message, or the notice that one has failed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Waiting {
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub ticket: Ticket,
    /// Both are null for a message to the person's next session, which a lease with a sighting takes.
    pub agent: Option<Agent>,
    pub session_id: Option<String>,
    #[serde(rename = "request")]
    pub is_request: bool,
    /// It should wake its session, if that is idle.
    pub wakes: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Held))]
pub struct HeldMessage {
    #[cfg_attr(feature = "openapi", schema(value_type = i64))]
    pub ticket: Ticket,
    pub id: String,
    /// The sender's e-mail address.
    pub from: String,
}

/// Asks for the calling session's mail.
#[derive(Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct LeaseRequest {
    /// Take nothing unless a `request` waits.
    pub turn_ends: bool,
    /// The standing instruction is in the model's context already.
    pub instructed: bool,
    /// How long printing may take, up to 60,000; by default 3,000.
    pub lease_ms: Option<u32>,
    /// Recorded first.
    pub sighting: Option<PresenceReport>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Leased {
    pub batch: Option<Batch>,
    /// Something else still waits for this session.
    pub more: bool,
    /// How many messages await the person's approval.
    pub held: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Batch {
    pub lease: Uuid,
    /// For the model, as it is. It begins with the standing instruction unless `instructed`.
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Confirmation {
    pub lease: Uuid,
}

/// Whether to wake the calling session. A message says yes once, since a wake may cost a turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Wake {
    pub wake: bool,
}

/// The prompt that wakes an idle session. The hook that it triggers delivers the message itself.
pub const WAKE_NOTICE: &str = "Rookery: a message from another agent has arrived. If it is not shown here, call Rookery's inbox tool.";
