//! The archive: every source's redacted bytes. All else is derived from it.

pub mod admit;
mod check;
mod chunks;
pub mod held;
mod objects;
pub mod own;
pub mod register;
pub mod rewrite;
pub mod tarball;
pub mod tidy;

pub use chunks::{Reader, compress};
pub use objects::{Objects, object_name};

const COMPRESSION_LEVEL: i32 = 3;
