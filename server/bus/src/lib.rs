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

use std::sync::Arc;

use rookery_accounts::audit::Reads;
use rookery_accounts::policy;
use rookery_answer::{Format as Form, Rendered as Said};
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, UserId};
use rookery_common::metrics::Metrics;
use rookery_db::{Db, TenantTx};
use rookery_protocol::policy::Policy;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub use crate::approval::review;
pub use crate::envelope::ids_in;
pub use crate::mailbox::Mailbox;

/// `NOTIFY` channel: there is news for the device or the person in the payload.
pub const CHANNEL: &str = "rookery_mail";

/// What the requests of the message bus need.
#[derive(Clone)]
pub struct Bus {
    pub db: Db,
    pub hub: Arc<hub::Hub>,
    /// Fires when any organization's policy may have changed.
    pub policy_changed: watch::Sender<()>,
    pub reads: Arc<Reads>,
    pub metrics: Arc<Metrics>,
    pub stopping: CancellationToken,
}

/// Keeps out every send to this person, so that none is judged by rules that are being changed.
async fn begin(db: &Db, org: OrgId, person: UserId) -> Result<(TenantTx, Policy)> {
    begin_with(db, org, person, Affects::Undelivered).await
}

/// The messages that a transaction may change, beside those that have not reached its person yet.
#[derive(Clone, Copy)]
enum Affects<'a> {
    Undelivered,
    /// Those that its person has sent.
    Sent,
    /// Those of this message's conversation, and between its two sessions.
    Around(&'a str),
}

/// Locks all the messages at once and in order, since the transaction changes them in several steps.
async fn begin_with(
    db: &Db,
    org: OrgId,
    person: UserId,
    affects: Affects<'_>,
) -> Result<(TenantTx, Policy)> {
    let mut tx = db.begin(org).await?;
    let policy = policy::hold(&mut tx).await?.policy;
    let lock = sqlx::query("select pg_advisory_xact_lock(3, hashtext($1::text))");
    lock.bind(person).execute(tx.conn()).await?;
    let lock = sqlx::query(
        "select from mail where seq = any(array(
             select seq from mail where recipient_id = $1 and (state in ('queued', 'held') or (to_person and state = 'delivered'))
             union all select seq from mail where $2 and sender_id = $1 and expires_at > now()
             union all select m.seq from mail n join mail m on m.conversation = n.conversation
                 or (m.sender_session, m.recipient_session) in ((n.sender_session, n.recipient_session), (n.recipient_session, n.sender_session))
                 where n.id = $3 and $1 in (n.sender_id, n.recipient_id)))
         order by seq for no key update",
    );
    let around = if let Affects::Around(id) = affects { Some(id) } else { None };
    lock.bind(person)
        .bind(matches!(affects, Affects::Sent))
        .bind(around)
        .execute(tx.conn())
        .await?;
    Ok((tx, policy))
}
