//! Whether a message is queued for delivery, or held until the recipient's person approves it.

use rookery_protocol::bus::control::ApproveMessages;

use super::Event;

/// What the decision depends on.
#[derive(Clone, Copy, Debug)]
pub struct ApprovalFacts {
    /// The recipient's person has approved this very message.
    pub is_approved: bool,
    /// One person owns both ends.
    pub is_own: bool,
    /// A person wrote it, not an agent.
    pub by_person: bool,
    pub is_reply: bool,
    /// It answers something that the recipient's side asked.
    pub is_asked: bool,
    /// It is for a person who has no session to take it yet.
    pub awaits_session: bool,
    pub is_same_repo: bool,
    /// The recipient's person has allowed this sending session to reach this receiving one.
    pub is_allowed_pair: bool,
    /// The recipient's person has accepted all of the sender's agents.
    pub is_accepted: bool,
    /// The setting of the recipient's device.
    pub mode: ApproveMessages,
}

/// Returns [`Event::Release`] or [`Event::Hold`]. A new message starts in that event's target state.
/// `floor` is the loosest setting that the organization allows.
pub fn decide(facts: ApprovalFacts, floor: ApproveMessages) -> Event {
    if passes(facts, floor) { Event::Release } else { Event::Hold }
}

fn passes(facts: ApprovalFacts, floor: ApproveMessages) -> bool {
    if facts.is_approved {
        return true;
    }
    if !facts.is_own {
        return facts.is_asked || facts.is_accepted || facts.is_allowed_pair;
    }
    // A message that awaits a session is decided again once it has one.
    if facts.by_person || facts.awaits_session {
        return true;
    }
    match facts.mode.max(floor) {
        ApproveMessages::Never => true,
        ApproveMessages::OtherProjects => {
            facts.is_same_repo || facts.is_reply || facts.is_allowed_pair
        }
        ApproveMessages::Always => facts.is_allowed_pair && floor != ApproveMessages::Always,
    }
}
