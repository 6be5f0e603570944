//! Invariants that hold for any facts and any history of events.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rookery_common::ids::MailSeq;
use rookery_protocol::bus::control::ApproveMessages;
use rookery_protocol::bus::{Intent, MessageState};

use super::transitions::TABLE;
use crate::machine::Event;
use crate::machine::approval::{self, ApprovalFacts};
use crate::machine::lease::{self, Delivery, LeaseDecision, MAX_ATTEMPTS};

fn any_mode() -> impl Strategy<Value = ApproveMessages> {
    select(ApproveMessages::ALL)
}

fn any_facts() -> impl Strategy<Value = ApprovalFacts> {
    (any::<[bool; 9]>(), any_mode()).prop_map(|(flags, mode)| ApprovalFacts {
        is_approved: flags[0],
        is_own: flags[1],
        by_person: flags[2],
        is_reply: flags[3],
        is_asked: flags[4],
        awaits_session: flags[5],
        is_same_repo: flags[6],
        is_allowed_pair: flags[7],
        is_accepted: flags[8],
        mode,
    })
}

/// A message from a teammate to whom the recipient has given no consent of any kind.
fn without_consent() -> impl Strategy<Value = ApprovalFacts> {
    any_facts().prop_map(|facts| ApprovalFacts {
        is_own: false,
        is_approved: false,
        is_asked: false,
        is_allowed_pair: false,
        is_accepted: false,
        ..facts
    })
}

/// Failures end a history, so they are made rarer than the other events.
fn any_history() -> impl Strategy<Value = Vec<Event>> {
    let (failures, others): (Vec<Event>, Vec<Event>) =
        TABLE.iter().map(|(event, _)| *event).partition(|event| event.target().has_failed());
    vec(prop_oneof![1 => select(failures), 15 => select(others)], 0..40)
}

fn any_deliveries() -> impl Strategy<Value = Vec<Delivery>> {
    let fields = (
        select(MessageState::ALL),
        select(Intent::ALL),
        0..=MAX_ATTEMPTS,
        proptest::bool::weighted(0.1),
    );
    vec(fields, 0..6).prop_map(|all| {
        let delivery = |(seq, (state, intent, attempts, is_leased))| Delivery {
            seq: MailSeq(seq),
            state,
            intent,
            attempts,
            is_leased,
        };
        (0..).zip(all).map(delivery).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_message_that_needs_approval_is_not_delivered_without_it(
        mut facts in without_consent(),
        floor in any_mode(),
        history in any_history(),
    ) {
        let mut state = approval::decide(facts, floor).target();
        for event in history {
            let before = state;
            // Only the approval rules release or hold, and they follow a revocation or an offer.
            if !matches!(event, Event::Release | Event::Hold)
                && let Some(next) = event.apply(state)
            {
                state = next;
                facts.is_approved = match event {
                    Event::Approve => true,
                    Event::Revoke => false,
                    _ => facts.is_approved,
                };
            }
            if matches!(event, Event::Release | Event::Hold | Event::Revoke | Event::Reoffer) {
                state = approval::decide(facts, floor).apply(state).unwrap_or(state);
            }
            let is_let_through =
                matches!(state, MessageState::Queued | MessageState::Delivered | MessageState::Read);
            prop_assert!(facts.is_approved || !is_let_through, "{event:?}: {before} to {state}");
        }
    }

    #[test]
    fn a_failure_is_final_and_a_read_message_never_waits_again(
        facts in any_facts(),
        history in any_history(),
    ) {
        let mut state = approval::decide(facts, ApproveMessages::Never).target();
        for event in history {
            let next = event.apply(state).unwrap_or(state);
            prop_assert!(!state.has_failed() || next == state);
            if state == MessageState::Read {
                prop_assert!(matches!(next, MessageState::Read | MessageState::Cancelled));
            }
            state = next;
        }
    }

    #[test]
    fn a_stricter_setting_never_releases_a_held_message(
        facts in any_facts(),
        floor in any_mode(),
        stricter in any_mode(),
    ) {
        if approval::decide(facts, floor) == Event::Hold {
            let on_device = ApprovalFacts { mode: facts.mode.max(stricter), ..facts };
            prop_assert_eq!(approval::decide(on_device, floor), Event::Hold);
            prop_assert_eq!(approval::decide(facts, floor.max(stricter)), Event::Hold);
        }
    }

    #[test]
    fn a_hook_gets_only_queued_messages_and_failures_in_order(
        deliveries in any_deliveries(),
        turn_ends: bool,
    ) {
        if let LeaseDecision::Grant(seqs) = lease::decide(&deliveries, turn_ends) {
            prop_assert!(!seqs.is_empty() && seqs.is_sorted());
            for delivery in &deliveries {
                prop_assert!(!delivery.is_leased);
                let may_lease = delivery.state == MessageState::Queued || delivery.state.has_failed();
                prop_assert!(may_lease || !seqs.contains(&delivery.seq));
            }
        }
    }

    #[test]
    fn a_message_that_no_hook_confirms_fails_after_its_last_attempt(
        intent in select(Intent::ALL),
        attempts in 0..=MAX_ATTEMPTS,
    ) {
        let state = MessageState::Queued;
        let mut delivery = Delivery { seq: MailSeq(1), state, intent, attempts, is_leased: false };
        for _ in attempts..MAX_ATTEMPTS {
            prop_assert_eq!(lease::failure(delivery, false), None);
            prop_assert_eq!(lease::decide(&[delivery], false), LeaseDecision::Grant(vec![MailSeq(1)]));
            delivery.attempts += 1;
        }
        prop_assert_eq!(lease::decide(&[delivery], false), LeaseDecision::Decline { more: false });
        prop_assert_eq!(lease::failure(delivery, false), Some(MessageState::Undelivered));
    }
}
