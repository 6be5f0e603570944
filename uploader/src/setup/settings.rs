//! Reads the harnesses' settings files. Only the harnesses write them.

use std::io::ErrorKind;
use std::path::Path;

use rookery_protocol::Code;
use serde_json::Value;

use crate::error::{Result, io_problem};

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
        parse_json_with_comments(text).map_err(|error| error.to_string())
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

fn parse_json_with_comments(text: &str) -> serde_json::Result<Value> {
    let mut json = text.to_owned();
    json_strip_comments::strip(&mut json).map_err(serde_json::Error::io)?;
    serde_json::from_str(&json)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_trailing_commas_go_but_strings_stay_whole() {
        let text = "{\"a\": \"//é\\\",]\\\\\", /* é */ \"b\": [1, // one\n],} // end";
        let expected = serde_json::json!({ "a": "//é\",]\\", "b": [1] });
        assert_eq!(parse_json_with_comments(text).unwrap(), expected);
        for unfinished in ["\"é\\", "/*", "//", "]"] {
            assert!(parse_json_with_comments(unfinished).is_err());
        }
    }
}
