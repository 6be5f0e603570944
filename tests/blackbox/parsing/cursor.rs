//! Cursor's stores, and the one session that the copies of a chat become.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::support::*;

const GLOBAL: &str = ".config/Cursor/User/globalStorage/state.vscdb";
const WORKSPACE: &str = ".config/Cursor/User/workspaceStorage/w1";
const TRANSCRIPTS: &str = ".cursor/projects/gone-my-kiln/agent-transcripts";
const FOLDER: &str = "/gone/my_kiln";

struct Editor(Connection);

impl Editor {
    fn new(device: &Device, path: &str) -> Self {
        device.write(path, "");
        let connection = Connection::open(device.path(path)).unwrap();
        let schema = "create table ItemTable (key unique, value);
            create table cursorDiskKV (key unique, value);
            create table composerHeaders (composerId primary key, workspaceId, value);";
        connection.execute_batch(schema).unwrap();
        Self(connection)
    }

    fn put(&self, table: &str, key: &str, value: Value) {
        let put = format!("replace into {table} values (?1, ?2)");
        self.0.execute(&put, [key, &value.to_string()]).unwrap();
    }

    fn chat(&self, id: &str, mut composer: Value, bubbles: &[Value]) {
        let header = |(bubble, index): (&Value, u32)| {
            self.put("cursorDiskKV", &format!("bubbleId:{id}:b{index}"), bubble.clone());
            json!({ "bubbleId": format!("b{index}"), "type": bubble["type"] })
        };
        composer["fullConversationHeadersOnly"] = bubbles.iter().zip(0..).map(header).collect();
        self.put("cursorDiskKV", &format!("composerData:{id}"), composer);
    }
}

fn in_kiln() -> Value {
    json!({ "name": "Kiln", "workspaceIdentifier": { "uri": { "fsPath": FOLDER } } })
}

fn typed(text: &str) -> Value {
    json!({ "type": 1, "text": text })
}

fn call(name: &str, status: &str, params: Value, result: Value) -> Value {
    let params = params.to_string();
    let call =
        json!({ "name": name, "status": status, "params": params, "result": result.to_string() });
    json!({ "type": 2, "toolFormerData": call })
}

fn first_turn() -> Vec<Value> {
    let output = json!({ "output": "no such glaze", "exitCodeV2": 2 });
    vec![
        typed("Save the timer"),
        call(
            "read_file_v2",
            "completed",
            json!({ "targetFile": "timer.rs" }),
            json!({ "contents": "tick" }),
        ),
        call("run_terminal_command_v2", "completed", json!({ "command": "make check" }), output),
        json!({
            "type": 2, "text": "It is saved.", "modelInfo": { "modelName": "m" },
            "tokenCount": { "inputTokens": 7, "outputTokens": 5 },
        }),
    ]
}

fn line(role: &str, blocks: Value) -> String {
    format!("{}\n", json!({ "role": role, "message": { "content": blocks } }))
}

fn query(text: &str) -> String {
    line(
        "user",
        json!([{ "type": "text", "text": format!("<user_query>\n{text}\n</user_query>") }]),
    )
}

fn transcript() -> String {
    let read = json!({ "type": "tool_use", "name": "Read", "input": { "path": "timer.rs" } });
    let shell =
        json!({ "type": "tool_use", "name": "Shell", "input": { "command": "make check" } });
    let reply = json!([{ "type": "text", "text": "It is saved.\n\n[REDACTED]" }]);
    query("Save the timer") + &line("assistant", json!([read, shell])) + &line("assistant", reply)
}

const PLAIN: &str = "user:\n<user_query>\nSave the timer\n</user_query>\n\nassistant:\n\
    [Tool call] Read\n  path: timer.rs\n\n[Tool call] Shell\n  command: make check\n\nIt is saved.\n";

/// The kind and the first line of each message.
fn story(device: &Device, session: &str) -> Vec<String> {
    let reading = device.json(&["read", session, "--limit", "100"]);
    let told = |message: &Value| {
        let mark = if message["superseded"] == true { "superseded " } else { "" };
        let text = message["text"].as_str().unwrap().lines().next().unwrap_or_default();
        format!("{mark}{} {text}", message["kind"].as_str().unwrap())
    };
    reading["messages"].as_array().unwrap().iter().map(told).collect()
}

const RICH: [&str; 6] = [
    "user Save the timer",
    "tool_call targetFile: timer.rs",
    "tool_result contents: tick",
    "tool_call make check",
    "tool_result output: no such glaze",
    "assistant It is saved.",
];

