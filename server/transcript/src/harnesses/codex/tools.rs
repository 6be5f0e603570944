//! Pairs Codex's tool calls with their outputs and with the events that report on them.

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use super::answers;
use super::events::CompletedCall;
use super::output::{Body, Output};
use super::script::{self, Scripts};
use crate::context::Context;
use crate::duplicates::Side;
use crate::json::{Document, Json};
use crate::recent::{push_recent, take};
use crate::text::{label, push_line};
use crate::tool::shell::PROCESS_ARGUMENT;
use crate::tool::{CallPurpose, ToolCallState, ToolInput, content_text};
use crate::{Effect, Key};

const SHELLS: &[&str] =
    &["exec_command", "shell", "shell_command", "local_shell", "container.exec"];
const SCRIPT: &str = "exec";
const SCRIPT_POLL: &str = "wait";
const PROCESS_POLL: &str = "write_stdin";
const MAX_RUNNING: usize = 32;

#[derive(Default, Serialize, Deserialize)]
pub struct Tools {
    pub cwd: Option<String>,
    /// Every command that a script runs is recorded as an item.
    pub itemized: bool,
    scripts: Scripts,
    background_calls: Vec<BackgroundCall>,
    /// Processes and scripts that outlived their call, and may yet report a commit.
    running: Vec<(u64, CallPurpose)>,
    /// The call that has just started a subagent, and the subagent's id.
    spawned: Option<(String, String)>,
}

/// A call whose process outlived it.
#[derive(Serialize, Deserialize)]
struct BackgroundCall {
    id: Key,
    process: u64,
    call: ToolCallState,
    /// A later call is waiting for the process, or has reported its end.
    is_polled: bool,
}

impl Tools {
    pub fn call(&mut self, item: Json, cx: &mut Context) {
        let id = item.get("call_id").or(item.get("id")).name();
        let tool = tool_name(item);
        let given = item.get("arguments").or(item.get("input")).or(item.get("action"));
        let encoded = given.text();
        let decoded = Document::embedded(&encoded);
        let input = self.input(&tool, decoded.as_ref().map_or(given, Document::root));
        let key = call_key(id, given, cx);
        let call = cx.add_call(key, &tool, input);
        cx.session.calls.open(id, call);
    }

    fn input(&mut self, tool: &str, arguments: Json) -> ToolInput {
        let command = arguments.get("cmd").or(arguments.get("command"));
        let mut input = if SHELLS.contains(&tool) && command.exists() {
            let mut input = ToolInput::shell(command);
            input.push_others(arguments, &["cmd", "command"]);
            input
        } else {
            ToolInput::plain(tool, arguments)
        };
        match tool {
            SCRIPT => {
                let script = arguments.text();
                if !self.itemized {
                    self.scripts.read(&script, &mut input);
                }
                input.purpose.queries_rookery |= script::queries_rookery(&script);
            }
            SCRIPT_POLL | PROCESS_POLL => {
                let polled = arguments.get("cell_id").or(arguments.get(PROCESS_ARGUMENT)).number();
                self.set_polled(polled.filter(|_| tool == PROCESS_POLL), true);
                let process = take(&mut self.running, |(id, _)| Some(*id) == polled);
                input.purpose = process.map(|(_, purpose)| purpose).unwrap_or_default();
            }
            _ if tool == "apply_patch" || input.text.starts_with("apply_patch") => {
                let directory = arguments.get("workdir").text();
                let directory = Some(&*directory).filter(|directory| !directory.is_empty());
                input.add_patched_files(directory.or(self.cwd.as_deref()));
            }
            _ => {}
        }
        input
    }

    pub fn output(&mut self, item: Json, cx: &mut Context) {
        let id = item.get("call_id").name();
        let call = cx.session.calls.find(id).cloned();
        let tool = call.as_ref().map_or("", ToolCallState::tool);
        let given = item.get("output");
        let body = if SHELLS.contains(&tool) || tool == PROCESS_POLL {
            Body::Printed
        } else if matches!(tool, SCRIPT | SCRIPT_POLL) {
            Body::Script
        } else {
            Body::Returned
        };
        let duplicates = matches!(tool, SCRIPT | SCRIPT_POLL).then_some(&mut cx.session.duplicates);
        let echoes_calls = duplicates.is_some();
        let mut output = Output::read(given, body, duplicates);
        push_found_tools(item.get("tools"), &mut output.text);
        if echoes_calls && self.itemized {
            // The commands' own results carry their status; this one is the script's.
            output.outcome.failed = output.text.starts_with("Script failed");
            output.outcome.exit_code = None;
        }
        let key = match &call {
            Some(call) => {
                output.outcome = output.outcome.or(call.outcome);
                if let Some(process) = output.running {
                    self.set_polled(Some(process).filter(|_| tool == PROCESS_POLL), false);
                    self.keep_running(id, call, process);
                }
                cx.session.calls.answer(id, output.outcome);
                // This replaces what an event has shown, unless the model was given less.
                let is_cut =
                    call.shown_bytes > output.text.len() && output.text.contains("truncated");
                let key = call.key.part(if is_cut { "cut result" } else { "result" });
                cx.session.keys.by_id(key, given)
            }
            None => call_key(id, given, cx).part("result without call"),
        };
        let reported = self.spawned.take_if(|(call_id, _)| call_id == id).map(|(_, id)| id);
        let subagent = reported.or(output.subagent.filter(|_| tool == "spawn_agent"));
        let message = cx.add_result(key, call.as_ref(), output.text, output.outcome);
        message.effects.extend(subagent.map(|session_id| Effect::Spawned { session_id }));
        if tool == answers::QUESTION_TOOL {
            let words = answers::in_output(&content_text(given.get("content").or(given)));
            cx.add_answer(key, tool, &words);
        }
    }

