//! Tool calls and their results, for any harness.

mod calls;
mod input;
mod purpose;
mod render;
pub mod shell;

pub use calls::{RecentCalls, ToolCallState};
pub use input::{PATCH_FILE_HEADERS, ToolInput};
pub use purpose::CallPurpose;
pub use render::{content_text, multiline_strings, placeholder, value_text};
pub use rookery_protocol::shell::here_document_delimiter;
