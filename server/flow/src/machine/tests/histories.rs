//! Random histories of two racing workers and a reviewer, checked against a log of what happened.

use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rookery_protocol::flow::{Ending, Verdict};

use super::*;

const FEATURES: [&str; 3] = ["a", "b", "c"];

/// One random event. `what` picks its kind, `who` its caller, and `how` its details.
#[derive(Clone, Copy, Debug)]
struct Event {
    what: u8,
    who: usize,
    how: u8,
}

#[derive(Default)]
struct World {
    flow: Option<Flow>,
    content: u8,
    /// What each caller saw last.
    revisions: [u32; 3],
    sent: Vec<(Mutation, CallContext, bool)>,
    /// The content on which the gate passed, until anything fails or is reset.
    gate_passed_on: Option<u8>,
    workers: HashMap<String, Vec<usize>>,
    /// Whether a review began on a passing gate, and on which content.
    reviewed: Option<(bool, u8)>,
    /// The same, of the review that passed last.
    passed: Option<(bool, u8)>,
}

impl World {
    fn flow(&self) -> Flow {
        self.flow.clone().unwrap_or_else(|| empty_flow("f".into()))
    }

    fn context(&self, who: usize, how: u8) -> CallContext {
        let elsewhere = Code::WrongStep.because("elsewhere", "");
        CallContext {
            by: Worker { user: "u".into(), session: Some(format!("s{who}")), agent: None },
            is_person: false,
            is_reviewer: how % 11 == 10,
            approver: Approver::Anyone,
            digest: (who != 2 || how.is_multiple_of(2))
                .then(|| self.content.to_string())
                .ok_or(elsewhere),
            head: None,
            folder: String::new(),
        }
    }

    fn pick(&self, action: NextAction, how: u8) -> Change {
        let flow = self.flow();
        let feature = FEATURES[usize::from(how) % 3];
        let review = flow.run_in(RunState::Active).and_then(|run| run.review.clone());
        let review = review.map_or("none".into(), |review| review.id);
        let blocking = json!([{ "severity": "blocking", "summary": "s", "evidence": "e" }]);
        change(match action {
            NextAction::SavePlan => {
                return plan(
                    json!([{ "id": "a", "title": "t" }, { "id": "b", "title": "t", "depends_on": ["a"] }, { "id": "c", "title": "t" }]),
                );
            }
            NextAction::ApprovePlan => json!({ "plan_approve": {} }),
            NextAction::StartRun => {
                json!({ "run_start": { "feature": (how > 128).then_some(feature) } })
            }
            NextAction::Validate | NextAction::RunCommand => {
                json!({ "validation_start": { "command": if how > 80 { GATE } else { "true" } } })
            }
            NextAction::StartReview => json!({ "review_start": { "summary": "s" } }),
            NextAction::AwaitReview if how < 20 => {
                json!({ "feature_complete": { "review": review, "verdict": "failed", "findings": blocking } })
            }
            NextAction::AwaitReview => {
                json!({ "feature_complete": { "review": review, "verdict": "passed" } })
            }
            NextAction::CompleteFeature => json!({ "feature_complete": { "review": review } }),
            NextAction::Reset => json!({ "feature_reset": { "feature": feature } }),
            NextAction::Close => json!({ "session_close": { "flow": "f", "kind": "completed" } }),
        })
    }

    fn play(&mut self, Event { what, who, how }: Event) {
        let flow = self.flow();
        let advised =
            next(&flow, Some(&self.content.to_string()), Approver::Anyone).map(|step| step.action);
        let action = match what {
            0..4 => return self.content = how % 3,
            4..14 => return self.retry(how),
            14..30 => NextAction::ALL[usize::from(how) % NextAction::ALL.len()],
            _ if advised == Some(NextAction::RunCommand) => return self.run_command(how),
            _ => advised.unwrap_or(NextAction::Close),
        };
        // Otherwise the caller acts on what it saw before the other one moved.
        if what % 5 > 0 {
            self.revisions[who] = flow.revision;
        }
        let id = if what % 17 == 0 { usize::from(how) } else { self.sent.len() };
        let expected_revision = self.revisions[who];
        let change = self.pick(action, how);
        self.send(
            Mutation { operation_id: format!("op{id}"), expected_revision, change },
            self.context(who, how),
            who,
        );
    }

