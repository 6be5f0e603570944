//! Turns that a person took back.

use super::*;

fn said(role: &str, text: &str, parent: Option<&str>) -> Value {
    json!({"type": role, "uuid": text, "parentUuid": parent, "message": {"content": text}})
}

#[test]
fn a_second_prompt_after_the_same_reply_undoes_the_turns_between() {
    let enqueue =
        |text: &str| json!({"type": "queue-operation", "operation": "enqueue", "content": text});
    let records = [
        said("user", "one", None),
        said("assistant", "1", Some("one")),
        enqueue("two"),
        said("user", "two", Some("1")),
        said("assistant", "2", Some("two")),
        said("user", "three", Some("2")),
        enqueue("again"),
        said("user", "again", Some("1")),
    ];
    assert_eq!(parse_records(Agent::Claude, &records).withdrawn_texts(), ["two", "2", "three"]);
}

#[test]
fn a_prompt_without_a_parent_starts_over_only_where_records_name_theirs() {
    let undone = |parent| {
        let records =
            [said("user", "one", None), said("assistant", "1", parent), said("user", "two", None)];
        parse_records(Agent::Claude, &records).withdrawn.len()
    };
    assert_eq!((undone(Some("one")), undone(None)), (2, 0));
}

#[test]
fn a_rollback_undoes_the_turns_that_it_counts() {
    let turn = |text: &str| {
        let events = [
            json!({"type": "task_started"}),
            json!({"type": "user_message", "message": text}),
            json!({"type": "agent_message", "message": text.to_uppercase()}),
        ];
        let [started, prompt, reply] = events.map(|event| codex_record("event_msg", event));
        vec![started, codex_prompt(text), prompt, reply]
    };
    let back = |count: u8| {
        vec![codex_record("event_msg", json!({"type": "thread_rolled_back", "num_turns": count}))]
    };
    let records =
        [turn("a"), turn("b"), turn("c"), back(1), turn("d"), back(2), turn("e"), back(0)];
    let stored = parse_records(Agent::Codex, &records.concat());
    assert_eq!(stored.withdrawn_texts(), ["b", "B", "c", "C", "Turns rolled back: 1", "d", "D"]);
}
