//! Claiming a job, and the ways that a claim ends.

use std::time::Duration;

use rookery_common::error::Result;
use rookery_common::ids::{OrgId, SessionId, SourceId};
use rookery_db::{Db, TenantTx, storable};
use rookery_limits::priority::Priority;
use uuid::Uuid;

use crate::{CHANNEL, MAX_ATTEMPTS};

/// How long a lease outlives a server that hangs. One that dies frees its leases at once.
const TERM_SECONDS: f64 = 60.0;
const MAX_BACKOFF: Duration = Duration::from_secs(3600);

/// The key of the advisory lock that a server holds for as long as it lives.
#[derive(Clone, Copy, sqlx::Type)]
#[sqlx(transparent)]
pub struct Holder(pub i64);

impl Holder {
    /// Behind a pooler a server can hold no such lock, so its leases are free only once they run out.
    pub const UNLOCKED: Self = Self(0);
}

#[derive(Debug, sqlx::FromRow)]
pub struct Lease {
    #[sqlx(rename = "session_id")]
    pub session: SessionId,
    #[sqlx(rename = "org_id")]
    pub org: OrgId,
    pub priority: Priority,
    /// Start over from the archive.
    pub rebuild: bool,
    pub suspect: bool,
    #[sqlx(rename = "lease")]
    pub token: Uuid,
    requests: i64,
    attempts: i32,
}

impl Lease {
    /// The most urgent job; among equals, of the organization next after `last_served`.
    ///
    /// The attempt is counted now, so that a job which kills the process runs out of them too.
    pub async fn claim(db: &Db, holder: Holder, last_served: OrgId) -> Result<Option<Self>> {
        let claim = sqlx::query_as(
            "with heads as (
                 select j.session_id, j.priority, o.id <= $2 as had_turn, o.id
                 from orgs o cross join lateral (
                     select session_id, priority from jobs
                     where org_id = o.id and lease is null and quarantined_at is null and run_at <= now()
                     order by priority, run_at limit 1 for update skip locked
                 ) j
             )
             update jobs set lease = gen_random_uuid(), lease_holder = $1, attempts = attempts + 1,
                 lease_until = now() + make_interval(secs => $3)
             where session_id = (select session_id from heads order by priority, had_turn, id limit 1)
             returning session_id, org_id, priority, rebuild_request is not null as rebuild,
                 suspect, lease, requests, attempts",
        );
        let claim = claim.bind(holder).bind(last_served).bind(TERM_SECONDS);
        Ok(claim.fetch_optional(db.outside_tenants()).await?)
    }

    /// Ends the job in the transaction that holds its results. False if the lease was lost, in
    /// which case those results must not commit.
    pub async fn complete(&self, tx: &mut TenantTx, more_to_do: bool) -> Result<bool> {
        let held = sqlx::query_scalar(
            "select requests from jobs where session_id = $1 and lease = $2 for update",
        );
        let requests: Option<i64> =
            held.bind(self.session).bind(self.token).fetch_optional(tx.conn()).await?;
        let end = match requests {
            None => return Ok(false),
            Some(requests) if requests == self.requests && !more_to_do => {
                sqlx::query("delete from jobs where session_id = $1").bind(self.session)
            }
            // Progress was made: the count starts again, and the job goes to the back of its line.
            Some(_) => sqlx::query(
                "with again as (
                     update jobs set lease = null, attempts = 0, suspect = false, failure = null,
                         run_at = now(), rebuild_request = nullif(greatest(rebuild_request, $2), $2)
                     where session_id = $1
                 )
                 select pg_notify($3, '')",
            )
            .bind(self.session)
            .bind(self.requests)
            .bind(CHANNEL),
        };
        end.execute(tx.conn()).await?;
        Ok(true)
    }

    /// Backs off, or quarantines after the last attempt. Returns the wait before the next.
    pub async fn fail(
        &self,
        db: &Db,
        reason: &str,
        source: Option<SourceId>,
        first_wait: Duration,
    ) -> Result<Duration> {
        let doubled = first_wait.saturating_mul(1 << self.attempts.saturating_sub(1).clamp(0, 20));
        // Spread out, so that jobs which failed together do not all return together.
        let jitter = 0.9 + f64::from(self.token.as_bytes()[0]) / 1275.0;
        let wait = doubled.min(MAX_BACKOFF).mul_f64(jitter);
        sqlx::query(
            "update jobs set lease = null, failure = $3, failed_source_id = $4,
                 run_at = now() + make_interval(secs => $5),
                 quarantined_at = case when attempts >= $6 then now() end
             where session_id = $1 and lease = $2",
        )
        .bind(self.session)
        .bind(self.token)
        .bind(storable(reason))
        .bind(source)
        .bind(wait.as_secs_f64())
        .bind(MAX_ATTEMPTS)
        .execute(db.outside_tenants())
        .await?;
        Ok(wait)
    }

    /// Gives the job back uncounted: an outage or a shutdown says nothing against it.
    pub async fn refund(&self, db: &Db, wait: Duration) -> Result<()> {
        sqlx::query(
            "update jobs set lease = null, attempts = attempts - 1,
                 run_at = now() + make_interval(secs => $3)
             where session_id = $1 and lease = $2",
        )
        .bind(self.session)
        .bind(self.token)
        .bind(wait.as_secs_f64())
        .execute(db.outside_tenants())
        .await?;
        Ok(())
    }
}

pub async fn renew(db: &Db, tokens: &[Uuid]) -> Result<()> {
    let renew = sqlx::query(
        "update jobs set lease_until = now() + make_interval(secs => $2)
         where lease is not null and lease = any($1)",
    );
    renew.bind(tokens).bind(TERM_SECONDS).execute(db.outside_tenants()).await?;
    Ok(())
}

/// Frees the jobs of other servers that died or hang. Any of those jobs may have been the cause.
pub async fn reclaim(db: &Db, own: Holder) -> Result<u64> {
    let reclaim = sqlx::query(
        "update jobs set lease = null, suspect = true, failed_source_id = null,
             failure = 'the server stopped while parsing it',
             quarantined_at = case when attempts >= $2 then now() end
         where case when lease is null then false
                    when lease_until < now() then true
                    else lease_holder not in ($1, $3) and pg_try_advisory_xact_lock(lease_holder) end
         and lease is not null",
    );
    let reclaim = reclaim.bind(own).bind(MAX_ATTEMPTS).bind(Holder::UNLOCKED);
    Ok(reclaim.execute(db.outside_tenants()).await?.rows_affected())
}
