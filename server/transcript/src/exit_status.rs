//! Reads a command's exit status from the note that a harness puts beside its output.

/// What stands before and after the number. A note fills its line, so output that merely mentions
/// a status does not count.
const NOTES: &[(&str, &str)] = &[
    ("Exit code: ", ""),
    ("Exit Code: ", ""),
    ("Command exited with code ", ""),
    ("[Command exited with code ", "]"),
    ("[Process exited with code ", "]"),
    ("Command failed with exit code ", ""),
    ("Command executed successfully (exit code ", ")"),
    ("Error: Command failed (exit code: ", ")"),
    ("The command failed with exit code: ", ""),
    ("The command exited with code ", ""),
];
/// A few more notes can follow the status, such as a signal and a process id.
const TRAILING_LINES: usize = 4;

pub fn in_line(line: &str) -> Option<i32> {
    let line = line.trim().trim_end_matches('.');
    // Copilot's note starts with the shell's id.
    let bracketed = line.strip_prefix('<').and_then(|note| note.strip_suffix('>'));
    let number = match bracketed {
        Some(note) => note.rsplit_once(" with exit code ")?.1,
        None => NOTES
            .iter()
            .find_map(|(before, after)| line.strip_prefix(before)?.strip_suffix(after))?,
    };
    // Windows reports a crash as a number above the largest `i32`.
    number.parse().ok().or_else(|| number.parse().ok().map(u32::cast_signed))
}

pub fn at_start(output: &str) -> Option<i32> {
    in_line(output.trim_start().lines().next()?)
}

pub fn at_end(output: &str) -> Option<i32> {
    output.trim_end().lines().rev().take(TRAILING_LINES).find_map(in_line)
}
