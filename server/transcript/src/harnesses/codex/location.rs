//! Follows the directory and the branch that a thread is in.
//!
//! Each turn states its directory, but only a header states the branch. The desktop app repeats the
//! header after the branch changes. Otherwise the only sign is what git prints when it switches.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::json::Json;
use crate::recent::{push_recent, take};
use crate::text::{label, path};
use crate::{Facts, Key};

const OPEN_CALLS: usize = 8;
const SWITCH_COMMANDS: &[&str] = &["git switch", "git checkout", "gh pr checkout"];
/// A command with one of these may have run in another repository.
const ELSEWHERE: &[&str] = &["cd ", "pushd ", "git -C", "ssh ", "docker "];
const SWITCHED: &[&str] =
    &["Switched to branch '", "Switched to a new branch '", "Switched to and reset branch '"];

#[derive(Default, Serialize, Deserialize)]
pub struct Location {
    /// The branch in the latest header.
    stated_branch: Option<String>,
    /// The latest directory whose branch is known, and that branch.
    checkout: Option<(String, String)>,
    /// The unanswered calls that may switch the branch.
    switches: Vec<Key>,
}

impl Location {
    /// Reads one of the thread's own headers.
    pub fn header(&mut self, meta: Json, facts: &mut Facts) {
        facts.enter(&meta.get("cwd").text());
        let git = meta.get("git");
        let branch = label(&git.get("branch").text()).unwrap_or_default();
        // A header that is repeated for another reason says nothing new about the branch.
        if git.is_object() && self.stated_branch.as_ref() != Some(&branch) {
            self.switch(&branch, facts);
            self.stated_branch = Some(branch);
        }
    }

    pub fn observe(&mut self, kind: &str, payload: Json, cx: &mut Context) {
        let facts = &mut cx.session.facts;
        let call = || Key::of(&[payload.get("call_id").raw()]);
        match (kind, payload.get("type").name()) {
            _ if cx.copied => {}
            ("turn_context", _) => self.enter(&payload.get("cwd").text(), facts),
            ("response_item", "function_call" | "custom_tool_call")
                if may_switch(&payload.get("arguments").or(payload.get("input")).text(), facts) =>
            {
                push_recent(&mut self.switches, OPEN_CALLS, call());
            }
            ("response_item", "function_call_output" | "custom_tool_call_output")
                if take(&mut self.switches, |open| *open == call()).is_some() =>
            {
                let output = crate::tool::content_text(payload.get("output"));
                if let Some(branch) = switched_to(&output) {
                    self.switch(branch, facts);
                }
            }
            _ => {}
        }
    }

    fn switch(&mut self, branch: &str, facts: &mut Facts) {
        facts.set_branch(branch);
        self.checkout = facts.directory.clone().zip(facts.branch.clone());
    }

    fn enter(&mut self, directory: &str, facts: &mut Facts) {
        facts.enter(directory);
        if let (Some((known, branch)), Some(directory)) = (&self.checkout, path(directory)) {
            let is_related = contains(known, &directory) || contains(&directory, known);
            facts.set_branch(if is_related { branch } else { "" });
        }
    }
}

fn contains(folder: &str, path: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches(['/', '\\']));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '\\']))
}

/// `arguments` is JSON or a script.
fn may_switch(arguments: &str, facts: &Facts) -> bool {
    let has_any = |parts: &[&str]| parts.iter().any(|part| arguments.contains(part));
    let is_here = |rest: &str| {
        let workdir = rest.trim_start_matches(['"', '\'', ':', ' ']).split(['"', '\'']).next();
        let workdir = workdir.unwrap_or_default().replace(r"\\", r"\");
        workdir == "." || facts.directory.as_ref().is_some_and(|here| contains(here, &workdir))
    };
    has_any(SWITCH_COMMANDS)
        && !has_any(ELSEWHERE)
        && arguments.split("workdir").skip(1).all(is_here)
}

/// The last branch that git says it switched to. Older releases wrap the output in JSON.
fn switched_to(output: &str) -> Option<&str> {
    output.rmatch_indices("Switched to ").find_map(|(at, _)| {
        let rest = SWITCHED.iter().find_map(|start| output[at..].strip_prefix(start))?;
        Some(rest.split_once('\'')?.0).filter(|branch| !branch.contains(char::is_whitespace))
    })
}
