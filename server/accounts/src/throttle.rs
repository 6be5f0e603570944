//! Limits guessing at passwords and tokens. The counts are in PostgreSQL, so they bind all servers.

use std::net::IpAddr;

use rookery_common::error::{Error, Result};
use rookery_common::ids::UserId;
use rookery_db::Db;
use rookery_protocol::Code;

/// An allowance of failed attempts: `burst` at once, and then one every `seconds`.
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

    /// Returns the budgets for a login from an unknown client. One address runs out long before the
    /// account does, and neither reveals whether the account exists.
    pub(super) fn of_unknown_client(address: Self, org: &str, email: &str) -> Vec<Self> {
        let name = format!("{} {}", org.trim(), email.trim()).to_lowercase();
        let account = blake3::derive_key("account", name.as_bytes());
        let pair = blake3::derive_key("account at address", &[account, address.key].concat());
        vec![
            address,
            Self { key: pair, burst: 10.0, seconds: 180.0 },
            Self { key: account, burst: 60.0, seconds: 30.0 },
        ]
    }

    /// For a device, browser or login that the server knows by `id`. Nobody else can use it up.
    pub(super) fn of_known_client(user: UserId, id: &[u8]) -> Self {
        let key = blake3::derive_key("known", &[user.0.as_bytes(), id].concat());
        Self { key, burst: 10.0, seconds: 30.0 }
    }

    /// Returns the one budget of all clients outside the password's trust group. They share it
    /// because an admin can create any number of them.
    pub(super) fn of_unconfirmed(user: UserId) -> Self {
        Self::of_known_client(user, &[])
    }

    /// Counts one attempt, or refuses it when the budget is used up.
    pub(super) async fn charge(&self, db: &Db) -> Result<()> {
        let charged = sqlx::query!(
            "insert into throttles as t values ($1, now() + make_interval(secs => $2))
             on conflict (key) do update
             set clear_at = greatest(t.clear_at, now()) + make_interval(secs => $2)
             where t.clear_at <= now() + make_interval(secs => $2 * ($3::float8 - 1))",
            &self.key[..],
            self.seconds,
            self.burst,
        )
        .execute(db.outside_tenants())
        .await?;
        if charged.rows_affected() == 0 {
            let hint = format!(
                "wait {} seconds, or use a device or browser that you have used before",
                self.seconds
            );
            return Err(Code::RateLimited
                .because("there have been too many failed attempts", hint)
                .into());
        }
        Ok(())
    }

    pub(super) async fn refund(&self, db: &Db) -> Result<()> {
        sqlx::query!(
            "update throttles set clear_at = clear_at - make_interval(secs => $2) where key = $1",
            &self.key[..],
            self.seconds,
        )
        .execute(db.outside_tenants())
        .await?;
        Ok(())
    }
}

/// Runs an attempt against the budgets. It is charged first, so that concurrent attempts cannot
/// outrun the count, and refunded unless it was a wrong guess.
pub async fn throttled<T>(
    db: &Db,
    budgets: &[Budget],
    attempt: impl Future<Output = Result<T>>,
) -> Result<T> {
    let mut charged = 0;
    let outcome = async {
        for budget in budgets {
            budget.charge(db).await?;
            charged += 1;
        }
        attempt.await
    };
    let outcome = outcome.await;
    if !matches!(&outcome, Err(Error::Refused(problem)) if problem.code == Code::Unauthorized) {
        for budget in &budgets[..charged] {
            budget.refund(db).await?;
        }
    }
    outcome
}

pub async fn delete_expired(db: &Db) -> Result<()> {
    sqlx::query!("delete from throttles where clear_at < now()")
        .execute(db.outside_tenants())
        .await?;
    Ok(())
}
