//! Limits what one organization may use of a server: concurrent queries, cores and memory.

pub mod priority;
pub mod scheduler;
pub mod threads;
pub mod upload_memory;
