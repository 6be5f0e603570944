//! What happens to the row of an erased session when its device uploads more of it.

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, short_session_id};
use rookery_db::{TenantTx, Time};
use rookery_protocol::policy::Policy;
use rookery_protocol::sync::WorkingDirectory;

use crate::{lineage, register, visibility};

/// What a session's row says about its erasure. All of it is `None` if it was never erased.
pub struct ErasureMarks {
    pub(crate) erased_at: Option<Time>,
    pub(crate) erased_through: Option<Time>,
    pub(crate) withdrawn_on: Option<DeviceId>,
    pub(crate) reship_after: Option<Time>,
}

impl ErasureMarks {
    pub fn is_tombstone(&self) -> bool {
        self.erased_at.is_some()
    }

    /// Whether a person deleted the session, so that nothing more of it is kept.
    pub fn is_deleted(&self) -> bool {
        self.is_tombstone() && self.erased_through.is_none()
    }

    /// The time up to which this device's records are discarded. A device that withdrew the session
    /// itself may upload that part again.
    pub fn discard_through(&self, device: DeviceId) -> Option<Timestamp> {
        let is_own = self.withdrawn_on == Some(device);
        if is_own { self.reship_after } else { self.erased_through }.map(Timestamp::from)
    }
}

/// A subagent that first arrives after its top session was erased is erased in the same way. This
/// always locks the top session's row, which must be locked before the subagent's.
pub async fn inherit_from_top(tx: &mut TenantTx, subagent: SessionId) -> Result<()> {
    sqlx::query!(
        "with top as materialized (
             select t.erased_at, t.erased_through, t.withdrawn_on, t.reship_after
             from sessions s cross join lateral (
                 select * from sessions
                 where native_id = s.within and owner_id = s.owner_id and agent = s.agent and within = ''
                 for no key update
             ) t
             where s.id = $1
         ), inherited as (
             update sessions s set erased_at = now(), visibility = 'hidden',
                 erased_through = top.erased_through, withdrawn_on = top.withdrawn_on,
                 reship_after = top.reship_after
             from top
             where s.id = $1 and s.created_at = now()
             and coalesce(top.erased_at, top.erased_through) is not null
         )
         select from top",
        subagent.0,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Makes a tombstone a session again, and its parent too, which would otherwise hide it. Each gets
/// a new address, so that an old address never leads to another message.
pub async fn reopen(
    tx: &mut TenantTx,
    policy: &Policy,
    session: SessionId,
    places: &[WorkingDirectory],
) -> Result<()> {
    let above = lineage::parent_and_top(tx, session).await?;
    let erased_above = sqlx::query_scalar!(
        "select id from sessions
         where id = any($1) and erased_at is not null and erased_through is not null
         order by id",
        above as _,
    )
    .fetch_all(tx.conn())
    .await?;
    for &id in erased_above.iter().chain([&session]) {
        sqlx::query!(
            "update sessions set erased_at = null, hidden_at = null, short_id = $2 where id = $1",
            id.0,
            short_session_id()?,
        )
        .execute(tx.conn())
        .await?;
        register::add_directories(tx, id, places).await?;
    }
    for id in erased_above {
        visibility::recompute_one(tx, policy, id).await?;
    }
    Ok(())
}
