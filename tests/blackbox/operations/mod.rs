//! Running a server: starting, monitoring, backing up, restoring and upgrading it.

mod backup;
mod fairness;
mod index_copy;
mod monitoring;
mod network;
mod process;
mod pruning;
mod quickstart;
pub mod released;
pub mod relocation;
pub mod restore;
mod upgrade;
