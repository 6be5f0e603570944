//! The events that move a message from one state to another.
//!
//! A message that goes well is `Queued`, then `Delivered`, then `Read`. One that needs approval is
//! `Held` first. The other four states are failures, and no event leaves them.

use rookery_protocol::bus::MessageState::{
    self, Cancelled, Delivered, Denied, Expired, Held, Queued, Read, Undelivered,
};

/// The states of a message that has neither reached its recipient nor failed.
pub const WAITING: &[MessageState] = &[Queued, Held];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The approval rules let it pass. They are applied when it is sent, and again whenever a sender
    /// is accepted or revoked, a setting changes, or it is offered to another session.
    Release,
    /// The approval rules make it wait for the recipient's person.
    Hold,
    Approve,
    Deny,
    /// Its sender is revoked. It loses its approval, and is then released or held anew.
    Revoke,
    /// A hook or a wait takes it. It stays queued, so a lease that times out needs no event.
    Lease,
    /// A hook has printed it, or a wait that takes no lease has returned it.
    Confirm,
    /// A client has shown the reply that its wait leased.
    ConfirmReply,
    /// Its recipient fetched or answered it, or it is in their transcript after a lease.
    Read,
    /// It is in the recipient's transcript, but no hook has leased it. Anyone can write an id into a
    /// transcript, so this counts only for a message that is known to be delivered.
    AppearWithoutLease,
    Expire,
    /// Too many of its leases have timed out.
    GiveUp,
    /// Its conversation is cancelled.
    Cancel,
    /// Its conversation is cancelled while its sender waits for a reply, and the wait must end.
    CancelDuringWait,
    /// It is for a person, and is offered to another of their sessions.
    Reoffer,
    /// A session at either end is erased before it is delivered.
    Erase,
    /// A session at either end is erased after it is delivered. It must not be offered again.
    EraseDelivered,
}

impl Event {
    fn transition(self) -> (&'static [MessageState], MessageState) {
        match self {
            Self::Release => (WAITING, Queued),
            Self::Hold => (WAITING, Held),
            Self::Approve => (&[Held], Queued),
            Self::Deny => (&[Held], Denied),
            Self::Revoke | Self::Lease => (&[Queued], Queued),
            Self::Confirm => (&[Queued], Delivered),
            Self::ConfirmReply => (&[Queued], Read),
            Self::Read => (&[Queued, Delivered], Read),
            Self::AppearWithoutLease | Self::EraseDelivered => (&[Delivered], Read),
            Self::Expire => (WAITING, Expired),
            Self::GiveUp => (&[Queued], Undelivered),
            Self::Cancel => (WAITING, Cancelled),
            Self::CancelDuringWait => (&[Queued, Held, Delivered, Read], Cancelled),
            Self::Reoffer => (&[Delivered], Queued),
            Self::Erase => (WAITING, Undelivered),
        }
    }

    /// The states in which a message is affected by this event.
    pub fn sources(self) -> &'static [MessageState] {
        self.transition().0
    }

    /// The state in which this event leaves a message that it affects.
    pub fn target(self) -> MessageState {
        self.transition().1
    }

    /// The message's next state, or `None` if this event does not affect it.
    pub fn apply(self, state: MessageState) -> Option<MessageState> {
        self.sources().contains(&state).then(|| self.target())
    }
}
