//! Finds the episodes in which a command failed, something was done, and it then passed. It does no
//! I/O.

use std::sync::Arc;

use rookery_protocol::command::{self, Step};
use rookery_protocol::recall::{ErrorKind, Signature, Status, signatures};

use super::changes::{self, Change};
use super::script::{self, Words};

/// An error is forgotten after this many commands and edits.
const MAX_ACTIONS: usize = 60;
const MAX_OPEN_ERRORS: usize = 48;
/// A corrected command comes within this many tries.
const MAX_TRIES: usize = 5;
/// Faults of a network, which mostly go by themselves.
const NETWORK_FAULTS: &[&str] = &[
    "bad gateway",
    "connection reset",
    "econnreset",
    "etimedout",
    "hang up",
    "no such host",
    "rate limit",
    "service unavailable",
    "timed out",
    "timeout awaiting",
];

/// A command that has ended. `call` and `result` are the numbers of its messages.
pub struct Command<'a> {
    pub call: u32,
    pub result: u32,
    /// Unix milliseconds.
    pub time: i64,
    pub script: &'a str,
    pub output: &'a str,
    pub status: Status,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Episode {
    pub signature: Signature,
    pub failed_call: u32,
    /// The result that shows the error.
    pub failure: u32,
    /// The calls that made the difference. A corrected command is the last of them.
    pub changes: Vec<u32>,
    /// The result of the command that passed.
    pub pass: u32,
    pub time: i64,
    /// Episodes with the same words here give the same advice.
    pub advice: String,
}

/// What became of an error, which tells whether a note about it has helped.
#[derive(Clone, Debug, PartialEq)]
pub struct Sequel {
    pub signature: String,
    pub number: u32,
    pub has_passed: bool,
}

/// What a command set out to do.
struct Attempt {
    call: u32,
    steps: Vec<Step>,
    /// The checks that a task runner said it ran.
    echoed: Vec<Step>,
    folder: Option<String>,
    spelling: Vec<String>,
}

struct OpenError {
    attempt: Arc<Attempt>,
    signature: Signature,
    /// The words of the part of the command that failed.
    failed_part: Words,
    failure: u32,
    /// The changes since it was last seen, until the check stopped showing it.
    changes: Vec<Change>,
    is_gone: bool,
    repeats: u32,
    actions: usize,
    tries: usize,
}

#[derive(Default)]
pub struct EpisodeFinder {
    open: Vec<OpenError>,
    pub episodes: Vec<Episode>,
    pub sequels: Vec<Sequel>,
}

impl EpisodeFinder {
    /// The calls whose errors are open. A new finder that is given everything from the oldest on
    /// comes to the same state.
    pub fn open_calls(&self) -> impl Iterator<Item = u32> {
        self.open.iter().map(|error| error.attempt.call)
    }

