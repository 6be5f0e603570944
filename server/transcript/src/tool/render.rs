//! Turns JSON into text in which every string can be found as it reads, not as it is escaped.

use crate::json::{Document, Json};
use crate::text::push_line;

const MIN_OPAQUE_BYTES: usize = 1024;
/// How every Fernet token starts; Codex encrypts what agents tell each other in that form.
const ENCRYPTED_PREFIX: &str = "gAAAAA";

/// Any value: a field as `name: value`, or as `name:` above a value of several lines.
pub fn value_text(value: Json) -> String {
    let mut text = String::new();
    push_value(&mut text, value);
    text
}

pub fn push_value(text: &mut String, value: Json) {
    if let Some(placeholder) = placeholder(value) {
        push_line(text, placeholder);
    } else if value.is_object() {
        value.fields().for_each(|(name, value)| push_field(text, name, value));
    } else if value.is_array() {
        value.items().for_each(|item| push_value(text, item));
    } else {
        push_line(text, readable(&value.text()));
    }
}

pub fn push_field(text: &mut String, name: Json, value: Json) {
    let shown = value_text(value);
    if !shown.is_empty() {
        let is_inline = !value.is_object() && !shown.contains('\n');
        push_line(text, &name.text());
        text.push_str(if is_inline { ": " } else { ":\n" });
        text.push_str(&shown);
    }
}

/// A string, or a list of content blocks.
pub fn content_text(content: Json) -> String {
    if content.is_string() {
        return content.text().into_owned();
    }
    let mut text = String::new();
    for block in content.items() {
        match block.get("text").or(block) {
            string if string.is_string() => push_line(&mut text, &string.text()),
            _ => push_value(&mut text, block),
        }
    }
    text
}

/// What stands for a content block that holds encoded bytes.
pub fn placeholder(block: Json) -> Option<&'static str> {
    let has = |names: &[&str]| names.iter().any(|name| block.get(name).exists());
    match block.get("type").name() {
        "input_image" | "local_image" => Some("[image]"),
        "image" if has(&["source", "data", "image_url"]) => Some("[image]"),
        "audio" | "input_audio" if has(&["data", "input_audio", "audio_url"]) => Some("[audio]"),
        "document" if block.get("source").get("type").name() == "base64" => Some("[document]"),
        _ => None,
    }
}

/// If `output` is JSON, the strings in it whose lines are hidden by escapes.
pub fn multiline_strings(output: &str) -> String {
    fn reveal(text: &mut String, value: Json) {
        if value.is_string() {
            let string = value.text();
            if string.trim().contains('\n') {
                push_line(text, &string);
            }
        } else if value.is_array() {
            value.items().for_each(|item| reveal(text, item));
        } else {
            value.fields().for_each(|(_, value)| reveal(text, value));
        }
    }
    let mut text = String::new();
    if let Some(document) = Document::embedded(output) {
        reveal(&mut text, document.root());
    }
    text
}

fn readable(string: &str) -> &str {
    let data = match string.strip_prefix("data:").and_then(|url| url.split_once(";base64,")) {
        Some((_, data)) => data,
        None if string.len() >= MIN_OPAQUE_BYTES || string.starts_with(ENCRYPTED_PREFIX) => string,
        None => return string,
    };
    let is_base64 = data.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/=-_".contains(&b))
        && data.bytes().any(|byte| byte.is_ascii_uppercase())
        && data.bytes().any(|byte| byte.is_ascii_lowercase());
    if is_base64 { "[encoded data]" } else { string }
}
