//! The session that stands for a flow, so that a flow is listed, shared and erased like any session.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::flow::calls::Workspace;

/// Records where a new flow is worked on, and returns the short id of its session.
pub async fn set_workspace(
    tx: &mut TenantTx,
    record: SessionId,
    workspace: &Workspace,
) -> Result<String> {
    let location = &workspace.place;
    let short_id = sqlx::query_scalar!(
        "update sessions set cwd = $2, recorded_repo = $3, kept_private = $4
         where id = $1 returning short_id",
        record.0,
        location.directory,
        location.remote.as_deref().or(location.checkout.as_deref()),
        workspace.private,
    )
    .fetch_one(tx.conn())
    .await?;
    Ok(short_id)
}
