//! How files get from a device into the archive.

pub mod archive;
mod encodings;
pub mod import;
mod import_exports;
mod redaction;
mod sync;
