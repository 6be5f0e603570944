//! The MCP relay, line by line. `external/mcp_client.rs` uses the official client.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_relay_speaks_older_revisions_and_outlives_bad_lines() {
    let (_server, laptop) = team();
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18"] {
        let hello = json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": { "name": "t", "version": "1" } });
        let lines = [
            json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello }).to_string(),
            json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).to_string(),
            "not json".into(),
            "x".repeat(3_000_000),
            json!({ "jsonrpc": "2.0", "id": "two", "method": "tools/call", "params": { "name": "sessions" } }).to_string(),
        ];
        let output = laptop.pipe(&["mcp"], &lines.join("\r\n")).text();
        let answers: Vec<Value> =
            output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(answers[0]["result"]["protocolVersion"], revision);
        assert_eq!([&answers[1]["error"]["code"], &answers[2]["error"]["code"]], [-32700, -32600]);
        assert_eq!(
            (&answers[3]["id"], &answers[3]["result"]["content"][0]["text"]),
            (&json!("two"), &json!("no sessions\nscope: team\n"))
        );
    }
}
