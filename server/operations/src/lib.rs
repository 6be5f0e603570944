//! Work that spans the owners of several tables.
pub mod change_policy;
pub mod erase;
pub mod health;
pub mod monitoring;
pub mod parse;
pub mod presence;
pub mod quarantine;
pub mod redact;
pub mod restore;
pub mod teams;
mod tombstones;
pub mod unlock;
pub mod upload;
