//! What opencode's stores and Gemini CLI's files become.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::*;

const OPENCODE: &str = ".local/share/opencode";
const CHATS: &str = ".gemini/tmp/shop/chats";
const SCHEMA: &str = "pragma journal_mode = wal;
    create table session (id text primary key, directory, title, share_url, time_created, time_updated);
    create table message (id text primary key, session_id, time_created, time_updated, data);
    create table part (id text primary key, message_id, session_id, time_created, time_updated, data);
    create table credential (value);
    create table session_share (session_id, secret);
    insert into session values ('ses_1', '/gone/shop', 'Tax', 'plover-url', 1790000000000, 1790000000000);
    insert into message values ('msg_1', 'ses_1', 1790000000000, 1,
        '{\"role\":\"assistant\",\"summary\":{\"diffs\":[\"plover-diff\"]}}');
    insert into credential values ('plover-credential');
    insert into session_share values ('ses_1', 'plover-share');";

/// A database that stays open, as it does while opencode runs.
struct Store(Connection);

impl Store {
    fn new(device: &Device, name: &str) -> Self {
        device.write(&format!("{OPENCODE}/{name}"), "");
        let connection = Connection::open(device.path(OPENCODE).join(name)).unwrap();
        connection.execute_batch(SCHEMA).unwrap();
        Self(connection)
    }

    fn put(&self, id: &str, data: impl ToString) {
        let put =
            "replace into part values (?1, 'msg_1', 'ses_1', 1, unixepoch('subsec') * 1000, ?2)";
        self.0.execute(put, params![id, data.to_string()]).unwrap();
    }

    fn say(&self, id: &str, text: &str) {
        self.put(id, json!({ "type": "text", "text": text }));
    }

    fn call(&self, id: &str, tool: &str, input: Value, output: &str, metadata: Value) {
        let state = json!({ "status": "completed", "input": input, "output": output, "metadata": metadata });
        self.put(id, json!({ "type": "tool", "tool": tool, "state": state }));
    }
}

fn raw(device: &Device, session: &str) -> String {
    String::from_utf8(device.raw(session)).unwrap()
}

fn session_count(device: &Device) -> usize {
    device.json(&["sessions"])["sessions"].as_array().unwrap().len()
}

