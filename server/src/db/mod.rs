//! PostgreSQL. The pool is private, so no query can reach content without naming its tenant.

mod cluster;
pub mod copy;
mod programs;
pub mod schema;
mod time;

use std::time::Duration;

use rookery_protocol::Code;
use sqlx::postgres::{PgConnectOptions, PgListener, PgPoolOptions};
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool, Postgres, Transaction};

pub use cluster::Cluster;
pub use time::Time;

use crate::error::Result;
use crate::ids::OrgId;

/// How a server's connections show in `pg_stat_activity`.
pub const APPLICATION: &str = "rookery";

#[derive(Clone)]
pub struct Db(PgPool);

/// Sees one organization's rows. Rolls back when dropped.
pub struct TenantTx {
    org: OrgId,
    inner: Transaction<'static, Postgres>,
}

impl Db {
    /// Connects, and brings the schema up to date.
    pub async fn open(options: PgConnectOptions) -> Result<Self> {
        let options = unprivileged(options).await?;
        let mut connection = across_tenants(&options).await?;
        schema::migrate(&mut connection, None).await?;
        connection.close().await?;
        let options = options.application_name(APPLICATION).options([
            ("jit", "off"),
            // Every query goes by an index. A plan is made once for a connection, so one that was
            // made while a table was small must not read all of it.
            ("plan_cache_mode", "force_generic_plan"),
            ("enable_seqscan", "off"),
            ("enable_hashjoin", "off"),
            ("enable_mergejoin", "off"),
            ("client_min_messages", "warning"),
            ("max_parallel_workers_per_gather", "0"),
        ]);
        let cores = std::thread::available_parallelism().map_or(1, usize::from) as u32;
        Ok(Self::pool(options, (4 * cores).clamp(12, 24)))
    }

    /// The same database, through connections of its own.
    pub fn with_own_pool(&self, connections: u32) -> Self {
        Self::pool(PgConnectOptions::clone(&self.0.connect_options()), connections)
    }

    fn pool(options: PgConnectOptions, connections: u32) -> Self {
        let pool = PgPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(Duration::from_secs(5))
            // A ping costs a round trip, which a busy connection has just shown to be needless.
            .test_before_acquire(false)
            .before_acquire(|connection, use_so_far| {
                Box::pin(async move {
                    Ok(use_so_far.idle_for.as_secs() < 1 || connection.ping().await.is_ok())
                })
            });
        Self(pool.connect_lazy_with(options))
    }

    pub async fn begin(&self, org: OrgId) -> Result<TenantTx> {
        self.begin_as(org, "read committed").await
    }

    /// A transaction whose statements all see the same moment.
    pub async fn snapshot(&self, org: OrgId) -> Result<TenantTx> {
        self.begin_as(org, "repeatable read read only").await
    }

    async fn begin_as(&self, org: OrgId, mode: &'static str) -> Result<TenantTx> {
        // `local`, so that the connection's next user cannot inherit it. A UUID needs no escaping.
        let begin = format!("begin isolation level {mode}; set local rookery.org = '{org}'");
        Ok(TenantTx { org, inner: self.0.begin_with(AssertSqlSafe(begin)).await? })
    }

    /// For the tables that stand outside tenants. Every other table looks empty through it.
    pub fn outside_tenants(&self) -> impl sqlx::Executor<'_, Database = Postgres> {
        &self.0
    }

    pub async fn listener(&self) -> Result<PgListener> {
        let mut listener = PgListener::connect_with(&self.with_own_pool(1).0).await?;
        listener.eager_reconnect(false);
        Ok(listener)
    }

    pub async fn close(&self) {
        self.0.close().await;
    }
}

impl TenantTx {
    pub fn org(&self) -> OrgId {
        self.org
    }

    pub fn conn(&mut self) -> &mut PgConnection {
        &mut self.inner
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.inner.commit().await?)
    }
}

/// Row-level security does not bind a superuser, so one is used only to set up a role that it binds.
async fn unprivileged(options: PgConnectOptions) -> Result<PgConnectOptions> {
    let mut connection = PgConnection::connect_with(&options).await?;
    let (superuser, bypasses, encoding): (bool, bool, String) = sqlx::query_as(
        "select rolsuper, rolbypassrls, current_setting('server_encoding')
         from pg_roles where rolname = current_user",
    )
    .fetch_one(&mut connection)
    .await?;
    let unfit = |detail: &str, hint| Err(Code::BadConfiguration.because(detail, hint).into());
    if connection.server_version_num().is_some_and(|version| version < 150_000) {
        return unfit("this PostgreSQL is older than 15", "use PostgreSQL 15 or later");
    }
    if encoding != "UTF8" {
        return unfit("the database is not in UTF-8", "create it with `encoding 'UTF8'`");
    }
    if bypasses && !superuser {
        return unfit("the database role bypasses row-level security", "make it `nobypassrls`");
    }
    if !superuser {
        return Ok(options);
    }
    sqlx::raw_sql(include_str!("tenant_role.sql")).execute(&mut connection).await?;
    Ok(options.options([("role", "rookery_tenant")]))
}

/// For backups and restores: a connection that sees every tenant, to a schema left as it is.
pub async fn maintenance(options: PgConnectOptions) -> Result<PgConnection> {
    across_tenants(&unprivileged(options).await?).await
}

async fn across_tenants(options: &PgConnectOptions) -> Result<PgConnection> {
    let settings = [("rookery.maintenance", "on"), ("client_min_messages", "warning")];
    Ok(PgConnection::connect_with(&options.clone().options(settings)).await?)
}

/// PostgreSQL's `text` refuses NUL, which transcripts and queries may hold.
pub fn storable(text: &str) -> String {
    text.replace('\0', "\u{fffd}")
}
