//! `/mcp` and the relay, with the official Python client.

use serde_json::{Value, json};

use super::programs::python;
use crate::support::*;

fn official_client(device: &Device, mode: &str, calls: &Value, transport: &[&str]) -> Value {
    let mut python = command(python(), &device.path(""));
    python
        .arg(checkout().join("tests/mcp/client.py"))
        .args([mode, &calls.to_string()])
        .args(transport);
    run(&mut python, "").json()
}

fn texts(seen: &Value) -> Vec<String> {
    seen["results"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|result| column(&result["content"], "text"))
        .collect()
}

#[test]
fn the_official_client_works_over_both_transports_in_both_eras() {
    let (server, laptop) = team();
    laptop.prompts("s1", &["the retry budget is 3", "retry later"]);
    laptop.sync();
    let calls = json!([
        ["grep", { "pattern": "budget", "agent": "claude", "repo": "", "since": null }],
        ["search", { "query": "retry budget", "kind": "user,assistant" }],
        ["sessions", {}],
        ["read", { "address": "s1/1" }],
        ["grep", { "pattern": "retry", "limit": 1 }],
        ["grep", { "pattern": "(" }],
        ["grep", { "patern": "x" }],
    ]);
    let relay = binary("rookery");
    let url = format!("{}/mcp", server.url);
    let token = laptop.credential();
    for transport in [["http", &url, &token], ["stdio", relay.to_str().unwrap(), "mcp"]] {
        for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
            let seen = official_client(&laptop, mode, &calls, &transport);
            assert_eq!(seen["revision"], revision);
            assert!(seen["instructions"].as_str().unwrap().contains("SESSION/N:LINE"));
            assert_eq!(
                column(&seen["tools"], "name"),
                [
                    "grep", "search", "sessions", "read", "trace", "recall", "lessons", "peers",
                    "send", "inbox"
                ]
            );
            assert!(
                seen["tools"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .take(6)
                    .all(|tool| tool["annotations"]["readOnlyHint"] == true)
            );
            let texts = texts(&seen);
            assert_eq!(texts[0], laptop.run(&["grep", "budget"]).text());
            assert!(
                texts[..4].iter().all(|text| text.contains("the retry budget is 3")),
                "{texts:?}"
            );
            assert!(texts[4].contains("more: repeat with cursor=\""));
            assert!(texts[5].contains("hint:") && texts[6].contains("unknown field `patern`"));
            assert_eq!(
                column(&seen["results"], "isError"),
                ["false", "false", "false", "false", "false", "true", "true"]
            );
        }
    }
    assert_eq!(server.call("POST", "/mcp", None, json!({})).status, 401);
}

#[test]
fn the_relay_starts_and_explains_itself_without_a_server() {
    let (mut server, laptop) = team();
    server.stop();
    let relay = binary("rookery");
    for (device, mode, cause) in
        [(&laptop, "auto", "cannot reach the server"), (&Device::new(), "legacy", "not enrolled")]
    {
        let seen = official_client(
            device,
            mode,
            &json!([["search", { "query": "x" }]]),
            &["stdio", relay.to_str().unwrap(), "mcp"],
        );
        assert_eq!(column(&seen["tools"], "name").len(), 10);
        assert_eq!(seen["results"][0]["isError"], true);
        assert!(
            texts(&seen)[0].contains(cause)
                && seen["instructions"].as_str().unwrap().contains(cause)
        );
    }
}
