use rookery_protocol::limits::{MAX_JSON_DEPTH, MAX_LINE_BYTES};
use serde_json::json;

use super::*;
use crate::StateError;

#[test]
fn padding_and_line_endings_change_nothing() {
    let stored = parse(Agent::Claude, format!("\u{feff}{}", CLAUDE.replace('\n', "\r\n \n\0\0")));
    assert_eq!(stored.digest, parse(Agent::Claude, CLAUDE).digest);
    assert!(stored.problems().is_empty());
}

#[test]
fn broken_text_is_kept() {
    let line = b"{\"type\":\"user\",\"message\":\"a\xff \\ud83d \\ud83d\\ude00 \\u0000\0 \\q\"}";
    assert_eq!(parse(Agent::Claude, line).texts(Kind::User), ["a\u{fffd} \u{fffd} 😀 \0\0 \\q"]);
}

#[test]
fn fields_of_other_types_cost_only_themselves() {
    let content = json!(["bare", {"type": "text", "text": "kept"}, null]);
    let record = json!({"type": "user", "uuid": {}, "timestamp": [], "cwd": [1], "message": {"content": content}});
    assert_eq!(parse(Agent::Claude, record.to_string()).texts(Kind::User), ["bare\nkept"]);
}

#[test]
fn a_bad_line_is_counted_and_the_rest_is_read() {
    let deep = format!("{{\"a\":{}\n", "[".repeat(MAX_JSON_DEPTH));
    let glued = format!("{}{} junk\n", prompt("one").trim(), prompt("two").trim());
    let unknown = "{\"type\":\"novel\"}\n{\"type\":\"some private words\"}\n";
    let stored = parse(Agent::Claude, ["{oops\n", &deep, &glued, unknown, "[1]\n{\"ty"].concat());
    let problems = [
        "malformed [1, 6]",
        "too_deep [2]",
        "trailing_data [3]",
        "unknown_record novel[4]",
        "unknown_record other[5]",
        "unfinished_line [7]",
    ];
    assert_eq!(stored.texts(Kind::User), ["one", "two"]);
    assert_eq!(stored.problems(), problems);
}

#[test]
fn a_record_after_a_cut_off_one_is_read_in_every_harness() {
    for (agent, text) in fixtures() {
        let texts =
            |stored: Stored| Vec::from_iter(stored.messages.into_iter().map(|one| one.text));
        let cut =
            |line: &str| format!("{}{line}\n", &line[..line.floor_char_boundary(line.len() / 2)]);
        let damaged = parse(agent, text.lines().map(cut).collect::<String>());
        assert_eq!(texts(damaged), texts(parse(agent, text)), "{agent}");
    }
}

#[test]
fn it_does_not_matter_where_the_record_before_was_cut() {
    let cut = prompt("a \"quoted\" {word}, and more");
    for length in 1..cut.len() - 1 {
        let stored = parse(Agent::Claude, format!("{}{}", &cut[..length], prompt("kept")));
        assert_eq!(stored.texts(Kind::User), ["kept"], "{length}");
        assert_eq!(stored.problems(), ["malformed [1]"], "{length}");
        assert_eq!(stored.messages[0].record.offset, length as u64);
    }
}

#[test]
fn a_half_written_line_waits() {
    let file = prompt("first") + &prompt("second");
    let half = parse(Agent::Claude, &file[..file.len() - 4]);
    assert_eq!((half.parser.offset(), half.messages.len()), (prompt("first").len() as u64, 1));
    let (parser, parsed) = parse_appends(Agent::Claude, file.as_bytes(), &[file.len() - 4]);
    assert_eq!((parsed.messages.len(), parser.diagnostics().problems.len()), (2, 0));
}

#[test]
fn an_over_long_line_is_skipped_across_appends() {
    let file = format!("{{\"a\":\"{}\"}}\n{}", "x".repeat(MAX_LINE_BYTES + 99), prompt("after"));
    let cut = MAX_LINE_BYTES + 50;
    assert_eq!(parse(Agent::Claude, &file[..cut]).parser.offset(), cut as u64);
    let (parser, parsed) = parse_appends(Agent::Claude, file.as_bytes(), &[9, cut, cut + 9]);
    let whole = parse(Agent::Claude, &file);
    assert_eq!(whole.problems(), ["too_long [1]"]);
    assert_eq!(whole.texts(Kind::User), ["after"]);
    assert_eq!(
        (parsed.messages, parser.diagnostics()),
        (whole.messages, whole.parser.diagnostics())
    );
}

#[test]
fn state_stays_small() {
    let record = |n: usize| {
        let call = json!({"type": "tool_use", "id": n, "name": "Read"});
        let known =
            json!({"type": "assistant", "uuid": n, "gitBranch": n, "message": {"content": call}});
        format!("{known}\n{{\"type\":\"t{n}\"}}\n")
    };
    let file: String = (0..2000).map(record).collect();
    assert!(parse_appends(Agent::Claude, file.as_bytes(), &[]).0.save().len() < 8 * 1024);
}

#[test]
fn foreign_state_is_refused() {
    assert_eq!(Parser::resume(&[]).err(), Some(StateError::Damaged));
    assert_eq!(Parser::resume(&[0]).err(), Some(StateError::Version(0)));
}
