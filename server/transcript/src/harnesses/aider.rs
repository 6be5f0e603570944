//! Aider's Markdown log. Each row is one exchange: a prompt's `####` lines, and all up to the next.

use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::tool::ToolInput;
use crate::{Key, Tokens, rows};

#[derive(Default, Serialize, Deserialize)]
pub struct Aider {
    /// In architect mode, the model that turns the main model's proposal into edits.
    editor_model: Option<String>,
    /// Whether the main model has replied in this exchange.
    has_proposal: bool,
}

impl Aider {
    pub fn read(&mut self, record: Json, cx: &mut Context) {
        let Some((key, row)) = rows::row(record, cx) else { return };
        self.has_proposal = false;
        let text = row.text();
        let mut is_fenced = false;
        let mut kind = None;
        // An editor may have trimmed the spaces that tell them apart.
        let is_trimmed = !text.lines().any(|line| line.ends_with("  "));
        let lines = text.lines().map(|line| {
            let own = match (
                line.strip_prefix("####"),
                line.strip_prefix("> ")
                    .or(line.strip_suffix('>').filter(|before| before.is_empty())),
            ) {
                (Some(typed), _) if kind.is_none_or(|kind| kind == Kind::User) => {
                    (Kind::User, typed.strip_prefix(' ').unwrap_or(typed))
                }
                // Aider ends its own lines with two spaces; a reply's quotations have none.
                (_, Some(reported))
                    if line.ends_with("  ")
                        || (!is_fenced && (is_trimmed || kind == Some(Kind::System))) =>
                {
                    (Kind::System, reported)
                }
                _ if line.trim().is_empty() => (kind.unwrap_or(Kind::System), line),
                _ => (Kind::Assistant, line),
            };
            is_fenced ^= line.starts_with("```");
            kind = Some(own.0).filter(|_| kind.is_some() || !line.trim().is_empty());
            (own.0, own.1.trim_end())
        });
        let lines: Vec<_> = lines.collect();
        // Aider logs such a prompt again without its command, as the next row.
        let is_logged_again = lines.iter().all(|line| line.0 == Kind::User)
            && lines.first().is_some_and(|line| {
                ["/ask ", "/code ", "/architect "].iter().any(|command| line.1.starts_with(command))
            });
        if is_logged_again {
            return;
        }
        for (index, run) in lines.chunk_by(|a, b| a.0 == b.0).enumerate() {
            let key = key.nth(index);
            let kind = run[0].0;
            cx.add_message(
                key,
                kind,
                run.iter().map(|line| line.1).collect::<Vec<_>>().join("\n").trim(),
            );
            for (number, (_, line)) in run.iter().enumerate().filter(|_| kind == Kind::System) {
                self.notice(key.part("notice").nth(number), line, cx);
            }
        }
    }

    fn notice(&mut self, key: Key, line: &str, cx: &mut Context) {
        if let Some(model) = line.strip_prefix("Model: ").or(line.strip_prefix("Main model: ")) {
            update(&mut cx.session.facts.model, model.split(' ').next().unwrap_or_default());
            self.editor_model = None;
        } else if let Some(model) = line.strip_prefix("Editor model: ") {
            update(&mut self.editor_model, model.split(' ').next().unwrap_or_default());
        } else if line.starts_with("Add file to the chat?") && line.ends_with(['y', 'a']) {
            // The architect replies again once it has the file.
            self.has_proposal = false;
        } else if let Some(version) = line.strip_prefix("Aider v") {
            update(&mut cx.session.facts.version, version);
        } else if let Some(file) = line.strip_prefix("Applied edit to ") {
            let mut input = ToolInput { text: file.into(), ..ToolInput::default() };
            input.edited(file, cx.session.facts.cwd.as_deref());
            cx.add_call(key, "edit", input);
        } else if let Some(counts) = line.strip_prefix("Tokens: ") {
            // Rounded, as in `2.5k sent`.
            let count = |label| {
                let number = counts.split(", ").find_map(|entry| entry.split_once(label))?.0;
                let scale = if number.ends_with('k') { 1000.0 } else { 1.0 };
                Some((number.trim_end_matches('k').parse::<f64>().ok()? * scale).min(1e12) as u64)
            };
            let [input, output, cache_read, cache_write] =
                [" sent", " received", " cache hit", " cache write"]
                    .map(|label| count(label).unwrap_or(0));
            let tokens = Tokens { input, output, cache_read, cache_write, ..Tokens::default() };
            let mut reply = cx.reply(cx.within_session(key), tokens.without_cache_in_input());
            if std::mem::replace(&mut self.has_proposal, true) {
                reply.model = self.editor_model.clone().or(reply.model);
            }
            cx.push_reply(reply);
        }
    }
}
