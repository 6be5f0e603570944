use serde_json::json;

use super::*;
use crate::{Effect, Facts};

#[test]
fn each_text_comes_once_under_its_author() {
    let stored = parse(Agent::Claude, CLAUDE);
    let typed = [
        "Make the kiln timer survive a restart\n[image]",
        "and keep the chime",
        "<b> tags must stay — 窯",
        "/review only timer.rs",
    ];
    let injected = [
        "<ide_opened_file>kiln.rs</ide_opened_file>",
        "<system-reminder>\nMind the list.\n</system-reminder>",
        "<task-notification>a1 is done</task-notification>\nSee its file.",
        "One unread note.",
    ];
    assert_eq!(stored.texts(Kind::User), typed);
    assert_eq!(stored.texts(Kind::Injected), injected);
    assert_eq!(stored.texts(Kind::Thinking), ["The deadline lives in memory."]);
    assert_eq!(stored.texts(Kind::Assistant), ["The timer now survives."]);
    assert_eq!(stored.texts(Kind::AgentMessage), ["The glaze is ready."]);
    assert_eq!(stored.texts(Kind::System), ["Compacted", "So far: the timer.", "Out of credit."]);
    assert!(stored.problems().is_empty());
}

#[test]
fn calls_show_their_arguments_decoded() {
    let calls = [
        "/src/kiln/timer.rs\n--- old (1 line)\nlet at = now();\n\
         +++ new (2 lines)\nlet at = load(\"at\");\nsave(at);",
        "cargo test\ndescription: Run the tests",
        "git commit -am \"Keep the deadline\"",
        "cat old.log",
        "prompt:\nList the timers.\nBe brief.\nlimits:\nturns: 3",
    ];
    assert_eq!(parse(Agent::Claude, CLAUDE).texts(Kind::ToolCall), calls);
}

#[test]
fn results_know_their_call_status_and_side_file() {
    let stored = parse(Agent::Claude, CLAUDE);
    let results: Vec<_> = stored.of_kind(Kind::ToolResult).collect();
    for (call, result) in stored.of_kind(Kind::ToolCall).zip(&results) {
        assert_eq!((result.call, &result.tool), (Some(call.key), &call.tool));
    }
    assert_eq!(stored.exit_codes(), [None, Some(101), Some(0), Some(0), None]);
    assert_eq!(results[1].text, "Exit code 101\n1 test failed");
    assert_eq!(results[3].spill.as_deref(), Some("b1.txt"));
    assert_eq!(results[4].effects, [Effect::Spawned { session_id: "a1".into() }]);
}

#[test]
fn a_reply_written_as_several_records_counts_once() {
    let stored = parse(Agent::Claude, CLAUDE);
    assert_eq!((stored.replies.len(), stored.output_tokens()), (6, 30 + 5 * 5));
}

#[test]
fn facts_prefer_the_title_that_a_person_chose() {
    let expected = Facts {
        title: Some("Kiln timer".into()),
        cwd: Some("/src/kiln".into()),
        directory: Some("/src/kiln".into()),
        branches: vec!["main".into(), "timer".into()],
        branch: Some("timer".into()),
        model: Some("model-a".into()),
        version: Some("2.0.1".into()),
        born_at: "2026-03-01T10:00:01Z".parse().ok(),
        ..Facts::default()
    };
    assert_eq!(parse(Agent::Claude, CLAUDE).parser.facts(), &expected);
}

#[test]
fn a_subagent_names_its_parent_and_the_call_that_started_it() {
    let record = json!({"type": "user", "isSidechain": true, "sessionId": "top", "agentId": "s"});
    let mut facts = parse(Agent::Claude, record.to_string()).parser.facts().clone();
    assert_eq!(facts.parent.as_deref(), Some("top"));

    let meta = br#" {"description": "List timers", "toolUseId": "t5", "parentAgentId": "a0"}"#;
    facts.overlay(&Facts::of_metadata(Agent::Claude, meta));
    let call = parse(Agent::Claude, CLAUDE).of_kind(Kind::ToolCall).last().map(|call| call.key);
    assert_eq!(
        (facts.parent.as_deref(), facts.title.as_deref()),
        (Some("a0"), Some("List timers"))
    );
    assert_eq!(facts.spawned_by, call);
}

#[test]
fn a_tag_that_is_only_mentioned_stays_with_the_person() {
    let typed =
        ["<system-reminder> is never closed", "is <system-reminder>x</system-reminder> ours?"];
    assert_eq!(parse(Agent::Claude, typed.map(prompt).concat()).texts(Kind::User), typed);
}

#[test]
fn keys_survive_moving_and_masking() {
    let keys = |file: &str| {
        let mut keys: Vec<_> =
            parse(Agent::Claude, file).messages.iter().map(|message| message.key).collect();
        keys.sort();
        keys
    };
    let mut lines: Vec<_> = CLAUDE.lines().collect();
    lines.rotate_right(2);
    assert_eq!(keys(&lines.join("\n").replace("deadline", "********")), keys(CLAUDE));
}

#[test]
fn records_that_share_an_id_or_a_time_stay_apart() {
    let record = |n: usize, uuid: Option<&str>| {
        let time = 1_700_000_000 + n % 40;
        let record =
            json!({"type": "user", "uuid": uuid, "timestamp": time, "message": n.to_string()});
        format!("{record}\n")
    };
    for uuid in [None, Some("same")] {
        let file: String = (0..200).map(|n| record(n, uuid)).collect();
        assert_eq!(parse(Agent::Claude, file).messages.len(), 200);
    }
    assert_eq!(parse(Agent::Claude, prompt("yes").repeat(3)).messages.len(), 3);
    assert_eq!(parse(Agent::Claude, record(0, Some("twice")).repeat(2)).messages.len(), 1);
}

#[test]
fn a_reply_is_shared_only_if_it_starts_alike() {
    let replies = |blocks: [&str; 2]| {
        let records = blocks.map(|text| {
            let message = serde_json::json!({"id": "msg_1", "content": text, "usage": {}});
            format!("{}\n", serde_json::json!({"type": "assistant", "message": message}))
        });
        parse(Agent::Claude, records.concat()).replies.into_keys().collect::<Vec<_>>()
    };
    assert_eq!(replies(["Fire it.", "Wait."]).len(), 1);
    assert_eq!(replies(["Fire it.", "Wait."]), replies(["Fire it.", "Go."]));
    assert_ne!(replies(["Fire it.", "Wait."]), replies(["Glaze it.", "Wait."]));
}
