//! From code back to the sessions behind it. Parsing leaves clues; a commit's description is
//! matched against them.

pub mod blame;
pub mod clues;
mod matching;
pub mod sessions;
mod witnesses;
