//! What stays of an erased session: its ids, and how far its later turns are kept.

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::{TenantTx, Time};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::key::SessionKey;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A person wants the session gone, so nothing more of it is kept.
    Deleted,
    /// Its later turns are kept.
    Policy,
    /// Its later turns are kept, and this device may ship all of it again.
    Withdrawn(DeviceId),
}

/// Takes these sessions and their subagents out of every answer. Gives those that were not erased yet.
pub async fn make(tx: &mut TenantTx, tops: &[SessionId], cause: Cause) -> Result<Vec<SessionId>> {
    // A parent that is private because of what its subagent saw must not open when that is erased.
    let keep_private = sqlx::query(
        "update sessions set kept_private = true, chosen_visibility = nullif(chosen_visibility, 'organization')
         where visibility = 'owner' and id = any(array(select parent_id from sessions where id = any($1)))",
    );
    keep_private.bind(tops).execute(tx.conn()).await?;
    if cause == Cause::Deleted {
        let for_good = sqlx::query(
            "update sessions set erased_through = null, withdrawn_on = null where id = any(session_tree($1))",
        );
        for_good.bind(tops).execute(tx.conn()).await?;
    }
    // Without its job, a parse under way has lost its lease and commits nothing. A device may not
    // ship again what an earlier erasure took, and a deleted session's subagent stays deleted.
    let entomb = sqlx::query_scalar(
        "with erased as (
             update sessions s set erased_at = now(), visibility = 'hidden', teams = '{}', name = null, title = null, intent = null,
                 cwd = null, repo = null, branches = '{}', tools = '{}', kinds = '{}', last_activity_at = null,
                 parser_version = null, awaits_output = false, copied_through = 0,
                 withdrawn_on = $3, reship_after = case when withdrawn_on = $3 then reship_after else erased_through end,
                 erased_through = case when not $2 and not exists (
                     select from sessions where id = s.parent_id and erased_at is not null and erased_through is null
                 ) then coalesce(greatest(erased_through, (
                     select max(coalesce(last_record_at, modified_at)) from sources
                     where session_id = s.id and role = 'transcript'
                 )), now()) end
             where id = any(session_tree($1)) and erased_at is null returning id
         ), stopped as (delete from jobs where session_id in (select id from erased))
         select id from erased",
    );
    let withdrawn_on = if let Cause::Withdrawn(device) = cause { Some(device) } else { None };
    let entomb = entomb.bind(tops).bind(cause == Cause::Deleted).bind(withdrawn_on);
    Ok(entomb.fetch_all(tx.conn()).await?)
}

/// A tombstone as it is noted for a restore. Its form is a stored format.
#[derive(Serialize, Deserialize)]
pub struct Noted {
    #[serde(flatten)]
    key: SessionKey,
    /// `None` for a session of which nothing more is kept.
    erased_through: Option<Timestamp>,
    withdrawn_on: Option<Uuid>,
}

impl Noted {
    pub async fn of(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<Vec<Self>> {
        let keys = SessionKey::of(tx, sessions).await?;
        let query = sqlx::query_as(
            "select erased_through, case when reship_after is null then withdrawn_on end from sessions where id = any($1) order by id",
        );
        let rows: Vec<(Option<Time>, Option<Uuid>)> =
            query.bind(sessions).fetch_all(tx.conn()).await?;
        let noted = |(key, (through, withdrawn_on)): (_, (Option<Time>, _))| Self {
            key,
            erased_through: through.map(|time| time.0),
            withdrawn_on,
        };
        Ok(keys.into_iter().zip(rows).map(noted).collect())
    }

    /// Makes it again in a restored database, where the notes come in any order.
    pub async fn replay(self, tx: &mut TenantTx) -> Result<Vec<SessionId>> {
        let Some(session) = self.key.row(tx).await? else { return Ok(Vec::new()) };
        let Some(through) = self.erased_through else {
            return make(tx, &[session], Cause::Deleted).await;
        };
        // Its devices stand where they did in the snapshot, so they send erased records again.
        let extend = sqlx::query_scalar(
            "with rewound as (update sources set is_in_erased_part = true where session_id = $1 and role = 'transcript')
             update sessions set erased_through = greatest(erased_through, $2), withdrawn_on = (
                 select id from devices where id = $3 and (erased_through is null or withdrawn_on = $3)
             ) where id = $1 and (erased_at is null or erased_through is not null) returning withdrawn_on",
        );
        let extend = extend.bind(session).bind(Time(through)).bind(self.withdrawn_on);
        let device: Option<Option<DeviceId>> = extend.fetch_optional(tx.conn()).await?;
        make(tx, &[session], device.flatten().map_or(Cause::Policy, Cause::Withdrawn)).await
    }
}
