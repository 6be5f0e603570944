//! What one organization may take of a server: queries at once, cores and memory.
pub mod priority;
pub mod scheduler;
pub mod threads;
pub mod upload_memory;
