//! Cline's tokens. The extension's `metrics` add cache writes and reads together, so a row's
//! `request`, which the uploader takes from `ui_messages.json`, is preferred.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::Json;
use crate::{Key, Reply, Tokens};

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    latest_request: Option<Timestamp>,
}

impl Usage {
    pub fn count(&mut self, row: Key, message: Json, cx: &mut Context) {
        let request = message.get("request");
        let metrics = message.get("metrics");
        let tokens = if request.exists() {
            Tokens::read(request, ["tokensIn", "tokensOut", "cacheReads", "cacheWrites"])
        } else if metrics.get("tokens").exists() {
            Tokens::read(metrics.get("tokens"), ["prompt", "completion", "cached", ""])
        } else if metrics.exists() {
            let names = ["inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens"];
            Tokens::read(metrics, names).without_cache_in_input()
        } else {
            return;
        };
        let kind = request.get("say").name();
        // A restored checkpoint leaves a sum of the requests that it removed. They may have been
        // uploaded before that.
        if kind == "deleted_api_reqs" && self.latest_request > request.get("after").time() {
            return;
        }
        self.latest_request = self.latest_request.max(cx.time);
        let key = cx.shared_with_forks(row, message.get("ts").time());
        let is_sum = matches!(kind, "deleted_api_reqs" | "subagent_usage");
        cx.push_reply(Reply { is_sum, ..cx.reply(key, tokens) });
    }
}
