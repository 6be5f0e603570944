//! Finding messages with `grep` and `search`.

mod caller;
mod complete_output;
mod failed;
mod grep;
mod ranking;
mod scope_names;
pub mod semantic;
mod unknown_filters;
