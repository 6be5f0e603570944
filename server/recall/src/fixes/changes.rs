//! What was done between a failure and a pass, and which of it can have made the difference.

use std::collections::BTreeSet;

use rookery_protocol::command::Step;
use rookery_protocol::shell;
use rookery_transcript::changes::FileChange;

/// With more than this in between, nobody can say what the fix was.
const MAX_COMMANDS: usize = 3;
const MAX_EDITED_FILES: usize = 3;
const MAX_CHANGES: usize = 8;
/// What passes over git's hooks.
const BYPASSES: &[&str] = &["--no-verify", "HUSKY=0", "LEFTHOOK=0", "SKIP=", "core.hooksPath="];
/// What turns a test off.
const SKIPS: &[&str] = &[
    "#[ignore",
    ".skip(",
    "@Disabled",
    "@Ignore",
    "@unittest.skip",
    "pytest.mark.skip",
    "pytest.mark.xfail",
    "t.Skip",
    "xdescribe(",
];
/// What starts a test.
const TESTS: &[&str] =
    &["#[test]", "#[tokio::test", "@Test", "def test", "func Test", "it(", "test("];

#[derive(Clone)]
pub struct Change {
    pub call: u32,
    /// The name of the edited file, without its folder.
    file: Option<String>,
    /// What a command did, as in `git pull`.
    actions: Vec<String>,
    /// A formatter or a linter has changed files that its command need not name.
    rewrites_code: bool,
}

impl Change {
    pub fn edit(call: u32, path: &str) -> Self {
        let file = path.rsplit(['/', '\\']).next().map(Into::into);
        Self { call, file, actions: vec!["edit".into()], rewrites_code: false }
    }

    /// `None` for a command that cannot change how a later one goes.
    pub fn command(call: u32, steps: &[Step]) -> Option<Self> {
        let change = Self::correction(call, steps);
        (!change.actions.is_empty()).then_some(change)
    }

    pub fn correction(call: u32, new_steps: &[Step]) -> Self {
        let remedies = new_steps.iter().filter(|step| is_remedy(step));
        let actions = remedies.map(|step| format!("{} {}", step.program(), step.action()));
        let rewrites_code = new_steps.iter().any(Step::rewrites_code);
        Self { call, file: None, actions: actions.collect(), rewrites_code }
    }

    pub fn only_formats(&self) -> bool {
        self.rewrites_code && self.actions.len() == 1
    }

    /// Whether it edits prose that the error does not speak of.
    pub fn is_aside(&self, error_line: &str) -> bool {
        self.file.as_ref().is_some_and(|file| {
            [".adoc", ".md", ".rst"].iter().any(|end| file.ends_with(end))
                && !error_line.contains(file)
        })
    }

    pub fn is_edit(&self) -> bool {
        self.file.is_some()
    }
}

/// Of all that was done, the part that can have fixed an error in these files. `None` if that is
/// not clear.
pub fn telling(changes: &[Change], files: &[String], is_format: bool) -> Option<Vec<Change>> {
    let is_named = |change: &&Change| {
        change.file.as_ref().is_some_and(|file| files.contains(file))
            || change.rewrites_code && is_format
    };
    let named: Vec<Change> = changes.iter().filter(is_named).take(MAX_CHANGES).cloned().collect();
    if !named.is_empty() {
        return Some(named);
    }
    let edited: BTreeSet<_> = changes.iter().filter_map(|change| change.file.as_ref()).collect();
    let commands = changes.iter().filter(|change| !change.is_edit()).count();
    let is_clear = edited.len() <= MAX_EDITED_FILES
        && commands <= MAX_COMMANDS
        && changes.len() <= MAX_CHANGES;
    is_clear.then(|| changes.to_vec())
}

/// Fixes for which this is the same text give the same advice.
pub fn advice(changes: &[Change]) -> String {
    let actions = changes.iter().flat_map(|change| &change.actions).map(String::as_str);
    Vec::from_iter(BTreeSet::from_iter(actions)).join(", ")
}

fn is_remedy(step: &Step) -> bool {
    let is_routine = match step.program() {
        "git" => ["add", "branch", "commit", "push", "remote", "worktree"].contains(&step.action()),
        "gh" => step.action() != "auth",
        program => ["curl", "md5", "od", "xxd"].contains(&program),
    };
    step.rewrites_code()
        || !is_routine && !step.is_trial() && (!step.is_check() || step.action().contains("build"))
}

/// Whether a command deletes a test, passes over a hook, or overwrites what a remote has.
pub fn evades_check(script: &str, steps: &[Step]) -> bool {
    let removes_test = |step: &Step| {
        let mut paths = step.operands().iter().map(String::as_str).chain([step.action()]);
        [step.program(), step.action()].contains(&"rm") && paths.any(is_test_file)
    };
    let is_force =
        |word: &String| word == "-f" || word.starts_with("--force") || word.starts_with('+');
    let forces_push = |words: &Vec<String>| {
        words.iter().skip_while(|word| *word != "push").any(is_force) && words[0] == "git"
    };
    BYPASSES.iter().any(|bypass| script.contains(bypass))
        || steps.iter().any(removes_test)
        || script.contains("push") && shell::commands(script).iter().any(forces_push)
}

/// Whether a change turns a test off, or leaves fewer tests.
pub fn evades_test(change: &FileChange) -> bool {
    let hunks = match change {
        FileChange::Edited(edit) => &edit.hunks,
        FileChange::Deleted(path) => return is_test_file(path),
        FileChange::Copied { .. } => return false,
    };
    let removed = &hunks.iter().map(|hunk| hunk.removed.as_str()).collect::<Vec<_>>().join("\n");
    let added = &hunks.iter().map(|hunk| hunk.added.as_str()).collect::<Vec<_>>().join("\n");
    let count = |text: &str, marks: &[&str]| {
        let lines = text.lines().map(str::trim_start);
        lines.filter(|line| marks.iter().any(|mark| line.starts_with(mark))).count()
    };
    let skips = |text: &str| SKIPS.iter().map(|skip| text.matches(skip).count()).sum::<usize>();
    skips(added) > skips(removed) || count(removed, TESTS) > count(added, TESTS)
}

fn is_test_file(path: &str) -> bool {
    let mut parts = path.split(['/', '\\', '.', '_', '-']).rev().take(4);
    parts.any(|part| ["spec", "test", "tests"].contains(&part))
}
