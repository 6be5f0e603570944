//! The tokens of harnesses whose stores the uploader has to piece together.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::*;

/// 2026-03-01, at nine.
const START: i64 = 1_772_355_600_000;

/// Each group with its input, output, cache read and cache write, sorted.
fn tokens_by(device: &Device, dimension: &str) -> Vec<String> {
    let report = device.json(&["usage", "--by", dimension]);
    let line = |row: &Value| {
        let counts = ["input", "output", "cache_read", "cache_write"]
            .map(|name| row["tokens"][name].to_string());
        format!("{} {}", row["group"][dimension].as_str().unwrap(), counts.join(" "))
    };
    let mut lines: Vec<_> = report["rows"].as_array().unwrap().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn clines_requests_tell_cache_writes_from_reads() {
    let (_server, ana) = team();
    let task = format!(".cline/data/tasks/{START}");
    let metrics = json!({ "tokens": { "prompt": 7, "completion": 5, "cached": 100 } });
    let history = json!([
        { "role": "user", "content": [{ "type": "text", "text": "<task>\nFire it\n</task>" }] },
        { "role": "assistant", "content": "Lit.", "modelInfo": { "modelId": "m" }, "metrics": metrics },
        { "role": "user", "content": "Go on" },
        { "role": "assistant", "content": "Fired." },
    ]);
    ana.write(&format!("{task}/api_conversation_history.json"), history.to_string());
    ana.sync();
    assert_eq!(tokens_by(&ana, "model"), ["m 7 5 100 0"]);

    let entry = |second: i64, say: &str, index: i64, [input, output, reads, writes]: [u64; 4]| {
        let text = json!({ "request": "plover", "tokensIn": input, "tokensOut": output, "cacheReads": reads, "cacheWrites": writes });
        json!({ "ts": START + second * 1000, "say": say, "text": text.to_string(), "conversationHistoryIndex": index })
    };
    let interface = json!([
        entry(1, "api_req_started", -1, [7, 5, 60, 40]),
        entry(2, "subagent_usage", 1, [1000, 0, 0, 0]),
        entry(4, "api_req_started", 1, [20, 0, 0, 0]),
        entry(5, "api_req_started", 1, [20, 3, 0, 0]),
    ]);
    let models = json!([{ "ts": START, "model_id": "m" }, { "ts": START + 3000, "model_id": "n" }]);
    ana.write(&format!("{task}/task_metadata.json"), json!({ "model_usage": models }).to_string());
    ana.write(&format!("{task}/ui_messages.json"), interface.to_string());
    ana.sync();
    assert_eq!(tokens_by(&ana, "model"), ["m 1007 5 60 40", "n 40 3 0 0"]);
    assert!(!String::from_utf8(ana.raw(&START.to_string())).unwrap().contains("plover"));
}

#[test]
fn devin_counts_each_call_once_for_its_own_model_and_day() {
    let (_server, ana) = team();
    let path = ".local/share/devin/cli/sessions.db";
    ana.write(path, "");
    let store = Connection::open(ana.path(path)).unwrap();
    let schema = "
        create table sessions (id, working_directory, model, title, created_at, last_activity_at, main_chain_id);
        create table message_nodes (session_id, node_id, parent_node_id, created_at, chat_message, metadata);
        insert into sessions values ('first', '/src/kiln', 'adaptive', '', 1772355600, 1772355600, 7),
            ('fork', '/src/kiln', 'adaptive', '', 1772442000, 1772442000, 3);";
    store.execute_batch(schema).unwrap();
    let add = |session: &str,
               node: u32,
               parent: Option<u32>,
               message: &Value,
               summarized: Option<u32>| {
        let metadata = json!({ "summarized_from": summarized }).to_string();
        let values = params![session, node, parent, message.to_string(), metadata];
        store
            .execute("insert into message_nodes values (?1, ?2, ?3, 1779999999, ?4, ?5)", values)
            .unwrap();
    };
    let prompt = |text: &str| json!({ "message_id": text, "role": "user", "content": text });
    let reply = |id: &str, model: &str, day: u8| {
        let metadata = json!({ "request_id": format!("{model} {day}"), "generation_model": model,
            "created_at": format!("2026-03-0{day}T09:00:00Z"), "metrics": { "input_tokens": 7, "output_tokens": 5 } });
        json!({ "message_id": id, "role": "assistant", "content": "Done.", "metadata": metadata })
    };
    for session in ["first", "fork"] {
        add(session, 1, None, &prompt("task: fire it"), None);
        add(session, 2, Some(1), &reply("a", "m", 1), None);
    }
    add("fork", 3, Some(2), &reply("b", "n", 2), None);
    add("first", 3, Some(1), &reply("twin of a", "m", 1), None);
    add("first", 4, Some(2), &prompt("task: reverted"), None);
    add("first", 5, None, &prompt("task: for a subagent"), None);
    let finished =
        json!({ "role": "tool", "metadata": { "extensions": { "subagent/chain_node_id": 5 } } });
    add("first", 6, Some(2), &finished, None);
    add("first", 7, None, &json!({ "role": "system", "content": "So far." }), Some(6));
    ana.sync();

    assert_eq!(tokens_by(&ana, "model"), ["m 7 5 0 0", "n 7 5 0 0"]);
    assert_eq!(tokens_by(&ana, "day"), ["2026-03-01 7 5 0 0", "2026-03-02 7 5 0 0"]);
    assert_ne!(ana.hit("task: fire it")["superseded"], true);
    assert_eq!(ana.hit("task: reverted")["superseded"], true);
    assert_eq!(ana.hit("task: for a subagent")["kind"], "agent_message");
}
