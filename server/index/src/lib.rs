//! Regex and ranked search over one organization's messages, on top of Tantivy. No SQL or HTTP.
//!
//! `docs/reference/search.md` says what queries match and why the index is laid out as it is.
//!
//! [`Index`] is the entry point. `storage` writes and opens segments, `scoped` narrows them to what
//! one query may see, and `grep` and `search` answer the two kinds of query.

mod block_reader;
mod cursor;
mod duplicates;
mod error;
mod excerpt;
mod grep;
mod index;
mod query;
mod scoped;
mod search;
mod session_set;
mod storage;
#[cfg(test)]
mod tests;
mod text;

pub use error::{IndexError, MAX_PATTERN_NESTING, QueryError};
pub use excerpt::MAX_EXCERPT_BYTES;
pub use grep::Pattern;
pub use index::Index;
pub use query::*;
pub use search::is_sentence;
pub use session_set::SessionSet;
pub use storage::copy::{Commit, CommitFile};
pub use storage::writer::Writer;
