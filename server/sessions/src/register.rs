//! Creates a session's row and records its directories, when an upload or a hook first reports them.

use std::collections::HashSet;

use rookery_accounts::Device;
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, short_session_id};
use rookery_db::TenantTx;
use rookery_protocol::Agent;
use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::sync::WorkingDirectory;

use crate::repos::queue;

/// Finds or creates the session. It tries again if another request has just created it, or if the
/// new short id is taken.
pub async fn session(
    tx: &mut TenantTx,
    device: Device,
    agent: Agent,
    native_id: &str,
    within: Option<&str>,
) -> Result<SessionId> {
    loop {
        let session = sqlx::query_scalar!(
            r#"with found as (
                   select id from sessions
                   where native_id = $1 and owner_id = $2 and agent = $3 and within = $4
               ), added as (
                   insert into sessions (native_id, owner_id, agent, within, device_id, short_id)
                   select $1, $2, $3, $4, $5, $6 where not exists (select from found)
                   on conflict do nothing returning id
               )
               select id as "id!: SessionId" from found union all select id from added"#,
            native_id,
            device.owner.0,
            agent as _,
            within.unwrap_or_default(),
            device.id.0,
            short_session_id()?,
        );
        if let Some(session) = session.fetch_optional(tx.conn()).await? {
            return Ok(session);
        }
    }
}

pub fn is_storable(text: &str, max_bytes: usize) -> bool {
    !text.is_empty() && text.len() <= max_bytes && !text.contains('\0')
}

pub fn are_storable(places: &[WorkingDirectory]) -> bool {
    places.iter().all(|place| {
        let WorkingDirectory { directory, resolved, worktree, checkout, remote, real_remote } =
            place;
        [resolved, worktree, checkout, remote, real_remote]
            .into_iter()
            .flatten()
            .chain([directory])
            .all(|path| is_storable(path, MAX_PATH_BYTES))
    })
}

/// Records directories in which the session ran. A known directory only has its missing values
/// filled in, because a device cannot tell the repository of a folder that was deleted since.
pub async fn add_directories(
    tx: &mut TenantTx,
    session: SessionId,
    places: &[WorkingDirectory],
) -> Result<()> {
    add_places(tx, session, places, false).await
}

/// Records directories in which the session's tool calls named a path.
pub async fn add_named_directories(
    tx: &mut TenantTx,
    session: SessionId,
    places: &[WorkingDirectory],
) -> Result<()> {
    add_places(tx, session, places, true).await
}

async fn add_places(
    tx: &mut TenantTx,
    session: SessionId,
    places: &[WorkingDirectory],
    is_named: bool,
) -> Result<()> {
    let mut seen = HashSet::new();
    let places: Vec<_> = places.iter().filter(|place| seen.insert(&place.directory)).collect();
    if places.is_empty() {
        return Ok(());
    }
    let stored = sqlx::query!(
        "insert into places
             (session_id, is_named, directory, worktree, checkout, remote, resolved, real_remote, repo)
         select $1, $7, *, case when not $7 then coalesce(real_remote, remote, checkout) end
         from unnest($2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $8::text[])
             given (directory, worktree, checkout, remote, resolved, real_remote)
         on conflict (session_id, directory) do update set
             worktree = coalesce(places.worktree, excluded.worktree),
             checkout = coalesce(places.checkout, excluded.checkout),
             remote = coalesce(places.remote, excluded.remote),
             real_remote = case when places.remote is null or places.remote = excluded.remote
                 then coalesce(places.real_remote, excluded.real_remote) else places.real_remote end,
             is_named = places.is_named and $7
         where (places.is_named and not $7)
            or (places.checkout is null and excluded.checkout is not null)
            or (places.remote is null and excluded.remote is not null)
            or (places.remote is not distinct from excluded.remote
                and places.real_remote is null and excluded.real_remote is not null)",
        session.0,
        places.iter().map(|place| place.directory.as_str()).collect::<Vec<_>>() as _,
        places.iter().map(|place| place.worktree.as_deref()).collect::<Vec<_>>() as _,
        places.iter().map(|place| place.checkout.as_deref()).collect::<Vec<_>>() as _,
        places.iter().map(|place| place.remote.as_deref()).collect::<Vec<_>>() as _,
        places.iter().map(|place| place.resolved.as_deref()).collect::<Vec<_>>() as _,
        is_named,
        places.iter().map(|place| place.real_remote.as_deref()).collect::<Vec<_>>() as _,
    )
    .execute(tx.conn())
    .await?;
    if stored.rows_affected() > 0 && !is_named {
        queue::add_session(tx, session).await?;
    }
    Ok(())
}