    pub fn has_open_errors(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn edit(&mut self, call: u32, path: &str) {
        let change = Change::edit(call, path);
        self.open.iter_mut().for_each(|error| error.add(Some(&change)));
        self.open.retain(|error| error.actions <= MAX_ACTIONS);
    }

    /// Call this when a test is removed or skipped, after which a pass proves nothing.
    pub fn forget_open_errors(&mut self) {
        self.open.clear();
    }

    pub fn command(&mut self, ended: &Command) {
        let errors = signatures(ended.script, ended.output, ended.status);
        if errors.is_empty() && self.open.is_empty() {
            return;
        }
        let (steps, folder) = command::read(ended.script);
        if changes::evades_check(ended.script, &steps) {
            self.forget_open_errors();
        }
        let has_worked = ended.status != Status::Failed && errors.is_empty();
        let has_passed = has_worked
            && !(steps.iter().any(Step::is_check)
                && (command::shows_failure(ended.output) || ended.script.contains("| grep")))
            && !steps.iter().any(Step::is_trial);
        let change = Change::command(ended.call, &steps)
            .filter(|_| has_worked && !ended.script.contains("<<"));
        let echoed = command::echoed_checks(ended.output).collect();
        let spelling = script::spelling(ended.script);
        let attempt = Arc::new(Attempt { call: ended.call, steps, echoed, folder, spelling });
        let mut errors: Vec<OpenError> = errors
            .into_iter()
            .map(|signature| OpenError::new(signature, &attempt, ended))
            .collect();

        for mut earlier in std::mem::take(&mut self.open) {
            // Commands that were started together do not follow from each other.
            let follows = earlier.failure < ended.call;
            let again = errors.iter_mut().find(|new| new.signature.text == earlier.signature.text);
            if let Some(again) = again {
                again.repeats = earlier.repeats + u32::from(follows);
                self.sequels.extend(follows.then(|| earlier.sequel(ended, false)));
                continue;
            }
            if follows {
                // A linter that mends the code also checks it.
                let is_mended = earlier.is_format()
                    && attempt.steps.iter().any(|step| step.is_check() && step.rewrites_code());
                let is_same = is_mended || earlier.is_repeated_by(&attempt);
                if has_passed
                    && (is_same || earlier.is_corrected_by(&attempt, ended.script))
                    && !script::hides_failure(&earlier.failed_part, ended.script)
                {
                    self.sequels
                        .extend((earlier.repeats <= 1).then(|| earlier.sequel(ended, true)));
                    self.episodes.extend(earlier.into_episode(&attempt, ended));
                    continue;
                }
                earlier.is_gone |= is_same && !earlier.changes.is_empty();
                earlier.add(change.as_ref());
                earlier.tries += 1;
            }
            self.open.extend((earlier.actions <= MAX_ACTIONS).then_some(earlier));
        }
        self.open.append(&mut errors);
        self.open.drain(..self.open.len().saturating_sub(MAX_OPEN_ERRORS));
    }
}

impl OpenError {
    fn new(signature: Signature, attempt: &Arc<Attempt>, ended: &Command) -> Self {
        Self {
            attempt: attempt.clone(),
            failed_part: script::words(script::failed_part(ended.script, &signature.line)),
            signature,
            failure: ended.result,
            changes: Vec::new(),
            is_gone: false,
            repeats: 0,
            actions: 0,
            tries: 0,
        }
    }

    fn add(&mut self, change: Option<&Change>) {
        self.actions += 1;
        self.changes.extend(change.filter(|_| !self.is_gone).cloned());
    }

    fn sequel(&self, ended: &Command, has_passed: bool) -> Sequel {
        Sequel { signature: self.signature.text.clone(), number: ended.result, has_passed }
    }

    fn is_format(&self) -> bool {
        self.signature.kind == ErrorKind::Format
    }

    fn is_about_code(&self) -> bool {
        self.signature.kind != ErrorKind::Message
    }

    /// Whether the later command runs the check that failed, however it is spelled.
    fn is_repeated_by(&self, later: &Attempt) -> bool {
        let Attempt { steps, folder, spelling, .. } = &*self.attempt;
        let is_repeated =
            |step: &&Step| later.steps.iter().chain(&later.echoed).any(|again| again.covers(step));
        let is_lint =
            |step: &&Step| step.action().contains("lint") || step.program().contains("lint");
        let is_rule = !matches!(self.signature.kind, ErrorKind::Message | ErrorKind::InCode);
        let is_named = |step: &&Step| self.failed_part.contains(step.program());
        let suspects = [
            Vec::from_iter(steps.iter().filter(|step| is_rule && is_lint(step))),
            Vec::from_iter(
                steps
                    .iter()
                    .filter(|step| step.is_check() && (self.is_about_code() || is_named(step))),
            ),
            Vec::from_iter(steps.iter().rfind(|step| self.is_about_code() || is_named(step))),
        ];
        let failed = suspects.into_iter().find(|steps| !steps.is_empty());
        *spelling == later.spelling
            || failed.is_some_and(|steps| steps.iter().all(is_repeated))
                && (!self.is_about_code() || command::may_be_same_folder(folder, &later.folder))
    }

    /// Another command fixes no code, and looking around does not do what a command set out to do.
    fn is_corrected_by(&self, later: &Attempt, script: &str) -> bool {
        let is_named = |step: &&Step| self.failed_part.contains(step.program());
        let mut failed = self.attempt.steps.iter().filter(is_named);
        !self.is_about_code()
            && self.tries < MAX_TRIES
            && !self.is_narrowed_by(later)
            && (failed.clone().next().is_none() || !later.steps.is_empty())
            && (!failed.any(Step::is_check) || later.steps.iter().any(Step::is_check))
            && (script::counterpart(&self.failed_part, script)
                .is_some_and(|part| self.keeps_purpose(part))
                || self.is_moved_to_file(later))
    }

