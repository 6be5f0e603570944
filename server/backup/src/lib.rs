//! Makes, checks and reads backups, keeps the access record, and exports an organization.
//!
//! A backup holds snapshots of the database, which share one copy of each object.
//! `docs/reference/backups.md` describes its layout.

pub mod access;
pub mod backup_store;
mod counts;
mod damage;
mod encryption;
mod export;
mod export_folder;
mod make;
pub mod snapshot;
pub mod tables;
mod verify;
mod writer;

pub use crate::damage::{DamagedFiles, describe_damage, find_failures};
pub use crate::encryption::{Identities, Recipients};
pub use crate::export::export;
pub use crate::make::Backup;
pub use crate::verify::verify;
