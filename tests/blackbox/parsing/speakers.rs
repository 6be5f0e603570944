//! What the person typed, and what only looks like it.

use serde_json::json;

use crate::support::*;

const REJECTED: &str = "The user doesn't want to proceed with this tool use. To tell you how to \
                        proceed, the user said:\nuse the blue glaze";

#[test]
fn a_reparse_finds_the_persons_words_and_moves_no_address() {
    let (mut server, laptop) = lone_team();
    let mut session = laptop.prompts("s1", &["Glaze the pots in the kiln"]);
    let rejection = session.shell("glaze --red", REJECTED);
    let later = session.say("Blue it is.");
    laptop.append(&session.path(), rejection.clone() + &later);
    laptop.sync();
    let addresses = || {
        ["blue glaze", "Blue it is"].map(|text| {
            column(
                &laptop.json(&["grep", text, "--kind", "tool_result,assistant"])["hits"],
                "address",
            )
        })
    };
    let before = addresses();
    assert_eq!(laptop.grep(&["blue glaze", "--kind", "user"]), [""; 0]);

    // The numbers are now those of a parser that did not see the words. Only the archive changes.
    server.stop();
    let archived = String::from_utf8(std::fs::read(laptop.path(session.path())).unwrap()).unwrap();
    let archived = archived.replace("\"is_error\":false", "\"is_error\":true ");
    let frame = zstd::bulk::compress(archived.as_bytes(), 0).unwrap();
    let frame: String = frame.iter().map(|byte| format!("{byte:02x}")).collect();
    server.sql(&format!(
        "update chunks set frame = '\\x{frame}'; update sessions set parser_version = 1"
    ));
    server.up(&[]);
    eventually("it was parsed again", || {
        !laptop.grep(&["blue glaze", "--kind", "user"]).is_empty()
    });

    assert_eq!(addresses(), before);
    let kinds = column(&laptop.json(&["read", "s1"])["messages"], "kind");
    assert_eq!(kinds, ["user", "tool_call", "tool_result", "user", "assistant"]);
    let brief = laptop.json(&["handoff", "s1"]);
    assert_eq!(
        column(&brief["instructions"], "text"),
        ["use the blue glaze\n(in answer to Bash: glaze --red)"]
    );
    assert_eq!(column(&brief["last_steps"], "text"), ["[declined] Bash: glaze --red"]);
    assert_eq!(brief["open_failures"], json!([]));
}

#[test]
fn a_subagents_task_is_its_goal_but_not_the_persons() {
    let (_server, laptop) = team();
    laptop.prompts("s1", &["Fire the kiln"]);
    let task = "Count the shelves of the kiln";
    laptop.write(
        ".claude/projects/-gone-shop/s1/subagents/agent-a1.jsonl",
        Claude::new("s1").user(task),
    );
    laptop.sync();
    assert_eq!(laptop.grep(&["kiln", "--kind", "user"]), ["Fire the kiln"]);
    assert_eq!(laptop.grep(&["kiln", "--kind", "agent_message"]), [task]);
    assert_eq!(laptop.session("a1")["intent"], task);
    assert_eq!(laptop.json(&["handoff", "a1"])["goal"]["text"], task);
}

#[test]
fn a_record_after_a_cut_off_one_is_found_masked_and_held_to_the_rules() {
    let (_server, laptop) = team();
    laptop.run(&["policy", "add", "deny", "/gone/hr", "--yes"]).exits(0);
    let cut = r#"{"type":"assistant","message":{"content":[{"input":{"command":"ec"#;
    let mut kept = laptop.prompts("kept", &["begun"]);
    laptop.append(&kept.path(), cut.to_owned() + &kept.user("found DB_PASSWORD=Hv73kQ0zLx9w"));
    let mut denied = laptop.prompts("denied", &["begun"]);
    let read = denied.tool("Read", json!({ "file_path": "/gone/hr/pay.csv" }), "salaries");
    laptop.append(&denied.path(), cut.to_owned() + &read);
    laptop.sync();
    assert_eq!(laptop.sees(), ["kept"]);
    assert!(!laptop.grep(&["^found"])[0].contains("Hv73kQ0zLx9w"));
}
