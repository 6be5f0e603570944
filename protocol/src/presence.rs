//! Which sessions are running, and which of them is calling.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Agent;
use crate::names::named_enum;
use crate::sync::WorkingDirectory;

/// Request header: the session on whose behalf a request is made, as a [`CallingSession`].
pub const CALLER_HEADER: &str = "rookery-caller";

named_enum! {
    /// What a harness has shown of a session. A busy or an idle one is live.
    Presence as "presence" {
        Busy = "busy",
        Idle = "idle",
        Ended = "ended",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Sighting))]
pub struct PresenceReport {
    pub agent: Agent,
    pub session_id: String,
    pub presence: Presence,
    /// By the device's clock. It only orders one device's sightings.
    pub observed_at: Timestamp,
    pub place: Option<WorkingDirectory>,
    /// The person's own rules keep the session to themselves.
    #[serde(default)]
    pub private: bool,
    /// Its device can start a turn in it while it is idle.
    #[serde(default)]
    pub can_wake: bool,
    /// It runs at its vendor, and its device only pushes messages to it.
    #[serde(default)]
    pub cloud: bool,
    /// Unless it is repeated by then, the session's presence is unknown, which is not ended.
    pub valid_for_seconds: u32,
}

#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = Sightings))]
pub struct PresenceReports {
    pub sessions: Vec<PresenceReport>,
}

/// `AGENT:SESSION`, `AGENT:SESSION:SUBAGENT`, or a session's id alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CallingSession {
    pub agent: Option<Agent>,
    pub session_id: String,
    pub subagent_id: Option<String>,
}

impl CallingSession {
    pub fn new(agent: Agent, session_id: &str, subagent_id: Option<&str>) -> Option<Self> {
        let subagent = subagent_id.filter(|id| *id != session_id).map(|id| format!(":{id}"));
        Self::parse(&format!("{agent}:{session_id}{}", subagent.unwrap_or_default()))
    }

    pub fn parse(text: &str) -> Option<Self> {
        let parts: Vec<&str> = text.trim().split(':').collect();
        let (agent, session_id, subagent_id) = match parts[..] {
            _ if !parts.iter().all(|part| is_id(part)) => return None,
            [session] => (None, session, None),
            [agent, session] => (Some(agent.parse().ok()?), session, None),
            [agent, session, subagent] => {
                (Some(agent.parse().ok()?), session, Some(subagent.into()))
            }
            _ => return None,
        };
        Some(Self { agent, session_id: session_id.into(), subagent_id })
    }
}

impl fmt::Display for CallingSession {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            [self.agent.map(Agent::as_str), Some(&self.session_id), self.subagent_id.as_deref()];
        f.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(":"))
    }
}

/// Whether a harness's id is safe in a header and as a file's name.
pub fn is_id(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    (1..=128).contains(&text.len()) && text.chars().all(is_allowed)
}
