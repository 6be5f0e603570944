//! Regex search: trigrams choose the blocks, and the regex itself decides.

mod candidates;
mod lines;
mod parallel;
mod pattern;
mod plan;
mod sessions;
mod syntax;
mod walk;

pub use lines::lines;
pub use pattern::Pattern;
pub use sessions::sessions;
