//! Which messages a hook may lease, and when the bus stops trying to deliver one.

use rookery_common::ids::MailSeq;
use rookery_protocol::bus::{Intent, MessageState};

use super::Event;

/// After this many leases that nobody confirmed, a message is undelivered.
pub const MAX_ATTEMPTS: i32 = 5;

/// How far the delivery of one message has come.
#[derive(Clone, Copy, Debug)]
pub struct Delivery {
    pub seq: MailSeq,
    pub state: MessageState,
    pub intent: Intent,
    /// How often it has been leased since it was offered to its present session.
    pub attempts: i32,
    /// It has a lease that has not timed out.
    pub is_leased: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LeaseDecision {
    /// The hook may take these messages, in this order.
    Grant(Vec<MailSeq>),
    /// The hook gets nothing now. `more` says whether anything is left for a later one.
    Decline { more: bool },
}

/// Decides what a session's hook gets. `deliveries` are the messages queued for the session and the
/// failed ones that it sent, oldest first.
///
/// One open lease keeps back all of them, so that they arrive in order. When the agent's turn is
/// ending, only a request is worth prolonging it.
pub fn decide(deliveries: &[Delivery], turn_ends: bool) -> LeaseDecision {
    let is_queued = |delivery: &Delivery| Event::Lease.apply(delivery.state).is_some();
    let available: Vec<MailSeq> = deliveries
        .iter()
        .filter(|delivery| {
            delivery.state.has_failed() || (is_queued(delivery) && delivery.attempts < MAX_ATTEMPTS)
        })
        .map(|delivery| delivery.seq)
        .collect();
    let is_leased = deliveries.iter().any(|delivery| delivery.is_leased);
    let has_request =
        deliveries.iter().any(|delivery| is_queued(delivery) && delivery.intent == Intent::Request);
    if available.is_empty() || is_leased || (turn_ends && !has_request) {
        LeaseDecision::Decline { more: !available.is_empty() }
    } else {
        LeaseDecision::Grant(available)
    }
}

/// The state in which a message fails once its time or its attempts have run out. A message with an
/// open lease does not fail, because its hook may still confirm it.
pub fn failure(delivery: Delivery, is_expired: bool) -> Option<MessageState> {
    if delivery.is_leased {
        None
    } else if is_expired {
        Event::Expire.apply(delivery.state)
    } else if delivery.attempts >= MAX_ATTEMPTS {
        Event::GiveUp.apply(delivery.state)
    } else {
        None
    }
}
