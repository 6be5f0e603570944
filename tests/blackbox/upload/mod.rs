//! How files get from a device into the archive.

pub mod archive;
pub mod import;
mod redaction;
mod sync;