#[test]
fn a_chat_is_one_rich_session_whichever_copy_comes_first_and_its_addresses_stay() {
    let (_server, ana) = team();
    let editor = Editor::new(&ana, GLOBAL);
    editor.chat("database-first", in_kiln(), &first_turn());
    ana.write(&format!("{TRANSCRIPTS}/lines-first/lines-first.jsonl"), transcript());
    ana.write(&format!("{TRANSCRIPTS}/text-first.txt"), PLAIN);
    ana.sync();
    let addresses = |id: &str| {
        ["Save the timer", "timer.rs", "make check", "It is saved"].map(|pattern| {
            column(&ana.json(&["grep", pattern, "--no-fold", "--session", id])["hits"], "address")
        })
    };
    let ids = ["database-first", "lines-first", "text-first"];
    let before = ids.map(addresses);

    ana.write(&format!("{TRANSCRIPTS}/database-first.jsonl"), transcript());
    editor.chat("lines-first", in_kiln(), &first_turn());
    editor.chat("text-first", in_kiln(), &first_turn());
    ana.sync();
    assert_eq!(ana.sees(), ids);
    assert_eq!(ids.map(addresses), before);
    for id in ids {
        assert_eq!(story(&ana, id), RICH, "{id}");
        let session = ana.session(id);
        assert_eq!(
            json!([session["cwd"], session["model"], session["title"]]),
            json!([FOLDER, "m", "Kiln"])
        );
        assert_eq!(
            json!([session["tokens"]["output"], session["prompts"], session["failures"]]),
            json!([5, 1, 1])
        );
    }

    editor.chat("lines-first", in_kiln(), &[first_turn(), vec![typed("And the fan")]].concat());
    editor.0.execute("delete from cursorDiskKV where key like '%text-first%'", []).unwrap();
    ana.sync();
    assert_eq!(story(&ana, "lines-first"), [&RICH[..], &["user And the fan"]].concat());
    assert_eq!(story(&ana, "text-first"), RICH);
    assert_eq!(ids.map(addresses), before);
}

#[test]
fn turns_that_only_the_transcript_has_are_kept_until_the_database_has_them() {
    let (_server, ana) = team();
    let editor = Editor::new(&ana, GLOBAL);
    editor.chat("chat", in_kiln(), &first_turn());
    ana.write(&format!("{TRANSCRIPTS}/chat.jsonl"), transcript() + &query("And the fan"));
    let whole = [&RICH[..], &["user And the fan"]].concat();
    ana.sync();
    assert_eq!(story(&ana, "chat"), whole);
    assert!(String::from_utf8(ana.raw("chat")).unwrap().contains("no such glaze"));
    let address = ana.hit("And the fan")["address"].clone();

    editor.chat("chat", in_kiln(), &[first_turn(), vec![typed("And the fan")]].concat());
    ana.sync();
    assert_eq!(story(&ana, "chat"), whole);
    assert_eq!(ana.hit("And the fan")["address"], address);
}

/// A store of the command-line agent, whose root names no folder.
fn agent_store(device: &Device, folder: &str, mut header: Value, messages: &[Value]) {
    device.write(&format!("{folder}/meta.json"), json!({ "cwd": FOLDER }).to_string());
    let store = Connection::open(device.path(folder).join("store.db")).unwrap();
    store.execute_batch("create table meta (key, value); create table blobs (id, data)").unwrap();
    let mut root = Vec::new();
    for (message, hash) in messages.iter().zip(0u8..) {
        store
            .execute(
                "insert into blobs values (?1, ?2)",
                [format!("{hash:02x}"), message.to_string()],
            )
            .unwrap();
        root.extend([0x0a, 1, hash]);
    }
    store.execute("insert into blobs values ('root', ?1)", params![root]).unwrap();
    header["latestRootBlobId"] = "root".into();
    store.execute("insert into meta values ('0', hex(?1))", [header.to_string()]).unwrap();
}

fn write_every_store(device: &Device) {
    let said = |text: &str| json!({ "role": "user", "content": format!("<user_query>{text}</user_query>") });
    for (id, folder) in [
        ("acp", ".cursor/acp-sessions"),
        ("cli", ".cursor/chats/hash"),
        ("xdg", ".config/cursor/chats/hash"),
    ] {
        agent_store(device, &format!("{folder}/{id}"), json!({ "agentId": id }), &[said(id)]);
    }
    let uri = json!({ "folder": format!("file://{FOLDER}") });
    device.write(&format!("{WORKSPACE}/workspace.json"), uri.to_string());
    let workspace = Editor::new(device, &format!("{WORKSPACE}/state.vscdb"));
    let tabs = json!({ "tabs": [
        { "tabId": "panel", "bubbles": [{ "type": "user", "text": "panel" }, { "type": "ai", "rawText": "Yes." }] },
        { "tabId": "blank", "bubbles": [{ "type": "user" }] },
    ] });
    workspace.put("ItemTable", "workbench.panel.aichat.view.aichat.chatdata", tabs);
    let composers = json!({
        "allComposers": [{ "composerId": "own", "conversation": [typed("own")] }, { "composerId": "inline" }],
        "selectedComposerIds": ["state"],
    });
    workspace.put("ItemTable", "composer.composerData", composers);

    let global = Editor::new(device, GLOBAL);
    global.put("cursorDiskKV", "composerData:inline", json!({ "conversation": [typed("inline")] }));
    global.put("cursorDiskKV", "composerData:state", json!({ "conversationState": "~CgGr" }));
    global.put("cursorDiskKV", "agentKv:blob:ab", said("state"));
    global.put("cursorDiskKV", "composerData:draft", json!({ "conversation": [] }));
    global.chat("headed", json!({}), &[typed("headed")]);
    global.0.execute("insert into composerHeaders values ('headed', 'w1', '{}')", []).unwrap();
    let nightly = Editor::new(device, &GLOBAL.replace("Cursor", "Cursor Nightly"));
    nightly.chat("nightly", in_kiln(), &[typed("nightly")]);
}

