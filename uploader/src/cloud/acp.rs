//! A minimal client of the Agent Client Protocol, which is JSON-RPC with one message on each line.
//! It offers the agent no capabilities.

use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::vendor_cli::VendorCli;
use crate::error::Result;

const METHOD_NOT_FOUND: i32 = -32601;

pub struct Acp {
    cli: VendorCli,
    last_id: u32,
}

impl Acp {
    pub fn open(cli: VendorCli) -> Result<Self> {
        let mut acp = Self { cli, last_id: 0 };
        let client = json!({ "name": "rookery", "version": env!("CARGO_PKG_VERSION") });
        let hello = json!({ "protocolVersion": 1, "clientCapabilities": {}, "clientInfo": client });
        acp.call("initialize", hello).map(|_| acp)
    }

    pub fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.call_until(method, params, |_| ControlFlow::Continue(()))
    }

    /// Returns the result, or null if `on_update` ends the wait first.
    pub fn call_until(
        &mut self,
        method: &str,
        params: Value,
        on_update: impl Fn(&Value) -> ControlFlow<()>,
    ) -> Result<Value> {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        loop {
            let message: Value = serde_json::from_str(&self.cli.line()?).unwrap_or_default();
            match (message["method"].as_str(), message.get("id")) {
                // Every request from the agent is refused. Only the user may grant a permission.
                (Some(_), Some(id)) => {
                    let error = json!({ "code": METHOD_NOT_FOUND, "message": "not offered" });
                    self.send(json!({ "id": id, "error": error }));
                }
                (Some("session/update"), None) if on_update(&message["params"]).is_break() => {
                    return Ok(Value::Null);
                }
                (None, Some(id)) if *id == self.last_id => {
                    let cause = message["error"]["message"].as_str().unwrap_or("it refused");
                    return message.get("result").cloned().ok_or_else(|| self.cli.failure(cause));
                }
                _ => {}
            }
        }
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.cli.write(format!("{message}\n"));
    }
}
