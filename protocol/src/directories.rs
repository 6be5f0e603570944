//! Picks the working directories out of transcript bytes, without parsing messages.

use std::borrow::Cow;
use std::collections::HashSet;

use memchr::memmem;
use serde::Deserializer;

use crate::limits::MAX_PATH_BYTES;
use crate::repo;
use crate::sync::WorkingDirectory;

/// How far into its line a record says what type it is.
const RECORD_HEAD: usize = 400;

/// Every absolute directory that the records name, once each, in order of appearance. One has a
/// remote if the harness recorded that with it.
pub fn named_in(bytes: &[u8]) -> Vec<WorkingDirectory> {
    let members = ["\"cwd\"", "\"workdir\"", "\"dir_path\"", "\"Cwd\""]
        .into_iter()
        .flat_map(|name| members(bytes, name));
    // Codex's first format names its directory only in the context that it gives the model.
    let tags = memmem::find_iter(bytes, b"<environment_context>").filter_map(|at| {
        let context = &bytes[at..bytes.len().min(at + MAX_PATH_BYTES)];
        let body = &context[memmem::find(context, b"<cwd>")? + 5..];
        Some((at, &body[..memmem::find(body, b"</cwd>")?]))
    });
    let plain = members.chain(tags).map(|(at, body)| (at, body, 1));
    let mut seen = HashSet::new();
    let mut found: Vec<_> =
        plain.chain(in_calls(bytes)).filter(|(_, body, _)| seen.insert(*body)).collect();
    found.sort_unstable();
    let mut directories = HashSet::new();
    let decoded = found.into_iter().filter_map(|(_, body, depth)| directory(body, depth));
    let new = decoded.filter(|directory| directories.insert(directory.clone()));
    let mut places: Vec<WorkingDirectory> = new
        .map(|directory| WorkingDirectory { directory, ..WorkingDirectory::default() })
        .collect();
    note_recorded_remote(bytes, &mut places);
    places
}

/// Inside a string the name's quotes would be escaped: that is quoted text, not a member.
fn members<'a>(bytes: &'a [u8], quoted_name: &'a str) -> impl Iterator<Item = (usize, &'a [u8])> {
    memmem::find_iter(bytes, quoted_name).filter_map(|at| {
        let value = bytes[at + quoted_name.len()..].trim_ascii_start().strip_prefix(b":")?;
        Some((at, string_body(value.trim_ascii_start().strip_prefix(b"\"")?)?))
    })
}

fn line_start(bytes: &[u8], at: usize) -> usize {
    memchr::memrchr(b'\n', &bytes[..at]).map_or(0, |newline| newline + 1)
}

/// Codex gives a command its own directory, in JSON or JavaScript inside a call's string.
fn in_calls(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8], usize)> {
    memmem::find_iter(bytes, b"workdir").filter_map(|at| {
        let rest = &bytes[at + 7..bytes.len().min(at + MAX_PATH_BYTES)];
        let value = rest
            .strip_prefix(b"\\\"")
            .unwrap_or(rest)
            .trim_ascii_start()
            .strip_prefix(b":")?
            .trim_ascii_start();
        let quote =
            [&b"\\\""[..], b"'", b"`"].into_iter().find(|quote| value.starts_with(quote))?;
        let body = &value[quote.len()..][..memmem::find(&value[quote.len()..], quote)?];
        let start = line_start(bytes, at);
        memmem::find(&bytes[start..at.min(start + RECORD_HEAD)], b"_call\"").map(|_| (at, body, 2))
    })
}

/// It belongs to the directory on its own line; in Codex's first format, to the first that follows.
fn note_recorded_remote(bytes: &[u8], places: &mut [WorkingDirectory]) -> Option<()> {
    let (at, url) = members(bytes, "\"repository_url\"").next()?;
    let own = members(&bytes[line_start(bytes, at)..], "\"cwd\"")
        .next()
        .and_then(|(_, body)| directory(body, 1));
    let place =
        places.iter_mut().find(|place| own.as_ref().is_none_or(|own| *own == place.directory))?;
    place.remote = repo::identity(&unescaped(url, 1)).filter(|remote| !remote.contains('\0'));
    Some(())
}

/// Whether this is an absolute path on Unix or on Windows.
pub fn is_absolute(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', ..] | [b'\\', b'\\', ..] | [_, b':', b'/' | b'\\', ..])
}

/// What follows the home folder, however a shell would name that.
pub fn below_home(path: &str) -> Option<&str> {
    let names = ["~", "$HOME", "${HOME}", "%USERPROFILE%", "$env:USERPROFILE"];
    let rest = names.iter().find_map(|name| path.strip_prefix(name))?;
    (rest.is_empty() || rest.starts_with(['/', '\\'])).then_some(rest)
}

