//! Policies, rules and transcripts as people's editors save them.

use crate::support::console::Browser;
use crate::support::*;

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn a_policy_in_utf16_or_with_a_key_twice_is_refused() {
    let (server, laptop) = team();
    let laptop = laptop.logged_in();
    let policy = "\u{feff}{\r\n\"path_rules\": [\"deny /vault\"]\r\n}\r\n";
    laptop.pipe(&["admin", "policy", "set", "-"], policy).exits(0);
    let before = laptop.run(&["admin", "policy", "get"]).text();
    assert!(before.contains("deny /vault"));

    let twice = r#"{"path_rules": ["deny /hr"], "path_rules": []}"#;
    let login = server.login("acme", "ana@acme.test");
    for (bytes, cause) in [
        (utf16(policy, u16::to_le_bytes), "it is in UTF-16"),
        (utf16("{}", u16::to_be_bytes), "it is in UTF-16"),
        (twice.into(), "`path_rules` is given twice"),
    ] {
        laptop.write("policy.json", &bytes);
        let error = laptop.run(&["admin", "policy", "set", "policy.json"]).fails_with(cause);
        assert!(error.contains("policy.json"), "{error}");
        let reply = server.send("PUT", "/v1/admin/policy", Some(&login), &bytes);
        assert!(reply.body["detail"].as_str().unwrap().contains(cause));
    }
    laptop.pipe(&["admin", "policy", "set", "-"], twice).fails_with("is given twice");
    let browser = Browser::signed_in(&server, "ana@acme.test");
    let form = browser.open("/admin/policy").form("save").with("document", twice);
    browser.send(&form).says(400, "is given twice");
    assert_eq!(laptop.run(&["admin", "policy", "get"]).text(), before);

    laptop.write(".config/rookery/rules", "default deny\ndefault allow\n");
    laptop.run(&["sync"]).fails_with("line 2: `default` is given twice");
    laptop.run(&["policy", "remove", "default", "allow"]).exits(0);
    laptop.sync();
}

#[test]
fn sync_and_status_name_each_transcript_in_utf16() {
    let (_server, laptop) = team();
    let codex = Codex::new(1).path();
    let files = [
        ("claude", ".claude/projects/-src-kiln/claude-1.jsonl"),
        ("codex", &codex),
        ("gemini", ".gemini/tmp/kiln/chats/session-2026-03-01T09-00-g1.jsonl"),
        ("copilot", ".copilot/session-state/copilot-1/events.jsonl"),
        ("pi", ".pi/agent/sessions/--src-kiln--/2026-03-01_pi-1.jsonl"),
        ("qwen", ".qwen/projects/-src-kiln/chats/qwen-1.jsonl"),
        ("droid", ".factory/sessions/-src-kiln/droid-1.jsonl"),
        ("cursor", ".cursor/projects/src-kiln/agent-transcripts/cursor-1/cursor-1.jsonl"),
        ("cline", ".cline/data/tasks/1772355600000/api_conversation_history.json"),
        ("amp", ".local/share/amp/threads/T-1.json"),
        ("aider", "kiln/.aider.chat.history.md"),
        ("custom", ".rookery/transcripts/mine.jsonl"),
    ];
    for (mark, order) in [("\u{feff}", u16::to_le_bytes as fn(_) -> _), ("", u16::to_be_bytes)] {
        // A failed sync lists only its first ten files.
        for some in files.chunks(10) {
            for (name, path) in some {
                laptop.write(path, utf16(&format!("{mark}{}", fixture(name)), order));
            }
            let synced = laptop.run(&["sync", "--wait"]).exits(1).stderr;
            let status = laptop.run(&["status"]).text();
            for (_, path) in some {
                let names_it = |line: &str| line.contains(path) && line.contains("UTF-16");
                assert!(synced.lines().any(names_it), "{path}: {synced}");
                assert!(status.lines().any(names_it), "{path}: {status}");
                std::fs::remove_file(laptop.path(path)).unwrap();
            }
        }
    }
}
