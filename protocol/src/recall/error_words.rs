//! The words by which an error is recognized, and what is dropped from it. All are in lower case.

/// Stands for every shell.
pub const SHELL: &str = "shell";
const SHELLS: &[&str] = &["(eval)", "bash", "dash", "fish", "sh", "zsh"];
const FILE_READERS: &[&str] = &[
    "awk", "cat", "cp", "diff", "du", "find", "grep", "head", "ls", "mv", "nl", "rg", "rm", "sed",
    "stat", "tail", "ugrep", "wc",
];
const LABELS: &[&str] = &["err!", "error", "fatal", "panic"];

pub const COMPLAINTS: &[&str] = &[
    "accepts ",
    "already ",
    "are ignored",
    "bad ",
    "can't",
    "cannot",
    "could not",
    "couldn't",
    "denied",
    "deprecated",
    "does not",
    "error",
    "externally",
    "failed",
    "illegal",
    "in use",
    "invalid",
    "is not",
    "missing",
    "must ",
    "needed",
    "no matches found",
    "no module",
    "no such",
    "not allowed",
    "not found",
    "not permitted",
    "not set",
    "not supported",
    "read-only",
    "refused",
    "rejected",
    "required",
    "requires",
    "too many",
    "unable",
    "unexpected",
    "unknown",
    "unrecognized",
    "unsupported",
];
/// What makes a test fail although its code is right.
pub const ENVIRONMENT_FAULTS: &[&str] = &[
    "already in use",
    "cannot find module",
    "cannot find package",
    "command not found",
    "connection refused",
    "could not connect",
    "eaddrinuse",
    "econnrefused",
    "environment variable",
    "exec format error",
    "executable doesn't exist",
    "importerror",
    "must be set",
    "no module named",
    "not installed",
    "operation not permitted",
    "operationalerror",
    "runtimeerror",
];
pub const COMPARISONS: &[&str] = &["actual", "expected ", " got", "should ", "want"];
pub const MISSING_FILE: &[&str] =
    &["cannot find module", "directory not found", "enoent", "is a directory", "no such file"];
/// Complaints that every program words alike.
pub const NEEDS_COMMAND: &[&str] =
    &["accepts ", "(http ", "unexpected argument", "unknown flag", "unknown shorthand"];
/// Lines that only say that something failed, or that follow from an earlier line.
const GENERIC: &[&str] = &[
    "aborting due to",
    "assertion",
    "automatic merge failed",
    "compile error",
    "could not compile",
    "could not read from remote",
    "could not resolve host",
    "elifecycle",
    "error collecting",
    "error connecting to",
    "error during collection",
    "error parsing config",
    "error version:",
    "errors were emitted",
    "exited with status",
    "expect(",
    "failed to parse jq",
    "failed to push some",
    "failed to verify manifest",
    "failed to write commit",
    "for more information",
    "importerror while",
    "log of this run",
    "needed a single revision",
    "nil pointer",
    "no such remote",
    "not available until",
    "run with --verbose",
    "still in progress",
    "to rerun pass",
    "unexpected eof",
    "unknown revision",
    "url returned error",
    " | ",
];
/// These are generic unless the line goes on to give a cause.
const SUMMARIES: &[&str] = &[
    "*** [",
    " errors",
    "build failed",
    "command failed",
    "exit code",
    "exit status",
    "exited with",
    "found 1 error",
    "script failed",
    "setup failed",
    "task failed",
    "test failed",
    "timed out",
];
const MAX_SUMMARY_WORDS: usize = 7;
/// What compilers say of code that is being written.
pub const COMPILE_FAULTS: &[&str] = &[
    "argument",
    "cannot use",
    "could not import",
    "declared",
    "does not implement",
    "error ts",
    "expected",
    "has no ",
    "mismatched",
    "not used",
    "operation",
    "return",
    "syntax",
    "type",
    "undefined",
    "warning",
];
/// Faults in the program that was just written.
const PROGRAM_FAULTS: &[&str] = &[
    "attributeerror",
    "indentationerror",
    "indexerror",
    "jsondecodeerror",
    "keyerror",
    "nameerror",
    "referenceerror",
    "syntaxerror",
    "typeerror",
    "valueerror",
];
/// After these, a word with a slash is a name and not a path.
const NAMED_THINGS: &[&str] = &["image", "import", "module", "package", "resolve"];
/// The system picks a port above this one at random.
const MAX_SERVICE_PORT: u16 = 32_767;
const ADVICE: &[&str] = &[
    "\"", "{", "$ ", "> ", "at ", "fail", "file \"", "help:", "hint:", "note:", "raise ", "usage:",
    "warning",
];

