//! Bytes to messages, one module a harness. No SQL, HTTP or clock.

pub mod block;
mod message;

pub use message::{Effect, Key, Message, Outcome, Span};
