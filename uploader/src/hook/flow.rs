//! What hooks do for Flow: say where its calls come from, confine the reviewer, and watch an armed
//! command.

use rookery_protocol::Agent;
use serde_json::{Value, json};

use super::input::{HookInput, parsed};
use crate::flow::REVIEWER;
use crate::flow::call_context::CallContext;
use crate::flow::tools::REVIEWER_TOOLS;
use crate::flow::validation::{self, CommandEnd, ShellCommand};

const READING_TOOLS: &[&str] = &["Read", "Grep", "Glob", "ToolSearch", "tool_search"];

impl HookInput<'_> {
    /// In Claude Code, the bare name would be an agent of the project's own, with any tools.
    fn is_reviewer(&self, agent: Agent) -> bool {
        let prefix = if agent == Agent::Claude { "rookery-flow:" } else { "" };
        self.agent_type.as_deref().and_then(|name| name.strip_prefix(prefix)) == Some(REVIEWER)
            || self.is_gemini_reviewer()
    }

    /// Codex cannot give an agent a list of tools, so this is what confines its reviewer.
    pub fn reply_confining_reviewer(&self, agent: Agent) -> Option<Value> {
        let is_allowed = self.flow_tool().is_some_and(|tool| REVIEWER_TOOLS.contains(&tool))
            || READING_TOOLS.contains(&self.tool()?);
        (agent == Agent::Codex && self.is_before_tool() && self.is_reviewer(agent) && !is_allowed).then(|| {
            let reason = "The reviewer is read-only. Judge by `flow_status`, and submit with `flow_feature_complete`.";
            json!({ "hookSpecificOutput": { "hookEventName": self.name(), "permissionDecision": "deny", "permissionDecisionReason": reason } })
        })
    }

    pub fn save_call_context(&self, agent: Agent) -> Option<()> {
        self.flow_tool()
            .or(self.own_tool().filter(|tool| ["lessons", "recall", "trace"].contains(tool)))
            .filter(|_| self.is_before_tool())?;
        let context = CallContext {
            directory: self.cwd.clone()?.into(),
            is_reviewer: self.is_reviewer(agent),
        };
        context.save(&self.caller(agent)?).ok()
    }

    pub fn watch_validation(&self, agent: Agent, shell: &ShellCommand) -> Option<()> {
        let caller = self.caller(agent).filter(validation::is_armed)?;
        validation::watch(&caller, shell, (!self.is_before_tool()).then(|| self.end(agent)))
    }

    fn end(&self, agent: Agent) -> CommandEnd {
        let response = parsed(self.tool_response);
        let has = |name: &str| !matches!(response[name], Value::Null | Value::Bool(false));
        let (exit_code, is_complete) = match agent {
            _ if self.name() == "PostToolUseFailure" => {
                let error = parsed(self.error);
                let stated = error.as_str().and_then(|message| {
                    message.strip_prefix("Exit code")?.split_whitespace().next()?.parse().ok()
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
                response["exit"].as_i64().and_then(|code| code.try_into().ok()),
                response["truncated"] == false,
            ),
            Agent::Codex => (
                None,
                response
                    .as_str()
                    .is_some_and(|output| !output.starts_with("Warning: truncated output")),
            ),
            // Gemini CLI puts the status among the output, and its parser knows how to tell them
            // apart.
            _ => (None, !has("error")),
        };
        CommandEnd { exit_code, is_complete }
    }
}
