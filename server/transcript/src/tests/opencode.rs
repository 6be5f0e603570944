use super::*;

#[test]
fn rows_become_messages_and_later_lines_replace_them() {
    let stored = parse(Agent::Opencode, OPENCODE);
    stored.assert_timer_was_saved("tool_8", "ses_2");
    assert_eq!(stored.parser.facts().parent.as_deref(), Some("ses_0"));
    assert_eq!(stored.texts(Kind::Assistant), ["I will save it.", "There is one."]);
    assert_eq!(stored.texts(Kind::Injected), ["Plan mode is off."]);
    assert_eq!(stored.texts(Kind::Thinking), ["It lives only in memory."]);
    assert_eq!(
        stored.texts(Kind::System),
        ["Conversation compacted", "So far: the timer.", "Overloaded"]
    );
    assert_eq!(stored.exit_codes(), [None, Some(0), Some(2), None, None, Some(0)]);
    assert_eq!((stored.digest.commands, stored.digest.failures), (3, 2));
    assert_eq!(stored.output_tokens(), 25 + 25 + 7);
    assert!(stored.messages.iter().all(|message| message.revises));
}

#[test]
fn a_row_that_is_gone_is_withdrawn_until_it_returns() {
    assert_eq!(parse(Agent::Opencode, OPENCODE).withdrawn_texts(), ["Now delete it"]);
    let row = OPENCODE.lines().find(|line| line.contains("Now delete it")).unwrap();
    assert_eq!(parse(Agent::Opencode, [OPENCODE, row].concat()).withdrawn_texts(), [""; 0]);
}

#[test]
fn a_fork_has_the_same_replies_under_new_ids() {
    let fork = OPENCODE.replace("msg_", "msg_f").replace("prt_", "prt_f");
    assert_eq!(parse(Agent::Opencode, fork).replies, parse(Agent::Opencode, OPENCODE).replies);
}
