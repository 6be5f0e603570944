//! Limits guessing at passwords and tokens. The counts are in PostgreSQL, so they bind all servers.

use std::net::IpAddr;

use rookery_protocol::Code;

use crate::db::Db;
use crate::error::{Error, Result};

/// What is counted against: `burst` failures at once, and then one each `seconds`.
pub struct Budget {
    key: [u8; 32],
    burst: f64,
    seconds: f64,
}

impl Budget {
    pub fn of_address(address: IpAddr) -> Self {
        // One machine is given a whole /64.
        let network = match address {
            IpAddr::V4(address) => address.octets().to_vec(),
            IpAddr::V6(address) => address.octets()[..8].to_vec(),
        };
        Self { key: blake3::derive_key("address", &network), burst: 30.0, seconds: 6.0 }
    }

    /// Whether or not there is such an account, so that the limit does not tell.
    pub fn of_account(org: &str, email: &str) -> Self {
        let name = format!("{} {}", org.trim(), email.trim()).to_lowercase();
        Self { key: blake3::derive_key("account", name.as_bytes()), burst: 10.0, seconds: 30.0 }
    }

    /// Refuses, and spends nothing, when it is used up.
    pub(super) async fn charge(&self, db: &Db) -> Result<()> {
        let spend = sqlx::query(
            "insert into throttles as t values ($1, now() + make_interval(secs => $2))
             on conflict (key) do update set clear_at = greatest(t.clear_at, now()) + make_interval(secs => $2)
             where t.clear_at <= now() + make_interval(secs => $2 * ($3 - 1))",
        );
        let spent = spend
            .bind(self.key)
            .bind(self.seconds)
            .bind(self.burst)
            .execute(db.outside_tenants())
            .await?
            .rows_affected();
        if spent == 0 {
            return Err(Code::RateLimited
                .because("there have been too many failed attempts", "wait half a minute")
                .into());
        }
        Ok(())
    }

    pub(super) async fn refund(&self, db: &Db) -> Result<()> {
        let refund = sqlx::query(
            "update throttles set clear_at = clear_at - make_interval(secs => $2) where key = $1",
        );
        refund.bind(self.key).bind(self.seconds).execute(db.outside_tenants()).await?;
        Ok(())
    }
}

/// An attempt is paid for first, so that many at once cannot get ahead of the count, and refunded
/// unless it proves to be a wrong guess.
pub async fn guarded<T>(
    db: &Db,
    budgets: &[Budget],
    attempt: impl Future<Output = Result<T>>,
) -> Result<T> {
    for budget in budgets {
        budget.charge(db).await?;
    }
    let outcome = attempt.await;
    if !matches!(&outcome, Err(Error::Refused(problem)) if problem.code == Code::Unauthorized) {
        for budget in budgets {
            budget.refund(db).await?;
        }
    }
    outcome
}

pub async fn forget_old(db: &Db) -> Result<()> {
    sqlx::query("delete from throttles where clear_at < now()")
        .execute(db.outside_tenants())
        .await?;
    Ok(())
}