/// An absolute path with forward slashes, and with `.` and `..` resolved by their spelling.
pub fn normalized(path: &str) -> String {
    let (drive, rest) = path.split_at(path.find(['/', '\\']).unwrap_or(0));
    let mut names = Vec::new();
    for name in rest.split(['/', '\\']) {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            _ => names.push(name),
        }
    }
    format!("{drive}/{}", names.join("/"))
}

/// The path that a `file://` URL names. Any other text stays as it is.
pub fn without_file_scheme(text: &str) -> Cow<'_, str> {
    text.strip_prefix("file://").map_or(text.into(), |path| percent_decoded(path).into())
}

/// The directory of the member `"cwd"` with which the bytes start.
pub(crate) fn cwd_at(bytes: &[u8]) -> Option<String> {
    let member = &bytes[..bytes.len().min(2 * MAX_PATH_BYTES)];
    let (_, body) = members(member, "\"cwd\"").next()?;
    directory(body, 1)
}

/// Of the JSON string that starts here, with its quotes. One that is cut short runs to the end.
pub(crate) fn string_length(string: &[u8]) -> usize {
    closing_quote(&string[1..]).map_or(string.len(), |at| at + 2)
}

/// Looks from just after the opening quote.
fn closing_quote(rest: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', rest.get(at..)?)?;
        if rest[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

/// The bytes up to a JSON string's closing quote.
fn string_body(rest: &[u8]) -> Option<&[u8]> {
    closing_quote(&rest[..rest.len().min(MAX_PATH_BYTES)]).map(|end| &rest[..end])
}

/// The text of the JSON string that starts here, or nothing if it is none. It is read as bytes,
/// which lets the lone surrogates and invalid UTF-8 of real files pass.
pub(crate) fn unescape(string: &[u8]) -> String {
    struct Lossy;
    impl serde::de::Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(String::from_utf8_lossy(bytes).into_owned())
        }
    }
    serde_json::Deserializer::from_slice(string).deserialize_bytes(Lossy).unwrap_or_default()
}

fn unescaped(body: &[u8], depth: usize) -> String {
    let body = String::from_utf8_lossy(body).into_owned();
    (0..depth).fold(body, |text, _| unescape(format!("\"{text}\"").as_bytes()))
}

fn directory(body: &[u8], depth: usize) -> Option<String> {
    let text = unescaped(body, depth);
    // Antigravity's shorter transcript encodes each argument once more.
    let text = serde_json::from_str(&text).unwrap_or(text);
    let path = without_file_scheme(&text).into_owned();
    (is_absolute(&path) && !path.contains('\0') && path.len() <= MAX_PATH_BYTES).then_some(path)
}

fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let escape = part.split_at_checked(2);
        match escape.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].into_iter().chain(rest.bytes())),
            None => bytes.extend([b'%'].into_iter().chain(part.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    fn named_in(bytes: &[u8]) -> Vec<String> {
        super::named_in(bytes).into_iter().map(|place| place.directory).collect()
    }

    #[test]
    fn a_commands_own_directory_counts_but_not_one_in_its_output() {
        let lines = br#"{"type":"function_call","arguments":"{\"workdir\":\"D:\\\\a\"}"}
{"type":"custom_tool_call","input":"run({workdir: '/b'})"}{"input":{"workdir":"/c"}}
{"args":{"Cwd":"/d"}}{"args":{"Cwd":"\"/e\""}}
{"type":"function_call_output","output":"{\"workdir\":\"/quoted\"}"}"#;
        assert_eq!(named_in(lines), [r"D:\a", "/b", "/c", "/d", "/e"]);
    }

    #[test]
    fn a_recorded_remote_goes_with_its_directory() {
        let lines = br#"{"cwd":"/before"}
{"cwd":"/gone","git":{"repository_url":"git@example.test:acme/shop.git"}}"#;
        let remotes = Vec::from_iter(super::named_in(lines).into_iter().map(|it| it.remote));
        assert_eq!(remotes, [None, Some("example.test/acme/shop".into())]);
    }

    #[test]
    fn every_form_is_found_once_and_in_order() {
        let lines = br#"{"text":"<environment_context>\n <cwd>/old</cwd>"}
{"cwd":"/a \"b\"","x":{"cwd" : "file:///caf%C3%A9"}}
{"cwd":"/a \"b\""}{"cwd":"D:\\work"}{"cwd":"/caf\u00e9"}"#;
        assert_eq!(named_in(lines), ["/old", "/a \"b\"", "/café", r"D:\work"]);
    }

    #[test]
    fn quoted_relative_and_unfinished_ones_are_not() {
        let lines = br#"{"text":"{\"cwd\":\"/quoted\"}","cwd":"src"}{"cwd":null}{"cwd":"/half\"#;
        assert!(named_in(lines).is_empty());
    }
}
