//! Reads from a session's commands what it has committed, discarded and merged.

use rookery_protocol::recall::MAIN_BRANCHES;
use rookery_protocol::{shell, text};
use rookery_transcript::Effect;
use rookery_transcript::block::Entry;

const MAX_SCRIPT_BYTES: usize = 16 * 1024;
const MAX_NAMED_FILES: usize = 1_000;
/// A merge is taken to go into the main branch for this many messages after its checkout.
const CHECKOUT_MESSAGES: u32 = 40;
/// What a refused merge prints, when a pipe hides its status.
const REFUSALS: &[&str] =
    &["CONFLICT", "GraphQL:", "error:", "fatal:", "not mergeable", "not something"];

/// A file or folder that was committed or discarded. Times are Unix milliseconds.
pub struct NamedFile {
    /// Empty for the whole worktree.
    pub path: String,
    pub time: i64,
    pub is_discarded: bool,
}

#[derive(Default)]
pub struct GitActions {
    pub files: Vec<NamedFile>,
    /// When its commits last reached the main branch.
    pub merged_at: Option<i64>,
    /// The call that checked out the main branch.
    main_checkout: Option<u32>,
}

impl GitActions {
    /// The checkout that a later parse must see again.
    pub fn open_call(&self, last_number: u32) -> Option<u32> {
        self.main_checkout.filter(|call| last_number.saturating_sub(*call) <= CHECKOUT_MESSAGES)
    }

    pub fn observe(&mut self, call: u32, script: &str, output: &str, result: &Entry) {
        let has_committed = result.effects.iter().any(|effect| {
            matches!(effect, Effect::Committed { .. } | Effect::CommittedQuietly { .. })
        });
        if !has_committed && !script.contains("git ") && !script.contains(" merge") {
            return;
        }
        let has_worked =
            !result.outcome.failed && !REFUSALS.iter().any(|mark| output.contains(mark));
        let mut staged = Vec::new();
        let mut commits_all = false;
        for words in shell::commands(text::prefix(script, MAX_SCRIPT_BYTES)) {
            let words = words.iter().map(String::as_str).take_while(|word| !word.contains('>'));
            let mut words: Vec<&str> = words.collect();
            if words.starts_with(&["git", "-C"]) {
                words.drain(1..words.len().min(3));
            }
            let has = |option| words.contains(&option);
            let mut is_merge = false;
            match &words[..] {
                ["git", "add", rest @ ..] => staged.extend(paths(rest)),
                ["git", "commit", ..] => commits_all |= has("-a") || has("-am") || has("--all"),
                ["git", "push", ..] => is_merge = shows_push_to_main(output),
                _ if !has_worked => {}
                ["git", "reset", "--hard", ..] => self.add(vec![String::new()], result, true),
                ["git", "restore", ..] if has("--staged") => {}
                ["git", "restore", rest @ ..]
                | ["git", "checkout", "--", rest @ ..]
                | ["git", "checkout", "HEAD", "--", rest @ ..] => {
                    self.add(paths(rest), result, true)
                }
                ["git", "checkout" | "switch", rest @ ..] => {
                    let branch = operands(rest).next().filter(|_| !has("--"));
                    self.main_checkout = branch.filter(|name| is_main(name)).map(|_| call);
                }
                ["git", "merge", rest @ ..] => {
                    is_merge = self.open_call(call).is_some()
                        && operands(rest).next().is_some()
                        && !operands(rest).any(is_main);
                }
                ["gh", "pr", "merge", ..] | ["glab", "mr", "merge", ..] => {
                    is_merge = !has("--auto")
                }
                _ => {}
            }
            self.merged_at = is_merge.then_some(result.time).or(self.merged_at);
        }
        if has_committed {
            let is_all = commits_all || staged.is_empty();
            self.add(if is_all { vec![String::new()] } else { staged }, result, false);
        }
    }

    fn add(&mut self, paths: Vec<String>, result: &Entry, is_discarded: bool) {
        let named = |path| NamedFile { path, time: result.time, is_discarded };
        self.files.extend(paths.into_iter().map(named));
        self.files.drain(..self.files.len().saturating_sub(MAX_NAMED_FILES));
    }
}

fn operands<'a>(words: &[&'a str]) -> impl Iterator<Item = &'a str> {
    words.iter().copied().filter(|word| !word.starts_with('-'))
}

/// A pattern or a variable may stand for any file.
fn paths(words: &[&str]) -> Vec<String> {
    let path = |word: &str| match word == "." || word.contains(['*', '$', '{', '\0']) {
        true => String::new(),
        false => {
            word.trim_start_matches("../").trim_start_matches("./").trim_end_matches('/').into()
        }
    };
    let paths: Vec<String> = operands(words).map(path).collect();
    if paths.is_empty() { vec![String::new()] } else { paths }
}

fn is_main(branch: &str) -> bool {
    MAIN_BRANCHES.contains(&branch.trim_start_matches("origin/"))
}

fn shows_push_to_main(output: &str) -> bool {
    let mut updates = output.lines().filter(|line| !line.contains("rejected"));
    updates.any(|line| {
        line.split_once(" -> ").is_some_and(|(_, to)| MAIN_BRANCHES.contains(&to.trim()))
    })
}
