//! Reduces a shell command to what it does, so that two spellings of it compare alike, and reads
//! from its output how it went.

use crate::{shell, text};

const MAX_SCRIPT_BYTES: usize = 16 * 1024;
const MAX_STEPS: usize = 16;
const MAX_WORDS: usize = 32;
/// Programs that only look at things or prepare the shell, so that their failure leaves no work.
const LOOKUPS: &str = "[ [[ ag awk basename cat cmp column cut date diff dirname done du echo egrep \
    esac exit export fd fi file find for grep head jq less ls lsof nl pgrep pkill popd printenv printf \
    ps pwd readlink realpath rg sed set sleep sort stat tail tee test tr tree true type uniq wc which \
    while xargs }";
const GIT_LOOKUPS: &str =
    "blame cat-file check-ignore diff grep log ls-files merge-base rev-parse show status";
/// Words that only start the program which follows them.
const LAUNCHERS: &[&[&str]] = &[
    &["bundle", "exec"],
    &["bunx"],
    &["mise", "exec"],
    &["mise", "x"],
    &["npx"],
    &["pnpm", "exec"],
    &["poetry", "run"],
    &["python", "-m"],
    &["python3", "-m"],
    &["uv", "run"],
    &["uvx"],
    &["--"],
    &["bash"],
    &["sh"],
];
const SCRIPT_RUNNERS: &str = "bun mise npm pnpm yarn";
/// Checks that take no subcommand.
const CHECKERS: &str =
    "eslint flake8 gofmt jest mocha mypy phpunit pyright pytest rspec shellcheck tox tsc vitest";
const CHECK_WORDS: &[&str] = &["build", "check", "clippy", "compile", "lint", "test", "tsc", "vet"];
/// Words that change how a command reports or how long it may take, but not what it checks.
const NEUTRAL: &str = "- -- -q -s -v -vv -x . ... --all --color --colors --ff --locked --no-color \
    --no-fail-fast --nocapture --noEmit --offline --quiet --reporter --silent --tb --verbose \
    --workspace";
/// Options whose value picks some of the tests.
const FILTERS: &str = "-k -p -run -skip -t --deselect --exclude --filter --grep --ignore --package \
    --skip --test --testNamePattern";
/// Options whose value changes how a check runs, but not what it checks.
const NEUTRAL_WITH_VALUE: &str =
    "-count -j -timeout --jobs --manifest-path --maxfail --test-threads";
/// A check that passes has also done what the later ones in its list do.
const INCLUDED_CHECKS: &[(&str, &[&str])] =
    &[("cargo", &["test", "build", "check"]), ("go", &["test", "build"])];
/// Options with which a command checks less than it would without them, or nothing.
const LIMITS: &str =
    "-h -list --collect-only --doc --dry-run --help --lf --lib --list --no-run --version";
const FOLDER_OPTIONS: &str = "-C --cwd --dir --prefix";
/// How much of an output is read for the commands that a task runner echoes.
pub const MAX_ECHO_BYTES: usize = 16 * 1024;
/// In the output of a check that failed, when a pipe or a script has hidden its status.
const FAILURE_MARKS: &[&str] = &[
    "--- FAIL",
    "\nFAIL",
    "FAILED",
    "(fail)",
    "ERROR task failed",
    "error TS",
    "\nerror:",
    "\nerror[",
    "npm ERR!",
    "panicked at",
    "Traceback (most recent call last)",
];

/// One simple command that does some work.
#[derive(Clone, Default)]
pub struct Step {
    program: String,
    /// Its subcommand or script.
    action: String,
    operands: Vec<String>,
    options: Vec<String>,
    /// Options that make it check less.
    limits: Vec<String>,
}

/// The steps of a script, and the last folder that it names to run them in.
pub fn read(script: &str) -> (Vec<Step>, Option<String>) {
    let mut steps = Vec::new();
    let mut folder = None;
    for words in shell::commands(text::prefix(script, MAX_SCRIPT_BYTES)) {
        let words: Vec<&str> = without_redirections(&words).take(MAX_WORDS).collect();
        match words[..] {
            ["cd" | "pushd" | "workdir:", directory, ..] => folder = Some(path(directory).into()),
            _ => steps.extend(Step::read(&words, &mut folder)),
        }
    }
    steps.truncate(MAX_STEPS);
    (steps, folder)
}

/// A shell may have been left in any folder, so only two that are named can be told apart.
pub fn may_be_same_folder(one: &Option<String>, other: &Option<String>) -> bool {
    one.as_ref().zip(other.as_ref()).is_none_or(|(one, other)| is_same_path(one, other))
}

