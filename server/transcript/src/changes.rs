//! Reads a tool call's text back as changes to files, for matching them with commits and for
//! showing them as a diff.

use crate::Effect;
use crate::tool::PATCH_FILE_HEADERS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeLine<'a> {
    /// The lines that follow belong to this file.
    File(&'a str),
    Added(&'a str),
    Removed(&'a str),
    /// The start of another change, whose lines may repeat the last one's.
    Hunk,
    Other(&'a str),
}

/// Empty unless the call edits a file, or writes one from a here-document.
pub fn changes<'a>(text: &'a str, effects: &'a [Effect]) -> Vec<ChangeLine<'a>> {
    let paths: Vec<&str> = effects
        .iter()
        .filter_map(
            |effect| if let Effect::Edited { path } = effect { Some(path.as_str()) } else { None },
        )
        .collect();
    match paths[..] {
        [] if effects.contains(&Effect::Ran) && text.contains("<<") => here_documents(text),
        [] => Vec::new(),
        _ => edits(text, &paths),
    }
}

fn edits<'a>(text: &'a str, paths: &[&'a str]) -> Vec<ChangeLine<'a>> {
    let named = |name: &str| {
        let is_match = |path: &&&str| {
            path.strip_suffix(name).is_some_and(|folder| folder.is_empty() || folder.ends_with('/'))
        };
        paths.iter().find(is_match).filter(|_| !name.is_empty()).copied()
    };
    let mut found = Vec::new();
    let mut lines = text.lines();
    let mut follows_old = false;
    while let Some(line) = lines.next() {
        let counted =
            |header| line.strip_prefix(header)?.split_once(" line")?.0.parse::<usize>().ok();
        let is_pair = std::mem::take(&mut follows_old);
        if let Some(count) = counted("--- old (") {
            found.push(ChangeLine::Hunk);
            found.extend(lines.by_ref().take(count).map(ChangeLine::Removed));
            follows_old = true;
        } else if let Some(count) = counted("+++ new (") {
            found.extend((!is_pair).then_some(ChangeLine::Hunk));
            found.extend(lines.by_ref().take(count).map(ChangeLine::Added));
        } else {
            let header = PATCH_FILE_HEADERS.iter().find_map(|header| line.strip_prefix(header));
            found.push(
                match (named(header.unwrap_or(line).trim_end()), line.split_at_checked(1)) {
                    (Some(path), _) => ChangeLine::File(path),
                    (_, Some(("+", added))) => ChangeLine::Added(added),
                    (_, Some(("-", removed))) => ChangeLine::Removed(removed),
                    _ if line.starts_with("@@") => ChangeLine::Hunk,
                    _ => ChangeLine::Other(line),
                },
            );
        }
    }
    found
}

fn here_documents(script: &str) -> Vec<ChangeLine<'_>> {
    let mut found = Vec::new();
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        let Some(end) = crate::tool::here_document_delimiter(line) else { continue };
        let body: Vec<_> =
            lines.by_ref().take_while(|line| line.trim() != end).map(ChangeLine::Added).collect();
        let target = line
            .split_once("tee ")
            .or_else(|| line.split_once('>').filter(|_| line.contains("cat")));
        if let Some(path) = target.and_then(|(_, rest)| {
            first_word(rest.trim_start_matches(['>', ' ']).trim_start_matches("-a "))
        }) {
            found.push(ChangeLine::File(path));
            found.extend(body);
        }
    }
    found
}

/// The subjects that a script gives to `git commit`, which a quiet commit does not print.
pub fn commit_subjects(script: &str) -> Vec<&str> {
    let starts = script.match_indices(" commit ").filter(|(at, _)| {
        script[..*at]
            .rsplit(['\n', ';', '&'])
            .next()
            .is_some_and(|command| command.trim_start().starts_with("git"))
    });
    let subject = |(at, _)| {
        let mut lines = script[at..].lines();
        let line: &str = lines.next()?;
        if line.split([';', '&']).next()?.contains("<<") {
            return lines.find(|next| !next.trim().is_empty());
        }
        let flag = line
            .split(' ')
            .find(|word| word.starts_with('-') && !word.starts_with("--") && word.ends_with('m'))?;
        first_word(line.split_once(&format!(" {flag} "))?.1)
    };
    starts.filter_map(subject).collect()
}

fn first_word(words: &str) -> Option<&str> {
    match words.split_at_checked(1)? {
        (quote @ ("\"" | "'"), rest) => rest.split(quote).next(),
        _ => words.split([' ', ';']).next(),
    }
}

#[cfg(test)]
mod tests {
    use super::ChangeLine::*;
    use super::*;

    #[test]
    fn every_form_of_edit_gives_its_lines() {
        let edited = [Effect::Edited { path: "/shop/src/a.rs".into() }];
        let replaced = "/shop/src/a.rs\n--- old (1 line)\n+++ new (9 lines)\n+++ new (1 line)\n- b";
        assert_eq!(
            changes(replaced, &edited),
            [File("/shop/src/a.rs"), Hunk, Removed("+++ new (9 lines)"), Added("- b")]
        );
        let patch = "*** Update File: src/a.rs\n@@\n same\n-a\n+b";
        assert_eq!(
            changes(patch, &edited),
            [File("/shop/src/a.rs"), Hunk, Other(" same"), Removed("a"), Added("b")]
        );
        let script = "python <<EOF\ncat > no <<X\nEOF\ncat <<'EOF' >> \"a.rs\"\nb\nEOF\nls";
        assert_eq!(changes(script, &[Effect::Ran]), [File("a.rs"), Added("b")]);
    }

    #[test]
    fn a_subject_is_found_however_it_is_given() {
        let script = "git add . && git commit -qam 'One' ; git -C x commit -m \"$(cat <<'EOF'\nTwo\n\nEOF\n)\"\necho git commit -m No";
        assert_eq!(commit_subjects(script), ["One", "Two"]);
    }
}
