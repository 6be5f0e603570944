//! Makes a tombstone again in a database that was restored from before the erasure.

use rookery_archive::sources;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_sessions::tombstone::{self, TombstoneNote};

/// Returns the sessions that this newly erased.
pub async fn replay(tx: &mut TenantTx, note: TombstoneNote) -> Result<Vec<SessionId>> {
    let Some(session) = note.key.row(tx).await? else { return Ok(Vec::new()) };
    let cause = note.merge_into(tx, session).await?;
    if note.keeps_later_turns() {
        // Devices go back to their positions in the backup, so they send erased records again.
        sources::expect_erased_records(tx, session).await?;
    }
    tombstone::create(tx, &[session], cause).await
}
