//! What Claude Code's and Codex's files become. The parsers' own tests cover each form of record.

use std::fs;

use serde_json::json;

use crate::support::*;

const FOLDER: &str = ".claude/projects/-gone-shop";

#[test]
fn a_claude_session_gets_its_messages_and_digest() {
    let (_server, laptop) = team();
    let mut s = Claude::new("s1");
    let records = [
        s.user("Round the tax once for each order<system-reminder>be brief</system-reminder>"),
        s.reply(&[json!({ "type": "thinking", "thinking": "per line drifts" }), json!({ "type": "text", "text": "Looking." })]),
        s.shell("cargo test", "Exit code 101\n1 failed"),
        s.tool("Edit", json!({ "file_path": "/gone/shop/src/tax.rs", "old_string": "a", "new_string": "b" }), "ok"),
        s.shell("git commit -am 'Round once'", "[main 1a2b3c4] Round once\n 1 file changed"),
        s.shell("gh pr create --fill", "https://github.com/acme/shop/pull/7"),
        s.record("user", json!({ "isCompactSummary": true, "message": { "role": "user", "content": "So far: tax." } })),
        s.say("It rounds once now."),
        format!("{}\n", json!({ "type": "custom-title", "customTitle": "Tax rounding" })),
    ];
    laptop.write(&s.path(), records.concat());
    laptop.sync();

    let mut session = laptop.json(&["sessions"])["sessions"][0].clone();
    session["address"] = "SHORT".into();
    insta::assert_snapshot!(serde_json::to_string_pretty(&session).unwrap());
    let messages = &laptop.json(&["read", "s1", "--include-injected"])["messages"];
    let kinds = column(messages, "kind");
    for kind in ["user", "injected", "thinking", "assistant", "tool_call", "tool_result", "system"]
    {
        assert!(kinds.iter().any(|found| found == kind), "{kind} is not in {kinds:?}");
    }
    let failure = laptop.hit("1 failed");
    assert_eq!((&failure["exit_code"], &failure["tool"]), (&json!(101), &json!("Bash")));
    assert_eq!(
        format!("{}:1", failure["call"].as_str().unwrap()),
        laptop.hit("cargo test")["address"]
    );
}

#[test]
fn subagents_and_long_outputs_link_up_in_any_order() {
    let (_server, laptop) = team();
    let mut parent = Claude::new("top");
    let mut child = Claude::new("kid");
    let mut old_child = Claude::new("top");
    let preview = "<persisted-output>\nOutput too large (40KB). Full output saved to: /x/top/tool-results/big.txt\n\nPreview:\nline 1\n</persisted-output>";
    laptop.write(
        &format!("{FOLDER}/top/subagents/agent-a1.jsonl"),
        child.user("look around") + &child.shell("make", preview),
    );
    laptop.sync();
    assert_eq!(laptop.session("a1")["parent_session_id"], "top");

    laptop.write(&parent.path(), parent.user("delegate") + &parent.say("done"));
    laptop.write(&format!("{FOLDER}/agent-a2.jsonl"), old_child.user("in the older layout"));
    laptop.write(
        &format!("{FOLDER}/top/subagents/agent-a1.meta.json"),
        "{\n \"description\": \"Survey\"\n}",
    );
    laptop.write(&format!("{FOLDER}/top/tool-results/big.txt"), "line 1\nline 2\nthe far end");
    laptop.write(&format!("{FOLDER}/top/tool-results/scan.pdf"), "%PDF");
    assert_eq!(laptop.sync()["uploaded"], 4);

    let top = laptop.session("top");
    let kid = laptop.session("agent-a1");
    assert_eq!((&kid["parent_address"], &kid["title"]), (&top["address"], &json!("Survey")));
    assert_eq!(laptop.session("a2")["parent_address"], top["address"]);
    assert_eq!((&top["tokens"]["output"], &kid["tokens"]["output"]), (&json!(5), &json!(5)));
    assert_eq!(
        laptop.hit("far end")["address"],
        format!("{}/3:3", kid["address"].as_str().unwrap())
    );
    assert_eq!(laptop.grep(&["far end", "--session", "top"]).len(), 1);
    assert_eq!(laptop.grep(&["far end", "--no-subagents"]).len(), 0);
    assert_eq!(
        laptop.run(&["raw", "top", "--file", "big.txt"]).text(),
        "line 1\nline 2\nthe far end"
    );
}

