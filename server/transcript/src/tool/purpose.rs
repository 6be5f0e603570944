//! Evidence of commits and pull requests: output counts only if its own call could make them.

use serde::{Deserialize, Serialize};

use super::shell;
use crate::text::{label, path};
use crate::{Effect, Outcome};

const COMMITTING: &[&str] = &["commit", "cherry-pick", "revert", "merge", "rebase"];
const GIT_OPTIONS_WITH_VALUE: &[&str] = &["-C", "-c", "--git-dir", "--work-tree"];
/// No script that a model wrote is longer, and splitting one into words takes memory.
const MAX_SCRIPT_BYTES: usize = 256 * 1024;
const MAX_SHELL_NESTING: usize = 3;

/// What a call set out to do.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Purpose {
    commits: bool,
    opens_pull_request: bool,
}

impl Purpose {
    pub fn of_tool(tool: &str) -> Self {
        Self { commits: false, opens_pull_request: tool.ends_with("create_pull_request") }
    }

    pub fn of_command(script: &str) -> Self {
        Self::of_script(&script[..script.floor_char_boundary(MAX_SCRIPT_BYTES)], MAX_SHELL_NESTING)
    }

    pub fn or(self, other: Self) -> Self {
        Self {
            commits: self.commits || other.commits,
            opens_pull_request: self.opens_pull_request || other.opens_pull_request,
        }
    }

    /// What the output of a call with this purpose shows to have happened.
    pub fn effects(self, output: &str, outcome: Outcome) -> Vec<Effect> {
        let mut effects = Vec::new();
        if self.commits {
            effects.extend(output.lines().filter_map(commit_banner));
        }
        // A refusal names the pull request that exists already.
        if self.opens_pull_request && !outcome.failed {
            effects.extend(pull_request(output));
        }
        effects
    }

    fn of_script(script: &str, nesting: usize) -> Self {
        if nesting == 0 || !(script.contains("git") || script.contains("create")) {
            return Self::default();
        }
        let of_words = |words: &Vec<String>| {
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            let (program, arguments) = words.split_first()?;
            Some(match (program.rsplit('/').next()?.trim_end_matches(".exe"), arguments) {
                ("git", _) => Self { commits: is_committing(arguments), ..Self::default() },
                ("gh", ["pr", "create", ..]) | ("glab", ["mr", "create", ..]) => {
                    Self { opens_pull_request: true, ..Self::default() }
                }
                ("sh" | "bash" | "zsh", [flag, script, ..]) if shell::is_script_flag(flag) => {
                    Self::of_script(script, nesting - 1)
                }
                _ => return None,
            })
        };
        shell::commands(script).iter().filter_map(of_words).fold(Self::default(), Self::or)
    }
}

fn is_committing(mut arguments: &[&str]) -> bool {
    loop {
        arguments = match arguments {
            [option, _, rest @ ..] if GIT_OPTIONS_WITH_VALUE.contains(option) => rest,
            [option, rest @ ..] if option.starts_with('-') => rest,
            _ => return arguments.first().is_some_and(|it| COMMITTING.contains(it)),
        };
    }
}

/// Reads `[main 1a2b3c4] Subject`, also for a root commit or a detached head.
fn commit_banner(line: &str) -> Option<Effect> {
    let (place, subject) = line.strip_prefix('[')?.split_once("] ")?;
    let (branch, id) = place.rsplit_once(' ')?;
    let branch = branch.trim_end_matches(" (root-commit)");
    let is_id = (7..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_id && (!branch.contains(' ') || branch == "detached HEAD")).then(|| Effect::Committed {
        id: id.to_owned(),
        subject: label(subject).unwrap_or_default(),
    })
}

fn pull_request(output: &str) -> Option<Effect> {
    let is_pull_request = |word: &&str| {
        word.starts_with("https://")
            && word.rsplit_once('/').is_some_and(|(list, number)| {
                (list.ends_with("/pull") || list.ends_with("/merge_requests"))
                    && number.parse::<u64>().is_ok()
            })
    };
    let url = output.split(|it: char| it.is_whitespace() || it == '"').find(is_pull_request)?;
    Some(Effect::OpenedPullRequest { url: path(url)? })
}
