//! What a tool call tried to do, and whether a later call has settled its failure.

use rookery_protocol::command::{self, MAX_ECHO_BYTES, Step};
use rookery_protocol::command::{counts_failures, echoed_checks, shows_failure};
use rookery_protocol::text;
use rookery_transcript::block::Entry;
use rookery_transcript::{Effect, Outcome, commands};

/// How many tries may pass between a call and its correction.
const CORRECTION_TRIES: usize = 3;
/// A longer output is from a command that got as far as doing its work.
const MAX_MISTAKE_BYTES: usize = 800;
/// In the output, in lower case, of a command that was mistyped or run in the wrong place.
const MISTAKES: &[&str] = &[
    "cannot find main module",
    "could not find `cargo.toml`",
    "did not match",
    "does not contain main module",
    "invalid option",
    "missing script",
    "no matches found",
    "no module named",
    "no rule to make target",
    "no such command",
    "no such file or directory",
    "no task",
    "file does not exist",
    "not a git repository",
    "command not found",
    "directory not found",
    "script not found",
    "unexpected argument",
    "unknown command",
    "unknown flag",
    "unknown option",
    "unrecognized",
    "usage:",
];
/// Tools that only look at something, in lower case.
const LOOKUP_TOOLS: &[&str] =
    &["read", "read_file", "view", "view_image", "glob", "grep", "ls", "list", "list_directory"];

#[derive(Clone)]
pub enum Attempt {
    Command {
        /// Empty if it only looks at things.
        steps: Vec<Step>,
        folder: Option<String>,
        /// Its status may be that of a later command than its check.
        hides_status: bool,
    },
    Edit {
        paths: Vec<String>,
    },
    Other {
        tool: String,
        target: String,
    },
}

/// An attempt that is over.
pub struct Ended<'a> {
    attempt: &'a Attempt,
    failed: bool,
    /// Its own steps, and the checks that its output says it ran.
    steps: Vec<Step>,
    /// It reported success, but its output says otherwise.
    is_doubtful: bool,
}

/// A failure that nothing has settled yet.
pub struct Failure {
    /// Of a command, only the steps that may have failed and have not passed since.
    attempt: Attempt,
    /// The check that a task runner said it was running.
    echoed: Option<Step>,
    /// The command was wrong, not the code that it was to check.
    is_mistake: bool,
    tries_since: usize,
}

impl Attempt {
    /// `what` is the part of the call's text that is not an option.
    pub fn of(entry: &Entry, text: &str, what: &str) -> Self {
        let tool = entry.tool.as_deref().unwrap_or_default();
        if entry.effects.contains(&Effect::Ran) {
            let script = commands::script(tool, text);
            let (steps, folder) = command::read(&script);
            let hides_status =
                commands::is_program(tool, text) || script.contains(['|', ';', '\n']);
            return Self::Command { steps, folder, hides_status };
        }
        let path = |effect: &Effect| match effect {
            Effect::Edited { path } => Some(path.clone()),
            _ => None,
        };
        match Vec::from_iter(entry.effects.iter().filter_map(path)) {
            paths if paths.is_empty() => {
                Self::Other { tool: tool.to_lowercase(), target: what.into() }
            }
            paths => Self::Edit { paths },
        }
    }

    pub fn ended(&self, outcome: Outcome, output: &str) -> Ended<'_> {
        let mut ended =
            Ended { attempt: self, failed: outcome.failed, steps: Vec::new(), is_doubtful: false };
        if let Self::Command { steps, hides_status, .. } = self
            && !steps.is_empty()
        {
            ended.steps = steps.iter().cloned().chain(echoed_checks(output)).collect();
            ended.is_doubtful = !outcome.failed
                && *hides_status
                && steps.iter().any(Step::is_check)
                && shows_failure(output);
        }
        ended
    }
}

impl Failure {
    pub fn new(attempt: &Attempt, outcome: Outcome, output: &str) -> Self {
        let start = text::prefix(output, MAX_ECHO_BYTES).to_lowercase();
        let mut attempt = attempt.clone();
        if let Attempt::Command { steps, .. } = &mut attempt {
            narrow(steps, Step::is_check);
            narrow(steps, |step| step.is_named_in(&start));
            if !steps.iter().any(Step::is_check) {
                steps.drain(..steps.len().saturating_sub(1));
            }
        }
        let is_mistake = matches!(outcome.exit_code, Some(126 | 127))
            || output.len() <= MAX_MISTAKE_BYTES
                && !counts_failures(output)
                && !output.contains("Traceback (most recent call last)")
                && MISTAKES.iter().any(|mark| start.contains(mark));
        Self { attempt, echoed: echoed_checks(output).last(), is_mistake, tries_since: 0 }
    }

    /// Whether the later attempt has done what this one failed to, or has failed at it anew and so
    /// takes its place.
    pub fn is_settled_by(&mut self, later: &Ended) -> bool {
        let is_soon = self.tries_since < CORRECTION_TRIES;
        match (&mut self.attempt, later.attempt) {
            _ if later.is_doubtful => false,
            // Finding nothing is an answer, once the agent has gone on from it.
            (Attempt::Command { steps, .. }, _) if steps.is_empty() => true,
            (Attempt::Other { tool, .. }, _) if LOOKUP_TOOLS.contains(&tool.as_str()) => true,
            (Attempt::Edit { paths }, Attempt::Edit { paths: edited }) => {
                self.tries_since += 1;
                let is_same = |path: &String, other: &String| {
                    path == other
                        || is_soon
                            && path.rsplit(['/', '\\']).next() == other.rsplit(['/', '\\']).next()
                            && !later.failed
                            && self.is_mistake
                };
                paths.iter().any(|path| edited.iter().any(|other| is_same(path, other)))
            }
            (Attempt::Other { tool, target }, Attempt::Other { tool: used, target: given }) => {
                self.tries_since += 1;
                tool == used && (is_soon || target == given)
            }
            (Attempt::Command { steps, folder, .. }, Attempt::Command { folder: place, .. }) => {
                self.tries_since += usize::from(!later.steps.is_empty());
                if !self.is_mistake && !command::may_be_same_folder(folder, place) {
                    return false;
                }
                let is_repeated = |step: &Step| {
                    later.steps.iter().any(|again| {
                        again.covers(step)
                            || self.is_mistake && again.corrects(step, is_soon)
                            || is_soon && !step.is_check() && again.is_variant_of(step)
                    })
                };
                let is_settled =
                    steps.iter().all(is_repeated) || self.echoed.as_ref().is_some_and(is_repeated);
                if !later.failed {
                    steps.retain(|step| !is_repeated(step));
                }
                is_settled
            }
            _ => false,
        }
    }
}

/// Keeps the steps that pass the test, unless none does.
fn narrow(steps: &mut Vec<Step>, test: impl Fn(&Step) -> bool) {
    if steps.iter().any(&test) {
        steps.retain(test);
    }
}
