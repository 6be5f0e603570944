//! Waiting for a reply.

use std::thread::scope;

use super::*;

/// The id of the message with this text, once its sender waits on it.
fn awaited(server: &Server, text: &str) -> String {
    let id = || {
        server.sql(&format!("select id from mail where body = '{text}' and waiting_until > now()"))
    };
    eventually("the wait began", || !id().is_empty());
    id()
}

fn tool_call(tool: &str, arguments: Value) -> String {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } }).to_string()
}

#[test]
fn a_wait_returns_the_reply_over_the_cli_and_mcp_across_restarts() {
    let (mut server, laptop) = team();
    let [cli, mcp, knower] =
        ["by-cli", "by-mcp", "knower"].map(|id| LiveSession::start(&server, &laptop, id, "shop"));
    scope(|scope| {
        let by_cli = scope.spawn(|| cli.json(&["send", "knower", "why", "--wait"]));
        let call = tool_call(
            "send",
            json!({ "to": "knower", "text": "how", "wait": true, "intent": "", "refs": null }),
        );
        let by_mcp = scope.spawn(move || run(&mut mcp.command(&["mcp"]), &call).json());
        let [why, how] = ["why", "how"].map(|text| awaited(&server, text));
        server.restart(&[]);
        knower.reply(&why, "because", "queued");
        assert_eq!(by_cli.join().unwrap()["reply"]["text"], "because");
        server.kill();
        server.up(&[]);
        let sent = run(
            &mut knower.command(&["mcp"]),
            &tool_call("send", json!({ "reply_to": how, "text": "like so" })),
        )
        .json();
        assert_eq!(sent["result"]["isError"], false);
        assert!(
            by_mcp.join().unwrap()["result"]["content"][0]["text"]
                .as_str()
                .unwrap()
                .contains("| like so")
        );
    });
    assert_eq!(server.sql("select count(*), min(state), max(state) from mail"), "4|read|read");
}

#[test]
fn a_wait_ends_at_its_timeout_or_a_failure_and_can_be_taken_up_again() {
    let (server, laptop) = team();
    let [asker, knower, _] = [("asker", "shop"), ("knower", "shop"), ("far-off", "blog")]
        .map(|(id, repo)| LiveSession::start(&server, &laptop, id, repo));
    let ask = ["send", "knower", "why", "--wait", "--timeout", "1"];
    assert!(asker.run(&ask).exits(3).stdout.starts_with(b"warning: no reply came in time"));
    let id = column(&knower.json(&["inbox"])["messages"], "id").remove(0);
    knower.reply(&id, "late", "queued");
    assert_eq!(asker.json(&ask)["reply"]["text"], "late");

    for (text, end, outcome) in [("one", "deny", "denied"), ("two", "cancel", "cancelled")] {
        scope(|scope| {
            let waiting =
                scope.spawn(|| asker.run(&["--json", "send", "far-off", text, "--wait"]).exits(3));
            laptop.run(&[end, &awaited(&server, text)]).exits(0);
            assert_eq!(
                serde_json::from_slice::<Value>(&waiting.join().unwrap().stdout).unwrap()["state"],
                outcome
            );
        });
    }
    assert_eq!(asker.mail(&server), "", "the wait has told of each failure");
}

#[test]
fn a_wait_that_would_close_a_ring_is_refused_but_a_reply_may_wait() {
    let (server, laptop) = team();
    let [a, b, c] = ["agent-a", "agent-b", "agent-c"]
        .map(|id| LiveSession::start(&server, &laptop, id, "shop"));
    scope(|scope| {
        let first = scope.spawn(|| a.json(&["send", "agent-b", "ab", "--wait"]));
        let second = scope.spawn(|| b.json(&["send", "agent-c", "bc", "--wait"]));
        let [ab, bc] = ["ab", "bc"].map(|text| awaited(&server, text));
        c.run(&["send", "agent-a", "ca", "--wait"]).fails_with("waiting");
        assert_eq!(a.inbox(), [""; 0]);
        let third = scope.spawn(move || c.json(&["reply", &bc, "which one?", "--wait"]));
        let question = second.join().unwrap()["reply"]["id"].as_str().unwrap().to_owned();
        b.reply(&question, "that one", "queued");
        assert_eq!(third.join().unwrap()["reply"]["text"], "that one");
        b.reply(&ab, "done", "queued");
        assert_eq!(first.join().unwrap()["reply"]["text"], "done");
    });
}

#[test]
fn the_reply_to_a_cancelled_call_arrives_like_any_message() {
    let (server, laptop) = team();
    let [asker, knower] =
        ["asker", "knower"].map(|id| LiveSession::start(&server, &laptop, id, "shop"));
    let call = tool_call("send", json!({ "to": "knower", "text": "why", "wait": true }));
    let cancel = json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } });
    scope(|scope| {
        scope.spawn(|| run(&mut asker.command(&["mcp"]), &format!("{call}\n{cancel}\n")));
        knower.reply(&awaited(&server, "why"), "because", "queued");
    });
    eventually("a hook had it", || asker.mail(&server).contains("| because"));
}
