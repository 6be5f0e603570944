//! Answers in the server's place. A harness that sees an MCP server fail at the start stops asking
//! it, so the handshake and the tool list always succeed, and each call says what is wrong.

use rookery_protocol::Problem;
use rookery_protocol::mcp::{INSTRUCTIONS, SERVER_NAME, TOOLS};
use serde_json::{Value, json};

const METHOD_NOT_FOUND: i32 = -32601;
/// Those that open with `initialize`, oldest first.
const HANDSHAKE_REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const STATELESS_REVISION: &str = "2026-07-28";

pub fn answer(request: &Value, problem: &Problem) -> Value {
    let server = json!({ "name": SERVER_NAME, "version": env!("CARGO_PKG_VERSION") });
    let capabilities = json!({ "tools": {} });
    let instructions = format!(
        "{INSTRUCTIONS}\nAt the start of this session it could not be used: {}. Each call tries again.",
        problem.detail
    );
    let method = request["method"].as_str().unwrap_or_default();
    let mut result = match method {
        "initialize" => {
            let [.., newest] = HANDSHAKE_REVISIONS;
            let asked = HANDSHAKE_REVISIONS
                .into_iter()
                .find(|it| request["params"]["protocolVersion"] == *it);
            json!({
                "protocolVersion": asked.unwrap_or(newest), "capabilities": capabilities,
                "serverInfo": server, "instructions": instructions,
            })
        }
        "server/discover" => json!({
            "supportedVersions": ([&HANDSHAKE_REVISIONS[..], &[STATELESS_REVISION]].concat()),
            "capabilities": capabilities, "instructions": instructions,
            "_meta": { "io.modelcontextprotocol/serverInfo": server },
        }),
        "tools/list" => {
            json!({ "tools": serde_json::from_str::<Value>(TOOLS).unwrap_or_default() })
        }
        "tools/call" => {
            json!({ "content": [{ "type": "text", "text": problem.to_text() }], "isError": true })
        }
        "ping" => json!({}),
        _ => return super::error(&request["id"], METHOD_NOT_FOUND, method),
    };
    if super::stated_revision(request).is_some_and(|revision| revision >= STATELESS_REVISION) {
        result["resultType"] = "complete".into();
        if matches!(method, "server/discover" | "tools/list") {
            result["ttlMs"] = 0.into();
            result["cacheScope"] = "private".into();
        }
    }
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}
