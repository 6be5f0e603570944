use serde_json::json;

use super::*;
use crate::{Effect, Facts};

#[test]
fn mirrored_records_come_out_once() {
    let stored = parse(Agent::Codex, CODEX);
    assert_eq!(stored.texts(Kind::User), ["Find out why the ferry is late"]);
    assert_eq!(stored.texts(Kind::Thinking), ["Check the tides", "Then the clock"]);
    assert_eq!(stored.texts(Kind::Assistant), ["The tide table was off."]);
    assert_eq!(stored.texts(Kind::System), ["[compacted]"]);
    assert_eq!(stored.texts(Kind::Injected).len(), 2);
    assert!(stored.problems().is_empty());
}

#[test]
fn either_side_of_a_mirror_is_enough() {
    for dropped in ["response_item", "event_msg"] {
        let lines: Vec<_> = CODEX.lines().filter(|line| !line.contains(dropped)).collect();
        let stored = parse(Agent::Codex, lines.join("\n"));
        assert_eq!((stored.texts(Kind::User).len(), stored.texts(Kind::Assistant).len()), (1, 1));
    }
}

#[test]
fn status_comes_from_events_envelopes_and_headers() {
    let stored = parse(Agent::Codex, CODEX);
    assert_eq!(stored.exit_codes(), [Some(1), Some(0), None, Some(0), None]);
    assert_eq!(stored.texts(Kind::ToolResult)[..2], ["", "Done:\nM tide.rs"]);
    let calls = stored.texts(Kind::ToolCall);
    assert_eq!(calls[0], "grep -c \"late\" log\nworkdir: /src/ferry");
    assert!(calls[4].ends_with("\ngh pr create -t \"Tide\""));

    let digest = stored.digest;
    assert_eq!((digest.commands, digest.failures), (3, 1));
    assert_eq!(digest.files, ["/src/ferry/tide.rs"]);
    assert_eq!(digest.commits[0].id, "abc1234");
    assert_eq!(digest.pull_requests, ["https://example.com/acme/ferry/pull/4"]);
}

#[test]
fn tokens_count_once_and_never_collide_between_sessions() {
    let stored = parse(Agent::Codex, CODEX);
    let each = Tokens { input: 40, output: 20, cache_read: 60, ..Tokens::default() };
    assert_eq!(stored.replies.values().collect::<Vec<_>>(), [&each; 2]);

    let mut other = Parsed::default();
    Parser::new(Agent::Codex, "other").feed(CODEX.as_bytes(), &mut other);
    assert!(other.replies.iter().all(|reply| !stored.replies.contains_key(&reply.key)));
}

#[test]
fn code_mode_shows_what_the_script_did() {
    let stored = parse(Agent::Codex, CODEX_CODE_MODE);
    let calls = [
        "make hives",
        "/src/bees/queen.txt\n+++ new (1 line)\nBeatrix\n",
        "hive: north",
        "message: [encoded data]",
    ];
    let results = ["no \"queen\"\n", "Script completed\nOutput:\n", "Added", "31 kg", "{}"];
    assert_eq!(stored.texts(Kind::ToolCall)[1..], calls);
    assert_eq!(stored.texts(Kind::ToolResult), results);
    assert_eq!(stored.texts(Kind::AgentMessage), ["Task:\n[encrypted]"]);
    assert_eq!(stored.texts(Kind::Injected), ["Plain added context"]);
    assert_eq!(stored.texts(Kind::Assistant), ["Nine hives."]);
    let spawned = &stored.of_kind(Kind::ToolResult).last().unwrap().effects;
    assert_eq!(spawned, &[Effect::Spawned { session_id: "drone".into() }]);
    assert_eq!((stored.digest.commands, stored.digest.failures), (1, 1));
    assert!(stored.problems().is_empty());
}

#[test]
fn a_parents_history_is_marked_and_costs_nothing() {
    let copied =
        |stored: &Stored| stored.messages.iter().take_while(|message| message.copied).count();
    let subagent = parse(Agent::Codex, CODEX_CODE_MODE);
    assert_eq!((copied(&subagent), subagent.output_tokens(), subagent.digest.prompts), (1, 40, 0));
    let facts = subagent.parser.facts();
    assert_eq!((facts.parent.as_deref(), facts.cwd.as_deref()), (Some("lead"), Some("/src/bees")));

    // With ids that hold no time, the pause after the copy marks its end.
    for file in [CODEX_FORK.to_owned(), CODEX_FORK.replace("-7000-", "-4000-")] {
        let fork = parse(Agent::Codex, file);
        assert_eq!((copied(&fork), fork.output_tokens()), (2, 20));
        assert_eq!(fork.digest.intent(None).as_deref(), Some("Say two"));
        assert!(fork.parser.facts().forked_from.is_some() && fork.parser.facts().parent.is_none());
    }
}

#[test]
fn the_form_without_envelopes_parses() {
    let stored = parse(Agent::Codex, CODEX_LEGACY);
    assert_eq!(stored.texts(Kind::User), ["again", "again"]);
    assert_eq!(stored.texts(Kind::ToolCall), ["ls sacks"]);
    assert_eq!(stored.texts(Kind::ToolResult), ["no \"sacks\""]);
    assert_eq!(stored.exit_codes(), [Some(2)]);
    let facts = stored.parser.facts();
    assert_eq!((facts.cwd.as_deref(), &*facts.branches[0]), (Some("/src/mill"), "trunk"));
    assert!(facts.born_at.is_some() && stored.problems().is_empty());
}

#[test]
fn texts_under_one_call_id_stay_apart() {
    let exchange = |text: &str| {
        let call = json!({"type": "function_call", "call_id": "c", "name": "f", "arguments": text});
        let output = |n| json!({"type": "function_call_output", "call_id": "c", "output": n});
        format!("{call}\n{}\n{}\n", output(format!("{text}1")), output(format!("{text}2")))
    };
    let stored = parse(Agent::Codex, exchange("a") + &exchange("b"));
    assert_eq!(stored.texts(Kind::ToolCall), ["a", "b"]);
    assert_eq!(stored.texts(Kind::ToolResult), ["a1", "a2", "b1", "b2"]);
}

#[test]
fn the_last_name_in_the_index_wins() {
    let index = b"{\"thread_name\":\"First\"}\nnoise\n{\"thread_name\":\"Second\"}";
    assert_eq!(Facts::of_metadata(Agent::Codex, index).title.as_deref(), Some("Second"));
}
