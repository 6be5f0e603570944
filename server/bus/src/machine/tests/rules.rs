//! Examples of each rule about approval, leases, conversations and limits.

use rookery_common::ids::MailSeq;
use rookery_protocol::Code;
use rookery_protocol::bus::control::ApproveMessages::{Always, Never, OtherProjects};
use rookery_protocol::bus::{Intent, MessageState, SendRequest};
use rookery_protocol::policy::Policy;

use crate::machine::Event::{Hold, Release};
use crate::machine::approval::{self, ApprovalFacts};
use crate::machine::conversation::{self, ParentFacts, RestartFacts, RestartedFlags};
use crate::machine::lease::LeaseDecision::{Decline, Grant};
use crate::machine::lease::{self, Delivery, MAX_ATTEMPTS};
use crate::machine::limits::{self, Counts};

const TEAMMATE: ApprovalFacts = ApprovalFacts {
    is_approved: false,
    is_own: false,
    by_person: false,
    is_reply: false,
    is_asked: false,
    awaits_session: false,
    is_same_repo: false,
    is_allowed_pair: false,
    is_accepted: false,
    mode: OtherProjects,
};
const OWN: ApprovalFacts = ApprovalFacts { is_own: true, ..TEAMMATE };

const QUEUED: Delivery = Delivery {
    seq: MailSeq(1),
    state: MessageState::Queued,
    intent: Intent::Inform,
    attempts: 0,
    is_leased: false,
};

const REQUEST: ParentFacts = ParentFacts {
    intent: Intent::Request,
    is_cancelled: false,
    is_expired: false,
    is_sender_gone: false,
    awaits_answer: true,
    is_from_opener: false,
};

#[test]
fn who_sends_and_the_strictest_setting_decide_whether_a_message_is_held() {
    for (facts, floor, expected) in [
        (TEAMMATE, Never, Hold),
        (ApprovalFacts { is_approved: true, ..TEAMMATE }, Always, Release),
        (ApprovalFacts { is_accepted: true, ..TEAMMATE }, Always, Release),
        (ApprovalFacts { is_asked: true, ..TEAMMATE }, Always, Release),
        (ApprovalFacts { is_allowed_pair: true, ..TEAMMATE }, Always, Release),
        (OWN, Never, Hold),
        (ApprovalFacts { mode: Never, ..OWN }, Never, Release),
        (ApprovalFacts { mode: Never, ..OWN }, OtherProjects, Hold),
        (ApprovalFacts { is_same_repo: true, ..OWN }, Never, Release),
        (ApprovalFacts { is_reply: true, ..OWN }, Never, Release),
        (ApprovalFacts { is_same_repo: true, mode: Always, ..OWN }, Never, Hold),
        (ApprovalFacts { is_allowed_pair: true, mode: Always, ..OWN }, Never, Release),
        (ApprovalFacts { is_allowed_pair: true, ..OWN }, Always, Hold),
        (ApprovalFacts { by_person: true, ..OWN }, Always, Release),
        (ApprovalFacts { awaits_session: true, ..OWN }, Always, Release),
    ] {
        assert_eq!(approval::decide(facts, floor), expected, "{facts:?} with floor {floor}");
    }
}

#[test]
fn a_hook_gets_messages_in_order_and_only_while_no_lease_is_open() {
    let second = Delivery { seq: MailSeq(2), ..QUEUED };
    let both = || Grant(vec![MailSeq(1), MailSeq(2)]);
    let exhausted = Delivery { attempts: MAX_ATTEMPTS, ..QUEUED };
    for (deliveries, turn_ends, expected) in [
        (vec![], false, Decline { more: false }),
        (vec![QUEUED, second], false, both()),
        (vec![Delivery { is_leased: true, ..QUEUED }, second], false, Decline { more: true }),
        (vec![QUEUED, second], true, Decline { more: true }),
        (vec![QUEUED, Delivery { intent: Intent::Request, ..second }], true, both()),
        (vec![exhausted, second], false, Grant(vec![MailSeq(2)])),
        (vec![Delivery { state: MessageState::Undelivered, ..exhausted }, second], false, both()),
    ] {
        assert_eq!(lease::decide(&deliveries, turn_ends), expected, "{deliveries:?}");
    }
}

