//! Reads the edits of a short Python, JavaScript or Ruby program from its string literals.

use super::script::unescape;
use super::shell::known_path;
use super::{Extent, FileChange, Hunk};

const WRITING_CALLS: &[&str] =
    &[".write(", ".writelines(", ".write_text(", "writeFile", "appendFile", "json.dump("];
/// The literal that follows is looked for, not written.
const SEARCHING_CALLS: &[&str] =
    &["replace(", "replaceAll(", "sub(", "subn(", "index(", "find(", "count(", "split(", "assert"];
const WRITING_MODES: &[&str] = &["w", "a", "wb", "w+", "r+", "x"];
const MAX_FILES: usize = 16;

struct Literal<'a> {
    /// The code between the previous literal and this one.
    before: &'a str,
    text: String,
}

/// Files that are named one after another, and the text that follows their names.
#[derive(Default)]
struct Section {
    paths: Vec<(String, Extent)>,
    hunks: Vec<Hunk>,
}

pub fn changes(program: &str) -> Vec<FileChange> {
    if !WRITING_CALLS.iter().any(|call| program.contains(call)) {
        return Vec::new();
    }
    let mut sections = Vec::new();
    let mut section = Section::default();
    let mut removed = None;
    for Literal { before, text } in literals(program) {
        let code = before.rsplit('\n').next().unwrap_or_default().trim_end_matches(['r', 'f', 'b']);
        let variable = code.split_once('=').map_or("", |(name, _)| name.trim()).to_lowercase();
        let is_searched = SEARCHING_CALLS
            .iter()
            .any(|call| before.trim_end_matches(['r', 'f', 'b']).trim_end().ends_with(call));
        if is_searched || variable.starts_with("old") {
            removed = Some(text);
        } else if removed.is_none() && is_file_name(code, &text) {
            if !section.paths.is_empty() && !section.hunks.is_empty() {
                sections.push(std::mem::take(&mut section));
            }
            section.paths.extend(known_path(&text).map(|path| (path, Extent::Fragments)));
        } else if WRITING_MODES.contains(&&*text) && removed.is_none() {
            section.paths.last_mut().into_iter().for_each(|file| file.1 = Extent::Unknown);
        } else if !code.contains("print(") && !code.ends_with("encoding=") {
            section.hunks.push(Hunk { removed: removed.take().unwrap_or_default(), added: text });
        }
    }
    sections.push(section);
    // A program that writes, and names one file, writes that file.
    if let [Section { paths, .. }] = &mut sections[..]
        && let [(_, extent)] = &mut paths[..]
        && !program.contains("stdout.write(")
    {
        *extent = Extent::Unknown;
    }
    let edits = |Section { paths, hunks }| {
        let paths = paths.into_iter().take(MAX_FILES);
        paths.map(move |(path, extent)| FileChange::edit(path, extent, hunks.clone()))
    };
    let is_edit = |change: &FileChange| !matches!(change, FileChange::Edited(edit) if edit.hunks.is_empty() && edit.extent != Extent::Unknown);
    sections.into_iter().flat_map(edits).filter(is_edit).collect()
}

fn is_file_name(code: &str, text: &str) -> bool {
    let is_opened = ["open(", "Path(", "FileSync("].iter().any(|call| code.ends_with(call));
    let is_plain = text.chars().all(|next| next.is_alphanumeric() || "/._-@[]".contains(next));
    let has_extension = text.rsplit_once('.').is_some_and(|(_, extension)| {
        (1..=8).contains(&extension.len())
            && extension.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    is_opened || is_plain && has_extension
}

fn literals(program: &str) -> impl Iterator<Item = Literal<'_>> {
    let mut rest = program;
    std::iter::from_fn(move || {
        let mut start = 0;
        // An apostrophe in a comment opens no literal.
        loop {
            start += rest[start..].find(['"', '\'', '`', '#'])?;
            if !rest[start..].starts_with('#') {
                break;
            }
            start += rest[start..].find('\n')?;
        }
        let (before, quoted) = rest.split_at(start);
        let triple = ["\"\"\"", "'''"].into_iter().find(|quote| quoted.starts_with(quote));
        let quote = triple.unwrap_or(&quoted[..1]);
        let inside = &quoted[quote.len()..];
        let mut is_escaped = false;
        let (end, _) = inside.char_indices().find(|(at, next)| {
            let is_end = !is_escaped && inside[*at..].starts_with(quote);
            is_escaped = *next == '\\' && !is_escaped;
            is_end
        })?;
        rest = &inside[end + quote.len()..];
        let text = &inside[..end];
        Some(Literal {
            before,
            text: if before.ends_with('r') { text.into() } else { unescape(text) },
        })
    })
}
