//! Follows a session's commits where git prints no `[main 1a2b3c4] Subject` line for them.
//!
//! The command gives a quiet commit's subject, and a later `git log` may give its id.

use rookery_protocol::trace::{is_commit_id, merge_subject};
use serde::{Deserialize, Serialize};

use super::shell::STILL_RUNNING_LINE;
use super::{CallPurpose, ToolInput};
use crate::changes::script::{self, Command, UNKNOWN};
use crate::recent::{push_recent, take};
use crate::text::label;
use crate::{Effect, Key, Outcome};

const MAX_ATTEMPTS: usize = 16;
const MAX_SUBJECTS: usize = 32;
/// How much text after `git commit` in a plan can belong to that command's subject.
const QUOTED_COMMAND_BYTES: usize = 1024;
/// What git and common hooks print in place of a commit, even where a pipe hides the status.
const REFUSALS: &[&str] = &[
    "nothing to commit",
    "nothing added to commit",
    "no changes added to commit",
    "Aborting commit",
    "script failed",
    FATAL,
];
const FATAL: &str = "fatal: ";
/// What a push prints when it fails. It has run, so the commit before it was made.
const PUSH_ERRORS: &[&str] = &[
    "Could not read from remote repository",
    "No configured push destination",
    "failed to push some refs",
    "has no upstream branch",
    "unable to access '",
];

#[derive(Default, Serialize, Deserialize)]
pub struct RecentCommits(Vec<Attempt>);

/// A call that set out to commit.
#[derive(Serialize, Deserialize)]
struct Attempt {
    call: Key,
    subjects: Vec<String>,
    merges: Vec<String>,
    /// `git rev-parse HEAD` comes right after its only commit.
    prints_head: bool,
    /// Its last git command is a push, and no other one talks to a remote.
    ends_with_push: bool,
    has_ended: bool,
    /// The subjects of the commits that it made, whose ids are not known yet.
    without_id: Vec<String>,
}

impl RecentCommits {
    pub fn observe_call(&mut self, call: Key, input: &ToolInput) {
        if !input.purpose.commits {
            return;
        }
        if !input.effects.contains(&Effect::Ran) {
            // It polls a command that outlived its own call.
            let running = self.0.iter_mut().rfind(|attempt| !attempt.has_ended);
            return running.into_iter().for_each(|attempt| attempt.call = call);
        }
        let commands = script::commands(&input.text);
        let git: Vec<_> = commands.iter().filter_map(Command::git).collect();
        let relevant: Vec<_> = git
            .iter()
            .filter(|(verb, _)| !["add", "status", "diff", "push"].contains(verb))
            .collect();
        let attempt = Attempt {
            call,
            subjects: commands.iter().filter_map(commit_subject).take(MAX_SUBJECTS).collect(),
            merges: commands.iter().filter_map(merged_subject).take(MAX_SUBJECTS).collect(),
            prints_head: matches!(relevant[..], [("commit", _), ("rev-parse", [.., name])] if name == "HEAD"),
            ends_with_push: matches!(git.last(), Some(("push", _)))
                && !git.iter().any(|(verb, _)| ["fetch", "pull"].contains(verb)),
            has_ended: false,
            without_id: Vec::new(),
        };
        take(&mut self.0, |known| known.call == call);
        push_recent(&mut self.0, MAX_ATTEMPTS, attempt);
    }

    /// Everything that a call's output shows to have happened.
    pub fn effects(
        &mut self,
        call: Key,
        purpose: CallPurpose,
        output: &str,
        outcome: Outcome,
    ) -> Vec<Effect> {
        let mut effects = purpose.effects(output, outcome);
        // A call can have several results, and its commits count once.
        let mut open = self.0.iter_mut().filter(|attempt| !attempt.has_ended);
        if let Some(attempt) = open.find(|attempt| attempt.call == call) {
            attempt.observe_result(purpose, output, outcome, &mut effects);
        }
        if purpose.lists_commits {
            for attempt in self.0.iter_mut().rev() {
                attempt.find_ids(output, &mut effects);
            }
        }
        effects
    }
}

