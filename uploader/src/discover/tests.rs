//! Which files of each harness are found.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use super::content::Content;
use super::found::{Discovery, FolderAccess, LocalSource};
use super::imported;
use super::test_home::TestHome;

const UUID: &str = "0196b1c2-0000-7000-8000-000000000001";

/// One sorted line for each source: its harness, its role, and its session below any top session.
fn summary(discovery: Discovery) -> Vec<String> {
    assert_eq!(discovery.problems, []);
    let line = |found: &LocalSource| {
        let source = &found.source;
        let top = source.within.as_ref().map(|top| format!("{top}/")).unwrap_or_default();
        format!("{} {:?} {top}{}", source.agent, source.role, source.session_id)
    };
    let mut lines: Vec<String> = discovery.found.iter().map(line).collect();
    lines.sort();
    lines
}

fn database(home: &TestHome, name: &str, statements: &str) {
    Connection::open(home.write(name, "")).unwrap().execute_batch(statements).unwrap();
}

#[test]
fn an_empty_home_has_no_sources_and_no_problems() {
    assert!(summary(TestHome::new().discover()).is_empty());
}

#[test]
fn claude_has_subagents_and_text_outputs_but_no_images() {
    let home = TestHome::new();
    for name in [
        "s1.jsonl",
        "s1/subagents/agent-a1.jsonl",
        "s1/subagents/agent-a1.meta.json",
        "s1/tool-results/long.txt",
        "s1/tool-results/screen.png",
        "memory/notes.md",
        ".hidden.jsonl",
    ] {
        home.write(&format!(".claude/projects/-shop/{name}"), "{}\n");
    }
    home.write(".claude/projects/-shop/agent-old.jsonl", r#"{"sessionId":"s1"}"#);
    home.write(".claude/.credentials.json", "{}");
    let expected = [
        "claude Metadata s1/a1",
        "claude Output s1",
        "claude Transcript s1",
        "claude Transcript s1/a1",
        "claude Transcript s1/old",
    ];
    assert_eq!(summary(home.discover()), expected);
}

#[test]
fn a_codex_rollout_is_one_source_wherever_it_moves() {
    let home = TestHome::new();
    let name = format!("rollout-2026-03-01T09-00-00-{UUID}.jsonl");
    let live = home.write(&format!(".codex/sessions/2026/03/01/{name}"), "{}\n");
    let key = home.source(&name).source.key;

    let packed = zstd::encode_all(&b"{}\n"[..], 0).unwrap();
    home.write(&format!(".codex/archived_sessions/{name}.zst"), packed);
    assert_eq!(summary(home.discover()), [format!("codex Transcript {UUID}")]);
    assert!(matches!(home.source(&name).content, Content::File(_)));

    fs::remove_file(live).unwrap();
    let archived = home.source(".zst");
    assert_eq!(archived.source.key, key);
    assert_eq!(archived.content.head().unwrap(), b"{}\n");
}

#[test]
fn a_codex_session_gets_only_its_own_title() {
    let home = TestHome::new();
    home.write(&format!(".codex/sessions/rollout-{UUID}.jsonl"), "{}\n");
    let own = format!("{}\n", json!({ "id": UUID, "thread_name": "Mine" }));
    let other = json!({ "id": "other", "thread_name": "Not mine" });
    home.write(".codex/session_index.jsonl", format!("{own}{other}\n"));
    assert_eq!(home.source("session_index.jsonl").content.head().unwrap(), own.as_bytes());
}

#[test]
fn gemini_takes_its_folder_from_the_project_and_skips_a_chat_without_messages() {
    let home = TestHome::new();
    home.write(".gemini/tmp/shop/.project_root", "/work/shop\n");
    home.write(
        ".gemini/tmp/shop/chats/session-1.jsonl",
        "{\"sessionId\":\"g1\"}\n{\"id\":\"m1\"}\n",
    );
    home.write(".gemini/tmp/shop/chats/session-2.jsonl", "{\"sessionId\":\"g2\"}\n");
    home.write(".gemini/tmp/shop/tool-outputs/session-g1/long.txt", "output");
    assert_eq!(summary(home.discover()), ["gemini Output g1", "gemini Transcript g1"]);
    assert_eq!(home.source("session-1.jsonl").directories, ["/work/shop"]);
}

#[test]
fn an_opencode_database_wins_over_the_older_files() {
    let home = TestHome::new();
    let statements = "create table session (id, directory, title, time_updated);
        insert into session values ('ses_1', '/work/shop', 'One', 1)";
    database(&home, ".local/share/opencode/opencode.db", statements);
    for id in ["ses_1", "ses_2"] {
        let name = format!(".local/share/opencode/storage/session/shop/{id}.json");
        home.write(&name, json!({ "id": id }).to_string());
    }
    assert_eq!(
        summary(home.discover()),
        ["opencode Transcript ses_1", "opencode Transcript ses_2"]
    );
    assert_eq!(home.source("opencode.db/ses_1").source.session_id, "ses_1");
}

#[test]
fn devin_and_the_cursor_editor_have_a_source_for_each_session_with_messages() {
    let home = TestHome::new();
    let devin = "create table sessions (id, last_activity_at, main_chain_id, title);
        create table message_nodes (session_id);
        insert into sessions values ('d1', 1, 1, 'One'), ('empty', 1, 1, 'None');
        insert into message_nodes values ('d1')";
    database(&home, ".local/share/devin/cli/sessions.db", devin);
    let cursor = "create table cursorDiskKV (key, value);
        insert into cursorDiskKV values
        ('composerData:c1', '{}'), ('bubbleId:c1:b1', '{}'), ('composerData:empty', '{}')";
    database(&home, ".config/Cursor/User/globalStorage/state.vscdb", cursor);
    assert_eq!(summary(home.discover()), ["cursor Transcript c1", "devin Transcript d1"]);
}

#[test]
fn each_harness_with_one_file_for_a_session_is_found() {
    let custom = r#"{"type":"session","format":"rookery/1","id":"x1"}"#;
    for (path, content, expected) in [
        (".qwen/projects/-shop/chats/q1.jsonl", "{}", "qwen Transcript q1"),
        (".copilot/session-state/c1/events.jsonl", "{}", "copilot Transcript c1"),
        (".pi/agent/sessions/shop/2026_p1.jsonl", "{}", "pi Transcript p1"),
        (".factory/sessions/shop/d1.jsonl", "{}", "droid Transcript d1"),
        (".local/share/amp/threads/T-1.json", "{}", "amp Transcript T-1"),
        (".cline/data/tasks/17/api_conversation_history.json", "[]", "cline Transcript 17"),
        (".cursor/projects/gone-shop/agent-transcripts/u1/u1.jsonl", "{}", "cursor Transcript u1"),
        (
            ".gemini/antigravity/brain/a1/.system_generated/logs/transcript.jsonl",
            "{}",
            "antigravity Transcript a1",
        ),
        (".rookery/transcripts/any.jsonl", custom, "custom Transcript x1"),
    ] {
        let home = TestHome::new();
        home.write(path, content);
        assert_eq!(summary(home.discover()), [expected]);
    }
}

#[test]
fn each_aider_run_with_a_prompt_is_a_session() {
    let home = TestHome::new();
    let run =
        |time, body| format!("# aider chat started at 2026-03-01 {time}\n\n> aider\n{body}\n");
    let log = [run("09:00:00", "#### one"), run("10:00:00", ""), run("11:00:00", "#### two")];
    home.write("shop/.aider.chat.history.md", log.concat());
    let sessions = summary(home.discover());
    assert_eq!(sessions.len(), 2);
    assert!(sessions[0].starts_with("aider Transcript aider-20260301090000-"));
    assert!(sessions[1].starts_with("aider Transcript aider-20260301110000-"));
}

#[test]
fn a_cowork_session_has_unknown_folders_until_its_description_lists_them() {
    let home = TestHome::new();
    let session = ".config/Claude/local-agent-mode-sessions/account/org/local_1";
    home.write(&format!("{session}/.claude/projects/-vm/w1.jsonl"), "{}\n");
    assert!(home.source("w1.jsonl").folder_access == FolderAccess::Unknown);

    let description = json!({ "cliSessionId": "w1", "userSelectedFolders": ["/work/shop"] });
    home.write(&format!("{session}.json"), description.to_string());
    let found = home.source("w1.jsonl");
    assert!(found.folder_access == FolderAccess::WholeTrees);
    assert_eq!(found.directories, ["/work/shop"]);
}

#[test]
fn the_sessions_of_a_probe_are_left_out() {
    let home = TestHome::new();
    home.write(".claude/projects/-tmp-rookery-probe-0123456789ab/s1.jsonl", "{}\n");
    assert!(summary(home.discover()).is_empty());
}

#[test]
fn a_broken_database_is_a_problem_that_hides_no_other_harness() {
    let home = TestHome::new();
    home.write(".local/share/devin/cli/sessions.db", "This is no database. ".repeat(20));
    home.write(".claude/projects/-shop/s1.jsonl", "{}\n");
    let discovery = home.discover();
    assert_eq!(discovery.found.len(), 1);
    assert!(matches!(&discovery.problems[..], [only] if only.detail.contains("sessions.db")));
}

#[test]
fn an_imported_file_is_recognized_by_its_content() {
    let home = TestHome::new();
    home.write("a.jsonl", r#"{"sessionId":"s1","uuid":"u1"}"#);
    home.write("b.jsonl", r#"{"type":"session_meta","payload":{"id":"c1"}}"#);
    home.write("c.jsonl", r#"{"sessionId":"q1","uuid":"u1","message":{"parts":[]}}"#);
    let notes = home.write("notes.txt", "Buy milk.");
    let (discovery, skipped) = imported::discover(&home.root, false);
    assert_eq!(
        summary(discovery),
        ["claude Transcript s1", "codex Transcript c1", "qwen Transcript q1"]
    );
    let skipped: Vec<_> = skipped.iter().map(|file| (&file.path, file.reason.as_str())).collect();
    assert_eq!(skipped, [(&notes, "no transcript that Rookery knows")]);
}