/// Task runners print what they run, as in `$ go test ./...` or `[test] $ go test ./...`.
pub fn echoed_checks(output: &str) -> impl Iterator<Item = Step> {
    let commands = text::prefix(output, MAX_ECHO_BYTES).lines().filter_map(|line| {
        line.strip_prefix("$ ").or_else(|| Some(line.strip_prefix('[')?.split_once("] $ ")?.1))
    });
    commands.flat_map(|command| read(command).0).filter(Step::is_check)
}

/// Whether the output is that of a check which failed, whatever its status was.
pub fn shows_failure(output: &str) -> bool {
    let is_echoed_status = output.trim().parse::<u8>().is_ok_and(|status| status != 0);
    let has_mark = |mark: &&str| output.contains(mark) || output.starts_with(mark.trim_start());
    is_echoed_status || counts_failures(output) || FAILURE_MARKS.iter().any(has_mark)
}

/// Whether a test runner's summary has a count such as `2 failed`.
pub fn counts_failures(output: &str) -> bool {
    output.match_indices(" fail").any(|(at, _)| {
        let count = output[..at].rsplit(|character: char| !character.is_alphanumeric()).next();
        count.and_then(|count| count.parse::<u32>().ok()).is_some_and(|count| count > 0)
    })
}

impl Step {
    pub fn program(&self) -> &str {
        &self.program
    }

    pub fn action(&self) -> &str {
        &self.action
    }

    pub fn operands(&self) -> &[String] {
        &self.operands
    }

    /// Whether it is a formatter, or a linter that mends what it finds.
    pub fn rewrites_code(&self) -> bool {
        let has_option = |names| self.options.iter().any(|option| is_among(names, option));
        let is_formatter = is_among("black goimports rustfmt", &self.program)
            || ["fix", "fmt", "format"]
                .iter()
                .any(|word| self.action.split(':').any(|part| part == *word));
        has_option("--fix --write")
            || self.program == "gofmt" && has_option("-w")
            || is_formatter && !has_option("--check --diff") && !self.action.contains("check")
    }

    /// Whether it only asks how to use the program, or only says what it would do.
    pub fn is_trial(&self) -> bool {
        self.limits.iter().any(|limit| is_among("-h --dry-run --help --version", limit))
    }

    fn read(mut words: &[&str], folder: &mut Option<String>) -> Option<Self> {
        while let Some(rest) = LAUNCHERS.iter().find_map(|launcher| words.strip_prefix(*launcher)) {
            words = rest;
        }
        let (program, arguments) = words.split_first()?;
        let program = program.rsplit('/').next()?.trim_end_matches(".exe");
        let program = if program.starts_with("python") { "python" } else { program };
        let mut step = Self { program: program.into(), ..Self::default() };
        let mut arguments = arguments.iter().copied();
        while let Some(word) = arguments.next() {
            let (name, attached) = word.split_once('=').unzip();
            let name = name.unwrap_or(word);
            let mut value = || attached.or_else(|| arguments.next()).unwrap_or_default();
            match name {
                _ if is_among(NEUTRAL_WITH_VALUE, name) => _ = value(),
                "-n" if program == "pytest" => _ = value(),
                "nextest" if program == "cargo" => {
                    step.action = if value() == "run" { "test" } else { name }.into();
                }
                "run" if program == "vitest" && step.operands.is_empty() => {}
                "-c" | "-e" => step.options.push(value().into()),
                "run" if step.action.is_empty() && is_among(SCRIPT_RUNNERS, program) => {}
                _ if is_among(NEUTRAL, path(name)) || path(name).is_empty() => {}
                _ if is_among(FOLDER_OPTIONS, name) => *folder = Some(path(value()).into()),
                _ if is_among(FILTERS, name) => step.limits.push(value().into()),
                _ if is_among(LIMITS, name) => step.limits.push(name.into()),
                _ if word.starts_with('-') => step.options.push(word.into()),
                _ if step.action.is_empty()
                    && !is_among(CHECKERS, program)
                    && !word.contains("://") =>
                {
                    step.action = path(word).into();
                }
                _ => step.operands.push(path(word).into()),
            }
        }
        let is_lookup = is_among(LOOKUPS, program)
            || program.ends_with(':')
            || program == "git" && is_among(GIT_LOOKUPS, &step.action)
            || program == "git" && step.action == "config" && step.operands.len() < 2
            || program == "gh"
                && step.operands.first().is_some_and(|verb| verb == "view" || verb == "list");
        (!is_lookup).then_some(step)
    }

