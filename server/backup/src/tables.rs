//! The database's rows, out to a backup and back. It asks the catalog, and so knows any schema.

use std::collections::HashSet;

use futures_util::TryStreamExt;
use rookery_common::error::Result;
use sqlx::{AssertSqlSafe, PgConnection};

use crate::backup_store::BackupStore;
use crate::snapshot::{Snapshot, Table, count_rows};

const PART_BYTES: usize = 8 * 1024 * 1024;

/// Rookery's tables among whatever else the schema holds: the tenants', and these.
const OURS: &str = "c.relnamespace = current_schema()::regnamespace and c.relkind = 'r'
    and (exists (select from pg_policy where polrelid = c.oid and polname = 'tenant')
         or c.relname in ('instance', 'acme', 'orgs', 'deleted_orgs', 'jobs', 'erasures', 'redactions'))";

/// Whoever has a copy of a backup must not be able to sign in with it. These keys and short-lived
/// states are never in one.
const NEVER_SAVED: &[&str] = &[
    "credentials.unlock_code",
    "form_submissions",
    "oidc_trials",
    "oidc_unverified",
    "instance.token_key",
    "oidc_attempts",
    "oidc_terminals",
];
/// With these, one could pose as the server, to its devices or to a provider.
const SAVED_ONLY_ENCRYPTED: &[&str] = &[
    "acme",
    "instance.certificate",
    "instance.certificate_key",
    "instance.former_signing_key",
    "instance.signing_key",
    "oidc_providers.client_secret",
];

pub async fn dump(
    connection: &mut PgConnection,
    shelf: &BackupStore,
    held: &HashSet<String>,
) -> Result<Vec<Table>> {
    let list = format!(
        "select relname::text, array(select attname::text from pg_attribute
             where attrelid = c.oid and attnum > 0 and not attisdropped and attgenerated = '' order by attnum)
         from pg_class c where {OURS} order by 1"
    );
    let listed: Vec<(String, Vec<String>)> =
        sqlx::query_as(AssertSqlSafe(list)).fetch_all(&mut *connection).await?;
    // Before it is migrated, a database signs its tokens with `signing_key`.
    let has_token_key =
        listed.iter().flat_map(|(_, columns)| columns).any(|column| column == "token_key");
    let is_saved = |name: &str| {
        let is_token_key = name == "instance.signing_key" && !has_token_key;
        !NEVER_SAVED.contains(&name)
            && !is_token_key
            && (shelf.is_encrypted() || !SAVED_ONLY_ENCRYPTED.contains(&name))
    };
    let mut tables = Vec::new();
    for (name, mut columns) in listed.into_iter().filter(|(name, _)| is_saved(name)) {
        columns.retain(|column| is_saved(&format!("{name}.{column}")));
        let mut table = Table { name, columns, parts: Vec::new(), rows: None };
        let mut count = 0;
        let copy =
            format!("copy (select {} from {}) to stdout", table.column_list(), quoted(&table.name));
        let mut rows = connection.copy_out_raw(&copy).await?;
        let mut pending = Vec::new();
        while let Some(row) = rows.try_next().await? {
            count += count_rows(&row);
            pending.extend_from_slice(&row);
            if pending.len() >= PART_BYTES {
                table.parts.push(shelf.put_part(&pending, held).await?);
                pending.clear();
            }
        }
        if !pending.is_empty() {
            table.parts.push(shelf.put_part(&pending, held).await?);
        }
        tables.push(Table { rows: Some(count), ..table });
    }
    Ok(tables)
}

pub async fn sequences(connection: &mut PgConnection) -> Result<Vec<(String, i64)>> {
    let query = sqlx::query_as(
        "select sequencename::text, last_value from pg_sequences
         where schemaname = current_schema() and last_value is not null",
    );
    Ok(query.fetch_all(connection).await?)
}

/// `COPY` cannot pass row-level security, tables refer to each other in circles, and triggers must
/// not fire again. So all three are lifted inside the caller's transaction, and then put back.
pub async fn load(tx: &mut PgConnection, shelf: &BackupStore, snapshot: &Snapshot) -> Result<()> {
    let obstacles = format!(
        "select format('alter table %I no force row level security', relname),
                format('alter table %I force row level security', relname), 1
         from pg_class c where {OURS} and relforcerowsecurity
         union all select format('alter table %I disable trigger user', relname),
                format('alter table %I enable trigger user', relname), 2
         from pg_class c where {OURS}
         union all select format('alter table %I drop constraint %I', relname, conname),
                format('alter table %I add constraint %I %s', relname, conname, pg_get_constraintdef(k.oid)), 3
         from pg_class c join pg_constraint k on conrelid = c.oid and contype = 'f' where {OURS}
         order by 3"
    );
    let obstacles: Vec<(String, String, i32)> =
        sqlx::query_as(AssertSqlSafe(obstacles)).fetch_all(&mut *tx).await?;
    for (lift, ..) in &obstacles {
        run(tx, lift).await?;
    }
    for table in &snapshot.tables {
        let name = quoted(&table.name);
        run(tx, &format!("delete from {name}")).await?;
        let copy = format!("copy {name} ({}) from stdin", table.column_list());
        for part in &table.parts {
            let rows = shelf.needed_part(part).await?;
            let mut copying = tx.copy_in_raw(&copy).await?;
            copying.send(rows).await?;
            copying.finish().await?;
        }
        run(tx, &format!("analyze {name}")).await?;
    }
    for (_, put_back, _) in obstacles.iter().rev() {
        run(tx, put_back).await?;
    }
    for (name, last) in &snapshot.sequences {
        let set = sqlx::query("select setval(to_regclass($1), $2)");
        set.bind(quoted(name)).bind(last).execute(&mut *tx).await?;
    }
    Ok(())
}

async fn run(tx: &mut PgConnection, statement: &str) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(tx).await?;
    Ok(())
}

impl Table {
    fn column_list(&self) -> String {
        self.columns.iter().map(|column| quoted(column)).collect::<Vec<_>>().join(", ")
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
