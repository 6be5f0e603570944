//! A transaction that sees one organization's rows.

use std::cell::Cell;

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use sqlx::{AssertSqlSafe, PgConnection, Postgres, Row, Transaction};
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;

tokio::task_local! {
    static ACCESS_CHANGED: Cell<Option<OrgId>>;
}

/// Runs `work`, and also returns the organization in which it committed a change of access.
pub async fn watch_access<T>(work: impl Future<Output = T>) -> (T, Option<OrgId>) {
    ACCESS_CHANGED
        .scope(Cell::new(None), async { (work.await, ACCESS_CHANGED.with(Cell::get)) })
        .await
}

/// Sees one organization's rows. Rolls back when dropped.
pub struct TenantTx {
    org: OrgId,
    /// `None` only while it is being dropped.
    inner: Option<Transaction<'static, Postgres>>,
    share: Option<OwnedSemaphorePermit>,
}

impl TenantTx {
    pub(super) fn new(
        org: OrgId,
        inner: Transaction<'static, Postgres>,
        share: Option<OwnedSemaphorePermit>,
    ) -> Self {
        Self { org, inner: Some(inner), share }
    }

    pub fn org(&self) -> OrgId {
        self.org
    }

    pub fn conn(&mut self) -> &mut PgConnection {
        self.inner.as_mut().expect("a transaction is open until it is dropped")
    }

    pub async fn commit(self) -> Result<()> {
        self.commit_with("").await
    }

    /// Does not wait for the disk, so a crash of PostgreSQL may undo it. It is for work that would
    /// then simply be done again.
    pub async fn commit_without_flush(self) -> Result<()> {
        self.commit_with("set local synchronous_commit = off;").await
    }

    async fn commit_with(mut self, settings: &'static str) -> Result<()> {
        // Reading the triggers' flag this way costs no round trip. sqlx cannot be told of the
        // commit, so an empty transaction is chained on for it to roll back.
        let commit = sqlx::raw_sql(AssertSqlSafe(format!(
            "select current_setting('rookery.access_changed', true) is not distinct from 'on';
             {settings} commit and chain"
        )));
        if commit.fetch_one(self.conn()).await?.try_get(0)? {
            let _ = ACCESS_CHANGED.try_with(|changed| changed.set(Some(self.org)));
        }
        self.inner = None;
        Ok(())
    }
}

impl Drop for TenantTx {
    /// A statement whose client has gone may still be waiting for a lock. Until it ends, its
    /// connection counts against its organization.
    fn drop(&mut self) {
        if let Some((inner, share)) = self.inner.take().zip(self.share.take())
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn(async move {
                let _ = inner.rollback().await;
                drop(share);
            });
        }
    }
}
