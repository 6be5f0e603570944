//! Regex search: trigrams choose the blocks, and the regex itself decides.

mod accents;
mod candidates;
mod lines;
mod parallel;
mod pattern;
mod plan;
mod scanner;
mod sessions;
mod syntax;

pub use lines::lines;
pub use pattern::Pattern;
pub use sessions::sessions;
