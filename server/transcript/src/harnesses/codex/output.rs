//! The forms in which Codex wraps a tool's output and its exit status.

use std::borrow::Cow;

use rookery_protocol::Kind;

use crate::Outcome;
use crate::duplicates::{Duplicates, Side};
use crate::json::{Document, Json, unescape};
use crate::text::{between, label, push_line};
use crate::tool::shell::STILL_RUNNING_LINE;
use crate::tool::{ToolInput, content_text, multiline_strings, value_text};

const HEADER_STARTS: &[&str] =
    &["Chunk ID:", "Command:", "Exit code:", "Process ", "Script ", "Wall time"];
const EXIT_LINES: &[&str] = &["Process exited with code ", "Exit code: "];
const RUNNING_LINES: &[&str] = &[STILL_RUNNING_LINE, "Script running with cell ID "];
/// How Codex starts to say that a call did not run, or not to its end.
const FAILURES: &[&str] = &[
    "Script failed",
    "apply_patch verification failed",
    "collab spawn failed",
    "command timed out",
    "exec_command failed",
    "execution error",
    "failed in sandbox",
    "failed to ",
    "patch rejected",
    "unsupported call",
    "write_stdin failed",
];
/// All that Codex says when a person has refused or stopped a call.
const REFUSALS: &[&str] = &[
    "aborted by user",
    "command aborted by user",
    "exec command rejected by user",
    "patch rejected by user",
    "rejected by user",
    "user cancelled MCP tool call",
    "user rejected MCP tool call",
];
/// The fields of an envelope that only measure its output.
const ENVELOPE_FIELDS: &[&str] =
    &["output", "metadata", "chunk_id", "exit_code", "original_token_count", "wall_time_seconds"];

const MCP_FIELDS: &[&str] = &["content", "structuredContent", "isError", "_meta"];

#[derive(Default)]
pub struct Output {
    pub text: String,
    pub outcome: Outcome,
    /// The id of a process or script that goes on, and that a later call may poll.
    pub running: Option<u64>,
    pub subagent: Option<String>,
}

/// How to take the text that follows the header.
#[derive(Clone, Copy, PartialEq)]
pub enum Body {
    /// A program printed it, so it stays as it is even if it is JSON.
    Printed,
    /// A tool returned it.
    Returned,
    /// A script printed it, and may have printed what its commands returned.
    Script,
}

impl Output {
    /// Leaves out the parts that `duplicates` knows from the events of a script's own calls.
    pub fn read(output: Json, body: Body, mut duplicates: Option<&mut Duplicates>) -> Self {
        let mut read = Self::default();
        read.outcome.failed = output.get("success").is_false();
        for (index, block) in output.get("content").or(output).items().enumerate() {
            let text = content_text(block);
            let rest = if index == 0 { read.header(&text) } else { &text };
            if body == Body::Script {
                read.outcome = read.outcome.or(printed_status(rest));
            }
            let rest = match body {
                Body::Printed if rest.len() < text.len() => rest.into(),
                _ => read.unwrap_envelope(rest),
            };
            let repeats = |duplicates: &mut &mut Duplicates| {
                duplicates.is_duplicate(Side::History, Kind::ToolResult, &rest)
            };
            if !duplicates.as_mut().is_some_and(repeats) {
                push_line(&mut read.text, &rest);
            }
        }
        read
    }

    /// Takes in the lines up to `Output:`, and gives the rest.
    fn header<'a>(&mut self, text: &'a str) -> &'a str {
        self.outcome.failed |= FAILURES.iter().any(|start| text.starts_with(start));
        self.outcome = self.outcome.or_declined(is_refusal(text));
        if !HEADER_STARTS.iter().any(|start| text.starts_with(start)) {
            return text;
        }
        let mut length = 0;
        for line in text.split_inclusive('\n') {
            length += line.len();
            let line = line.trim_end();
            if line == "Output:" {
                break;
            }
            let after = |starts: &[&str]| starts.iter().find_map(|start| line.strip_prefix(start));
            self.outcome = self
                .outcome
                .or(Outcome::of_exit(after(EXIT_LINES).and_then(|code| code.parse().ok())));
            self.running = self.running.or(after(RUNNING_LINES).and_then(|id| id.parse().ok()));
        }
        self.text.push_str(&text[..length]);
        &text[length..]
    }

    fn unwrap_envelope<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        if text.starts_with("Warning: truncated output") {
            // An envelope with its middle cut out is no longer JSON.
            let decode = |line: &'a str| match line.starts_with("{\"chunk_id\":") {
                true => unescape(line.as_bytes()),
                false => line.into(),
            };
            return Cow::Owned(text.split_inclusive('\n').map(decode).collect());
        }
        let Some(document) = Document::embedded(text) else { return text.into() };
        let value = document.root();
        let names = || value.fields().map(|(name, _)| name.name());
        let is_envelope = value.get("wall_time_seconds").exists()
            || names().all(|name| ENVELOPE_FIELDS.contains(&name));
        if is_envelope && value.get("output").is_string() {
            let exit_code = value.get("metadata").or(value).get("exit_code").number();
            self.outcome = self.outcome.or(Outcome::of_exit(exit_code));
            self.running = self.running.or(value.get("session_id").number());
            let mut lines =
                ToolInput { text: content_text(value.get("output")), ..ToolInput::default() };
            lines.push_others(value, ENVELOPE_FIELDS);
            return lines.text.into();
        }
        if value.get("content").is_array() && names().all(|name| MCP_FIELDS.contains(&name)) {
            self.outcome.failed |= value.get("isError").is_true();
            return mcp_text(value).into();
        }
        self.subagent = label(value.get("agent_id").name());
        let mut lines = text.to_owned();
        push_line(&mut lines, &multiline_strings(text));
        lines.into()
    }
}

pub fn is_refusal(text: &str) -> bool {
    // The older shell tools put a header before it, with no status.
    let untimed = text.strip_prefix("Wall time").and_then(|rest| rest.split_once('\n'));
    let text = untimed.map_or(text, |(_, rest)| rest).trim();
    REFUSALS.contains(&text)
        || text.starts_with("aborted by user after ") && !text.contains('\n')
        || text.starts_with("exec_command failed")
            && text.trim_end_matches([' ', '}', ')', '"', '\\']).ends_with("\"rejected by user")
}

/// The status of the commands whose results a script printed, whole or among fields of its own.
fn printed_status(text: &str) -> Outcome {
    let of_results = |results: Json| {
        let results = results.items().filter(|result| result.get("output").is_string());
        let outcomes = results.map(|result| Outcome::of_exit(result.get("exit_code").number()));
        outcomes.fold(Outcome::default(), Outcome::or)
    };
    if let Some(document) = Document::embedded(text) {
        return of_results(document.root());
    }
    let of_line = |line: &str| {
        // Its middle may have been cut out, so it is not read as JSON.
        let fields = line.strip_prefix("{\"chunk_id\":")?.split_once("\"output\":")?.0;
        between(fields, "\"exit_code\":", ",")?.parse().ok()
    };
    let header = text.strip_prefix("Exit code: ").and_then(|rest| rest.split_once("\nWall time"));
    let codes = header.and_then(|(code, _)| code.parse().ok()).into_iter();
    let codes = codes.chain(text.lines().filter_map(of_line));
    codes.map(|code| Outcome::of_exit(Some(code))).fold(Outcome::default(), Outcome::or)
}

pub fn mcp_text(result: Json) -> String {
    let mut text = content_text(result.get("content"));
    let hidden = multiline_strings(&text);
    push_line(&mut text, &hidden);
    push_line(&mut text, &value_text(result.get("structuredContent")));
    text
}