    /// Whether it tests, builds or lints, so that only the same check can show it to be fixed.
    pub fn is_check(&self) -> bool {
        is_among(CHECKERS, &self.program)
            || CHECK_WORDS
                .iter()
                .any(|word| self.program.contains(word) || self.action.contains(word))
                && self.program != "git"
    }

    pub fn is_named_in(&self, output: &str) -> bool {
        output.contains(if self.action.is_empty() { &self.program } else { &self.action })
    }

    pub fn is_same_action(&self, other: &Self) -> bool {
        self.program == other.program && is_same_path(&self.action, &other.action)
    }

    /// Whether it is the same action on the same things, perhaps with other options.
    pub fn is_variant_of(&self, earlier: &Self) -> bool {
        let names_other = |(own, other): (&String, &String)| !is_same_path(own, other);
        self.is_same_action(earlier)
            && !self.operands.last().zip(earlier.operands.last()).is_some_and(names_other)
    }

    fn includes_action(&self, earlier: &Self) -> bool {
        let checks = INCLUDED_CHECKS.iter().find(|(program, _)| *program == self.program);
        let rank = |step: &Self| checks?.1.iter().position(|check| *check == step.action);
        self.is_same_action(earlier)
            || self.program == earlier.program
                && rank(self).zip(rank(earlier)).is_some_and(|(own, other)| own < other)
    }

    /// Whether it does all that `earlier` set out to do.
    pub fn covers(&self, earlier: &Self) -> bool {
        let is_git = self.program == "git" && earlier.program == "git";
        if is_git && (self.action.as_str(), earlier.action.as_str()) == ("commit", "merge") {
            return true;
        }
        let is_other_push = is_git
            && self.action == "push"
            && self
                .operands
                .get(1)
                .zip(earlier.operands.get(1))
                .is_some_and(|(own, other)| own != other && own != "HEAD" && other != "HEAD");
        if !self.includes_action(earlier) || is_other_push {
            return false;
        }
        // A commit or a push is done once any has gone through, whatever its message.
        if is_git && matches!(self.action.as_str(), "add" | "commit" | "push") {
            return !self.limits.iter().any(|limit| is_among(LIMITS, limit));
        }
        let includes = |operand: &String| {
            self.operands.iter().any(|own| {
                let below = operand.strip_prefix(own.as_str());
                is_same_path(own, operand) || below.is_some_and(|rest| rest.starts_with(['/', ':']))
            })
        };
        let has_operands = match (self.operands.is_empty(), earlier.operands.is_empty()) {
            (true, is_same) => is_same || self.is_check(),
            (false, true) => false,
            (false, false) => earlier.operands.iter().all(includes),
        };
        has_operands
            && self.limits.iter().all(|limit| earlier.limits.contains(limit))
            && earlier.options.iter().all(|option| self.options.contains(option))
    }

    /// Whether it is the same command as `earlier`, limited to a part of its work.
    pub fn checks_less_than(&self, earlier: &Self) -> bool {
        self.is_same_action(earlier)
            && (self.operands.len() > earlier.operands.len()
                || self.limits.len() > earlier.limits.len())
    }

    /// Whether it looks like what was meant by `mistyped`. `is_soon` says that it closely follows.
    pub fn corrects(&self, mistyped: &Self, is_soon: bool) -> bool {
        let shares_word =
            self.words().any(|word| mistyped.words().any(|other| is_same_path(word, other)));
        let asks_for_help = self.limits.iter().any(|limit| is_among("-h --help --version", limit));
        let is_other_check = self.program == mistyped.program
            && CHECK_WORDS.contains(&mistyped.action.as_str())
            && !self.action.contains(&mistyped.action);
        !asks_for_help
            && (self.is_same_action(mistyped) || is_soon && shares_word && !is_other_check)
    }

    fn words(&self) -> impl Iterator<Item = &String> {
        [&self.program, &self.action]
            .into_iter()
            .chain(&self.operands)
            .filter(|word| !word.is_empty())
    }
}

fn is_among(names: &str, word: &str) -> bool {
    names.split(' ').any(|name| name == word)
}

fn without_redirections(words: &[String]) -> impl Iterator<Item = &str> {
    let is_redirection = |word: &&str| word.trim_start_matches(['1', '2']).starts_with(['>', '<']);
    words.iter().map(String::as_str).take_while(move |word| !is_redirection(word))
}

fn path(word: &str) -> &str {
    word.trim_start_matches("./").trim_end_matches("/...").trim_end_matches('/')
}

/// One may start from a folder above the other's.
fn is_same_path(one: &str, other: &str) -> bool {
    let ends_with = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|above| above.ends_with('/') && !short.is_empty())
    };
    one == other || ends_with(one, other) || ends_with(other, one)
}