pub fn contains_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| text.contains(word))
}

pub fn is_file_reader(program: &str) -> bool {
    FILE_READERS.contains(&program)
}

pub fn is_red_test(line: &str) -> bool {
    ["--- FAIL", "(fail)", "FAILED ", "FAIL ", "not ok "]
        .iter()
        .any(|start| line.starts_with(start))
        && !line.ends_with("failed]")
        || line.ends_with("... FAILED")
        || crate::command::counts_failures(line)
}

pub fn is_green_test(line: &str) -> bool {
    ["--- PASS", "(pass)", "ok  ", "✓ test", "test result: "]
        .iter()
        .any(|start| line.starts_with(start))
        || [" pass", " passed", " passing"].iter().any(|end| {
            line.split_once(end).is_some_and(|(before, _)| before.ends_with(char::is_numeric))
        })
}

pub fn is_usage_error(line: &str) -> bool {
    ["accepts ", "unknown flag", "unknown json", "unknown shorthand"]
        .iter()
        .any(|start| line.starts_with(start))
}

pub fn count_words(text: &str) -> usize {
    text.split(' ').filter(|word| word.contains(char::is_alphabetic)).count()
}

pub fn is_generic(said: &str) -> bool {
    let is_advice = |start: &&str| said.starts_with(start) && !said.starts_with("failed to ");
    let is_rust_code = said.starts_with("error[e");
    let is_bare_label = said.trim_end_matches(':').split(' ').all(is_label);
    let is_count = said
        .trim_start_matches(['=', ' '])
        .split_once(' ')
        .is_some_and(|(count, rest)| count.parse::<u32>().is_ok() && rest.starts_with("error"));
    is_bare_label
        || is_count
        || is_rust_code
        || said.starts_with("permission denied:")
        || contains_any(said, GENERIC)
        || contains_any(said, SUMMARIES) && count_words(said) <= MAX_SUMMARY_WORDS
        || contains_any(said, PROGRAM_FAULTS)
        || ADVICE.iter().any(is_advice)
}

/// The variable that a Python program did not find in its environment.
pub fn unset_variable(line: &str) -> Option<&str> {
    let name = line.strip_prefix("KeyError: '")?.strip_suffix('\'')?;
    (name.contains('_') && !name.contains(char::is_lowercase)).then_some(name)
}

/// Splits off the program that a line such as `cat: illegal option` comes from.
pub fn split_speaker(line: &str) -> (Option<&str>, &str) {
    let Some((start, rest)) = line.split_once(": ") else { return (None, line) };
    let program = file_name(start.split(':').next().unwrap_or(start));
    if SHELLS.contains(&program) {
        let place = rest.split_once(": ").filter(|(place, _)| {
            place.trim_start_matches("line ").bytes().all(|byte| byte.is_ascii_digit())
        });
        return (Some(SHELL), place.map_or(rest, |(_, said)| said));
    }
    let is_program = !start.contains([' ', '['])
        && !is_label(program)
        && !ADVICE.iter().any(|word| line.starts_with(word));
    if is_program { (Some(program), rest) } else { (None, line) }
}

/// Whether one of the first words is such as `error:` or `ImportError:`.
pub fn has_error_label(line: &str) -> bool {
    let mut words = line.split(' ').take(2).enumerate();
    words.any(|(index, word)| {
        let is_marked =
            word.ends_with([':', ']', ')', '!']) || index == 1 && line.contains("error ");
        (is_marked || index == 0 && word == "error") && is_label(word)
    })
}

fn is_label(word: &str) -> bool {
    let word = word.trim_matches(['[', ']', '(', ')', ':']);
    word.ends_with("exception") || LABELS.iter().any(|label| word.ends_with(label))
}

pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Why zsh took a word for a pattern. `None` if it was meant as one, and the files are absent.
pub fn unquoted_pattern(word: &str) -> Option<&'static str> {
    match word {
        _ if word.starts_with('-') => Some("an option"),
        _ if word.contains('?') => Some("a query"),
        _ if word.contains('[') => Some("brackets"),
        _ => None,
    }
}

/// Drops paths, numbers and ids. The name of a missing file is what tells its error from others,
/// whereas the names that git quotes are those of branches and files.
pub fn normalize(said: &str, keeps_file_name: bool, drops_quoted: bool) -> String {
    // Bash and zsh put the name on different sides.
    let program = said.strip_suffix(": command not found").or(said.strip_suffix(": not found"));
    if let Some(program) = program.or(said.strip_prefix("command not found: ")) {
        return format!("command not found {}", file_name(program));
    }
    let mut kept: Vec<&str> = Vec::new();
    let words: Vec<&str> = said.split_whitespace().collect();
    let mut has_file = !keeps_file_name && !said.ends_with(": permission denied");
    let is_unreachable = contains_any(said, &["could not connect", "failed to connect", "refused"]);
    for (index, raw) in words.iter().enumerate() {
        let word = raw.trim_matches(|character| "\"'`‘’“”()[]{}<>,;:.?!".contains(character));
        let before = index.checked_sub(1).map_or("", |before| words[before]);
        let is_chosen_name =
            ["->", "branch", "endpoint"].contains(&before) || words.get(index + 1) == Some(&"->");
        let follows_kind = NAMED_THINGS.contains(&before) || said.contains("denied for");
        let is_name = follows_kind
            && word.starts_with(char::is_alphabetic)
            && !contains_any(raw, &["./", ":/", ":\\"]);
        let is_quoted = raw.starts_with(['\'', '"', '`']) && !word.starts_with('-');
        let is_path = word.contains(['/', '\\']) && word.len() > 2 && !word.starts_with('@');
        let port = service_port(word, before).filter(|_| is_unreachable);
        let is_status =
            ["code", "errno", "http", "status"].iter().any(|name| before.ends_with(name));
        let is_number = !is_status && !word.starts_with('-') && is_number_or_id(word);
        if let Some(telling) = port.or((is_path && is_name).then_some(word)) {
            kept.push(telling);
        } else if is_path && !std::mem::replace(&mut has_file, true) {
            kept.extend(Some(file_name(word)).filter(|name| !is_number_or_id(name)));
        } else if !(is_path
            || is_number
            || is_chosen_name
            || drops_quoted && is_quoted
            || word.is_empty())
        {
            kept.push(word);
        }
    }
    kept.retain(|word| !["recovered", "repanicked"].contains(word));
    kept.join(" ")
}

/// The port in `host:5432`, `port 5432` or `('host', 5432)`.
fn service_port<'a>(word: &'a str, before: &str) -> Option<&'a str> {
    let is_announced = before == "port" || before.ends_with("',");
    let port = word.rsplit_once(':').map(|(_, port)| port).or(is_announced.then_some(word))?;
    port.parse().is_ok_and(|port: u16| (20..=MAX_SERVICE_PORT).contains(&port)).then_some(port)
}

/// A name such as `utf8` is neither, and nor is an error's code, such as `ora-00942`.
fn is_number_or_id(word: &str) -> bool {
    let digits = word.bytes().filter(u8::is_ascii_digit).count();
    let stem = word.trim_end_matches(|digit: char| digit.is_ascii_digit());
    let letters = stem.trim_end_matches('-');
    let is_code = (1..=3).contains(&letters.len())
        && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        && digits <= 5
        && !["id", "job", "pid", "run", "tmp", "v"].contains(&letters);
    let is_name = digits <= 2
        && word.starts_with(char::is_alphabetic)
        && !word.contains([':', '=', '(', '#'])
        && !stem.ends_with('-');
    digits > 0 && !is_code && !is_name
}

/// The first words of a linter's complaint that are no names from the code.
pub fn plain_words(message: &str) -> String {
    const MAX_WORDS: usize = 6;
    let unquoted = message.split(['`', '"', '\'']).step_by(2).flat_map(str::split_whitespace);
    let plain = unquoted.filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    plain.take(MAX_WORDS).collect::<Vec<_>>().join(" ")
}
