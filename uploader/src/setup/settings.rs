//! Reads the harnesses' settings files. Only the harnesses write them.

use std::io::ErrorKind;
use std::path::Path;

use rookery_protocol::Code;
use serde_json::Value;

use crate::{Result, io_problem};

/// TOML, or JSON with comments. A missing or empty file is null.
pub fn read(path: &Path) -> Result<Value> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(Value::Null);
        }
        read => read.map_err(io_problem("read", path))?,
    };
    let text = text.trim_start_matches('\u{feff}');
    let parsed = if text.trim().is_empty() {
        Ok(Value::Null)
    } else if path.extension().is_some_and(|extension| extension == "toml") {
        // The whole error would quote a line, which may hold a secret.
        toml::from_str(text).map_err(|error| error.message().to_owned())
    } else {
        serde_json::from_str(&strict_json(text)).map_err(|error| error.to_string())
    };
    parsed.map_err(|cause| {
        let detail = format!("{} is broken: {cause}", path.display());
        Code::BadConfiguration.because(detail, "repair that file, and try again")
    })
}

pub fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

pub fn items(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Drops comments and trailing commas.
fn strict_json(mut rest: &str) -> String {
    let mut json = String::with_capacity(rest.len());
    while let Some(first) = rest.chars().next() {
        if let Some(comment) = rest.strip_prefix("//") {
            rest = comment.find('\n').map_or("", |end| &comment[end..]);
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").map_or("", |(_, after)| after);
        } else {
            if matches!(first, '}' | ']') && json.trim_end().ends_with(',') {
                json.remove(json.trim_end().len() - 1);
            }
            let length = if first == '"' { string_length(rest) } else { first.len_utf8() };
            json += &rest[..length];
            rest = &rest[length..];
        }
    }
    json
}

fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let closing = text.bytes().skip(1).position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    closing.map_or(text.len(), |at| at + 2)
}

#[cfg(test)]
mod tests {
    use super::strict_json;

    #[test]
    fn comments_and_trailing_commas_go_but_strings_stay_whole() {
        let text = "{\"a\": \"//é\\\",]\\\\\", /* é */ \"b\": [1, // one\n],}";
        assert_eq!(strict_json(text), "{\"a\": \"//é\\\",]\\\\\",  \"b\": [1 \n]}");
        for unfinished in ["\"é\\", "/*", "//", "]"] {
            strict_json(unfinished);
        }
    }
}
