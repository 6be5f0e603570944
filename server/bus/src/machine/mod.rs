//! The bus's rules, as pure functions that use no database, clock or I/O.
//!
//! The rest of the crate applies them in one of two ways. Either it loads the facts about a message
//! and stores what a function here decides, or it binds an [`Event`]'s source states and target
//! state to a statement that changes many messages at once.

pub mod approval;
pub mod conversation;
pub mod lease;
pub mod limits;
mod states;
#[cfg(test)]
mod tests;

pub use self::states::{Event, WAITING};
