//! Updates sessions when a team is deleted, or when their device moves to another trust group.
//!
//! The transaction must hold the policy's exclusive lock, so that no upload runs meanwhile.

use rookery_common::error::Result;
use rookery_common::ids::TrustGroupId;
use rookery_db::TenantTx;

/// Stops sharing any session with the team.
pub async fn remove_team(tx: &mut TenantTx, team: &str) -> Result<()> {
    sqlx::query!(
        "update sessions
         set teams = array_remove(teams, $1), chosen_teams = array_remove(chosen_teams, $1)
         where org_id = current_org() and $1 = any(teams || chosen_teams)",
        team,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Moves the sessions of `old_group` whose devices are no longer in that group.
pub async fn follow_moved_devices(
    tx: &mut TenantTx,
    old_group: TrustGroupId,
    new_group: TrustGroupId,
) -> Result<()> {
    sqlx::query!(
        "update sessions set trust_group = $2
         where org_id = current_org() and trust_group = $1
         and device_id not in (select id from devices where trust_group = $1)",
        old_group.0,
        new_group.0,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
