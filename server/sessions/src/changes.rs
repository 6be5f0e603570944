//! How indexes learn which sessions have changed.
//!
//! Every change to a session raises its organization's counter and stamps the session with it. An
//! index records the counter that it has reached, and catches up from there.

use rookery_accounts::change_counter;
pub use rookery_accounts::change_counter::{CHANNEL, start_new_epoch};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_index::Progress;
use uuid::Uuid;

/// The progress of an index that has taken in every change.
pub async fn head(tx: &mut TenantTx) -> Result<Progress> {
    let query = sqlx::query!("select epoch, counter from orgs where id = current_org()");
    let org = query.fetch_one(tx.conn()).await?;
    Ok(progress(org.epoch, org.counter))
}

pub fn progress(epoch: Uuid, counter: i64) -> Progress {
    Progress { epoch: epoch.as_u128(), counter: counter.cast_unsigned() }
}

/// Records a change. The organization's row stays locked until the commit.
pub async fn stamp(tx: &mut TenantTx, session: SessionId) -> Result<()> {
    let stamp = change_counter::increment(tx).await?;
    sqlx::query!("update sessions set stamp = $2 where id = $1", session.0, stamp)
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// Makes every index drop from its files the text that has been removed from these sessions, which
/// must have been stamped, and from their subagents, which may show the same files. Returns
/// the counter at which that is due.
pub async fn request_purge(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<i64> {
    let counter = change_counter::request_purge(tx).await?;
    sqlx::query!(
        "update sessions set purge_counter = $2 where id = any(session_tree($1))",
        sessions as _,
        counter
    )
    .execute(tx.conn())
    .await?;
    Ok(counter)
}
