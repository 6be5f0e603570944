//! Splits a command's output into plain lines, and reads the lines that linters and tests print.

use super::without_notes;
use crate::text;

/// This much is read from each end of an output.
pub const END_BYTES: usize = 24 * 1024;
const MAX_LINE_BYTES: usize = 400;
/// How the lines start that harnesses put around an output.
const HARNESS_LINES: &[&str] = &[
    "Chunk ID: ",
    "Command: ",
    "Exit code",
    "Exit Code",
    "Original token count: ",
    "Process Group PGID: ",
    "Process exited with code ",
    "Script completed",
    "Script error:",
    "Script failed",
    "Wall time",
];
/// A compiler's codes have the same form as a linter's.
const COMPILER_CODES: &[&str] = &["CS", "E0", "TS"];

/// The start and the end of a long output, cut between lines.
pub fn ends(output: &str) -> [&str; 2] {
    if output.len() <= 2 * END_BYTES {
        return [output, ""];
    }
    let start = text::prefix(output, END_BYTES);
    let end = &output[output.ceil_char_boundary(output.len() - END_BYTES)..];
    [start.rsplit_once('\n').unwrap_or_default().0, end.split_once('\n').unwrap_or_default().1]
}

/// The lines without colours, times, task names and Rookery's own notes.
pub fn clean(output: &str) -> Vec<String> {
    let output = without_notes(output);
    let mut lines = Vec::new();
    for line in ends(&output).into_iter().flat_map(|part| part.split(['\n', '\r'])) {
        // Codex's scripts print a command's result as JSON.
        let result = line.starts_with("{\"").then(|| serde_json::from_str(line).ok()).flatten();
        let result: serde_json::Value = result.unwrap_or_default();
        for line in result["output"].as_str().unwrap_or(line).split(['\n', '\r']) {
            let line = anstream::adapter::strip_str(
                &text::prefix(line, MAX_LINE_BYTES).replace('\t', "  "),
            )
            .to_string();
            let line = without_prefixes(&line);
            if !line.is_empty() && !HARNESS_LINES.iter().any(|start| line.starts_with(start)) {
                lines.push(line.into());
            }
        }
    }
    lines
}

fn without_prefixes(line: &str) -> &str {
    let mut line = line.trim();
    // pytest marks an exception's lines with an E.
    line = line.strip_prefix("Output:").or(line.strip_prefix("E  ")).unwrap_or(line).trim_start();
    while let Some((first, rest)) = line.split_once(' ') {
        let is_task = first.starts_with('[') && first.ends_with(']') && !words_an_error(first);
        let is_time = first.len() >= 8
            && first.starts_with(|digit: char| digit.is_ascii_digit())
            && first.bytes().all(|byte| byte.is_ascii_digit() || b"-/:.,+TZ".contains(&byte));
        if !is_task && !is_time {
            break;
        }
        line = rest.trim_start();
    }
    line
}

fn words_an_error(label: &str) -> bool {
    ["[error]", "[fatal]"].iter().any(|error| label.eq_ignore_ascii_case(error))
}

/// A line that points into a source file.
pub struct Located<'a> {
    /// Some linters name the file on a line of its own.
    pub file: Option<&'a str>,
    pub has_column: bool,
    pub message: &'a str,
}

/// Reads `cart.go:12:3: message`, `cart.ts(12,3): message` and `12:3  error  message`, and the
/// lines on which Clippy and ShellCheck name a rule.
pub fn located(line: &str) -> Option<Located<'_>> {
    let is_rule_line = line.starts_with("= help:") && line.contains("rust-clippy")
        || line.starts_with('^') && line.contains(" SC");
    if is_rule_line {
        let message = line.trim_start_matches(['^', '-', ' ']);
        return Some(Located { file: None, has_column: true, message });
    }
    let line = line.strip_prefix("at ").filter(|_| line.ends_with('━')).unwrap_or(line);
    let line = line.strip_prefix("vet: ").or(line.strip_prefix("vet.exe: ")).unwrap_or(line);
    let (place, message) = line.split_once(' ')?;
    let is_position = |character: char| character.is_ascii_digit() || ":(),".contains(character);
    let file = place.trim_end_matches(is_position);
    let numbers = place[file.len()..].split(|character: char| !character.is_ascii_digit());
    let count = numbers.filter(|number| !number.is_empty()).count();
    let is_source = file.rsplit_once('.').is_some_and(|(_, extension)| {
        (1..=5).contains(&extension.len()) && !["sh", "bash", "zsh"].contains(&extension)
    });
    (is_source && count > 0 || file.is_empty() && count == 2).then(|| Located {
        file: Some(file).filter(|file| !file.is_empty()),
        has_column: count > 1,
        message: message.trim(),
    })
}

/// The name of the formatter whose complaint this is, and the file if the line has one.
pub fn unformatted(line: &str) -> Option<(&'static str, Option<&str>)> {
    let file_after = |start| line.strip_prefix(start)?.split([' ', ':']).next();
    if line.ends_with('━') {
        let mut words = line.trim_start_matches("at ").split(' ');
        let file = words.next()?.split(':').next();
        return match words.next()?.rsplit('/').next()? {
            "format" => Some(("biome format", file)),
            "organizeImports" => Some(("biome imports", file)),
            _ => None,
        };
    }
    let named = [
        ("Diff in ", "rustfmt"),
        ("Would reformat: ", "ruff format"),
        ("would reformat ", "black"),
    ];
    let with_file =
        named.into_iter().find_map(|(start, name)| Some((name, Some(file_after(start)?))));
    let is_gofmt = line.starts_with("diff ") && line.contains(".go.orig ");
    with_file
        .or(line.starts_with("Code style issues found").then_some(("prettier", None)))
        .or(is_gofmt.then(|| ("gofmt", line.rsplit(' ').next())))
}

/// The lint rule that a located message names.
pub fn rule(message: &str) -> Option<String> {
    if message.contains("rust-clippy") {
        return Some(format!("clippy::{}", message.rsplit_once('#')?.1));
    }
    if message.starts_with("warning") {
        return None;
    }
    let said = message.strip_prefix("error").unwrap_or(message).trim_start_matches([':', ' ']);
    let first = said.split([' ', '/']).next()?;
    let is_name = |name: &&str| {
        name.len() > 2
            && name.bytes().all(|byte| {
                byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"@/-_".contains(&byte)
            })
    };
    let linter = said.strip_suffix(')').and_then(|rest| Some(rest.rsplit_once(" (")?.1));
    if let Some(linter) = linter.filter(is_name) {
        // One linter can bundle many checks, and then names each first.
        let check = first.strip_suffix(':').unwrap_or_default();
        return (linter != "typecheck").then(|| format!("{linter} {check}").trim_end().into());
    }
    let code = first.trim_end_matches(':');
    let digits = code.trim_start_matches(|letter: char| letter.is_ascii_uppercase());
    let is_code = (1..=4).contains(&(code.len() - digits.len()))
        && digits.len() >= 3
        && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_code {
        return (!COMPILER_CODES.iter().any(|start| code.starts_with(start))).then(|| code.into());
    }
    let biome = said.split(' ').next().filter(|name| name.starts_with("lint/"));
    let eslint = said.rsplit_once("  ").map(|(_, name)| name).filter(is_name);
    biome.or(eslint.filter(|_| message.starts_with("error "))).map(Into::into)
}
