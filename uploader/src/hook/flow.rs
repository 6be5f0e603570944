//! What hooks do for Flow: say where its calls come from, confine the reviewer, and watch an armed
//! command.

use rookery_protocol::Agent;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::event::Input;
use crate::flow::REVIEWER;
use crate::flow::capture::{self, End, Shell};
use crate::flow::tools::REVIEWER_TOOLS;
use crate::flow::whereabouts::Whereabouts;

/// Gemini CLI marks no subagent, but only the reviewer has this MCP server.
const GEMINIS_REVIEWER: &str = "mcp_rookery-review_";
/// What each harness puts before the name of a Flow tool.
const FLOW_PREFIXES: &[&str] = &[
    "mcp__plugin_rookery-flow_rookery-flow__",
    "mcp__rookery-flow__",
    "mcp__rookery_flow__",
    "mcp_rookery-flow_",
    "rookery-flow_",
    GEMINIS_REVIEWER,
];
const SHELLS: &[&str] = &["Bash", "bash", "run_shell_command"];
const READING_TOOLS: &[&str] = &["Read", "Grep", "Glob", "ToolSearch", "tool_search"];

impl Input<'_> {
    pub(super) fn flow_tool(&self) -> Option<&str> {
        FLOW_PREFIXES.iter().find_map(|prefix| self.tool()?.strip_prefix(prefix))
    }

    pub(super) fn is_geminis_reviewer(&self) -> bool {
        self.tool().is_some_and(|it| it.starts_with(GEMINIS_REVIEWER))
    }

    fn is_reviewer(&self) -> bool {
        let name = self.agent_type.as_deref().map(|it| it.trim_start_matches("rookery-flow:"));
        name == Some(REVIEWER) || self.is_geminis_reviewer()
    }

    fn is_before_tool(&self) -> bool {
        matches!(self.name(), "PreToolUse" | "BeforeTool")
    }

    /// Codex cannot give an agent a list of tools, so this is what confines its reviewer.
    pub fn reply_confining_reviewer(&self, agent: Agent) -> Option<Value> {
        let is_allowed = self.flow_tool().is_some_and(|it| REVIEWER_TOOLS.contains(&it))
            || READING_TOOLS.contains(&self.tool()?);
        (agent == Agent::Codex && self.is_before_tool() && self.is_reviewer() && !is_allowed).then(|| {
            let reason = "The reviewer is read-only. Judge by `flow_status`, and submit with `flow_feature_complete`.";
            json!({ "hookSpecificOutput": { "hookEventName": self.name(), "permissionDecision": "deny", "permissionDecisionReason": reason } })
        })
    }

    pub fn note_whereabouts(&self, agent: Agent) -> Option<()> {
        self.flow_tool().filter(|_| self.is_before_tool())?;
        let at =
            Whereabouts { directory: self.cwd.clone()?.into(), is_reviewer: self.is_reviewer() };
        at.note(&self.caller(agent)?).ok()
    }

    pub fn watch_validation(&self, agent: Agent) -> Option<()> {
        self.tool().filter(|tool| SHELLS.contains(tool))?;
        let caller = self.caller(agent).filter(capture::is_armed)?;
        let arguments = parsed(self.tool_input);
        let shell = Shell {
            call: self.tool_use_id.as_deref().unwrap_or_default(),
            command: arguments["command"].as_str()?,
            directory: arguments["workdir"]
                .as_str()
                .or(arguments["dir_path"].as_str())
                .map(Into::into),
        };
        capture::watch(&caller, &shell, (!self.is_before_tool()).then(|| self.end(agent)))
    }

    fn end(&self, agent: Agent) -> End {
        let response = parsed(self.tool_response);
        let has = |name: &str| !matches!(response[name], Value::Null | Value::Bool(false));
        let (exit_code, is_complete) = match agent {
            _ if self.name() == "PostToolUseFailure" => {
                let error = parsed(self.error);
                let stated = error.as_str().and_then(|it| {
                    it.strip_prefix("Exit code")?.split_whitespace().next()?.parse().ok()
                });
                (stated, false)
            }
            Agent::Claude => {
                let has_ended_well =
                    !["interrupted", "backgroundTaskId", "returnCodeInterpretation"]
                        .into_iter()
                        .any(has);
                (has_ended_well.then_some(0), has_ended_well && !has("persistedOutputPath"))
            }
            Agent::Opencode => (
                response["exit"].as_i64().and_then(|it| it.try_into().ok()),
                response["truncated"] == false,
            ),
            Agent::Codex => (
                None,
                response.as_str().is_some_and(|it| !it.starts_with("Warning: truncated output")),
            ),
            // Gemini CLI puts the status among the output, and its parser knows how to tell them apart.
            _ => (None, !has("error")),
        };
        End { exit_code, is_complete }
    }
}

fn parsed(raw: Option<&RawValue>) -> Value {
    raw.and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default()
}
