//! Messages between agents.
//!
//! A message is one row of `mail`. The rules that move it from state to state are in `machine`, and
//! the other modules load its facts and store the results. `locks` gives the order of locking.
//!
//! The trigger `note_mail` runs whenever a message is inserted or its state or recipient changes. It
//! logs the change, gives the message a new ticket, ends its lease, and notifies whoever waits. If
//! the message has failed, it also marks that the sender has yet to be told.

mod approval;
pub mod control;
pub mod delivery;
mod envelope;
mod filters;
pub mod inbox;
mod limits;
mod locks;
pub mod log;
mod machine;
mod mailbox;
pub mod maintenance;
pub mod offers;
pub mod org_deletion;
mod parent;
pub mod peers;
pub mod poll;
mod receipt;
mod recipient;
mod references;
mod render;
pub mod restore;
mod rows;
pub mod send;
pub mod settings;
mod wait;

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_common::hub::Hub;
use rookery_common::metrics::Metrics;
use rookery_db::Db;
use rookery_sessions::bitmaps::SessionBitmaps;
use tokio_util::sync::CancellationToken;

pub use crate::approval::{review, would_pass};
pub use crate::envelope::{escape, message_ids_in};
pub use crate::mailbox::Mailbox;

/// The `NOTIFY` channel that says that mail has changed for the device or person in the payload.
pub const CHANNEL: &str = "rookery_mail";

/// What the requests of the message bus need.
#[derive(Clone)]
pub struct Bus {
    pub db: Db,
    pub hub: Arc<Hub>,
    pub bitmaps: Arc<SessionBitmaps>,
    pub reads: Arc<Reads>,
    pub metrics: Arc<Metrics>,
    pub stopping: CancellationToken,
}