#[test]
fn copied_history_shows_and_counts_once_whichever_arrives_first() {
    for order in [["original", "fork"], ["fork", "original"]] {
        let (_server, laptop) = team();
        let mut original = Claude::new("original");
        let mut fork = Claude::new("fork");
        fork.day = "2026-03-05";
        let shared = original.user("the shared question") + &original.say("the shared answer");
        let copy = shared.replace("\"sessionId\":\"original\"", "\"sessionId\":\"fork\"");
        let own = [
            shared + &original.say("one way"),
            copy + &fork.user("try it another way instead") + &fork.say("another"),
        ];
        for id in order {
            laptop.write(&Claude::new(id).path(), &own[usize::from(id == "fork")]);
            laptop.sync();
        }
        let hits = &laptop.json(&["grep", "shared answer"])["hits"];
        assert_eq!(
            (column(hits, "session_id"), column(hits, "copies")),
            (vec!["original".into()], vec!["1".into()])
        );
        assert_eq!(laptop.grep(&["shared answer", "--no-fold"]).len(), 2);
        let original = laptop.session("original");
        let fork = laptop.session("fork");
        assert_eq!(
            original["tokens"],
            json!({ "input": 20, "output": 10, "cache_read": 200, "cache_write": 14 })
        );
        assert_eq!(
            fork["tokens"],
            json!({ "input": 10, "output": 5, "cache_read": 100, "cache_write": 7 })
        );
        assert_eq!(
            (&fork["forked_from"], &fork["intent"]),
            (&original["address"], &json!("try it another way instead"))
        );
        assert!(original["forked_from"].is_null());
    }
}

#[test]
fn an_original_that_is_resumed_after_its_fork_stays_the_original() {
    let (_server, laptop) = team();
    let mut original = Claude::new("original");
    let mut fork = Claude::new("fork");
    let shared = original.user("the question") + &original.say("the answer");
    fork.day = "2026-03-02";
    original.day = "2026-03-03";
    laptop.write(&original.path(), &shared);
    laptop.write(&fork.path(), shared + &fork.say("another way"));
    laptop.sync();
    laptop.append(&original.path(), original.say("carrying on"));
    laptop.sync();
    let input = |id| laptop.session(id)["tokens"]["input"].clone();
    assert_eq!([input("original"), input("fork")], [20, 10]);
}

#[test]
fn a_rollout_is_one_session_through_archiving_and_compression() {
    let (server, laptop) = team();
    let mut codex = Codex::new(1);
    let usage = json!({ "input_tokens": 100, "cached_input_tokens": 60, "output_tokens": 9 });
    let count = json!({ "type": "token_count", "info": { "total_token_usage": usage, "last_token_usage": usage } });
    let mut rollout =
        codex.start() + &codex.user("fix the tax") + &codex.shell("pytest", 2, "boom");
    rollout += &(codex.record("event_msg", count.clone()) + &codex.record("event_msg", count));
    laptop.write(&codex.path(), &rollout);
    let titles = [
        json!({ "id": codex.id, "thread_name": "Tax" }),
        json!({ "id": "other", "thread_name": "Stays here" }),
    ];
    laptop.write(".codex/session_index.jsonl", titles.map(|line| format!("{line}\n")).concat());
    laptop.sync();

    let archived = format!(".codex/archived_sessions/{}.zst", codex.file());
    laptop.write(&archived, zstd::encode_all(rollout.as_bytes(), 3).unwrap());
    fs::remove_file(laptop.path(codex.path())).unwrap();
    assert_eq!(laptop.sync()["bytes"], 0);
    rollout += &codex.user("resumed");
    laptop.write(&codex.path(), &rollout);
    laptop.sync();

    assert_eq!(
        server.sql("select count(*), max(generation) from sources where role = 'transcript'"),
        "1|1"
    );
    assert_eq!(laptop.raw(&codex.id), rollout.as_bytes());
    assert_eq!(laptop.grep(&["fix the tax|resumed", "--no-fold"]), ["resumed", "fix the tax"]);
    assert_eq!(laptop.hit("boom")["exit_code"], 2);
    let session = laptop.session(&codex.id);
    assert_eq!(
        (&session["title"], &session["repo"]),
        (&json!("Tax"), &json!("example.test/acme/billing"))
    );
    assert_eq!(
        session["tokens"],
        json!({ "input": 40, "output": 9, "cache_read": 60, "cache_write": 0 })
    );
    assert!(
        !laptop
            .run(&["raw", &codex.id, "--file", "session_index.jsonl"])
            .text()
            .contains("Stays here")
    );
}
