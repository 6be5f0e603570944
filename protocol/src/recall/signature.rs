//! Reduces a failed command's output to the errors in it, so that one error compares alike wherever
//! and whenever it happens.
//!
//! An error that says nothing of its cause gets no signature. That includes a test that is simply
//! red and a compiler's complaint, because their fixes hold only for the code at that moment.

use serde::{Deserialize, Serialize};

use super::error_lines::{self, Located};
use super::error_words::{self as words, contains_any};
use crate::command::{self, Step};
use crate::shell;

/// A linter can report many rules at once.
const MAX_SIGNATURES: usize = 16;
/// Later messages mostly follow from the first.
const MAX_MESSAGES: usize = 2;
/// In an output with no more lines than this, a complaint needs no word such as `error:` before it.
const SHORT_OUTPUT_LINES: usize = 24;
/// With no more lines than this, a failed command says nothing but what went wrong.
const TERSE_OUTPUT_LINES: usize = 2;
const MIN_CAUSE_WORDS: usize = 5;

/// From the kind that says most about a cause to the one that says least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ErrorKind {
    /// A program or the shell refused to do something.
    Message,
    /// A formatter would change the code.
    Format,
    /// A lint rule, with the wording of its complaint.
    RuleMessage,
    Rule,
    /// An error that a test passed on, or that points into a file. It means something only in its
    /// own repository.
    InCode,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub kind: ErrorKind,
    /// What is left of the error. Equal texts are the same error.
    pub text: String,
    /// The line that it came from.
    pub line: String,
    /// The names of the files in which it was reported, without their folders.
    pub files: Vec<String>,
}

/// What the harness says about how a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(as = CommandStatus))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Failed,
    /// With a pipe or several commands, this is the status of only the last.
    Passed,
    Unknown,
}

/// The errors in a command's output, the most telling first.
pub fn signatures(script: &str, output: &str, status: Status) -> Vec<Signature> {
    if status == Status::Passed && !script.contains(['|', ';', '\n']) {
        return Vec::new();
    }
    let lines = error_lines::clean(output);
    let (steps, _) = command::read(script);
    let is_check = steps.iter().any(Step::is_check);
    let has_red_tests = !steps.is_empty() && lines.iter().any(|line| words::is_red_test(line));
    let run = Run {
        programs: shell::commands(script).into_iter().filter_map(program_name).collect(),
        has_run_tests: has_red_tests || lines.iter().any(|line| words::is_green_test(line)),
        has_red_tests,
        is_short: lines.len() <= SHORT_OUTPUT_LINES
            && !lines.iter().any(|line| error_lines::located(line).is_some()),
        has_failed: status == Status::Failed || is_check && command::shows_failure(output),
        is_terse: lines.len() <= TERSE_OUTPUT_LINES,
        is_check,
        steps,
    };
    let mut found: Vec<Signature> = Vec::new();
    for signature in lines.iter().flat_map(|line| run.read(line)) {
        let messages = found.iter().filter(|known| known.kind == ErrorKind::Message).count();
        let has_room = found.len() < MAX_SIGNATURES
            && (signature.kind != ErrorKind::Message || messages < MAX_MESSAGES);
        match found.iter_mut().find(|known| known.text == signature.text) {
            Some(known) if known.files.len() < MAX_SIGNATURES => {
                known.files.extend(signature.files)
            }
            None if has_room => found.push(signature),
            _ => {}
        }
    }
    found.sort_by_key(|signature| signature.kind);
    found
}

fn program_name(words: Vec<String>) -> Option<String> {
    Some(words.first()?.rsplit('/').next()?.to_lowercase())
}

struct Run {
    /// Empty if the command only looks at things. Its output may then quote anyone's errors.
    steps: Vec<Step>,
    programs: Vec<String>,
    is_check: bool,
    has_failed: bool,
    has_run_tests: bool,
    has_red_tests: bool,
    /// The output is short, and quotes no code.
    is_short: bool,
    is_terse: bool,
}

impl Run {
    fn read(&self, line: &str) -> Vec<Signature> {
        let signature = |kind, text, file: Option<&str>| Signature {
            kind,
            text,
            line: line.into(),
            files: file.map(|path| words::file_name(path).into()).into_iter().collect(),
        };
        if let Some((formatter, file)) = error_lines::unformatted(line) {
            let is_checked = !self.steps.is_empty() && (self.has_failed || self.is_check);
            return Vec::from_iter(
                is_checked.then(|| signature(ErrorKind::Format, formatter.into(), file)),
            );
        }
        let Some(Located { file, has_column, message }) = error_lines::located(line) else {
            let text = self.message(line);
            return Vec::from_iter(text.map(|text| signature(ErrorKind::Message, text, None)));
        };
        if self.steps.is_empty() || !(self.has_failed || self.is_check) {
            return Vec::new();
        }
        if let Some(rule) = error_lines::rule(message) {
            let worded = format!("{rule}: {}", words::plain_words(message));
            let mut found = vec![signature(ErrorKind::RuleMessage, worded, file)];
            // This rule reports a comment that is missing, and also one that is needless.
            found.extend((rule != "nolintlint").then(|| signature(ErrorKind::Rule, rule, file)));
            return found;
        }
        let cause = match self.has_run_tests {
            true => test_message(message).filter(|_| self.has_red_tests && !has_column),
            false => file_message(message).filter(|_| self.has_failed),
        };
        Vec::from_iter(cause.map(|text| signature(ErrorKind::InCode, text, file)))
    }

