//! Reads the small facts that discovery needs out of the harnesses' files.

use std::path::Path;

use super::content::Content;
use super::lenient_json;
use crate::files;

pub fn read_text(path: &Path) -> std::io::Result<String> {
    let bytes = std::fs::read(path)?;
    Ok(files::lossy_text(&bytes).replace("\r\n", "\n"))
}

pub fn read_json(path: &Path) -> serde_json::Value {
    std::fs::read(path).ok().and_then(|bytes| lenient_json::parse(&bytes).ok()).unwrap_or_default()
}

/// The first string value of this member near the start of a file.
pub fn first_json_string(content: &Content, member: &str) -> Option<String> {
    let head = content.head().ok()?;
    let name = format!("\"{member}\"");
    memchr::memmem::find_iter(&head, &name).find_map(|at| {
        let value = head[at + name.len()..].trim_ascii_start().strip_prefix(b":")?;
        let text: String = serde_json::Deserializer::from_slice(value).into_iter().next()?.ok()?;
        rookery_protocol::presence::is_id(&text).then_some(text)
    })
}
