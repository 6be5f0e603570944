//! Plays Claude Code's part: its hooks, its relay and its transcript, around real commands.

use serde_json::{Value, json};

use crate::support::*;

/// It fails while the home folder has a file named `broken`.
pub const GATE: &str = "test ! -e ../broken";

pub struct Agent<'a> {
    pub device: &'a Device,
    pub folder: &'static str,
    /// The type of the subagent that is speaking, if one is.
    pub subagent: Option<&'static str>,
    transcript: Claude,
    calls: u32,
}

pub fn plan() -> Value {
    let features = json!([{ "id": "cart", "title": "A cart" }, { "id": "tax", "title": "Tax", "depends_on": ["cart"] }]);
    json!({ "goal": "Sell kittiwake feathers", "plan": { "summary": "Two steps", "gate": GATE, "features": features } })
}

/// The word of an answer that follows these words.
#[track_caller]
pub fn word_after(answer: &str, words: &str) -> String {
    let rest = answer.split_once(words).unwrap_or_else(|| panic!("no {words:?} in {answer}")).1;
    rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next().unwrap().into()
}

#[track_caller]
pub fn assert_refused(answer: &str, cause: &str, next: &str) {
    let (detail, hint) =
        answer.split_once("hint:").unwrap_or_else(|| panic!("not refused: {answer}"));
    assert!(detail.contains(cause) && hint.contains(next), "{answer}");
}

impl<'a> Agent<'a> {
    pub fn start(device: &'a Device, id: &str, folder: &'static str) -> Self {
        let mut transcript = Claude::new(id);
        transcript.cwd = device.path(folder).to_str().unwrap().into();
        device.write(&transcript.path(), transcript.user("go"));
        let agent = Self { device, folder, subagent: None, transcript, calls: 0 };
        agent.hook("UserPromptSubmit", json!({}));
        agent
    }

    pub fn hook(&self, event: &str, mut input: Value) -> String {
        input["hook_event_name"] = event.into();
        input["session_id"] = json!(self.transcript.id);
        input["cwd"] = json!(self.transcript.cwd);
        input["agent_type"] = json!(self.subagent);
        input["agent_id"] = json!(self.subagent.map(|_| "helper"));
        self.device.pipe(&["hook", "--agent", "claude"], &input.to_string()).text()
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        let name = format!("mcp__plugin_rookery-flow_rookery-flow__flow_{tool}");
        let named: Value = serde_json::from_str(
            &self.hook("PreToolUse", json!({ "tool_name": name, "tool_input": arguments })),
        )
        .unwrap();
        let params = json!({ "name": format!("flow_{tool}"), "arguments": named["hookSpecificOutput"]["updatedInput"] });
        let request =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let answer = self
            .device
            .pipe(&["mcp", "--tools", "flow", "--agent", "claude"], &request.to_string())
            .json();
        let text = answer["result"]["content"][0]["text"].as_str().unwrap();
        assert_eq!(answer["result"]["isError"], text.starts_with("error"), "{answer}");
        self.device.append(&self.transcript.path(), self.transcript.tool(&name, arguments, text));
        text.into()
    }

    pub fn status(&mut self) -> String {
        self.call("status", json!({}))
    }

    /// With a new operation id, at the current revision unless one is given.
    pub fn try_to(&mut self, tool: &str, mut arguments: Value) -> String {
        self.calls += 1;
        arguments["operation_id"] = format!("{}-{}", self.transcript.id, self.calls).into();
        if arguments["expected_revision"].is_null() {
            arguments["expected_revision"] =
                word_after(&self.status(), "revision ").parse::<u32>().unwrap().into();
        }
        self.call(tool, arguments)
    }

    #[track_caller]
    pub fn does(&mut self, tool: &str, arguments: Value) -> String {
        let answer = self.try_to(tool, arguments);
        assert!(!answer.starts_with("error"), "{answer}");
        answer
    }

    /// `response` is what the hook is told of a command that succeeds.
    pub fn runs_with(&mut self, command: &str, response: Value) {
        let mut call = json!({ "tool_name": "Bash", "tool_use_id": "call", "tool_input": { "command": command } });
        self.hook("PreToolUse", call.clone());
        let output = match run(&mut self.device.shell(self.folder, command), "").status.unwrap() {
            0 => "all good".into(),
            status => format!("Exit code {status}"),
        };
        call["tool_response"] = response;
        call["error"] = json!(output);
        self.hook(if output == "all good" { "PostToolUse" } else { "PostToolUseFailure" }, call);
        self.device.append(&self.transcript.path(), self.transcript.shell(command, &output));
    }

    pub fn runs(&mut self, command: &str) {
        self.runs_with(command, json!({ "interrupted": false }));
    }

    #[track_caller]
    pub fn validates(&mut self, command: &str) {
        self.does("validation_start", json!({ "command": command }));
        self.runs(command);
    }

    /// Plans, approves and starts the first feature. Gives the flow's id.
    #[track_caller]
    pub fn begins(&mut self) -> String {
        self.does("plan_save", plan());
        self.does("plan_approve", json!({}));
        word_after(&self.does("run_start", json!({})), "flow ")
    }

    pub fn asks_for_review(&mut self) -> String {
        self.try_to("review_start", json!({ "summary": "Done" }))
    }

    /// Passes the gate, and gives the id of the review that follows.
    #[track_caller]
    pub fn reaches_review(&mut self) -> String {
        self.validates(GATE);
        word_after(&self.asks_for_review(), "give review ")
    }

    pub fn reviewer_says(&mut self, verdict: Value) -> String {
        self.subagent = Some("rookery-flow:flow-reviewer");
        let answer = self.try_to("feature_complete", verdict);
        self.subagent = None;
        answer
    }

    #[track_caller]
    pub fn completes_the_feature(&mut self) {
        let review = self.reaches_review();
        let answer = self.reviewer_says(passed(&review));
        assert!(!answer.starts_with("error"), "{answer}");
    }
}

pub fn passed(review: &str) -> Value {
    json!({ "review": review, "verdict": "passed" })
}
