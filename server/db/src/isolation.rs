//! Checks at start-up that row-level security applies to this server, both inside a tenant's
//! transaction and outside one.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_protocol::Code;
use sqlx::PgExecutor;
use uuid::Uuid;

use crate::Db;

pub async fn check(db: &Db) -> Result<()> {
    let mut tx = db.begin(OrgId(Uuid::nil())).await?;
    let mut exposed = exposed_tables(tx.conn()).await?;
    drop(tx);
    if exposed.is_empty() {
        exposed = exposed_tables(db.outside_tenants()).await?;
    }
    if exposed.is_empty() {
        return Ok(());
    }
    let detail =
        format!("row-level security does not keep organizations apart in: {}", exposed.join(", "));
    let hint = "enable and force row-level security on those tables, drop any policy that was \
                added to them, and make the database role `nosuperuser nobypassrls`";
    Err(Code::BadConfiguration.because(detail, hint).into())
}

/// Lists the tenants' tables that a statement on this executor could read across organizations.
async fn exposed_tables(executor: impl PgExecutor<'_>) -> Result<Vec<String>> {
    let tables = sqlx::query_scalar!(
        r#"select relname::text as "name!" from pg_class c
           where relnamespace = current_schema()::regnamespace
           and exists (select from pg_policy where polrelid = c.oid and polname in ('tenant', 'maintenance'))
           and (not row_security_active(c.oid) or exists (
               select from pg_policy
               where polrelid = c.oid and polpermissive and polname not in ('tenant', 'maintenance')
               and exists (select from unnest(polroles) granted
                           where case when granted = 0 then true else pg_has_role(granted, 'usage') end)))
           union select 'users' where exists (select from users)
           order by 1"#,
    );
    Ok(tables.fetch_all(executor).await?)
}
