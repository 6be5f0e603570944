//! Finding an armed command in a transcript, and judging how it ended.

use rookery_protocol::Kind;
use rookery_transcript::block::{Entry, Origin};
use rookery_transcript::{Effect, Outcome};

use super::*;
use crate::machine::evidence::{TranscriptScan, armed_marker};

const ARMING_TOOL: &str = "mcp__rookery__flow_validation_start";
const SHELL: &str = "exec_command";

/// A tool's name, the text of the call, and the text and exit status of its result.
type Exchange<'a> = (&'a str, &'a str, &'a str, Option<i32>);

fn armed_gate() -> Flow {
    armed(&started(&approved()), GATE)
}

fn first_command(exchanges: &[Exchange]) -> Option<ArchivedCommand> {
    let flow = armed_gate();
    let mut scan = TranscriptScan::new(flow.armed().unwrap());
    for (index, &(tool, input, output, exit_code)) in exchanges.iter().enumerate().rev() {
        let call = Entry {
            number: 2 * index as u32 + 1,
            kind: Kind::ToolCall,
            time: 0,
            tool: Some(tool.into()),
            call: None,
            outcome: Outcome::default(),
            effects: Vec::from_iter((tool == SHELL).then_some(Effect::Ran)),
            copied: false,
            superseded: false,
            echo: false,
            original_checksum: 0,
            origin: Origin::default(),
        };
        let result = Entry {
            number: call.number + 1,
            kind: Kind::ToolResult,
            call: Some(call.number),
            outcome: Outcome { exit_code, ..Outcome::default() },
            effects: Vec::new(),
            ..call.clone()
        };
        scan.visit(&result, output);
        scan.visit(&call, input);
        if scan.is_done() {
            break;
        }
    }
    scan.first_command("s", "/src")
}

fn marker() -> String {
    armed_marker(&armed_gate().armed().unwrap().id)
}

#[test]
fn only_the_first_command_after_arming_counts() {
    let marker = marker();
    let arming = (ARMING_TOOL, "", &*marker, None);
    let gate = (SHELL, GATE, "", Some(0));
    assert_eq!(first_command(&[gate]), None);
    assert_eq!(first_command(&[gate, arming]), None);
    assert_eq!(first_command(&[(SHELL, "echo", &marker, Some(0)), gate]), None);
    assert!(first_command(&[arming, gate]).unwrap().is_armed_command);
    assert!(!first_command(&[arming, (SHELL, "ls", "", Some(0)), gate]).unwrap().is_armed_command);
    let after_retry = first_command(&[arming, gate, arming]).unwrap();
    assert_eq!(after_retry.address, "s/4");
}

#[test]
fn a_command_that_outlives_its_call_ends_with_its_last_poll() {
    let marker = marker();
    let exchanges = [
        (ARMING_TOOL, "", &*marker, None),
        (SHELL, GATE, "Wall time: 10 seconds\nProcess running with session ID 7\nOutput:", None),
        ("write_stdin", "session_id: 70", "", Some(0)),
        ("write_stdin", "session_id: 7", "", Some(2)),
    ];
    assert_eq!(first_command(&exchanges[..3]), None);
    let command = first_command(&exchanges).unwrap();
    assert_eq!((command.address.as_str(), command.exit_code), ("s/8", Some(2)));
}

fn outcome(edit: impl Fn(&mut Observation), archived: Option<ArchivedCommand>) -> Option<Observed> {
    let mut flow = armed_gate();
    let mut seen = seen_exit(&flow, 0);
    edit(&mut seen);
    observe(&mut flow, &seen, archived).ok().map(|()| flow.runs[0].validations[0].outcome)
}

#[test]
fn a_pass_needs_the_hooks_and_the_archive_to_agree() {
    let passed = || Some(archived_exit(0));
    assert_eq!(outcome(|_| {}, passed()), Some(Observed::Passed));
    assert_eq!(outcome(|seen| seen.exit_code = None, passed()), Some(Observed::Passed));
    assert_eq!(outcome(|seen| seen.exit_code = Some(1), passed()), Some(Observed::Failed));
    assert_eq!(outcome(|_| {}, Some(archived_exit(1))), Some(Observed::Failed));
    assert_eq!(outcome(|seen| seen.is_complete = false, passed()), Some(Observed::Incomplete));
    assert_eq!(outcome(|seen| seen.digest = None, passed()), Some(Observed::Stale));
    assert_eq!(outcome(|seen| seen.is_armed_command = false, passed()), Some(Observed::Mismatched));
    let another = ArchivedCommand { is_armed_command: false, ..archived_exit(0) };
    assert_eq!(outcome(|_| {}, Some(another)), Some(Observed::Mismatched));
}

#[test]
fn without_the_archive_only_a_last_try_records_a_failure() {
    let unarchived = |exit_code, is_last_try| {
        let edit = |seen: &mut Observation| {
            seen.exit_code = Some(exit_code);
            seen.is_last_try = is_last_try;
        };
        outcome(edit, None)
    };
    assert_eq!(unarchived(1, false), None);
    assert_eq!(unarchived(1, true), Some(Observed::Failed));
    assert_eq!(unarchived(0, true), None);
}
