//! What the uploader and the server must agree on. Nothing here does I/O.

pub mod limits;
mod names;
pub mod redact;

pub use names::{Agent, Kind, SourceRole, UnknownName};
