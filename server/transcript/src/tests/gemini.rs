use serde_json::json;

use super::*;

#[test]
fn everything_is_told_once_through_updates_and_a_compaction() {
    let stored = parse(Agent::Gemini, GEMINI);
    stored.assert_timer_was_saved("c3.txt", "kid");
    assert_eq!(
        stored.texts(Kind::User),
        ["Keep the firing timer across restarts", "Now delete it"]
    );
    assert_eq!(stored.texts(Kind::Assistant), ["I will save it.", "Deleted."]);
    assert_eq!(stored.texts(Kind::Thinking), ["Storage\nIt lives only in memory."]);
    assert_eq!(
        stored.texts(Kind::System),
        ["<state_snapshot>The timer.</state_snapshot>", "Overloaded"]
    );
    assert_eq!(stored.texts(Kind::Injected).len(), 3);
    assert_eq!(stored.exit_codes(), [Some(0), None, Some(2), None]);
    let tokens = Tokens { input: 40, output: 25, cache_read: 60, ..Tokens::default() };
    assert_eq!(stored.replies.into_values().collect::<Vec<_>>(), [tokens; 2]);
}

#[test]
fn a_rewind_withdraws_what_followed() {
    assert_eq!(parse(Agent::Gemini, GEMINI).withdrawn_texts(), ["Now delete it", "Deleted."]);
}

#[test]
fn a_long_history_is_not_told_twice_and_its_state_stays_small() {
    let prompt =
        |id: usize| json!({"id": id, "type": "user", "content": format!("n{}", id % 1000)});
    let mut file: String = (0..1000).map(|id| format!("{}\n", prompt(id))).collect();
    file +=
        &json!({"$set": {"messages": (1000..2000).map(prompt).collect::<Vec<_>>()}}).to_string();
    let stored = parse(Agent::Gemini, file);
    assert_eq!(stored.messages.len(), 1000);
    assert!(stored.parser.save().len() < 8 * 1024);
}
