//! Reads git's settings files.

use std::fs;
use std::path::Path;

use crate::files;

pub fn read(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| fs::read(path).ok()).flatten()?;
    Some(files::lossy_text(&bytes).into())
}

/// The subsection and the value of each `key` in a `[section "subsection"]`.
pub fn entries<'a>(config: &'a str, section: &str, key: &str) -> Vec<(&'a str, &'a str)> {
    let mut subsection = None;
    let mut found = Vec::new();
    for line in config.lines().map(str::trim) {
        if let Some(header) = line.strip_prefix('[') {
            let mut parts = header.split('"');
            let is_wanted =
                parts.next().is_some_and(|name| name.trim().eq_ignore_ascii_case(section));
            subsection = parts.next().filter(|_| is_wanted);
        } else if let (Some(subsection), Some((name, value))) = (subsection, line.split_once('='))
            && name.trim().eq_ignore_ascii_case(key)
        {
            found.extend(
                value.split_whitespace().next().map(|value| (subsection, value.trim_matches('"'))),
            );
        }
    }
    found
}
