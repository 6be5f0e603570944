//! The archive holds the redacted bytes of every uploaded file. All else is derived from it.

pub mod chunks;
pub mod erase;
pub mod maintenance;
pub mod objects;
pub mod quota;
pub mod rewrite;
pub mod server_written;
pub mod sources;
pub mod store;
pub mod tarball;

pub use crate::chunks::{Reader, compress};
pub use crate::objects::{Objects, object_name};

const COMPRESSION_LEVEL: i32 = 3;
