//! When a message may be answered, and what restarting a conversation changes.

use rookery_protocol::bus::Intent;
use rookery_protocol::{Code, Problem};

/// What matters about the message that a reply answers.
#[derive(Clone, Copy, Debug)]
pub struct ParentFacts {
    pub intent: Intent,
    pub is_cancelled: bool,
    pub is_expired: bool,
    /// The session that sent it is hidden, or is no longer uploaded.
    pub is_sender_gone: bool,
    /// False once its sender has revoked the recipient, or the recipient has restarted the conversation.
    pub awaits_answer: bool,
    /// Its sender is the person who opened the conversation.
    pub is_from_opener: bool,
}

impl ParentFacts {
    pub fn check_reply(self) -> Result<(), Problem> {
        let detail = if self.is_cancelled {
            "that conversation has been cancelled"
        } else if self.intent == Intent::Done {
            "that message closed its conversation"
        } else if self.is_sender_gone {
            "the session that sent it can no longer be reached"
        } else {
            return Ok(());
        };
        Err(Code::ConversationStopped.because(detail, "it needs no reply"))
    }

    /// Whether it asked for an answer, in which case a teammate's reply needs no approval.
    pub fn asks_for_answer(self) -> bool {
        self.awaits_answer
            && !self.is_expired
            && (self.intent == Intent::Request || self.is_from_opener)
    }
}

/// A message in the conversation that a person restarts, or between the same two sessions.
#[derive(Clone, Copy, Debug)]
pub struct RestartFacts {
    pub is_cancelled: bool,
    pub is_in_conversation: bool,
    /// The person who restarts, or an agent of theirs, sent it.
    pub is_own: bool,
}

/// What a restart makes of a message. Its state stays, and it no longer counts against any limit.
#[derive(Debug, PartialEq, Eq)]
pub struct RestartedFlags {
    pub is_cancelled: bool,
    pub awaits_answer: bool,
}

/// A restart speaks for one person alone, so the other side's messages no longer let a reply pass.
pub fn restart(facts: RestartFacts) -> RestartedFlags {
    RestartedFlags {
        is_cancelled: facts.is_cancelled && !facts.is_in_conversation,
        awaits_answer: facts.is_own,
    }
}
