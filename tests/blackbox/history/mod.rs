//! What can be done with a stored session.

mod export;
mod handoff;
mod reading;
mod resume;
mod trace;
mod usage;
