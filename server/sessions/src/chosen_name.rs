//! Stores the name that a session has chosen, by which other agents can write to it.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::TenantTx;
use rookery_protocol::Code;

/// Only one session on a device has a given name. A session that has ended gives its name up, but a
/// running one makes this fail, and the caller must then not commit.
pub async fn assign(
    tx: &mut TenantTx,
    session: SessionId,
    device: Option<DeviceId>,
    name: &str,
) -> Result<()> {
    let holders_are_live = sqlx::query_scalar!(
        r#"update sessions s set name = null
           where name = $1 and id <> $2
           and coalesce((select device_id from presences where session_id = s.id), device_id) = $3
           returning exists (
               select from presences where session_id = s.id and presence <> 'ended' and expires_at > now()
           ) as "is_live!""#,
        name,
        session.0,
        device as _,
    )
    .fetch_all(tx.conn())
    .await?;
    if holders_are_live.contains(&true) {
        let detail = format!("a live session on this device is called `{name}`");
        return Err(Code::Conflict.because(detail, "choose another name").into());
    }
    sqlx::query!("update sessions set name = $1 where id = $2", name, session.0)
        .execute(tx.conn())
        .await?;
    Ok(())
}
