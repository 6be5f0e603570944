//! The answers that the relay gives by itself: all of Flow's, and the server's while that is
//! unreachable.

use rookery_protocol::mcp::{FLOW_TOOLS, INSTRUCTIONS, SERVER_NAME, SERVER_TOOLS, ToolTable};
use rookery_protocol::{Agent, Problem};
use serde_json::{Value, json};

use crate::caller;
use crate::error::Result;
use crate::flow::tools;

const METHOD_NOT_FOUND: i32 = -32601;
/// The MCP revisions that open with `initialize`, oldest first.
const HANDSHAKE_REVISIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const STATELESS_REVISION: &str = "2026-07-28";

/// A harness that sees an MCP server fail at the start stops asking it, so the handshake and the
/// tool list always succeed, and each call says what is wrong.
pub fn while_server_is_down(request: &Value, problem: Problem) -> Value {
    let instructions = format!(
        "{INSTRUCTIONS}\nAt the start of this session it could not be used: {}. Each call tries again.",
        problem.detail
    );
    answer(request, SERVER_NAME, &instructions, &SERVER_TOOLS, || Err(problem))
}

pub fn for_flow(mut request: Value, harness: Option<Agent>) -> Value {
    let caller = caller::from_tool_call(harness, &mut request);
    answer(&request, "rookery-flow", tools::INSTRUCTIONS, &FLOW_TOOLS, || {
        let name = &request["params"]["name"];
        let arguments = &request["params"]["arguments"];
        let arguments = arguments.as_object().cloned().unwrap_or_default();
        tools::call(name.as_str().unwrap_or_default(), arguments, caller, || {
            !super::is_cancelled(&request["id"])
        })
    })
}

fn answer<Call>(
    request: &Value,
    name: &str,
    instructions: &str,
    tools: &ToolTable<Call>,
    call: impl FnOnce() -> Result<String>,
) -> Value {
    let server = json!({ "name": name, "version": env!("CARGO_PKG_VERSION") });
    let capabilities = json!({ "tools": {} });
    let method = request["method"].as_str().unwrap_or_default();
    let mut result = match method {
        "initialize" => {
            let [.., newest] = HANDSHAKE_REVISIONS;
            let asked = HANDSHAKE_REVISIONS
                .into_iter()
                .find(|revision| request["params"]["protocolVersion"] == *revision);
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
            json!({ "tools": tools.list() })
        }
        "tools/call" => {
            let (text, is_error) =
                call().map_or_else(|problem| (problem.to_text(), true), |text| (text, false));
            json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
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
