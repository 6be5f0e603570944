//! Moves the changes that triggers have queued into the object store.

use rookery_accounts::restore;
use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::{Db, TenantTx, Time};
use serde_json::Value;

use super::notes::{AccessRecord, Note};
use super::tables::TABLES;

/// An organization with more notes than this has them merged into one.
const MAX_NOTES: usize = 32;

/// When it returns, every change that the organization had committed is in the record.
pub async fn flush(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let record = AccessRecord::open(db, objects.store().await?).await?;
    let mut tx = db.begin(org).await?;
    // Flushes run one at a time, so that a note with a later time holds a later state.
    sqlx::query!("select pg_advisory_xact_lock(7, hashtext(current_org()::text))")
        .execute(tx.conn())
        .await?;
    // A restored database is older than the record until its replay, so nothing is taken before that.
    let changes = sqlx::query!(
        r#"with taken as (
               delete from access_changes
               where org_id = current_org()
                 and (select replay_since from orgs where id = current_org()) is null
               returning table_name, key
           )
           select distinct table_name as "table!", key as "key!" from taken"#
    )
    .fetch_all(tx.conn())
    .await?;
    if changes.is_empty() {
        return Ok(());
    }
    // This time is later than the commit of each change, and later than the last note.
    let Time(recorded_at) = sqlx::query_scalar!(
        r#"select greatest(clock_timestamp(), access_recorded_at + interval '1 microsecond') as "now!"
           from orgs
           where id = current_org()"#
    )
    .fetch_one(tx.conn())
    .await?;
    let mut entries = Vec::new();
    for table in TABLES {
        let own = changes.iter().filter(|change| change.table == table.name);
        let keys: Vec<&Value> = own.map(|change| &change.key).collect();
        if !keys.is_empty() {
            entries.extend(table.read(&mut tx, &keys, recorded_at).await?);
        }
    }
    record.add(org, &Note { recorded_at, entries }).await?;
    restore::mark_access_recorded(&mut tx, Time(recorded_at)).await?;
    tx.commit().await
}

/// Flushes every organization that has changes. One that fails does not hold up the others.
pub async fn flush_all(db: &Db, objects: &Objects) -> Result<()> {
    let waiting = sqlx::query_scalar!(r#"select orgs_with_access_changes() as "org!: OrgId""#);
    let mut outcome = Ok(());
    for org in waiting.fetch_all(db.outside_tenants()).await? {
        outcome = outcome.and(flush(db, objects, org).await);
    }
    outcome
}

/// Replaces many notes by one, which keeps only the latest state of each row.
pub async fn compact(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let record = AccessRecord::open(db, objects.store().await?).await?;
    let names = record.names(org).await?;
    if names.len() <= MAX_NOTES {
        return Ok(());
    }
    let merged = record.merge(&names).await?;
    // Another server is doing the same, or a note is damaged, which a restore must find out.
    if merged.has_gaps {
        return Ok(());
    }
    record.add(org, &merged.note).await?;
    for name in names {
        record.delete(&name).await?;
    }
    Ok(())
}

/// Queues the sign-in provider as if it had changed. A backup that is not encrypted lacks its client
/// secret, so even a new record must hold that row.
pub async fn queue_provider(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!(
        "insert into access_changes (table_name, key)
         values ('oidc_providers', jsonb_build_object('org_id', current_org()))"
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Deletes the notes of an organization that has been deleted.
pub async fn delete_all(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let record = AccessRecord::open(db, objects.store().await?).await?;
    for name in record.names(org).await? {
        record.delete(&name).await?;
    }
    Ok(())
}
