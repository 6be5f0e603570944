//! Tombstones. An erased session keeps its row, with only its ids and the time of the erased turns.

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::{TenantTx, Time};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::key::SessionKey;

/// Why a session is erased, which decides what happens to the turns that follow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A person wants the session gone, so nothing more of it is kept.
    Deleted,
    /// The policy erased it. Its later turns are kept.
    Policy,
    /// A rule on this device withdrew it. Its later turns are kept, and the device may upload all
    /// of it again.
    Withdrawn(DeviceId),
}

/// Takes these sessions and their descendants out of every answer. Returns those of them that had
/// not been erased before.
pub async fn create(tx: &mut TenantTx, tops: &[SessionId], cause: Cause) -> Result<Vec<SessionId>> {
    keep_parents_private(tx, tops).await?;
    if cause == Cause::Deleted {
        sqlx::query!(
            "update sessions set erased_through = null, withdrawn_on = null
             where id = any(session_tree($1))",
            tops as _,
        )
        .execute(tx.conn())
        .await?;
    }
    let erased = clear_rows(tx, tops, cause).await?;
    rookery_jobs::cancel(tx, &erased).await?;
    Ok(erased)
}

/// A parent may be private only because of what its subagent saw. It must stay private when that
/// subagent is erased.
async fn keep_parents_private(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!(
        "update sessions
         set kept_private = true, chosen_visibility = nullif(chosen_visibility, 'organization')
         where visibility = 'owner' and id = any(array(select parent_id from sessions where id = any($1)))",
        sessions as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// A device may not upload again what an earlier erasure removed, and the subagents of a deleted
/// session stay deleted whatever the cause is now.
async fn clear_rows(tx: &mut TenantTx, tops: &[SessionId], cause: Cause) -> Result<Vec<SessionId>> {
    let withdrawn_on = if let Cause::Withdrawn(device) = cause { Some(device) } else { None };
    let clear = sqlx::query_scalar!(
        "update sessions s set
             erased_at = now(), visibility = 'hidden', teams = '{}',
             name = null, title = null, intent = null, cwd = null, repo = null, recorded_repo = null,
             branches = '{}', tools = '{}', kinds = '{}', last_activity_at = null,
             parser_version = null, awaits_output = false, copied_through = 0,
             withdrawn_on = $3,
             reship_after = case when withdrawn_on = $3 then reship_after else erased_through end,
             erased_through = case when not $2 and not exists (
                 select from sessions
                 where id = s.parent_id and erased_at is not null and erased_through is null
             ) then coalesce(greatest(erased_through, (
                 select max(coalesce(last_record_at, modified_at)) from sources
                 where session_id = s.id and role = 'transcript'
             )), now()) end
         where id = any(session_tree($1)) and erased_at is null
         returning id",
        tops as _,
        cause == Cause::Deleted,
        withdrawn_on as _,
    );
    Ok(clear.fetch_all(tx.conn()).await?)
}

/// A tombstone as it is written to the object store, so that a restore can make it again. This is
/// a stored format.
#[derive(Serialize, Deserialize)]
pub struct TombstoneNote {
    #[serde(flatten)]
    pub key: SessionKey,
    /// `None` for a session of which nothing more is kept.
    erased_through: Option<Timestamp>,
    withdrawn_on: Option<Uuid>,
}

impl TombstoneNote {
    pub async fn of(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<Vec<Self>> {
        let keys = SessionKey::of(tx, sessions).await?;
        let rows = sqlx::query!(
            "select erased_through, case when reship_after is null then withdrawn_on end as withdrawn_on
             from sessions where id = any($1) order by id",
            sessions as _,
        )
        .fetch_all(tx.conn())
        .await?;
        let notes = keys.into_iter().zip(rows).map(|(key, row)| Self {
            key,
            erased_through: row.erased_through.map(|time| time.0),
            withdrawn_on: row.withdrawn_on,
        });
        Ok(notes.collect())
    }

    pub fn keeps_later_turns(&self) -> bool {
        self.erased_through.is_some()
    }

    /// Merges the note into its session's row, and returns the cause to erase that session with.
    /// Several notes on one session may be merged in any order.
    pub async fn merge_into(&self, tx: &mut TenantTx, session: SessionId) -> Result<Cause> {
        let Some(through) = self.erased_through else { return Ok(Cause::Deleted) };
        let device = sqlx::query_scalar!(
            r#"update sessions set
                   erased_through = greatest(erased_through, $2),
                   withdrawn_on = (
                       select id from devices where id = $3 and (erased_through is null or withdrawn_on = $3)
                   )
               where id = $1 and (erased_at is null or erased_through is not null)
               returning withdrawn_on as "withdrawn_on?: DeviceId""#,
            session.0,
            Time(through),
            self.withdrawn_on,
        )
        .fetch_optional(tx.conn())
        .await?;
        Ok(device.flatten().map_or(Cause::Policy, Cause::Withdrawn))
    }
}