    fn retry(&mut self, how: u8) {
        let Some((mutation, context, was_applied)) =
            self.sent.iter().rev().nth(usize::from(how) % 9)
        else {
            return;
        };
        if *was_applied {
            assert_eq!(apply(&self.flow(), mutation, context), Ok(None));
        }
    }

    fn run_command(&mut self, how: u8) {
        let mut flow = self.flow();
        let armed = flow.armed().unwrap().clone();
        let exit_code = i32::from(how < 30);
        let is_armed_command = !how.is_multiple_of(13);
        let is_complete = !how.is_multiple_of(17);
        let seen = Observation {
            validation: armed.id,
            is_armed_command,
            exit_code: how.is_multiple_of(2).then_some(exit_code),
            is_complete,
            digest: Some(self.content.to_string()),
            is_last_try: false,
        };
        let archived = ArchivedCommand {
            address: "s/1".into(),
            is_armed_command,
            exit_code: Some(exit_code),
            failed: exit_code != 0,
        };
        observe(&mut flow, &seen, Some(archived)).unwrap();
        if is_armed_command && exit_code != 0 {
            self.gate_passed_on = None;
        } else if is_armed_command && armed.command == GATE {
            self.gate_passed_on = Some(self.content)
                .filter(|content| is_complete && content.to_string() == armed.digest);
        }
        self.flow = Some(flow);
    }

    fn send(&mut self, mutation: Mutation, context: CallContext, who: usize) {
        let before = self.flow();
        let outcome = apply(&before, &mutation, &context).ok().flatten();
        self.sent.push((mutation.clone(), context.clone(), outcome.is_some()));
        let Some(flow) = outcome else { return };
        assert!(is_consistent(&flow), "{flow:#?}");
        assert_eq!(
            (mutation.expected_revision, flow.revision),
            (before.revision, before.revision + 1)
        );
        assert!(before.operations.iter().all(|operation| operation.id != mutation.operation_id));
        assert!(before.approval.is_none() || before.plan == flow.plan);
        let feature = flow.runs.last().map(|run| run.feature.clone()).unwrap_or_default();
        let workers = self.workers.entry(feature).or_default();
        match mutation.change {
            Change::RunStart { .. } => (self.gate_passed_on, _) = (None, workers.push(who)),
            Change::ValidationStart { .. } => workers.push(who),
            Change::ReviewStart { .. } => {
                workers.push(who);
                self.reviewed = Some((self.gate_passed_on == Some(self.content), self.content));
            }
            Change::FeatureComplete { verdict: Some(verdict), .. } => {
                assert!(
                    context.is_reviewer || !workers.contains(&who),
                    "a worker gave the verdict"
                );
                self.passed = self.reviewed.filter(|_| verdict == Verdict::Passed);
            }
            Change::SessionClose { kind: Ending::Completed, .. } => {
                assert!(
                    FEATURES
                        .iter()
                        .all(|feature| flow.state_of(feature) == Some(RunState::Completed))
                );
                assert_eq!(flow.last_completed(), flow.runs.last());
                assert_eq!(self.passed, Some((true, self.content)));
            }
            _ => {}
        }
        self.revisions[who] = flow.revision;
        self.flow = Some(flow);
    }
}

#[test]
fn nothing_closes_as_completed_without_a_current_gate_and_another_sessions_pass() {
    let config = Config {
        cases: 150,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    };
    let event =
        (0..100u8, 0..3usize, any::<u8>()).prop_map(|(what, who, how)| Event { what, who, how });
    let completed = std::cell::Cell::new(0);
    let check = |events: Vec<Event>| {
        let mut world = World::default();
        events.into_iter().for_each(|event| world.play(event));
        let flow = world.flow();
        completed.set(completed.get() + u32::from(flow.closure.is_some()));
        if flow.closure.is_none() && flow.revision > 0 {
            let change = change(json!({ "session_close": { "flow": "f", "kind": "deferred" } }));
            let close =
                Mutation { operation_id: "last".into(), expected_revision: flow.revision, change };
            assert!(apply(&flow, &close, &world.context(2, 1)).is_ok());
        }
        Ok(())
    };
    TestRunner::new(config).run(&prop::collection::vec(event, 60..160), check).unwrap();
    assert!(completed.get() >= 20, "only {} histories reached a close", completed.get());
}
