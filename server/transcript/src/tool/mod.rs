//! Tool calls and their results, for any harness.

mod calls;
mod input;
mod purpose;
mod render;
mod shell;

pub use calls::{Call, Calls};
pub use input::Input;
pub use purpose::Purpose;
pub use render::{content_text, placeholder, reveal_json, value_text};
