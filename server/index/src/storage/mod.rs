//! The index on disk: its schema, its writer, and the snapshots that readers use.

mod block_cache;
pub mod copy;
pub mod directory;
pub mod merge_policy;
mod postings_builder;
pub mod schema;
pub mod segment;
mod segment_builder;
pub mod snapshot;
mod term_interner;
pub mod writer;
