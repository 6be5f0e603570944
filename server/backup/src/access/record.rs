//! Moves the changes that triggers have queued into the object store.

use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::{Db, Time};
use serde_json::Value;

use super::notes::{Note, Record};
use super::tables::TABLES;

const MAX_NOTES: usize = 32;

/// When it returns, every change that the organization had committed is in the record.
pub async fn flush(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let record = Record::open(db, objects.store().await?).await?;
    let mut tx = db.begin(org).await?;
    // One at a time, so that a later time means a later state.
    let lock = sqlx::query("select pg_advisory_xact_lock(7, hashtext(current_org()::text))");
    lock.execute(tx.conn()).await?;
    // Until the record has been replayed, the database is older than it is.
    let take = sqlx::query_as(
        "with taken as (
             delete from access_changes where org_id = current_org()
             and (select replay_since from orgs where id = current_org()) is null returning table_name, key
         )
         select distinct * from taken",
    );
    let changes: Vec<(String, Value)> = take.fetch_all(tx.conn()).await?;
    if changes.is_empty() {
        return Ok(());
    }
    // Later than each of those commits, and never earlier than the last note.
    let now = sqlx::query_scalar(
        "select greatest(clock_timestamp(), access_recorded_at + interval '1 microsecond') from orgs where id = current_org()",
    );
    let Time(recorded_at) = now.fetch_one(tx.conn()).await?;
    let mut entries = Vec::new();
    for table in TABLES {
        let own = changes.iter().filter(|(name, _)| name == table.name);
        let keys: Vec<&Value> = own.map(|(_, key)| key).collect();
        if !keys.is_empty() {
            entries.extend(table.read(&mut tx, &keys, recorded_at).await?);
        }
    }
    record.add(org, &Note { recorded_at, entries }).await?;
    let advance = sqlx::query("update orgs set access_recorded_at = $1 where id = current_org()");
    advance.bind(Time(recorded_at)).execute(tx.conn()).await?;
    tx.commit().await
}

/// Every organization's. One that fails does not hold up the others.
pub async fn flush_all(db: &Db, objects: &Objects) -> Result<()> {
    let waiting = sqlx::query_scalar("select orgs_with_access_changes()");
    let mut outcome = Ok(());
    for org in waiting.fetch_all(db.outside_tenants()).await? {
        outcome = outcome.and(flush(db, objects, org).await);
    }
    outcome
}

/// Replaces many notes by one, which keeps only the latest state of each row.
pub async fn compact(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let record = Record::open(db, objects.store().await?).await?;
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

/// For an organization that has been deleted.
pub async fn forget(db: &Db, objects: &Objects, org: OrgId) -> Result<()> {
    let record = Record::open(db, objects.store().await?).await?;
    for name in record.names(org).await? {
        record.delete(&name).await?;
    }
    Ok(())
}