    /// Takes an event's account of a call that the history holds too, or that a script made.
    pub fn completed(&mut self, event: Json, mut completed: CompletedCall, cx: &mut Context) {
        let id = event.get("call_id").or(event.get("id")).name();
        let id_key = Key::of(&[id.as_bytes()]);
        if let Some(background) = take(&mut self.background_calls, |known| known.id == id_key) {
            // A call that polls the process has its output and status, but there may never be one.
            if completed.outcome.failed && !background.is_polled {
                let call = &background.call;
                cx.add_result(
                    call.key.part("status"),
                    Some(call),
                    completed.output,
                    completed.outcome,
                );
            }
            return;
        }
        let call = match cx.session.calls.find(id).filter(|call| call.tool() != SCRIPT) {
            Some(call) if call.answered => {
                if completed.outcome.failed && call.outcome.succeeded() {
                    let call = call.clone();
                    cx.add_result(
                        call.key.part("status"),
                        Some(&call),
                        String::new(),
                        completed.outcome,
                    );
                }
                return;
            }
            Some(call) => {
                call.outcome = completed.outcome;
                call.shown_bytes = completed.output.len();
                call.clone()
            }
            None => {
                if self.scripts.have_counted_commands() {
                    completed.input.effects.retain(|effect| *effect != Effect::Ran);
                }
                // The script's output is likely to repeat this.
                cx.session.duplicates.is_duplicate(
                    Side::Event,
                    Kind::ToolResult,
                    &completed.output,
                );
                let key = call_key(&format!("event {id}"), event, cx);
                cx.add_call(key, &completed.tool, completed.input)
            }
        };
        cx.add_result(call.key.part("result"), Some(&call), completed.output, completed.outcome);
    }

    pub fn subagent_activity(&mut self, event: Json) {
        if event.get("kind").name() == "started" {
            let call_id = label(event.get("event_id").or(event.get("id")).name());
            self.spawned = call_id.zip(label(event.get("agent_thread_id").name()));
        }
    }

    fn set_polled(&mut self, process: Option<u64>, is_polled: bool) {
        let mut calls = self.background_calls.iter_mut();
        if let Some(call) = calls.rfind(|call| Some(call.process) == process) {
            call.is_polled = is_polled;
        }
    }

    fn keep_running(&mut self, call_id: &str, call: &ToolCallState, process: u64) {
        if SHELLS.contains(&call.tool()) {
            let id = Key::of(&[call_id.as_bytes()]);
            let background = BackgroundCall { id, process, call: call.clone(), is_polled: false };
            push_recent(&mut self.background_calls, MAX_RUNNING, background);
        }
        if call.purpose != CallPurpose::default() {
            push_recent(&mut self.running, MAX_RUNNING, (process, call.purpose));
        }
    }
}

/// Includes the time, because some providers number their calls anew in every turn.
fn call_key(id: &str, content: Json, cx: &mut Context) -> Key {
    if id.is_empty() {
        return cx.key_by_time("call");
    }
    let time = cx.time.map_or(0, |time| time.as_millisecond());
    cx.session.keys.by_id(Key::of(&[b"call", id.as_bytes(), &time.to_le_bytes()]), content)
}

fn tool_name(item: Json) -> String {
    let name = item.get("name").name();
    match item.get("namespace").name() {
        _ if name.is_empty() => item.get("type").name().trim_end_matches("_call").to_owned(),
        server if server.starts_with("mcp__") || server == "rookery" => {
            format!("{}__{name}", server.trim_end_matches('_'))
        }
        _ => name.to_owned(),
    }
}

/// Of the tools that a search found, only the names: their schemas would drown them.
fn push_found_tools(tools: Json, text: &mut String) {
    for tool in tools.items() {
        push_line(text, &content_text(tool.get("name")));
        push_found_tools(tool.get("tools"), text);
    }
}
