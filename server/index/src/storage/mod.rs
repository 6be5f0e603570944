//! How an index lies on disk, how it is written, and what readers see of it.

pub mod directory;
mod draft;
mod inverter;
pub mod layout;
mod recent;
pub mod segment;
pub mod snapshot;
mod vocabulary;
pub mod writer;
