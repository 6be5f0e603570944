//! Messages between agents.
//!
//! A message is one row. A trigger logs each change of its state and tells whoever waits, so the
//! code here only decides which changes to make.

mod address;
mod approval;
pub mod control;
pub mod delivery;
mod envelope;
pub mod hub;
pub mod inbox;
mod limits;
pub mod log;
mod mailbox;
pub mod offers;
mod parent;
pub mod peers;
pub mod poll;
mod receipt;
mod render;
mod rows;
pub mod send;
pub mod settings;
pub mod upkeep;
mod wait;

pub use approval::review;
pub use envelope::ids_in;
pub use mailbox::Mailbox;
pub use render::Form;
use rookery_protocol::policy::Policy;

use crate::db::{Db, TenantTx};
use crate::error::Result;
use crate::ids::{OrgId, UserId};
use crate::policy;

/// `NOTIFY` channel: there is news for the device or the person in the payload.
pub const CHANNEL: &str = "rookery_mail";

/// Keeps out every send to this person, so that none is judged by rules that are being changed.
async fn begin(db: &Db, org: OrgId, person: UserId) -> Result<(TenantTx, Policy)> {
    let mut tx = db.begin(org).await?;
    let policy = policy::hold(&mut tx).await?.policy;
    let lock = sqlx::query("select pg_advisory_xact_lock(3, hashtext($1::text))");
    lock.bind(person).execute(tx.conn()).await?;
    Ok((tx, policy))
}

/// An answer in both its forms. What is marked read depends on what fits the text, so the two are
/// made together.
pub struct Said<T> {
    pub json: T,
    pub text: String,
    pub is_complete: bool,
}

impl<T> Said<T> {
    fn new(json: T, text: String) -> Self {
        Self { json, text, is_complete: true }
    }
}
