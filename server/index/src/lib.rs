//! Regex and ranked search over one organization's messages. No SQL or HTTP.
//!
//! `docs/reference/search.md` says what queries match and why the index is laid out as it is.

mod cursor;
mod error;
mod excerpt;
mod fold;
mod grep;
mod index;
mod query;
mod search;
mod shelf;
mod storage;
#[cfg(test)]
mod tests;
mod text;
mod view;

pub use error::{IndexError, MAX_PATTERN_NESTING, QueryError};
pub use excerpt::MAX_EXCERPT_BYTES;
pub use grep::Pattern;
pub use index::Index;
pub use query::*;
pub use storage::writer::Writer;
