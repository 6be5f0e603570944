//! Storage quotas. Uploads under way at the same moment can overshoot by one request each.

use std::sync::atomic::{AtomicU64, Ordering};

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::TenantTx;
use rookery_protocol::policy::Policy;
use rookery_protocol::{Code, Problem, text};

/// What one request may still store.
pub struct RemainingQuota {
    left: AtomicU64,
    /// The tighter quota, and whose it is.
    quota: (u64, &'static str),
}

impl RemainingQuota {
    pub async fn of(tx: &mut TenantTx, policy: &Policy, user: UserId) -> Result<Self> {
        let mut by_org = 0i64;
        let mut by_user = 0i64;
        if policy.org_quota_bytes.or(policy.user_quota_bytes).is_some() {
            let used = sqlx::query!(
                r#"select coalesce(sum(stored_bytes), 0) as "by_org!",
                       coalesce(sum(stored_bytes) filter (where d.user_id = $1), 0) as "by_user!"
                   from devices d
                   join sources f on f.device_id = d.id
                   join chunks c on c.source_id = f.id
                   where d.org_id = current_org()"#,
                user.0,
            )
            .fetch_one(tx.conn())
            .await?;
            by_org = used.by_org;
            by_user = used.by_user;
        }
        let limits = [
            (policy.org_quota_bytes, by_org, "the organization's"),
            (policy.user_quota_bytes, by_user, "your"),
        ];
        let limits = limits.into_iter().filter_map(|(quota, used, whose)| {
            Some((quota?.saturating_sub(used.cast_unsigned()), (quota?, whose)))
        });
        let (left, quota) = limits.min().unwrap_or((u64::MAX, (u64::MAX, "")));
        Ok(Self { left: left.into(), quota })
    }

    pub fn spend(&self, bytes: usize) -> Result<(), Problem> {
        let spent = self.left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| {
            left.checked_sub(bytes as u64)
        });
        spent.map(drop).map_err(|_| {
            Code::QuotaExceeded.because(
                format!("it would exceed {} storage quota of {}", self.quota.1, text::size(self.quota.0)),
                "delete sessions, or ask an admin to raise the quota; the next sync then carries on",
            )
        })
    }
}