    fn message(&self, line: &str) -> Option<String> {
        if let Some(name) = words::unset_variable(line) {
            let has_failed = !self.steps.is_empty() && (self.has_failed || self.has_red_tests);
            return has_failed.then(|| format!("{name} is not set"));
        }
        let lower = line.to_lowercase();
        let (speaker, said) = words::split_speaker(&lower);
        let is_own = speaker.is_some_and(|speaker| {
            speaker == words::SHELL || self.programs.iter().any(|program| program == speaker)
        });
        let is_labelled = words::has_error_label(&lower);
        let has_complaint = contains_any(&lower, words::COMPLAINTS);
        let is_error = match (self.has_failed, self.steps.is_empty()) {
            // Tests log errors on purpose.
            _ if is_own && (is_labelled || has_complaint) => true,
            _ if words::is_usage_error(&lower) && (self.has_failed || self.is_short) => true,
            _ if self.has_run_tests => {
                let is_panic = lower.starts_with("panic: ") && has_complaint;
                self.has_red_tests && (is_panic || contains_any(&lower, words::ENVIRONMENT_FAULTS))
            }
            (true, false) => {
                let is_sentence = self.is_terse && words::count_words(said) >= MIN_CAUSE_WORDS;
                is_labelled || self.is_short && (has_complaint || is_sentence)
            }
            (true, true) => self.is_short && (is_labelled || speaker.is_none() && has_complaint),
            (false, false) => self.is_short && (is_labelled || lower.starts_with("! [")),
            (false, true) => false,
        };
        if !is_error || words::is_generic(said) {
            return None;
        }
        if let Some(pattern) = said.strip_prefix("no matches found: ") {
            return Some(format!("no matches found: {}", words::unquoted_pattern(pattern)?));
        }
        let is_missing_file = contains_any(said, words::MISSING_FILE);
        let is_cd = said.starts_with("cd:") || lower.contains(":cd:");
        // Looking for a file that is not there is no fault, and has no fix.
        if is_missing_file && !is_cd && speaker.is_some_and(words::is_file_reader) {
            return None;
        }
        if is_missing_file && is_cd {
            // The usual cause is that an earlier command left the shell in another folder.
            let is_absolute = said.split(' ').any(|word| word.starts_with(['/', '~']));
            return (!is_absolute).then(|| "cd: no such directory".into());
        }
        if said.starts_with("! [rejected]")
            && contains_any(said, &["fetch first", "non-fast-forward"])
        {
            return Some("git: the remote is ahead".into());
        }
        let quotes_values =
            ["fatal: ", "! [", "panic: "].iter().any(|start| said.starts_with(start))
                || said.contains("unexpected argument");
        let text = words::normalize(said, is_missing_file, quotes_values);
        let speaker = speaker.filter(|speaker| *speaker != words::SHELL);
        let needs_context = contains_any(said, words::NEEDS_COMMAND);
        let context =
            if needs_context { self.context() } else { speaker.unwrap_or_default().into() };
        text.contains(' ').then(|| format!("{context}: {text}"))
    }

    /// The program and what it was asked to do, as in `gh pr diff`.
    fn context(&self) -> String {
        let is_word = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
        let Some(step) = self.steps.last() else {
            return self.programs.first().cloned().unwrap_or_default();
        };
        let subject = step.operands().first().filter(|_| step.program() == "gh");
        let subject = subject.and_then(|path| path.split('?').next());
        // `gh` has a second word, or an API's path whose end says what was asked for.
        let subject = subject.into_iter().flat_map(|path| path.rsplit('/').take(3));
        let words = [step.action()].into_iter().chain(subject);
        let words = words.map(|word| if is_word(&word) { word } else { "_" });
        Vec::from_iter([step.program()].into_iter().chain(words)).join(" ")
    }
}

/// Such as a fault in a file of settings, or a header that is not installed.
fn file_message(message: &str) -> Option<String> {
    let message = message.to_lowercase();
    let cause = words::normalize(&message, contains_any(&message, words::MISSING_FILE), false);
    let is_telling = words::count_words(&cause) >= MIN_CAUSE_WORDS
        && (words::has_error_label(&message) || contains_any(&message, words::COMPLAINTS))
        && !contains_any(&message, words::COMPILE_FAULTS)
        && !words::is_generic(&message);
    is_telling.then_some(cause)
}

/// Errors are wrapped as `doing this: doing that: the cause`. A comparison has no such cause.
fn test_message(message: &str) -> Option<String> {
    let message = message.to_lowercase();
    let (_, wrapped) = message.split_once(": ").or_else(|| message.split_once("error = "))?;
    let parts: Vec<&str> = wrapped.split(": ").collect();
    let cause = words::normalize(&parts[parts.len().saturating_sub(2)..].join(": "), true, true);
    let is_telling = cause.split(' ').filter(|word| word.len() > 1).count() >= MIN_CAUSE_WORDS
        && contains_any(&message, words::COMPLAINTS)
        && !contains_any(&message, words::COMPARISONS)
        && !message.contains("exit status")
        && !words::is_generic(&cause);
    is_telling.then_some(cause)
}
