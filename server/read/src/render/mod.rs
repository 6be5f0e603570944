//! Writes the answers about sessions as text.

pub mod diagnostics;
pub mod handoff;
pub mod reading;
pub mod sessions;
