//! Claude Code: `~/.claude/projects/<folder>/<session>.jsonl` and its subagents' files.

mod answers;
mod background;
mod notices;
mod prompt;
mod replies;
mod rewinds;
mod tools;
mod usage;

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::facts::update;
use crate::json::{Document, Json};
use crate::lines::without_padding;
use crate::text::label;
use crate::tool::{content_text, placeholder};
use crate::{Facts, Key};
use background::BackgroundCommands;
use prompt::{Author, Prompts};
use replies::Replies;
use rewinds::Rewinds;

/// Records that hold nothing of the conversation, or only repeat it.
const IGNORED_TYPES: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "cost-state",
    "file-history-delta",
    "file-history-snapshot",
    "frame-link",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "tag",
    "tools-used",
    "worktree-state",
];

/// The model named on messages that Claude Code made up itself.
const SYNTHETIC_MODEL: &str = "<synthetic>";

#[derive(Default, Serialize, Deserialize)]
pub struct Claude {
    title_source: Option<TitleSource>,
    /// How many entries wait in the queue of prompts.
    queued: u32,
    has_begun: bool,
    replies: Replies,
    prompts: Prompts,
    rewinds: Rewinds,
    background: BackgroundCommands,
}

/// In rising order of authority.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
enum TitleSource {
    Summary,
    Model,
    Person,
}

impl Claude {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        cx.set_time(record.get("timestamp").or(record.get("snapshot").get("timestamp")).time());
        read_facts(record, cx);
        match record.get("type").name() {
            "progress" => {
                tools::relayed_calls(record.get("data").get("message"), cx);
                self.replies.count_progress(record.get("data"), cx);
            }
            "user" => {
                self.has_begun = true;
                self.replies.count_result(record, cx);
                self.user(record, cx);
            }
            "assistant" => {
                self.rewinds.note_message(record);
                if self.queued == 0 {
                    cx.session.duplicates.clear();
                }
                assistant(record, &mut self.replies, cx);
            }
            "attachment" => {
                notices::attachment(record, &mut self.prompts, cx);
                self.background.read_notification(record.get("attachment").get("prompt"), cx);
                self.rewinds.note_parent(record);
            }
            "system" => notices::system(record, &mut self.prompts, cx),
            "queue-operation" => self.queue_operation(record, cx),
            "custom-title" => self.title(TitleSource::Person, record.get("customTitle"), cx),
            "ai-title" => self.title(TitleSource::Model, record.get("aiTitle"), cx),
            "summary" => self.title(TitleSource::Summary, record.get("summary"), cx),
            other if IGNORED_TYPES.contains(&other) => {}
            other => cx.count_unknown(&[other]),
        }
    }

    fn user(&mut self, record: Json, cx: &mut Context) {
        let (key, content) = content(record, cx);
        // A record has details of one result only.
        let mut details = record.get("toolUseResult");
        let results = content.items().enumerate().filter(|(_, block)| tools::is_result(*block));
        for (index, block) in results {
            let details = std::mem::take(&mut details);
            let call = tools::result(key.part("result").nth(index), block, details, cx);
            if let Some(call) = call.filter(|_| details.get("backgroundTaskId").exists()) {
                self.background.start(details.get("backgroundTaskId").name(), &call);
            }
        }
        match self.prompts.read(key, Author::of(record), content, cx) {
            Some(prompt) => self.rewinds.start_turn(record, prompt.queued, cx),
            None if record.get("isMeta").is_true() => self.rewinds.note_parent(record),
            None => self.rewinds.note_message(record),
        }
        self.background.read_notification(content, cx);
    }

    fn title(&mut self, source: TitleSource, title: Json, cx: &mut Context) {
        if let Some(title) = label(&title.text()).filter(|_| Some(source) >= self.title_source) {
            self.title_source = Some(source);
            cx.session.facts.title = Some(title);
        }
    }

    /// In many releases, a prompt typed during a turn is recorded nowhere but in the queue.
    fn queue_operation(&mut self, record: Json, cx: &mut Context) {
        match record.get("operation").name() {
            "enqueue" => {
                self.queued = self.queued.saturating_add(1);
                // The first prompt always gets a record of its own, in a fork after the copy.
                if self.has_begun {
                    self.prompts.enqueue(record.get("content"), cx);
                    self.rewinds.note_enqueue(cx);
                    self.background.read_notification(record.get("content"), cx);
                }
            }
            "popAll" => self.queued = 0,
            _ => self.queued = self.queued.saturating_sub(1),
        }
    }
}

/// Reads a subagent's `.meta.json`.
pub fn metadata(bytes: &[u8]) -> Facts {
    let Ok(document) = Document::prefix(without_padding(bytes)) else { return Facts::default() };
    let meta = document.root();
    let call_id = Some(meta.get("toolUseId").name()).filter(|id| !id.is_empty());
    Facts {
        title: label(&meta.get("description").text()),
        parent: label(meta.get("parentAgentId").name()),
        spawned_by: call_id.map(tools::spawning_call_key),
        ..Facts::default()
    }
}

fn read_facts(record: Json, cx: &mut Context) {
    let facts = &mut cx.session.facts;
    facts.enter(&record.get("cwd").text());
    if record.get("gitBranch").is_string() {
        facts.set_branch(&record.get("gitBranch").text());
    }
    update(&mut facts.version, record.get("version").name());
    if facts.parent.is_none() && record.get("isSidechain").is_true() {
        // A subagent's records carry the id of the session at the top.
        facts.parent = label(record.get("sessionId").name()).filter(|id| *id != cx.session.id);
    }
    let fork = record.get("forkedFrom");
    update(&mut facts.forked_from, fork.get("sessionId").name());
    cx.copied = fork.is_object();
}

/// A record's content blocks, and the key that theirs derive from.
fn content<'a>(record: Json<'a>, cx: &mut Context) -> (Key, Json<'a>) {
    let message = record.get("message");
    let content = if message.is_object() { message.get("content") } else { message };
    let content = content.or(record.get("content"));
    (cx.key(record.get("type").name(), record.get("uuid"), content), content)
}

fn assistant(record: Json, replies: &mut Replies, cx: &mut Context) {
    let (key, content) = content(record, cx);
    let message = record.get("message");
    let model = message.get("model").name();
    let is_synthetic = model == SYNTHETIC_MODEL || record.get("isApiErrorMessage").is_true();
    let speaker = if is_synthetic { Kind::System } else { Kind::Assistant };
    for (index, block) in content.items().enumerate() {
        let key = key.nth(index);
        match block.get("type").name() {
            "thinking" => cx.add_message(key, Kind::Thinking, content_text(block.get("thinking"))),
            "tool_use" | "server_tool_use" | "mcp_tool_use" => tools::call(key, block, cx),
            "redacted_thinking" | "fallback" => {}
            _ if tools::is_result(block) => _ = tools::result(key, block, Json::default(), cx),
            _ => {
                let text = block_text(block, cx);
                cx.add_message(key, speaker, text);
            }
        }
    }
    if !is_synthetic {
        update(&mut cx.session.facts.model, model);
        replies.count(key, record, cx);
    }
}

/// The text of a block that is neither a call nor a result.
fn block_text(block: Json, cx: &mut Context) -> String {
    let name = block.get("type").name();
    if !matches!(name, "" | "text" | "image" | "document") {
        cx.count_unknown(&["block", name]);
    }
    match placeholder(block) {
        Some(placeholder) => placeholder.to_owned(),
        None if block.is_object() => {
            content_text(block.get("text").or(block.get("source").get("data")))
        }
        None => content_text(block),
    }
}
