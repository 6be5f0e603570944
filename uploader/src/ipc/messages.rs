//! What hooks and commands say to the daemon, and what it answers.

use std::collections::BTreeMap;

use rookery_protocol::ServerScope;
use rookery_protocol::bus::delivery::Ticket;
use serde::{Deserialize, Serialize};

use crate::event::SessionEvent;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Hook(SessionEvent),
    /// An event from a hook that could deliver mail. The answer is [`PendingMail`].
    Ask(SessionEvent),
    /// The session has taken all the mail behind these tickets.
    Drained(SessionEvent, Vec<Ticket>),
    Status,
    Stop,
}

/// The daemon's answer to a hook.
#[derive(Default, Serialize, Deserialize)]
pub struct PendingMail {
    /// What may wait for the session.
    pub tickets: Vec<Ticket>,
    pub has_request: bool,
    /// Some of it is for whichever session comes next.
    pub is_for_anyone: bool,
    /// The daemon has only just started, so the hook must ask the server.
    pub is_unsure: bool,
    /// A notice to show the user, and not the model.
    pub notice: Option<String>,
}

/// What the daemon says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DaemonStatus {
    pub pid: u32,
    pub version: String,
    /// Why nothing is being shipped to the team's server just now.
    pub stalled: Option<String>,
    /// Likewise for the personal server.
    pub local_stalled: Option<String>,
    /// Sources that keep failing, by key, with the cause. A few at most.
    pub failing: BTreeMap<String, String>,
    /// Why changes are found by polling alone.
    pub unwatched: Option<String>,
}

impl DaemonStatus {
    pub fn stalled_in(&mut self, scope: ServerScope) -> &mut Option<String> {
        match scope {
            ServerScope::Team | ServerScope::Personal => &mut self.stalled,
            ServerScope::Local => &mut self.local_stalled,
        }
    }
}