impl Attempt {
    fn observe_result(
        &mut self,
        purpose: CallPurpose,
        output: &str,
        outcome: Outcome,
        effects: &mut Vec<Effect>,
    ) {
        let is_running =
            output.contains(STILL_RUNNING_LINE) || output.starts_with("Script running");
        let banners: Vec<_> = effects
            .iter()
            .filter_map(|effect| match effect {
                Effect::Committed { subject, .. } => Some(subject.clone()),
                _ => None,
            })
            .collect();
        self.has_ended = !is_running || outcome.exit_code.is_some() || !banners.is_empty();
        if !self.has_ended || outcome.declined {
            return;
        }
        let is_push_error = PUSH_ERRORS.iter().any(|error| output.contains(error));
        let has_reached_push = self.ends_with_push && is_push_error;
        let mut refusals =
            REFUSALS.iter().filter(|refusal| **refusal != FATAL || !has_reached_push);
        let is_refused = refusals.any(|refusal| output.contains(refusal));
        let is_quiet = banners.len() < self.subjects.len() && !is_refused;
        let quiet = self.subjects.iter().filter(|subject| is_quiet && !banners.contains(subject));
        self.without_id = quiet.cloned().collect();
        let head = output.lines().map(str::trim).find(|line| is_commit_id(line));
        if let Some(id) = head.filter(|_| self.prints_head && banners.is_empty() && !is_refused) {
            let subject = self.without_id.pop().unwrap_or_default();
            effects.push(Effect::Committed { id: id.into(), subject });
        }
        if outcome.failed && !has_reached_push {
            // Any of the script's commands may have failed, so only its own log can vouch.
            if purpose.lists_commits {
                self.find_ids(output, effects);
            }
            self.without_id.clear();
        }
        let merged = output.matches("Merge made by ").count();
        self.without_id.extend(self.merges.iter().take(merged).cloned());
        let quiet = self.without_id.iter().cloned();
        effects.extend(quiet.map(|subject| Effect::CommittedQuietly { subject }));
    }

    fn find_ids(&mut self, log: &str, effects: &mut Vec<Effect>) {
        if self.without_id.is_empty() {
            return;
        }
        for (id, listed) in log_entries(log) {
            let is_taken = |effect: &Effect| matches!(effect, Effect::Committed { id: known, .. } if known == id);
            if !effects.iter().any(is_taken)
                && take(&mut self.without_id, |subject| is_same_subject(subject, listed)).is_some()
            {
                let subject = label(listed).unwrap_or_default();
                effects.push(Effect::Committed { id: id.into(), subject });
            }
        }
    }
}

/// Git completes the subject of a merge with where the branch is from, and what it went into.
pub fn is_same_subject(given: &str, recorded: &str) -> bool {
    given == recorded || merge_subject(recorded).is_some_and(|merge| merge == given)
}

/// Each id with its subject, from a log in git's default form or with one line for each commit.
fn log_entries(log: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut headed = None;
    log.lines().filter_map(move |line| {
        if line.starts_with("    ") {
            return Some((headed.take()?, line.trim()));
        }
        let (first, rest) = line.trim_start_matches(['*', '|', ' ']).split_once(' ')?;
        if first == "commit" {
            headed = rest.split(' ').next().filter(|id| is_commit_id(id));
        }
        let undecorated = rest.strip_prefix("(HEAD").and_then(|rest| rest.split_once(") "));
        is_commit_id(first).then(|| (first, undecorated.map_or(rest, |(_, rest)| rest).trim()))
    })
}

/// The subjects of the commits and merges that a script asks for.
pub fn subjects(script: &str) -> Vec<String> {
    if !script.contains("git") {
        return Vec::new();
    }
    let subject = |command| commit_subject(command).or_else(|| merged_subject(command));
    script::commands(script).iter().filter_map(subject).collect()
}

/// The subjects of the `git commit` commands that a text quotes, such as a plan.
pub fn quoted_subjects(text: &str) -> Vec<String> {
    let subject = |(at, _)| {
        let rest: &str = &text[at..];
        let commands = script::commands(&rest[..rest.floor_char_boundary(QUOTED_COMMAND_BYTES)]);
        commit_subject(commands.iter().find(|command| command.git().is_some())?)
    };
    text.match_indices("git commit ").take(MAX_SUBJECTS).filter_map(subject).collect()
}

fn commit_subject(command: &Command) -> Option<String> {
    let ("commit", arguments) = command.git()? else { return None };
    let is_dry_run = arguments.iter().any(|word| word == "--dry-run");
    subject_of(message(arguments).or(command.input.as_deref()).filter(|_| !is_dry_run)?)
}

fn merged_subject(command: &Command) -> Option<String> {
    let ("merge" | "pull", arguments) = command.git()? else { return None };
    let branch = || arguments.iter().rfind(|word| !word.starts_with('-'));
    match message(arguments) {
        Some(message) => subject_of(message),
        None => subject_of(&format!("Merge branch '{}'", branch()?)),
    }
}

fn message(arguments: &[String]) -> Option<&str> {
    arguments.iter().enumerate().find_map(|(index, word)| {
        let short = || {
            let (flags, rest) = word.strip_prefix('-')?.split_once('m')?;
            flags.chars().all(|flag| "aqsnv".contains(flag)).then_some(rest)
        };
        match word
            .strip_prefix("--message")
            .map(|rest| rest.trim_start_matches('='))
            .or_else(short)?
        {
            "" => arguments.get(index + 1).map(String::as_str),
            attached => Some(attached),
        }
    })
}

/// As git does, this joins the lines of the first paragraph.
fn subject_of(message: &str) -> Option<String> {
    let lines = message.trim_start().lines().map(str::trim).take_while(|line| !line.is_empty());
    label(&Some(lines.collect::<Vec<_>>().join(" ")).filter(|subject| !subject.contains(UNKNOWN))?)
}