    /// `git pull` is no correction of `git push`. An action may go only if the error complains of it.
    fn keeps_purpose(&self, corrected: &str) -> bool {
        let [kept, named] = [corrected, &self.signature.line].map(script::words);
        let is_failed = |step: &&Step| self.failed_part.contains(step.program());
        let mut actions = self
            .attempt
            .steps
            .iter()
            .filter(is_failed)
            .map(|step| script::words(step.action()))
            .peekable();
        actions.peek().is_none()
            || actions.any(|action| action.is_subset(&kept) || !action.is_disjoint(&named))
    }

    /// Whether the later command only checks less, and so may just have left out what fails.
    fn is_narrowed_by(&self, later: &Attempt) -> bool {
        let is_part = |new: &Step| {
            self.attempt.steps.iter().any(|old| new.is_check() && new.checks_less_than(old))
        };
        !self.is_beyond_edits() && later.steps.iter().any(is_part)
    }

    /// Whether a program that was given inline, as to `python -c`, is now run from a file.
    fn is_moved_to_file(&self, later: &Attempt) -> bool {
        let is_inline =
            |attempt: &Attempt| attempt.spelling.iter().any(|word| word == "-c" || word == "-e");
        let is_interpreter = |step: &&Step| ["node", "python", "ruby"].contains(&step.program());
        let runs_file = |step: &Step| {
            later
                .steps
                .iter()
                .any(|new| new.program() == step.program() && new.action().contains('.'))
        };
        is_inline(&self.attempt)
            && !is_inline(later)
            && self.attempt.steps.iter().filter(is_interpreter).any(runs_file)
    }

    /// `None` if it is not clear what made the difference. With no change at all, it was flaky.
    fn into_episode(self, pass: &Attempt, ended: &Command) -> Option<Episode> {
        let is_about_style = self.is_about_code() || self.signature.text.contains("format");
        let can_help = |change: &&Change| {
            (!change.is_edit() || !self.is_beyond_edits())
                && (self.is_about_code() || !change.is_aside(&self.signature.line))
                && (!change.only_formats() || is_about_style)
        };
        let helpful: Vec<Change> = self.changes.iter().filter(can_help).cloned().collect();
        let mut changes = changes::telling(&helpful, &self.signature.files, self.is_format())?;
        let is_new = |step: &&Step| !self.attempt.steps.iter().any(|old| old.is_same_action(step));
        let new_steps: Vec<Step> = pass.steps.iter().filter(is_new).cloned().collect();
        let is_rewritten = pass.spelling != self.attempt.spelling && !self.is_about_code();
        let is_check = self.attempt.steps.iter().any(Step::is_check);
        let sets_variable = |word: &String| {
            word.contains('=') && !word.starts_with('-') && !self.attempt.spelling.contains(word)
        };
        let is_correction = is_rewritten
            && self.is_corrected_by(pass, ended.script)
            && (!self.comes_and_goes() || pass.spelling.iter().any(sets_variable));
        if is_correction && (!is_check || changes.is_empty() || self.is_beyond_edits()) {
            changes.retain(|change| !change.is_edit());
            changes.push(Change::correction(pass.call, &new_steps));
        } else if let Some(prepared) =
            Change::command(pass.call, &new_steps).filter(|change| can_help(&change))
        {
            // `npm ci && npm test` holds its own fix.
            changes.extend((changes.is_empty() || self.is_format()).then_some(prepared));
        }
        (!changes.is_empty()).then(|| Episode {
            failed_call: self.attempt.call,
            failure: self.failure,
            changes: changes.iter().map(|change| change.call).collect(),
            pass: ended.result,
            time: ended.time,
            advice: changes::advice(&changes),
            signature: self.signature,
        })
    }

    /// Whether the fault may have gone by itself, so that a command which is only worded otherwise
    /// shows nothing.
    fn comes_and_goes(&self) -> bool {
        ["file exists", "not permitted", "refused"]
            .iter()
            .chain(NETWORK_FAULTS)
            .any(|fault| self.signature.text.contains(fault))
    }

    /// Whether the fault is in the command or the machine, so that an edit only happened to come first.
    fn is_beyond_edits(&self) -> bool {
        const FAULTS: &[&str] = &[
            "= not found",
            "argument",
            "cd: no such",
            "command",
            "file exists",
            "flag",
            "ignored by",
            "no matches found",
            "not permitted",
            "option",
            "pathspec",
            "refused",
        ];
        !self.is_about_code()
            && FAULTS.iter().chain(NETWORK_FAULTS).any(|fault| self.signature.text.contains(fault))
    }
}
