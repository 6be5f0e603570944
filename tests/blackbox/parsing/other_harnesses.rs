//! What the stores of the harnesses without a real-program test become, and what stays behind.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::*;

const PROMPT: &str = "Save the kiln timer";
const COWORK: &str = ".config/Claude/local-agent-mode-sessions/account/org";

fn agents_that_say(device: &Device, text: &str) -> Vec<String> {
    let mut agents = column(&device.json(&["grep", "-l", "--no-fold", text])["sessions"], "agent");
    agents.sort();
    agents
}

#[track_caller]
fn assert_stayed(device: &Device, sessions: &[&str]) {
    for session in sessions {
        let raw = String::from_utf8(device.raw(session)).unwrap();
        assert!(!raw.is_empty() && !raw.contains("plover"), "{session}: {raw}");
    }
}

fn database(device: &Device, path: &str, schema: &str) -> Connection {
    device.write(path, "");
    let connection = Connection::open(device.path(path)).unwrap();
    connection.execute_batch(schema).unwrap();
    connection
}

fn thread(messages: usize) -> String {
    let say = |number| json!({ "role": "user", "messageId": number, "content": [{ "type": "text", "text": format!("{PROMPT} {number} {}", "and more ".repeat(100)) }] });
    let messages: Vec<_> = (0..messages).map(say).collect();
    json!({ "id": "T-1", "token": "plover", "messages": messages, "env": { "initial": { "trees": [{ "uri": "file:///src/caf%C3%A9%20kiln" }] } } }).to_string()
}

