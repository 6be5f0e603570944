//! Commands that outlive their call. A later notification says how each one ended.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::injected::opens;
use crate::json::Json;
use crate::recent::{push_recent, take};
use crate::text::between;
use crate::tool::{ToolCallState, content_text};
use crate::{Key, Outcome};

const MAX_RUNNING: usize = 32;

/// The call of each command that is still running, by the id of its task.
#[derive(Default, Serialize, Deserialize)]
pub struct BackgroundCommands(Vec<(Key, ToolCallState)>);

impl BackgroundCommands {
    pub fn start(&mut self, task_id: &str, call: &ToolCallState) {
        push_recent(&mut self.0, MAX_RUNNING, (Key::of(&[task_id.as_bytes()]), call.clone()));
    }

    /// If the content says that a command has ended, gives its call a second result with the status.
    pub fn read_notification(&mut self, content: Json, cx: &mut Context) {
        if self.0.is_empty() {
            return;
        }
        for block in content.items().filter(|block| !super::tools::is_result(*block)) {
            let text = content_text(block);
            if ["task-notification", "bash-notification"].iter().any(|tag| opens(&text, tag)) {
                self.end(&text, cx);
            }
        }
    }

    fn end(&mut self, notification: &str, cx: &mut Context) -> Option<()> {
        let id = between(notification, "<task-id>", "</task-id>")
            .or_else(|| between(notification, "<shell-id>", "</shell-id>"))?;
        let status = between(notification, "<status>", "</status>")
            .filter(|status| matches!(*status, "completed" | "failed"))?;
        let (_, call) = take(&mut self.0, |(known, _)| *known == Key::of(&[id.as_bytes()]))?;
        let summary = between(notification, "<summary>", "</summary>").unwrap_or(status);
        let code = summary.rsplit_once("exit code ").map(|(_, code)| code);
        let code = code.and_then(|code| code.trim_end_matches([')', '.']).parse().ok());
        let outcome = Outcome::of_exit(code).or_failed(status == "failed");
        cx.add_result(call.key.part("status"), Some(&call), summary.into(), outcome);
        Some(())
    }
}

/// How a command ended, according to the result of a call that asked after it.
pub fn polled_outcome(tool: &str, text: &str) -> Outcome {
    if !matches!(tool, "TaskOutput" | "BashOutput") {
        return Outcome::default();
    }
    let output = ["<output>", "<stdout>", "<stderr>"].iter().filter_map(|tag| text.find(tag)).min();
    let header = &text[..output.unwrap_or(text.len())];
    let code = between(header, "<exit_code>", "</exit_code>").and_then(|code| code.parse().ok());
    Outcome::of_exit(code)
}
