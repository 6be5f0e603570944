//! When the daemon wakes a session, against a socket that stands in for Claude Code's.

use std::os::unix::net::UnixListener;

use super::*;

const TOKEN: &str = "token-of-the-session";

#[test]
fn a_session_is_woken_once_it_is_idle_and_once_only() {
    let (server, laptop) = team();
    let laptop = laptop.trusting();
    let socket = UnixListener::bind(laptop.path("claude.sock")).unwrap();
    socket.set_nonblocking(true).unwrap();
    let hook = |event| {
        let mut hook = laptop.command(&["hook", "--agent", "claude"]);
        hook.env("CLAUDE_CODE_MESSAGING_SOCKET", laptop.path("claude.sock"));
        run(hook.env("CLAUDE_CODE_MESSAGING_TOKEN", TOKEN), &input(event, json!({}))).exits(0);
    };
    let comes_to = |event, presence: &str| {
        eventually(presence, || {
            hook(event);
            server.sql("select presence || ' ' || can_wake from presences") == presence
        });
    };
    let next_wake = || {
        let mut accepted = None;
        eventually("the session was woken", || {
            accepted = socket.accept().ok();
            accepted.is_some()
        });
        let (stream, _) = accepted.unwrap();
        stream.set_nonblocking(false).unwrap();
        std::io::read_to_string(stream).unwrap()
    };
    let woken = || {
        server.sql("select string_agg(mail.id, ' ' order by at) from mail_events join mail on seq = mail_seq where event = 'woken'")
    };

    // With no daemon, nothing could wake it.
    comes_to("SessionStart", "idle false");
    let daemon = laptop.daemon();
    comes_to("UserPromptSubmit", "busy true");
    let first = send(&laptop, "the bittern booms", &[]);
    assert_eq!(woken(), "");
    comes_to("Stop", "idle true");
    let wake = next_wake();
    assert!(
        wake.contains(TOKEN) && wake.contains("has arrived") && !wake.contains("bittern"),
        "{wake}"
    );

    drop(daemon);
    let _daemon = laptop.daemon();
    send(&laptop, "no hurry", &["--no-wake"]);
    let second = send(&laptop, "the crake has come", &[]);
    next_wake();
    assert_eq!(woken(), format!("{first} {second}"));
    assert!(socket.accept().is_err());
    assert!(!server.log().contains(TOKEN));
}
