//! Sessions that turned out to be part of another.
//!
//! Earlier versions stored each file of a reverted Codex thread as a session of its own. Once such
//! a part has been joined to its thread, its row is a tombstone that says where its messages are.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, UserId, short_session_id};
use rookery_db::TenantTx;

use crate::after_erasure::ErasureMarks;

/// The session to which a part belongs.
pub struct Thread {
    pub id: SessionId,
    pub erasure: ErasureMarks,
    /// It is in another trust group, which must not come to see the part.
    pub is_locked: bool,
}

/// Finds the part's thread, or gives it a row like the part's. Returns `None` if the part is erased.
pub async fn thread(tx: &mut TenantTx, part: SessionId, native_id: &str) -> Result<Option<Thread>> {
    let row = sqlx::query!(
        r#"insert into sessions (native_id, short_id, owner_id, agent, within, device_id,
               visibility, teams, chosen_visibility, chosen_teams)
           select $2, $3, owner_id, agent, within, device_id,
               visibility, teams, chosen_visibility, chosen_teams
           from sessions where id = $1 and erased_at is null
           on conflict (native_id, owner_id, agent, within) do update set agent = excluded.agent
           returning id, erased_at, erased_through, withdrawn_on as "withdrawn_on?: DeviceId", reship_after,
               trust_group <> (select trust_group from sessions where id = $1) as "is_locked!""#,
        part.0,
        native_id,
        short_session_id()?,
    )
    .fetch_optional(tx.conn())
    .await?;
    Ok(row.map(|row| Thread {
        id: row.id,
        erasure: ErasureMarks {
            erased_at: row.erased_at,
            erased_through: row.erased_through,
            withdrawn_on: row.withdrawn_on,
            reship_after: row.reship_after,
        },
        is_locked: row.is_locked,
    }))
}

/// Gives the thread all that restricts the part, so that nobody comes to see more of either.
/// `offset` is what must be added to the part's message numbers.
pub async fn join(
    tx: &mut TenantTx,
    part: SessionId,
    thread: SessionId,
    offset: u32,
) -> Result<()> {
    sqlx::query!(
        "with part as (update sessions set joined_to = $2, joined_offset = $3 where id = $1 returning *)
         update sessions s set
             kept_private = s.kept_private or part.kept_private,
             private_while_unplaced = s.private_while_unplaced or part.private_while_unplaced,
             own_rule_on = coalesce(s.own_rule_on, part.own_rule_on),
             strayed_on = coalesce(s.strayed_on, part.strayed_on),
             erased_through = case when part.withdrawn_on is null
                 then greatest(s.erased_through, part.erased_through) else s.erased_through end,
             chosen_visibility = case
                 when part.chosen_visibility = 'owner' then 'owner'
                 when part.visibility = 'organization' then s.chosen_visibility
                 when s.visibility = 'organization' then part.chosen_visibility
                 when (s.visibility, s.teams) = (part.visibility, part.teams) then s.chosen_visibility
                 else 'owner' end,
             chosen_teams = case when s.visibility = 'organization'
                 then part.chosen_teams else s.chosen_teams end
         from part where s.id = $2",
        part.0,
        thread.0,
        offset.cast_signed(),
    )
    .execute(tx.conn())
    .await?;
    sqlx::query!(
        "with entered as (
             update places set is_named = false where session_id = $2 and directory in (
                 select directory from places where session_id = $1 and not is_named
             )
         ), moved as (
             update places set session_id = $2 where session_id = $1
             and directory not in (select directory from places where session_id = $2)
         )
         insert into named_paths as known (session_id, paths, searched, is_complete)
         select $2, paths, searched, is_complete from named_paths where session_id = $1
         on conflict (session_id) do update set
             paths = known.paths || excluded.paths,
             searched = known.searched || excluded.searched,
             is_complete = known.is_complete and excluded.is_complete",
        part.0,
        thread.0,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// A part that was erased before it could be joined. Its file must go on meeting that erasure.
pub async fn erased_part(
    tx: &mut TenantTx,
    owner: UserId,
    rollout_id: &str,
) -> Result<Option<SessionId>> {
    let query = sqlx::query_scalar!(
        "select id from sessions
         where native_id = $1 and owner_id = $2 and agent = 'codex' and within = ''
         and joined_to is null and erased_at is not null",
        rollout_id,
        owner.0,
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// The session into which the part with this name was joined, if the caller may see it.
pub(crate) async fn resolve(
    tx: &mut TenantTx,
    caller: &Caller,
    name: &str,
) -> Result<Option<SessionId>> {
    let query = sqlx::query_scalar!(
        "select s.id from sessions part join sessions s on s.id = part.joined_to
         where part.org_id = current_org() and (part.short_id = $2 or part.native_id = $2)
         and part.joined_offset is not null
         and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
         order by s.id limit 1",
        caller.viewer.group.0,
        name.to_lowercase(),
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// The number that the message `NAME/number` has in `session`, to which that name has led.
pub async fn message_number(
    tx: &mut TenantTx,
    session: SessionId,
    name: &str,
    number: u32,
) -> Result<u32> {
    let query = sqlx::query_scalar!(
        "select joined_offset from sessions where joined_to = $1 and $2 in (short_id, native_id)",
        session.0,
        rookery_db::without_nul(name).trim().to_lowercase(),
    );
    let offset = query.fetch_optional(tx.conn()).await?.flatten().unwrap_or(0);
    Ok(number.saturating_add(offset.cast_unsigned()))
}
