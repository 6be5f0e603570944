//! Judges a tool call that its transcript may not hold yet, by the paths that it names.

use std::path::Path;

use rookery_protocol::Agent;
use serde_json::json;

use super::path_inspector::{Findings, PathInspector};

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Command(&'a str),
    Files(&'a [&'a Path]),
}

impl Call<'_> {
    /// The inspector reads transcripts, so it is given the record that Claude Code would write.
    pub(super) fn inspect(self, inspector: &mut PathInspector, cwd: Option<String>) -> Findings {
        let tool_use = |name, input| json!({ "type": "tool_use", "name": name, "input": input });
        let content: Vec<_> = match self {
            Self::Command(command) => vec![tool_use("Bash", json!({ "command": command }))],
            Self::Files(paths) => paths
                .iter()
                .map(|path| tool_use("Read", json!({ "file_path": path.to_string_lossy() })))
                .collect(),
        };
        let record = json!({ "type": "assistant", "cwd": cwd, "message": { "content": content } });
        let mut findings = Findings::new(cwd.as_slice(), false);
        inspector.inspect(Agent::Claude, format!("{record}\n").as_bytes(), &mut findings);
        findings
    }
}
