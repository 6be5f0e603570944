//! Stores an organization's policy, locks it, and waits for it to change.

pub mod validate;

use std::sync::Arc;
use std::time::Duration;

use rookery_common::error::{Error, Result};
use rookery_common::hub::Hub;
use rookery_common::ids::OrgId;
use rookery_db::{Db, TenantTx};
use rookery_protocol::policy::CurrentPolicy;
use tokio_util::sync::CancellationToken;

pub use self::validate::initial;

/// `NOTIFY` channel: the policy of the organization in the payload has changed.
pub const CHANNEL: &str = "rookery_policy";

/// Returns the policy, which then cannot change until this transaction ends. Call this before
/// locking any session's row.
pub async fn lock_shared(tx: &mut TenantTx) -> Result<CurrentPolicy> {
    // An advisory lock queues fairly, so a stream of uploads cannot keep a change waiting.
    let query = sqlx::query_as!(
        Row,
        r#"select version as "version!", document as "document!" from hold_policy()"#,
    );
    parse(query.fetch_optional(tx.conn()).await?)
}

/// Locks the policy exclusively. This waits for every transaction that holds it, and keeps out new
/// ones.
pub async fn lock_exclusive(tx: &mut TenantTx) -> Result<CurrentPolicy> {
    sqlx::query!("select pg_advisory_xact_lock(1, hashtext(current_org()::text))")
        .execute(tx.conn())
        .await?;
    read(tx).await
}

pub async fn read(tx: &mut TenantTx) -> Result<CurrentPolicy> {
    let query =
        sqlx::query_as!(Row, "select version, document from policies where org_id = current_org()");
    parse(query.fetch_optional(tx.conn()).await?)
}

/// Saves the policy and notifies every server. The transaction must hold the exclusive lock.
pub async fn store(tx: &mut TenantTx, version: u64, document: &str) -> Result<()> {
    sqlx::query!(
        "insert into policies (version, document) values ($1, $2)
         on conflict (org_id) do update set version = $1, document = $2
         returning pg_notify($3, org_id::text)",
        version.cast_signed(),
        document,
        CHANNEL,
    )
    .fetch_one(tx.conn())
    .await?;
    Ok(())
}

struct Row {
    version: i64,
    document: String,
}

/// An organization without a row has the default policy.
fn parse(row: Option<Row>) -> Result<CurrentPolicy> {
    let Row { version, document } =
        row.unwrap_or_else(|| Row { version: 0, document: "{}".into() });
    let policy = serde_json::from_str(&document)
        .map_err(|error| Error::Damaged(format!("the policy: {error}")))?;
    Ok(CurrentPolicy { version: version.cast_unsigned(), policy })
}

/// Answers as soon as the version differs from `known`, or after `timeout`.
pub async fn wait_for_change(
    watcher: &Watcher,
    org: OrgId,
    known: Option<u64>,
    timeout: Duration,
) -> Result<CurrentPolicy> {
    let mut changes = watcher.hub.subscribe(org.0);
    let deadline = tokio::time::Instant::now() + timeout;
    loop {
        let current = read(&mut watcher.db.begin(org).await?).await?;
        let changed = watcher
            .stopping
            .run_until_cancelled(tokio::time::timeout_at(deadline, changes.changed()));
        if Some(current.version) != known || !matches!(changed.await, Some(Ok(_))) {
            return Ok(current);
        }
    }
}

/// What a request needs in order to wait for a change of policy.
#[derive(Clone)]
pub struct Watcher {
    pub db: Db,
    pub hub: Arc<Hub>,
    pub stopping: CancellationToken,
}
