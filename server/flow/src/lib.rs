//! Flow tracks planned work, which closes only on observed evidence and an independent review.
//!
//! `machine` holds every rule and does no I/O. The other modules find a flow, let the machine
//! change it, and store the result.

pub mod calls;
mod evidence;
pub mod list;
mod lookup;
pub mod machine;
mod record;
mod render;
mod review_messages;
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
