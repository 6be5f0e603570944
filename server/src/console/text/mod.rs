//! Transcript text as HTML. All of it is hostile, and none of it passes unescaped.

mod code;
mod diff;
mod markdown;

pub use code::highlighted;
pub use diff::Diff;
pub use markdown::markdown;
