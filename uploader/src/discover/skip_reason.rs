//! Says why a file that was given to `import` holds no history that can be read.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rookery_protocol::redact::check_readable;
use rookery_protocol::text::wide_encoding;

use super::content::HEAD_BYTES;
use super::lenient_json;
use crate::files;

pub(super) const MAX_DOCUMENT_BYTES: u64 = 256 * 1024 * 1024;
const UNKNOWN: &str = "no transcript that Rookery knows";

pub fn skip_reason(path: &Path) -> String {
    let mut head = Vec::new();
    if let Err(cause) =
        File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
    {
        return format!("it cannot be read: {cause}");
    }
    let text = files::lossy_text(&head);
    let mut lines = text.lines().zip(1..).filter(|line| !line.0.trim().is_empty());
    let Some((first, number)) = lines.next() else { return "it is empty".into() };
    let has_extension = |wanted| path.extension().is_some_and(|extension| extension == wanted);
    let is_lines = has_extension("jsonl");
    match (&head[..], lenient_json::parse(first.as_bytes())) {
        _ if let Some(encoding) = wide_encoding(&head) => {
            format!("it is in {encoding}; save it as UTF-8")
        }
        ([0xfd, b'7', b'z', ..] | [b'B', b'Z', b'h', ..] | [b'7', b'z', 0xbc, ..], _) => {
            "it is packed with xz, bzip2 or 7-Zip; unpack it first".into()
        }
        _ if is_lines && let Err(cause) = check_readable(&head) => {
            format!("{cause}; {}", cause.hint())
        }
        _ if first.starts_with("# Session ") => {
            "a Markdown export is for reading; export with `--format json` or `--format raw`".into()
        }
        (_, Err(cause)) if is_lines => {
            format!("line {number} is not JSON, from column {}", cause.column())
        }
        (_, Err(_)) if has_extension("json") => document_fault(path).unwrap_or(UNKNOWN.into()),
        _ => UNKNOWN.into(),
    }
}

fn document_fault(path: &Path) -> Option<String> {
    if path.metadata().ok()?.len() >= MAX_DOCUMENT_BYTES {
        return Some(format!("it is a JSON document of {} MiB or more", MAX_DOCUMENT_BYTES >> 20));
    }
    let cause = lenient_json::parse(&std::fs::read(path).ok()?).err()?;
    Some(match cause.is_eof() {
        true => format!("it is cut short at line {}; export it again, to a file", cause.line()),
        false => format!("it is not JSON: {cause}"),
    })
}
