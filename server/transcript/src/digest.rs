//! A bounded summary of a session, kept up to date one message at a time.

use jiff::Timestamp;
use rookery_protocol::Kind;
use serde::{Deserialize, Serialize};

use crate::recent::{push_recent, take};
use crate::text::excerpt;
use crate::{CommitList, Effect, Key, Message};

const INTENT_CHARS: usize = 120;
const MIN_DESCRIPTIVE_BYTES: usize = 20;
const LAST_REPLY_CHARS: usize = 160;
const MAX_FILES: usize = 50;
const MAX_PULL_REQUESTS: usize = 20;
const MAX_PASSING: usize = 16;
/// Prompts that start like this say nothing of the task.
const UNDESCRIPTIVE_OPENINGS: &[&str] =
    &["continue", "carry on", "go ahead", "keep going", "[pasted", "[image", "```", "{", "!"];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    pub started_at: Option<Timestamp>,
    pub last_activity_at: Option<Timestamp>,
    pub messages: u64,
    pub prompts: u64,
    /// The first files that were edited.
    pub files: Vec<String>,
    pub files_more: bool,
    pub commands: u64,
    /// Tool calls that failed.
    pub failures: u64,
    pub commits: CommitList,
    /// Kept apart, since a hook's record can be parsed before or after the command's own.
    pub hooked_commits: CommitList,
    pub pull_requests: Vec<String>,
    pub last_reply: Option<String>,
    first_prompt: Option<Prompt>,
    first_strong_prompt: Option<Prompt>,
    last_reply_key: Option<Key>,
    /// The latest results that have not failed. Only these can newly fail when they are replaced,
    /// so no failure is counted twice.
    passing: Vec<Key>,
    /// A call can have several results.
    last_failed_call: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Prompt {
    key: Key,
    excerpt: String,
}

impl Digest {
    /// Takes in a message that is seen for the first time.
    pub fn observe(&mut self, message: &Message) {
        self.messages += 1;
        if message.copied {
            return;
        }
        self.commands +=
            message.effects.iter().filter(|effect| **effect == Effect::Ran).count() as u64;
        match message.kind {
            Kind::User => self.prompts += 1,
            Kind::ToolResult => _ = push_recent(&mut self.passing, MAX_PASSING, message.key),
            _ => {}
        }
        self.observe_speech(message.key, message.kind, message.tool.is_some(), &message.text);
        self.revise(message);
    }

    /// Forgets the intent and the last reply, after a rewind has taken messages back.
    pub fn forget_speech(&mut self) {
        self.first_prompt = None;
        self.first_strong_prompt = None;
        self.last_reply_key = None;
        self.last_reply = None;
    }

    /// Takes the intent or the last reply from a message. `is_answer` says that a person answered
    /// a tool, which tells little without the question.
    pub fn observe_speech(&mut self, key: Key, kind: Kind, is_answer: bool, text: &str) {
        match kind {
            Kind::User if !is_answer => self.observe_prompt(key, text),
            // The task of a subagent, or the plan that a session was started with.
            Kind::AgentMessage if self.last_reply.is_none() => self.observe_prompt(key, text),
            Kind::Assistant => {
                self.last_reply_key = Some(key);
                self.last_reply = Some(excerpt(text, LAST_REPLY_CHARS));
            }
            _ => {}
        }
    }

    /// Takes in a message that replaces one seen before. Repeating this changes nothing.
    pub fn revise(&mut self, message: &Message) {
        if message.copied {
            return;
        }
        self.started_at = self.started_at.into_iter().chain(message.time).min();
        self.last_activity_at = self.last_activity_at.max(message.time);
        if self.last_reply_key == Some(message.key) {
            self.last_reply = Some(excerpt(&message.text, LAST_REPLY_CHARS));
        }
        let prompts = [&mut self.first_prompt, &mut self.first_strong_prompt];
        for prompt in prompts.into_iter().flatten().filter(|prompt| prompt.key == message.key) {
            prompt.excerpt = excerpt(&message.text, INTENT_CHARS);
        }
        if message.outcome.failed {
            self.count_failure(message);
        }
        self.commits.observe(message.key, &message.effects);
        message.effects.iter().for_each(|effect| self.collect(effect));
    }

    /// The commits that the session's messages and its hooks show.
    pub fn all_commits(&self) -> CommitList {
        let mut commits = self.commits.clone();
        commits.merge(&self.hooked_commits);
        commits
    }

    /// What the session set out to do: its first prompt, unless that says too little.
    pub fn intent(&self, title: Option<&str>) -> Option<String> {
        let title =
            title.map(|title| excerpt(title, INTENT_CHARS)).filter(|title| !title.is_empty());
        let title = title
            .filter(|_| self.first_prompt.as_ref().is_none_or(|prompt| !prompt.is_descriptive()));
        let prompt = self.first_strong_prompt.as_ref().or(self.first_prompt.as_ref());
        title.or_else(|| prompt.map(|prompt| prompt.excerpt.clone()))
    }

    fn observe_prompt(&mut self, key: Key, text: &str) {
        if self.first_strong_prompt.is_none() {
            let prompt = Prompt { key, excerpt: excerpt(text, INTENT_CHARS) };
            self.first_strong_prompt = prompt.is_descriptive().then(|| prompt.clone());
            self.first_prompt.get_or_insert(prompt);
        }
    }

    fn count_failure(&mut self, result: &Message) {
        if take(&mut self.passing, |key| *key == result.key).is_some() {
            let call = Some(result.call.unwrap_or(result.key));
            self.failures += u64::from(self.last_failed_call != call);
            self.last_failed_call = call;
        }
    }

    fn collect(&mut self, effect: &Effect) {
        match effect {
            Effect::Edited { path } if !self.files.contains(path) => {
                self.files_more |= !push_within(&mut self.files, MAX_FILES, path.clone());
            }
            Effect::OpenedPullRequest { url } if !self.pull_requests.contains(url) => {
                push_within(&mut self.pull_requests, MAX_PULL_REQUESTS, url.clone());
            }
            _ => {}
        }
    }
}

impl Prompt {
    fn is_descriptive(&self) -> bool {
        let text = self.excerpt.to_lowercase();
        // A character of Chinese or Japanese says about as much as its three bytes do in English.
        text.len() >= MIN_DESCRIPTIVE_BYTES
            && !UNDESCRIPTIVE_OPENINGS.iter().any(|opening| text.starts_with(opening))
            && (!text.starts_with('/') || text.contains(' '))
    }
}

fn push_within<T>(list: &mut Vec<T>, max: usize, item: T) -> bool {
    let has_room = list.len() < max;
    list.extend(has_room.then_some(item));
    has_room
}
