//! Locks a session's row for an upload, and stores what the upload says about its privacy.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId};
use rookery_db::TenantTx;

use crate::after_erasure::ErasureMarks;

/// The reasons that an append gives to restrict its session.
pub struct Restrictions {
    pub is_private: bool,
    /// A rule of the owner's own made it private, and not the organization's policy.
    pub is_private_by_own_rule: bool,
    /// It has named no directory yet, and the policy makes such sessions private.
    pub is_private_while_unplaced: bool,
    /// It names a path that may not be uploaded, so the device will upload no more of it.
    pub names_denied_path: bool,
    /// It ran on another machine, where the device's folders mean nothing.
    pub ran_elsewhere: bool,
}

pub struct LockedSession {
    /// The row was there before this transaction.
    pub existed_before: bool,
    /// The organization's count of redactions, read along with the row to save a round trip.
    pub mask_counter: i64,
    pub erasure: ErasureMarks,
}

/// A restriction that is new cancels the owner's earlier choice to share the session.
pub async fn lock(
    tx: &mut TenantTx,
    session: SessionId,
    device: DeviceId,
    restrictions: Restrictions,
) -> Result<LockedSession> {
    let row = sqlx::query!(
        r#"update sessions s set
               kept_private = kept_private or $2,
               own_rule_on = case when $4 then $3 else own_rule_on end,
               strayed_on = case when $5 then $3 else nullif(strayed_on, $3) end,
               chosen_visibility = case
                   when chosen_visibility = 'owner' then chosen_visibility
                   when not ($2 and not kept_private or $4 and own_rule_on is null or $5)
                       then chosen_visibility end,
               private_while_unplaced = private_while_unplaced or $7,
               ran_elsewhere = ran_elsewhere or $6
           where id = $1
           returning stamp > 0 or created_at < now() as "existed_before!",
               erased_at, erased_through, withdrawn_on as "withdrawn_on?: DeviceId", reship_after,
               (select mask_counter from orgs where id = s.org_id) as "mask_counter!""#,
        session.0,
        restrictions.is_private,
        device.0,
        restrictions.is_private_by_own_rule,
        restrictions.names_denied_path,
        restrictions.ran_elsewhere,
        restrictions.is_private_while_unplaced,
    )
    .fetch_one(tx.conn())
    .await?;
    Ok(LockedSession {
        existed_before: row.existed_before,
        mask_counter: row.mask_counter,
        erasure: ErasureMarks {
            erased_at: row.erased_at,
            erased_through: row.erased_through,
            withdrawn_on: row.withdrawn_on,
            reship_after: row.reship_after,
        },
    })
}