#[test]
fn only_the_conversation_leaves_a_database() {
    let (_server, laptop) = team();
    let store = Store::new(&laptop, "opencode-beta.db");
    store.say("prt_1", "Round the tax once");
    store.put("prt_2", "{ not JSON");
    store.put("prt_3", r#"{"type":"text","text":"cut in half \ud83d"}"#);
    laptop.sync();

    assert_eq!(laptop.grep(&["Round the|in half"]).len(), 2);
    assert!(raw(&laptop, "ses_1").contains(r#""cwd":"/gone/shop""#));
    assert!(!raw(&laptop, "ses_1").contains("plover"));
    assert!(laptop.grep(&["plover"]).is_empty());
}

#[test]
fn a_database_that_its_owner_may_be_opening_is_read_without_a_lock() {
    let (_server, laptop) = team();
    Store::new(&laptop, "opencode.db").say("prt_1", "Round the tax once");
    let folder = laptop.path(OPENCODE);
    laptop.sync();
    assert_eq!(folder.read_dir().unwrap().count(), 1, "a lock needs files beside the database");

    let store = Store(Connection::open(folder.join("opencode.db")).unwrap());
    store.0.execute_batch("pragma journal_mode = delete").unwrap();
    store.say("prt_2", "Round the fee too");
    store.0.execute_batch("begin exclusive").unwrap();
    laptop.sync();
    assert_eq!(laptop.grep(&["Round the"]).len(), 2);
}

#[test]
fn a_changed_row_ships_alone_and_replaces_its_message() {
    let (_server, laptop) = team();
    let store = Store::new(&laptop, "opencode.db");
    store.say("prt_1", "The rate is unknown");
    store.say("prt_2", "Asking finance");
    laptop.sync();
    let before = raw(&laptop, "ses_1");
    let address = laptop.hit("The rate")["address"].clone();

    store.say("prt_1", "The rate is 19 percent");
    laptop.sync();
    assert_eq!(raw(&laptop, "ses_1").strip_prefix(&before).unwrap().lines().count(), 1);
    assert_eq!(laptop.grep(&["The rate"]), ["The rate is 19 percent"]);
    assert_eq!(laptop.hit("The rate")["address"], address);

    store.0.execute("delete from part where id = 'prt_2'", []).unwrap();
    laptop.sync();
    assert_eq!(laptop.hit("Asking finance")["superseded"], true);
}

#[test]
fn a_running_call_does_not_ship_its_progress_and_ends_with_its_whole_output() {
    let (_server, laptop) = team();
    let store = Store::new(&laptop, "opencode.db");
    let make = json!({ "command": "make" });
    for printed in ["first", "first second"] {
        let state =
            json!({ "status": "running", "input": make, "metadata": { "output": printed } });
        store.put("prt_1", json!({ "type": "tool", "tool": "bash", "state": state }));
        laptop.sync();
    }
    assert!(!raw(&laptop, "ses_1").contains("second"));

    laptop.write(&format!("{OPENCODE}/tool-output/tool_1"), "the middle\nthe tail\n");
    let metadata = json!({ "exit": 2, "outputPath": "/elsewhere/tool-output/tool_1" });
    store.call("prt_1", "bash", make, "the tail", metadata);
    laptop.sync();
    assert_eq!(laptop.hit("the middle")["exit_code"], 2);
}

#[test]
fn a_session_shows_once_as_it_moves_from_files_to_newer_and_newer_tables() {
    let (_server, laptop) = team();
    for (path, data) in [
        (
            "session/shop/ses_1",
            json!({ "directory": "/gone/shop", "share": { "secret": "plover" } }),
        ),
        ("message/ses_1/msg_1", json!({ "role": "assistant", "time": { "created": 1 } })),
        ("part/msg_1/prt_1", json!({ "type": "text", "text": "Written early" })),
    ] {
        laptop.write(&format!("{OPENCODE}/storage/{path}.json"), data.to_string());
    }
    laptop.sync();
    assert_eq!(laptop.grep(&["Written"]), ["Written early"]);
    assert!(!raw(&laptop, "ses_1").contains("plover"));

    let store = Store::new(&laptop, "opencode.db");
    store.say("prt_1", "Written early");
    let upgrade = r#"create table session_v2 as select * from session;
        create table session_message (id, session_id, type, seq, time_created, time_updated, data);
        insert into session_message values
            ('msg_1', 'ses_1', 'assistant', 1, 1790000000000, 1, '{"content":[{"type":"text","text":"Written early"}]}'),
            ('msg_2', 'ses_1', 'user', 2, 1790000001000, 1, '{"text":"Written late"}')"#;
    store.0.execute_batch(upgrade).unwrap();
    laptop.sync();
    assert_eq!(session_count(&laptop), 1);
    let messages = &laptop.json(&["read", "ses_1"])["messages"];
    assert_eq!(column(messages, "text"), ["Written early", "Written late"]);
}

#[test]
fn rookerys_own_answers_are_not_hits() {
    let (_server, laptop) = team();
    let store = Store::new(&laptop, "opencode.db");
    let shell = |command: &str| json!({ "command": command });
    store.call("prt_1", "rookery_grep", json!({ "pattern": "avocet" }), "avocet 1", json!({}));
    store.call("prt_2", "bash", shell("/opt/rookery search avocet"), "avocet 2", json!({}));
    store.call("prt_3", "bash", shell("echo rookery grep"), "avocet 3", json!({}));
    laptop.sync();
    assert_eq!(laptop.grep(&["avocet"]), ["avocet 3"]);
    assert!(laptop.run(&["read", "ses_1"]).text().contains("avocet 1"));
}

#[test]
fn gemini_logs_subagents_and_outputs_link_up_and_a_stub_is_left_out() {
    let (_server, laptop) = team();
    let log = |id: &str, message: Value| format!("{}\n{message}\n", json!({ "sessionId": id }));
    let prompt = |text: &str| json!({ "id": "u", "type": "user", "content": [{ "text": text }] });
    let output = "Output too large. For full output see: /x/session-top/c.txt\nthe tail";
    let result = json!([{ "functionResponse": { "response": { "output": output } } }]);
    let call = json!({ "id": "c", "name": "read_file", "result": result });
    laptop.write(".gemini/tmp/shop/.project_root", "/gone/shop");
    laptop.write(&format!("{CHATS}/session-1.jsonl"), log("top", prompt("Delegate")));
    laptop.write(
        &format!("{CHATS}/session-2.jsonl"),
        log("stub", prompt("<session_context>\n</session_context>")),
    );
    laptop.write(
        &format!("{CHATS}/top/kid.jsonl"),
        log("kid", json!({ "id": "g", "type": "gemini", "toolCalls": [call] })),
    );
    laptop.write(".gemini/tmp/shop/tool-outputs/session-top/c.txt", "the middle\nthe tail\n");
    laptop.sync();

    assert_eq!(laptop.session("kid")["parent_session_id"], "top");
    assert_eq!(laptop.grep(&["the middle", "--repo", "/gone/shop"]), ["the middle"]);
    laptop.run(&["raw", "stub"]).fails_with("stub");
}

#[test]
fn a_rewritten_gemini_document_ships_only_its_new_message() {
    let (_server, laptop) = team();
    let write = |texts: &[&str]| {
        let prompt = |text| json!({ "id": text, "type": "user", "content": text });
        let messages: Vec<_> = texts.iter().map(prompt).collect();
        let document =
            json!({ "sessionId": "old", "lastUpdated": texts.len(), "messages": messages });
        laptop.write(&format!("{CHATS}/session-1.json"), format!("{document:#}"));
        laptop.sync();
        raw(&laptop, "old")
    };
    let before = write(&["step one"]);
    assert_eq!(write(&["step one", "step two"]).strip_prefix(&before).unwrap().lines().count(), 1);
    assert_eq!(laptop.grep(&["step"]).len(), 2);
}