#[test]
fn each_is_found_in_its_own_place_without_its_keys() {
    let (_server, ana) = team();
    for (name, path) in [
        ("copilot", ".copilot/session-state/copilot-1/events.jsonl"),
        ("pi", ".pi/agent/sessions/--src-kiln--/2026-03-01_pi-1.jsonl"),
        ("qwen", ".qwen/projects/-src-kiln/chats/qwen-1.jsonl"),
        ("droid", ".factory/sessions/-src-kiln/droid-1.jsonl"),
        ("cursor", ".cursor/projects/src-kiln/agent-transcripts/cursor-1/cursor-1.jsonl"),
        (
            "antigravity",
            ".gemini/antigravity-cli/brain/gravity-1/.system_generated/logs/transcript.jsonl",
        ),
        ("custom", ".rookery/transcripts/mine.jsonl"),
    ] {
        ana.write(path, fixture(name));
    }
    let task = json!([{ "role": "user", "apiKey": "plover", "content": [{ "type": "text", "text": format!("<task>\n{PROMPT}\n</task>") }] }]);
    ana.write(
        ".cline/data/tasks/1772355600000/api_conversation_history.json",
        format!("\u{feff}{task:#}"),
    );
    ana.write(".local/share/amp/threads/T-1.json", thread(1));
    ana.write(
        "kiln/.aider.chat.history.md",
        format!(
            "# aider chat started at 2026-03-01 09:00:00\r\n\r\n#### {PROMPT}  \r\n\r\nDone.\r\n"
        ),
    );
    for keys in [
        ".copilot/config.json",
        ".pi/agent/auth.json",
        ".qwen/oauth_creds.json",
        ".factory/auth.json",
        ".cline/data/secrets.json",
        ".local/share/amp/secrets.json",
    ] {
        ana.write(keys, r#"{"key":"plover"}"#);
    }

    assert_eq!(ana.sync()["quarantined"], 0);
    let all = [
        "aider",
        "amp",
        "antigravity",
        "cline",
        "copilot",
        "cursor",
        "custom",
        "droid",
        "pi",
        "qwen",
    ];
    assert_eq!(agents_that_say(&ana, PROMPT), all);
    assert_eq!(ana.json(&["status"])["files"]["found"], all.len());
    assert_stayed(&ana, &["T-1", "1772355600000"]);
    assert_eq!(ana.session("T-1")["cwd"], "/src/café kiln");
}

#[test]
fn a_document_that_is_rewritten_whole_is_archived_once() {
    let (_server, ana) = team();
    for messages in 1..=8 {
        ana.write(".local/share/amp/threads/T-1.json", thread(messages));
        ana.sync();
    }
    assert_eq!(String::from_utf8(ana.raw("T-1")).unwrap().matches(PROMPT).count(), 8);
    assert_eq!(ana.session("T-1")["messages"], 8);
}

#[test]
fn devin_follows_its_active_chain() {
    let (_server, ana) = team();
    let store = database(&ana, ".local/share/devin/cli/sessions.db", "
        create table sessions (id, working_directory, model, title, created_at, last_activity_at, main_chain_id, token);
        create table message_nodes (session_id, node_id, parent_node_id, created_at, chat_message);
        insert into sessions values ('brave-kiln', '/src/kiln', 'm', 'Kiln', 1772355600, 1772355600, 2, 'plover');");
    let add = |node: u32, parent: Option<u32>, id: &str, role: &str, text: &str| {
        let message = json!({ "message_id": id, "role": role, "content": text, "metadata": { "key": "plover" } });
        store
            .execute(
                "insert into message_nodes values ('brave-kiln', ?1, ?2, 1772355600, ?3)",
                params![node, parent, message.to_string()],
            )
            .unwrap();
        store.execute("update sessions set main_chain_id = ?1", [node]).unwrap();
    };
    add(1, None, "a", "user", PROMPT);
    add(2, Some(1), "b", "assistant", "first answer");
    ana.sync();
    assert_eq!(ana.grep(&["answer"]), ["first answer"]);

    add(3, None, "a", "user", PROMPT);
    add(4, Some(3), "c", "assistant", "second answer");
    ana.sync();
    assert_eq!(ana.hit("first answer")["superseded"], true);
    assert_ne!(ana.hit("second answer")["superseded"], true);
    assert_eq!(ana.grep(&["--no-fold", "kiln timer"]), [PROMPT]);
    assert_stayed(&ana, &["brave-kiln"]);
}

#[test]
fn cursors_editor_gives_only_its_conversations() {
    let (_server, ana) = team();
    let store = database(
        &ana,
        ".config/Cursor/User/globalStorage/state.vscdb",
        "
        create table ItemTable (key, value); create table cursorDiskKV (key primary key, value);
        insert into ItemTable values ('cursorAuth/accessToken', 'plover');",
    );
    let put = |key: &str, value: Value| {
        store
            .execute("insert into cursorDiskKV values (?1, ?2)", [key, &value.to_string()])
            .unwrap()
    };
    put(
        "composerData:chat-1",
        json!({ "name": "Kiln", "blobEncryptionKey": "plover", "fullConversationHeadersOnly": [{ "bubbleId": "a" }] }),
    );
    put("bubbleId:chat-1:a", json!({ "type": 1, "text": PROMPT, "context": "plover" }));
    ana.sync();
    assert_eq!(agents_that_say(&ana, PROMPT), ["cursor"]);
    assert_stayed(&ana, &["chat-1"]);
}

#[test]
fn cursors_store_is_preferred_to_its_transcripts_and_a_lossy_name_escapes_no_rule() {
    let (_server, ana) = team();
    let schema = "create table meta (key, value); create table blobs (id, data);";
    let store = database(&ana, ".cursor/chats/hash/stored/store.db", schema);
    let header =
        json!({ "agentId": "stored", "latestRootBlobId": "root", "blobEncryptionKey": "plover" });
    store.execute("insert into meta values ('0', hex(?1))", [header.to_string()]).unwrap();
    let message =
        json!({ "role": "user", "content": PROMPT, "providerOptions": "plover" }).to_string();
    let root = b"\x10\x85\x01\x0a\x01\xab\x0a\x01\xab\x4a\x09file:///k";
    store
        .execute("insert into blobs values ('ab', ?1), ('root', ?2)", params![message, root])
        .unwrap();
    let plain = format!("\u{feff}user:\r\n<user_query>\r\n{PROMPT}\r\n</user_query>\r\n");
    for name in [
        "k/agent-transcripts/stored",
        "k/agent-transcripts/plain",
        "gone-my-app/agent-transcripts/denied",
    ] {
        ana.write(&format!(".cursor/projects/{name}.txt"), &plain);
    }
    ana.write(".config/rookery/rules", "deny /gone/my_app\n");
    ana.sync();
    assert_eq!(ana.sees(), ["plain", "stored"]);
    assert_eq!(ana.grep(&["--no-fold", PROMPT]), [PROMPT; 3]);
    assert_eq!(ana.session("stored")["cwd"], "/k");
    assert_stayed(&ana, &["stored"]);
}

#[test]
fn qwens_subagents_and_antigravitys_whole_transcript_are_found() {
    let (_server, ana) = team();
    ana.write(".qwen/projects/p/chats/top.jsonl", fixture("qwen"));
    ana.write(".qwen/projects/p/subagents/top/agent-kid.jsonl", fixture("qwen"));
    let logs = ".gemini/antigravity-ide/brain/gravity-1/.system_generated/logs";
    ana.write(
        &format!("{logs}/transcript.jsonl"),
        fixture("antigravity").replace("timer", "plover"),
    );
    ana.write(&format!("{logs}/transcript_full.jsonl"), fixture("antigravity"));
    ana.sync();
    assert_eq!(ana.session("kid")["parent_session_id"], "top");
    assert_stayed(&ana, &["gravity-1"]);
}

#[test]
fn cowork_is_judged_by_the_folders_shared_with_it() {
    let (_server, ana) = team();
    ana.write(".config/rookery/rules", "deny /work/secret\n");
    for (id, folders) in [
        ("open", json!(["/work/open"])),
        ("inside", json!(["/work/secret/a"])),
        ("above", json!(["/work"])),
        ("unknown", json!([])),
    ] {
        let mut session = Claude::new(id);
        session.cwd = "/sessions/virtual".into();
        ana.write(&format!("{COWORK}/local_{id}/{}", session.path()), session.user(id));
        ana.write(
            &format!("{COWORK}/local_{id}.json"),
            json!({ "cliSessionId": id, "userSelectedFolders": folders }).to_string(),
        );
    }
    ana.sync();
    assert_eq!(ana.sees(), ["open"]);

    ana.write(".config/rookery/rules", "");
    ana.sync();
    assert_eq!(ana.sees(), ["above", "inside", "open"]);
    assert_eq!(ana.json(&["status"])["files"]["withheld"], 1);
}

#[test]
fn extra_roots_are_read_however_the_file_was_saved() {
    let (_server, ana) = team();
    let mut second = Claude::new("second");
    let mut mounted = Claude::new("mounted");
    ana.write(&second.path().replace(".claude", "café work"), second.user("one"));
    ana.write(&format!("old home/{}", mounted.path()), mounted.user("two"));
    ana.write(
        ".config/rookery/roots",
        "\u{feff}# Mine\r\n\r\n  Claude   \"~/café work\"\r\nHOME ~\\old home\r\n",
    );
    ana.sync();
    assert_eq!(ana.sees(), ["mounted", "second"]);

    for wrong in ["claude relative", "home /gone"] {
        ana.write(".config/rookery/roots", format!("\n{wrong}\npi ~/old/.pi # good\n"));
        ana.write("old/.pi/agent/sessions/p/t_third.jsonl", fixture("pi"));
        assert!(ana.run(&["sync", "--wait"]).exits(1).stderr.contains("roots, line 2"));
        assert_eq!(ana.sees(), ["mounted", "second", "third"]);
    }
}
