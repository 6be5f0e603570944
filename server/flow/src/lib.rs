//! Planned work that closes only on observed evidence and an independent review.
//!
//! `machine` holds every rule and does no I/O. The rest finds a flow, lets the machine change it,
//! and stores it.

mod access;
mod assignment;
pub mod calls;
mod evidence;
pub mod list;
pub mod machine;
mod record;
mod render;
mod store;
mod views;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_bus::Bus;
use rookery_db::Db;

pub use crate::store::erase;

/// What the requests of Flow need.
#[derive(Clone)]
pub struct FlowService {
    pub db: Db,
    pub reads: Arc<Reads>,
    pub bus: Bus,
}
