//! Finding messages with `grep` and `search`.

mod caller;
mod grep;
mod ranking;
pub mod semantic;
