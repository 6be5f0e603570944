//! Hooks, presence, and working from a token alone.

use std::net::TcpListener;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn comes_to(device: &Device, session: &str, presence: Value) {
    eventually(&format!("{session} was {presence}"), || {
        let read = device.run(&["read", session, "--json"]).stdout;
        serde_json::from_slice::<Value>(&read)
            .is_ok_and(|answer| answer["session"]["presence"] == presence)
    });
}

/// Stands in for a harness's process, which a hook names by its id.
fn harness(device: &Device) -> Running {
    Running(command("sleep", &device.path("")).arg("600").spawn().unwrap())
}

fn hook_from(device: &Device, harness: &Running, agent: &str, event: &str, session: &str) {
    let input = json!({ "hook_event_name": event, "session_id": session, "pid": harness.0.id() });
    device.pipe(&["hook", "--agent", agent], &input.to_string()).exits(0);
}

#[test]
fn a_session_is_known_from_its_hooks_before_any_upload() {
    for with_daemon in [true, false] {
        let (_server, laptop) = team();
        let _daemon = with_daemon.then(|| laptop.daemon());
        laptop.hook("claude", "SessionStart", "s1");
        comes_to(&laptop, "s1", json!("idle"));
        let listed = &laptop.json(&["sessions", "--live"])["sessions"][0];
        assert_eq!((&listed["cwd"], &listed["messages"]), (&json!("/gone/shop"), &json!(0)));

        laptop.hook("claude", "UserPromptSubmit", "s1");
        comes_to(&laptop, "s1", json!("busy"));
        assert!(laptop.run(&["sessions"]).text().contains("claude live, busy"));
        laptop.prompts("s1", &["needle"]);
        laptop.hook("claude", "Stop", "s1");
        comes_to(&laptop, "s1", json!("idle"));
        eventually("the turn was shipped", || laptop.grep(&["needle", "--live"]) == ["needle"]);

        for (event, session) in
            [("SessionStart", "wordless"), ("SessionEnd", "wordless"), ("SessionEnd", "s1")]
        {
            laptop.hook("claude", event, session);
        }
        comes_to(&laptop, "s1", json!("ended"));
        eventually("only the session with words was listed", || {
            column(&laptop.json(&["sessions"])["sessions"], "session_id") == ["s1"]
        });
        assert_eq!(laptop.json(&["sessions", "--live"])["sessions"], json!([]));
    }
}

#[test]
fn a_session_ends_with_its_last_process_and_never_by_silence() {
    let (server, laptop) = team();
    let mut daemon = laptop.daemon();
    let mut first = harness(&laptop);
    let second = harness(&laptop);
    hook_from(&laptop, &first, "opencode", "UserPromptSubmit", "s1");
    hook_from(&laptop, &second, "opencode", "SessionStart", "s1");
    hook_from(&laptop, &second, "opencode", "SessionEnd", "s1");
    comes_to(&laptop, "s1", json!("idle"));

    daemon.end_with(Signal::KILL);
    server.sql("update presences set expires_at = now()");
    comes_to(&laptop, "s1", Value::Null);
    daemon = laptop.daemon();
    comes_to(&laptop, "s1", json!("idle"));
    first.end_with(Signal::KILL);
    comes_to(&laptop, "s1", json!("ended"));
    drop(daemon);
}

#[test]
fn a_harnesses_own_files_tell_of_an_interrupt_and_a_quiet_end() {
    let (_server, laptop) = team();
    let _daemon = laptop.daemon();
    let process = harness(&laptop);
    let lock = ".codex/thread-writer-locks/thread.lock";
    laptop.write(lock, "");
    hook_from(&laptop, &process, "codex", "UserPromptSubmit", "thread");
    hook_from(&laptop, &process, "claude", "UserPromptSubmit", "s1");
    comes_to(&laptop, "s1", json!("busy"));
    laptop.write(
        &format!(".claude/sessions/{}.json", process.0.id()),
        json!({ "sessionId": "s1", "status": "idle" }).to_string(),
    );
    comes_to(&laptop, "s1", json!("idle"));
    comes_to(&laptop, "thread", json!("busy"));
    std::fs::remove_file(laptop.path(lock)).unwrap();
    comes_to(&laptop, "thread", json!("ended"));
}

#[test]
fn a_hook_exits_0_in_silence_whatever_happens() {
    let (mut server, laptop) = team();
    server.stop();
    let prompt = json!({ "hook_event_name": "UserPromptSubmit", "session_id": "s1" }).to_string();
    let deep = "[".repeat(100_000);
    let odd_id = prompt.replace("s1", "../\\n");
    let is_silent = |device: &Device, arguments: &[&str], input: &str| {
        assert_eq!(device.pipe(arguments, input).text(), "")
    };
    for input in ["", "garbage\0", "[]", "{\"session_id\":7}", &deep, &odd_id, &prompt] {
        is_silent(&laptop, &["hook", "--agent", "claude"], input);
    }
    is_silent(&Device::new(), &["hook", "--agent=codex"], &prompt);
    is_silent(&laptop, &["hook", "--agent", "unheard-of", "--flag"], &prompt);

    // Neither of these ever ends, so the hook can only have given up by itself.
    let hanging = TcpListener::bind("127.0.0.1:0").unwrap();
    laptop.point_at(&server, &hanging);
    is_silent(&laptop, &["hook", "--agent", "claude"], &prompt);
    let mut unfed =
        laptop.command(&["hook", "--agent", "claude"]).stdin(Stdio::piped()).spawn().unwrap();
    let _open = unfed.stdin.take();
    assert!(unfed.wait().unwrap().success());
}

#[test]
fn a_token_in_the_environment_is_all_that_a_sandbox_needs() {
    let (server, laptop) = team();
    let token = laptop.run(&["token", "mint", "--name", "ci", "--ttl", "2h"]).text();
    let sandbox = Device::new();
    // Nothing can be written below a file, whoever asks.
    sandbox.write(".local", "");
    let in_sandbox = |arguments: &[&str], input: &str| {
        run(sandbox.command(arguments).env("ROOKERY_TOKEN", &token), input)
    };
    let mut session = sandbox.prompts("job", &["by sync"]);
    in_sandbox(&["sync", "--wait"], "").exits(0);
    assert_eq!(laptop.grep(&["by", "--device", "ci"]), ["by sync"]);

    sandbox.append(&session.path(), session.user("by hook"));
    in_sandbox(
        &["hook", "--agent", "claude"],
        &json!({ "hook_event_name": "Stop", "session_id": "job" }).to_string(),
    )
    .exits(0);
    eventually("the hook shipped the turn", || laptop.grep(&["by"]).len() == 2);
    assert!(!sandbox.path(".config").exists());

    in_sandbox(&["token", "mint"], "").fails_with("cannot mint");
    server.sql("update devices set revoked_at = now() where name = 'laptop'");
    in_sandbox(&["sync"], "").fails_with("revoked");
    run(sandbox.command(&["sync"]).env("ROOKERY_TOKEN", "rkt_oops"), "")
        .fails_with("ROOKERY_TOKEN is not a whole token");
}