#[test]
fn every_store_is_read_and_judged_by_its_folder() {
    let (_server, ana) = team();
    write_every_store(&ana);
    ana.write(".config/rookery/rules", format!("deny {FOLDER}\nunplaced allow\n"));
    ana.sync();
    assert_eq!(ana.sees(), [""; 0]);

    ana.write(".config/rookery/rules", "");
    ana.sync();
    let ids = ["acp", "cli", "headed", "inline", "nightly", "own", "panel", "state", "xdg"];
    assert_eq!(ana.sees(), ids);
    for id in ids {
        assert_eq!(ana.grep(&[".", "--kind", "user", "--session", id]), [id]);
        assert_eq!(ana.session(id)["cwd"], FOLDER, "{id}");
    }
    assert_eq!(story(&ana, "panel"), ["user panel", "assistant Yes."]);
}

#[test]
fn a_persons_words_and_a_commands_ending_are_told_apart_from_the_rest() {
    let (_server, ana) = team();
    let editor = Editor::new(&ana, GLOBAL);
    let shell = |command: &str| json!({ "command": command });
    let options = json!([{ "id": "a", "label": "typed blue" }]);
    let question = json!({ "questions": [{ "id": "q", "options": options }] });
    let answer = json!({ "answers": [{ "questionId": "q", "selectedOptionIds": ["a"], "freeformText": "typed matte" }] });
    let bubbles = [
        typed("typed prompt"),
        json!({ "type": 1, "text": "a task has finished", "isSimulatedMsg": true }),
        call("ask_question", "completed", question, answer),
        call(
            "run_terminal_command_v2",
            "cancelled",
            shell("sleep 9"),
            json!({ "output": "stopped" }),
        ),
        call("run_terminal_command_v2", "completed", shell("rm a"), json!({ "rejected": true })),
        json!({ "type": 2, "text": "Done.", "tokenCount": { "inputTokens": 9, "outputTokens": 0 } }),
    ];
    let mut composer = in_kiln();
    composer["modelConfig"] = json!({ "modelName": "default" });
    editor.chat("top", composer, &bubbles);
    editor.chat(
        "kid",
        json!({ "subagentInfo": { "parentComposerId": "top" } }),
        &[typed("a task")],
    );
    let used = |tool: &str, arguments: Value, result: &str| {
        let call =
            json!({ "type": "tool-call", "toolCallId": tool, "toolName": tool, "args": arguments });
        let result = json!({ "type": "tool-result", "toolCallId": tool, "result": result });
        [
            json!({ "role": "assistant", "content": [call] }),
            json!({ "role": "tool", "content": [result] }),
        ]
    };
    let stamped = "<timestamp>Sunday, Mar 1, 2026, 9:05 AM (UTC+5:30)</timestamp>\n<user_query>typed query</user_query>";
    let messages = [
        ["<user_info>\nLinux\n</user_info>\n<rules>\nBe brief\n</rules>", stamped]
            .map(|text| json!({ "role": "user", "content": text })),
        used("Shell", shell("make"), "Exit code: 3\n\nCommand output:\n\n```\nbroken\n\n\n\n```"),
        used("AskQuestion", json!({}), "User questions responses:\nQuestion q: typed answer"),
    ];
    agent_store(&ana, ".cursor/chats/hash/cli", json!({}), messages.as_flattened());
    ana.sync();

    let mut words = ana.grep(&[".", "--kind", "user"]);
    words.sort();
    assert_eq!(words, ["typed answer", "typed blue", "typed matte", "typed prompt", "typed query"]);
    let top = ana.session("top");
    assert_eq!(json!([top["failures"], top["model"], top["tokens"]["input"]]), json!([0, null, 9]));
    assert_eq!(ana.hit("stopped")["declined"], true);
    assert_eq!(ana.hit("broken")["exit_code"], 3);
    assert_eq!(ana.hit("typed query")["time"], "2026-03-01T03:35:00Z");
    let kid = ana.session("kid");
    assert_eq!(json!([kid["parent_address"], kid["cwd"]]), json!([top["address"], FOLDER]));
}
