//! Finds the changes that a shell script makes to files.

use std::collections::HashMap;

use super::script::{Command, UNKNOWN, unescape};
use super::{Extent, FileChange, Hunk, patch, program, sed};

const INTERPRETERS: &[&str] = &["python", "node", "ruby", "bun", "deno"];
/// A command changes at most this many files, each of which repeats its hunks.
const MAX_FILES: usize = 64;

/// The changes of each command, in the order of the commands.
pub fn changes(commands: &[Command]) -> Vec<Vec<FileChange>> {
    let mut printed = None;
    let mut written: HashMap<&str, String> = HashMap::new();
    let mut found = Vec::new();
    for command in commands {
        let piped = printed.take().filter(|_| command.is_piped);
        let file = || command.arguments().iter().find_map(|name| written.get(name.as_str()));
        let input = command.input.clone().or(piped);
        let mut changes = of_program(command, input.as_ref().or_else(file).map(String::as_str));
        printed = output(command, input);
        if let Some(redirection) = &command.output {
            changes.extend(write(&redirection.path, redirection.appends, printed.as_deref()));
            written.extend(printed.take().map(|text| (&*redirection.path, text)));
        }
        found.push(changes);
    }
    found
}

/// What a command prints, where its arguments tell.
fn output(command: &Command, input: Option<String>) -> Option<String> {
    match (command.program(), command.arguments()) {
        ("cat", []) | ("tee", _) => input,
        ("cat", [dash]) if dash == "-" => input,
        ("echo", arguments) => {
            let is_flag = |word: &&String| matches!(word.as_str(), "-e" | "-n" | "-ne" | "-en");
            let (flags, words) = arguments.split_at(arguments.iter().take_while(is_flag).count());
            let text = words.join(" ");
            Some(if flags.iter().any(|flag| flag.contains('e')) { unescape(&text) } else { text })
        }
        ("printf", [dashes, format, values @ ..]) if dashes == "--" => Some(printf(format, values)),
        ("printf", [format, values @ ..]) => Some(printf(format, values)),
        _ => None,
    }
}

/// The format is used again until no value is left.
fn printf(format: &str, values: &[String]) -> String {
    const MAX_BYTES: usize = 256 * 1024;
    let format = unescape(format).replace("%d", "%s").replace("%%", "%");
    let mut values = values.iter().peekable();
    let mut text = String::new();
    loop {
        for (index, piece) in format.split("%s").enumerate() {
            text.extend(values.next_if(|_| index > 0).map(String::as_str));
            text += piece;
        }
        if values.peek().is_none() || !format.contains("%s") || text.len() > MAX_BYTES {
            return text;
        }
    }
}

fn of_program(command: &Command, input: Option<&str>) -> Vec<FileChange> {
    let (name, arguments) = command.git().unwrap_or((command.program(), command.arguments()));
    let has = |flags: &[&str]| arguments.iter().any(|word| flags.contains(&word.as_str()));
    match name {
        "sed" | "gsed" | "perl" => {
            in_place(name, arguments, command.output.as_ref().map(|to| &*to.path))
        }
        // The files are those that another command finds.
        "xargs" | "find" => {
            let start =
                arguments.iter().position(|word| ["sed", "gsed", "perl"].contains(&&**word));
            let edit = start.map(|at| in_place(&arguments[at], &arguments[at + 1..], Some("*")));
            edit.unwrap_or_default()
        }
        "tee" => operands(arguments)
            .into_iter()
            .flat_map(|path| write(path, has(&["-a", "--append"]), input))
            .collect(),
        "apply" | "am" | "patch" | "apply_patch"
            if !has(&["--check", "--stat", "--numstat", "--dry-run", "-R", "--reverse"]) =>
        {
            patch::changes(input.unwrap_or_default())
        }
        "mv" | "cp" if !has(&["-n", "--dry-run"]) => copies(&operands(arguments), name == "mv"),
        "rm" | "unlink" if !has(&["-n", "--dry-run"]) => operands(arguments)
            .into_iter()
            .filter_map(known_path)
            .map(FileChange::Deleted)
            .collect(),
        "touch" => operands(arguments)
            .into_iter()
            .filter_map(known_path)
            .map(|path| FileChange::edit(path, Extent::Lines, Vec::new()))
            .collect(),
        _ if INTERPRETERS.iter().any(|known| name.starts_with(known)) || name == "uv" => {
            let flag = arguments.iter().position(|word| word == "-c" || word == "-e");
            let given = flag.and_then(|at| arguments.get(at + 1)).map(String::as_str);
            program::changes(given.or(input).unwrap_or_default())
        }
        _ => Vec::new(),
    }
}

/// `otherwise` is the file that gets the result if the command names none to change in place.
fn in_place(name: &str, arguments: &[String], otherwise: Option<&str>) -> Vec<FileChange> {
    let call = sed::Call::parse(name, arguments);
    let files = match (call.is_in_place, otherwise) {
        (true, _) if !call.files.is_empty() => &call.files[..],
        (false, Some("*")) | (_, None) => &[],
        (_, Some(path)) => &[path],
    };
    let mut paths: Vec<_> =
        files.iter().take(MAX_FILES).map(|path| known_path(path).unwrap_or_default()).collect();
    paths.dedup();
    let hunks = call.hunks();
    paths.into_iter().map(|path| FileChange::edit(path, Extent::Unknown, hunks.clone())).collect()
}

fn write(path: &str, appends: bool, text: Option<&str>) -> Vec<FileChange> {
    let Some(path) = known_path(path) else { return Vec::new() };
    let extent = match text {
        Some(text) if !text.contains(UNKNOWN) && appends => Extent::Lines,
        Some(text) if !text.contains(UNKNOWN) => Extent::WholeFile,
        _ => Extent::Unknown,
    };
    let hunks = text.map(|text| Hunk { added: text.into(), ..Hunk::default() });
    vec![FileChange::edit(path, extent, Vec::from_iter(hunks))]
}

fn copies(operands: &[&str], is_move: bool) -> Vec<FileChange> {
    let Some((target, sources)) = operands.split_last() else { return Vec::new() };
    let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let mut changes = Vec::new();
    for from in sources.iter().filter_map(|path| known_path(path)) {
        let is_folder = sources.len() > 1
            || target.ends_with(['/', '.'])
            || name(&from).contains('.') && !name(target).contains('.');
        let inside = format!("{}/{}", target.trim_end_matches('/'), name(&from));
        let to = known_path(if is_folder { &inside } else { target });
        changes.extend(is_move.then(|| FileChange::Deleted(from.clone())));
        changes.extend(to.map(|to| FileChange::Copied { from, to }));
    }
    changes
}

/// The arguments that are not options.
fn operands(arguments: &[String]) -> Vec<&str> {
    let end = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    let before = arguments[..end].iter().filter(|word| !word.starts_with('-'));
    before.chain(arguments.iter().skip(end + 1)).take(MAX_FILES).map(String::as_str).collect()
}

/// The end of a path, from where it is certain. It is `None` if even the file's name is not.
pub(super) fn known_path(path: &str) -> Option<String> {
    let is_certain =
        |part: &&str| !part.contains([UNKNOWN, '*', '\n']) && !["..", "~", "{}"].contains(part);
    let parts = path.trim_end_matches('/').rsplit('/').filter(|part| *part != ".");
    let mut parts: Vec<_> = parts.take_while(is_certain).collect();
    parts.reverse();
    crate::text::path(&parts.join("/")).filter(|path| !path.starts_with("/dev/"))
}