#[test]
fn a_message_fails_when_time_or_attempts_run_out_but_not_during_a_lease() {
    let exhausted = Delivery { attempts: MAX_ATTEMPTS, ..QUEUED };
    for (delivery, is_expired, expected) in [
        (Delivery { attempts: MAX_ATTEMPTS - 1, ..QUEUED }, false, None),
        (exhausted, false, Some(MessageState::Undelivered)),
        (exhausted, true, Some(MessageState::Expired)),
        (Delivery { is_leased: true, ..exhausted }, true, None),
        (Delivery { state: MessageState::Held, ..exhausted }, false, None),
        (Delivery { state: MessageState::Held, ..QUEUED }, true, Some(MessageState::Expired)),
        (Delivery { state: MessageState::Delivered, ..QUEUED }, true, None),
    ] {
        assert_eq!(lease::failure(delivery, is_expired), expected, "{delivery:?}");
    }
}

#[test]
fn a_closed_conversation_takes_no_reply() {
    assert!(REQUEST.check_reply().is_ok());
    for parent in [
        ParentFacts { is_cancelled: true, ..REQUEST },
        ParentFacts { intent: Intent::Done, ..REQUEST },
        ParentFacts { is_sender_gone: true, ..REQUEST },
    ] {
        assert_eq!(parent.check_reply().unwrap_err().code, Code::ConversationStopped);
    }
}

#[test]
fn only_a_request_or_the_opening_side_asks_for_an_answer() {
    for (parent, expected) in [
        (REQUEST, true),
        (ParentFacts { intent: Intent::Inform, ..REQUEST }, false),
        (ParentFacts { intent: Intent::Inform, is_from_opener: true, ..REQUEST }, true),
        (ParentFacts { is_expired: true, ..REQUEST }, false),
        (ParentFacts { awaits_answer: false, ..REQUEST }, false),
    ] {
        assert_eq!(parent.asks_for_answer(), expected, "{parent:?}");
    }
}

#[test]
fn a_restart_reopens_one_conversation_and_speaks_for_one_person() {
    let own = RestartFacts { is_cancelled: true, is_in_conversation: true, is_own: true };
    for (facts, is_cancelled, awaits_answer) in [
        (own, false, true),
        (RestartFacts { is_own: false, ..own }, false, false),
        (RestartFacts { is_in_conversation: false, ..own }, true, true),
    ] {
        assert_eq!(conversation::restart(facts), RestartedFlags { is_cancelled, awaits_answer });
    }
}

#[test]
fn each_limit_refuses_the_first_message_beyond_it() {
    let policy = Policy::default();
    let refusal = |counts: &Counts, by_person| {
        let checked = limits::check_send(counts, &policy, by_person, Some("m1"));
        checked.err().map(|problem| problem.code)
    };
    let below = Counts {
        in_last_minute: i64::from(policy.max_messages_per_minute) - 1,
        unread: i64::from(policy.max_unread) - 1,
        replies: i64::from(policy.max_replies) - 1,
        in_pair: i64::from(policy.max_pair_messages_per_hour) - 1,
        latest_in_pair: Some("m2".into()),
    };
    assert_eq!(refusal(&below, false), None);
    let last_reply = Counts { replies: below.replies + 1, ..below.clone() };
    assert_eq!(refusal(&last_reply, true), None, "a person may always reply");
    for (counts, code) in [
        (last_reply, Code::ConversationStopped),
        (Counts { in_pair: below.in_pair + 1, ..below.clone() }, Code::ConversationStopped),
        (Counts { in_last_minute: below.in_last_minute + 1, ..below.clone() }, Code::RateLimited),
        (Counts { unread: below.unread + 1, ..below.clone() }, Code::RecipientFull),
    ] {
        assert_eq!(refusal(&counts, false), Some(code), "{counts:?}");
    }
    assert!(limits::check_approval(below.unread + 1, &policy).is_ok());
    assert!(limits::check_approval(below.unread + 2, &policy).is_err());
}

#[test]
fn a_request_needs_a_recipient_and_text_of_a_bounded_size() {
    let policy = Policy { max_message_characters: 3, ..Policy::default() };
    let valid = SendRequest { to: Some("@me".into()), text: "äöü".into(), ..Default::default() };
    for (request, expected) in [
        (valid.clone(), None),
        (SendRequest { text: "four".into(), ..valid.clone() }, Some(Code::TooLarge)),
        (SendRequest { refs: vec!["a".into(); 11], ..valid.clone() }, Some(Code::TooLarge)),
        (SendRequest { text: " ".into(), ..valid.clone() }, Some(Code::BadRequest)),
        (SendRequest { to: None, ..valid.clone() }, Some(Code::BadRequest)),
        (SendRequest { wait: true, ..valid.clone() }, Some(Code::BadRequest)),
    ] {
        let checked = limits::check_request(&request, Intent::Done, &policy);
        assert_eq!(checked.err().map(|problem| problem.code), expected);
    }
}
