//! Runs one statement that belongs to no tenant's transaction.

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use sqlx::postgres::{PgQueryResult, PgRow, PgStatement, PgTypeInfo};
use sqlx::{AssertSqlSafe, Either, Execute, Executor, PgPool, Postgres, SqlStr, Transaction};

#[derive(Clone, Copy, Debug)]
pub struct OutsideTenants<'db> {
    pub(super) pool: &'db PgPool,
    /// Behind a pooler, the statement needs a transaction around it: for its role, and to be
    /// prepared and run on the same backend. A direct connection saves those round trips.
    pub(super) preamble: Option<&'db str>,
}

async fn begin(pool: &PgPool, preamble: &str) -> sqlx::Result<Transaction<'static, Postgres>> {
    let begin = format!("begin isolation level read committed; {preamble}");
    pool.begin_with(AssertSqlSafe(begin)).await
}

impl<'db> Executor<'db> for OutsideTenants<'db> {
    type Database = Postgres;

    fn fetch_many<'e, 'q: 'e, E>(
        self,
        query: E,
    ) -> BoxStream<'e, sqlx::Result<Either<PgQueryResult, PgRow>>>
    where
        'db: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let Some(preamble) = self.preamble else { return self.pool.fetch_many(query) };
        let fetch = async move {
            let mut tx = begin(self.pool, preamble).await?;
            let results: Vec<_> = tx.fetch_many(query).try_collect().await?;
            tx.commit().await?;
            Ok(stream::iter(results).map(Ok))
        };
        fetch.try_flatten_stream().boxed()
    }

    fn fetch_optional<'e, 'q: 'e, E>(self, query: E) -> BoxFuture<'e, sqlx::Result<Option<PgRow>>>
    where
        'db: 'e,
        E: 'q + Execute<'q, Postgres>,
    {
        let Some(preamble) = self.preamble else { return self.pool.fetch_optional(query) };
        let fetch = async move {
            let mut tx = begin(self.pool, preamble).await?;
            let row = tx.fetch_optional(query).await?;
            tx.commit().await.map(|()| row)
        };
        fetch.boxed()
    }

    fn prepare_with<'e>(
        self,
        sql: SqlStr,
        parameters: &'e [PgTypeInfo],
    ) -> BoxFuture<'e, sqlx::Result<PgStatement>>
    where
        'db: 'e,
    {
        self.pool.prepare_with(sql, parameters)
    }

    fn describe<'e>(self, sql: SqlStr) -> BoxFuture<'e, sqlx::Result<sqlx::Describe<Postgres>>>
    where
        'db: 'e,
    {
        self.pool.describe(sql)
    }
}
