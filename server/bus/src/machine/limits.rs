//! The limits that keep agents from flooding each other, or from talking for ever.

use rookery_protocol::bus::{Intent, SendRequest};
use rookery_protocol::policy::Policy;
use rookery_protocol::{Code, Problem};

const MAX_REFS: usize = 10;

/// The earlier messages that count against a new one.
#[derive(Clone, Debug, Default)]
pub struct Counts {
    /// From this sender to the recipient's device.
    pub in_last_minute: i64,
    /// Waiting for the recipient, from anyone.
    pub unread: i64,
    /// In the new message's conversation.
    pub replies: i64,
    /// Between the two sessions in the last hour, in either direction.
    pub in_pair: i64,
    /// The id of the newest of those.
    pub latest_in_pair: Option<String>,
}

/// Checks what can be told from the request alone.
pub fn check_request(
    request: &SendRequest,
    intent: Intent,
    policy: &Policy,
) -> Result<(), Problem> {
    let length = request.text.chars().count();
    let max_length = policy.max_message_characters as usize;
    let invalid = |detail, hint| Err(Code::BadRequest.because(detail, hint));
    if length > max_length || request.refs.len() > MAX_REFS {
        let detail =
            format!("the message has {length} characters and {} addresses", request.refs.len());
        Err(Code::TooLarge.because(
            detail,
            format!("send at most {max_length} and {MAX_REFS}; an address can point at the rest"),
        ))
    } else if request.text.trim().is_empty() {
        invalid("the message is blank", "give it some text")
    } else if request.to.is_none() && request.reply_to.is_none() {
        invalid("the message has no recipient", "give `to`, or `reply_to`")
    } else if request.wait && intent == Intent::Done {
        invalid("a `done` message cannot be answered", "do not wait for it")
    } else {
        Ok(())
    }
}

/// Checks a new message against the earlier ones. Only a reply has a `conversation`.
pub fn check_send(
    counts: &Counts,
    policy: &Policy,
    by_person: bool,
    conversation: Option<&str>,
) -> Result<(), Problem> {
    let stopped = |detail: String, id: &str| {
        let hint = format!("stop, and tell your person; they can run `rookery restart {id}`");
        Err(Code::ConversationStopped.because(detail, hint))
    };
    let Policy {
        max_replies,
        max_pair_messages_per_hour: max_in_pair,
        max_unread,
        max_messages_per_minute: max_per_minute,
        ..
    } = *policy;
    match (conversation, &counts.latest_in_pair) {
        (Some(id), _) if !by_person && counts.replies >= max_replies.into() => {
            stopped(format!("this conversation has had its {max_replies} replies"), id)
        }
        (_, Some(id)) if counts.in_pair >= max_in_pair.into() => stopped(
            format!("these two sessions have exchanged {max_in_pair} messages within an hour"),
            id,
        ),
        _ if counts.in_last_minute >= max_per_minute.into() => {
            let detail =
                format!("you have sent that device {max_per_minute} messages within a minute");
            Err(Code::RateLimited.because(detail, "wait a minute, and say more in each"))
        }
        _ if counts.unread >= max_unread.into() => {
            let detail = format!("the recipient has {max_unread} unread messages");
            Err(Code::RecipientFull.because(detail, "wait until it has read them"))
        }
        _ => Ok(()),
    }
}

/// Checks an approval, given the most unread messages that any of its recipients would then have.
pub fn check_approval(unread: i64, policy: &Policy) -> Result<(), Problem> {
    if unread <= policy.max_unread.into() {
        return Ok(());
    }
    let detail = format!("a recipient would have more than {} unread messages", policy.max_unread);
    Err(Code::RecipientFull.because(detail, "let it read some first; nothing was changed"))
}
