//! Brings a restored database's access up to date from the record.

use jiff::Timestamp;
use rookery_accounts::policy;
use rookery_archive::Objects;
use rookery_backup::access::keys;
use rookery_backup::access::notes::{Entry, Record};
use rookery_backup::access::tables::TABLES;
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, random};
use rookery_db::{Db, TenantTx, Time};
use rookery_sessions::visibility;
use sqlx::{Connection, PgConnection};

/// The schema's version from which on changes are recorded.
const FIRST_RECORDED_SCHEMA: i64 = 8;

/// Nobody can tell which of these were ended since, and each is easy to get again.
const END_SHORT_LIVED_ACCESS: &str = "
    update credentials set expires_at = now() where org_id = current_org() and device_id is null and expires_at > now();
    update invites set expires_at = now() where org_id = current_org() and expires_at > now();
    update users set reset_hash = null where org_id = current_org() and reset_hash is not null";

/// In the transaction that loads a snapshot, so that no server can start between the two.
pub async fn demand(tx: &mut PgConnection, made_at: Timestamp, schema: i64) -> Result<()> {
    let demand = sqlx::query(
        "update orgs set replay_since = $1, reviewer_id = null,
             review_since = coalesce(review_since, case when $2 then $1 end)",
    );
    demand.bind(Time(made_at)).bind(schema < FIRST_RECORDED_SCHEMA).execute(tx).await?;
    Ok(())
}

/// Returns how many changes it applied. It can be run again after it was cut off.
pub async fn run(db: &Db, objects: &Objects) -> Result<u64> {
    let record = Record::open(db, objects.store().await?).await?;
    if record.is_empty().await? {
        // What is recorded from here on says nothing of the time since an older snapshot.
        let start_anew = sqlx::query("update instance set record_key = $1").bind(random::<32>()?);
        start_anew.execute(db.outside_tenants()).await?;
    }
    keys::restore(db, &record).await?;
    let due = sqlx::query_as(
        "select id, replay_since, access_recorded_at from orgs where replay_since is not null",
    );
    let due: Vec<(OrgId, Time, Option<Time>)> = due.fetch_all(db.outside_tenants()).await?;
    let mut applied = 0;
    for (org, Time(since), last_note) in due {
        let names = record.names(org).await?;
        let merged = record.merge(&names).await?;
        let is_whole = !names.is_empty()
            && !merged.has_gaps
            && last_note.is_none_or(|Time(last)| last <= merged.note.recorded_at);
        let (later, earlier): (Vec<Entry>, Vec<Entry>) =
            merged.note.entries.into_iter().partition(|entry| entry.recorded_at > since);
        let mut tx = db.begin(org).await?;
        policy::hold_alone(&mut tx).await?;
        restore_client_secret(&mut tx, &earlier).await?;
        let all_fit = write(&mut tx, &later).await?;
        finish(tx, is_whole && all_fit).await?;
        applied += later.len() as u64;
    }
    Ok(applied)
}

/// A plain backup leaves it out, so it comes from the record even if it has not changed.
async fn restore_client_secret(tx: &mut TenantTx, entries: &[Entry]) -> Result<()> {
    let provider = entries.iter().find(|entry| entry.table == "oidc_providers");
    let restore = sqlx::query(
        "update oidc_providers set client_secret = $1 ->> 'client_secret'
         where org_id = current_org() and client_secret is null and issuer = $1 ->> 'issuer' and client_id = $1 ->> 'client_id'",
    );
    restore.bind(provider.and_then(|entry| entry.rows.first())).execute(tx.conn()).await?;
    Ok(())
}

async fn finish(mut tx: TenantTx, is_whole: bool) -> Result<()> {
    let policy = policy::read(&mut tx).await?.policy;
    rookery_bus::review(&mut tx, policy.approve_messages_floor, None).await?;
    visibility::apply(&mut tx, &policy, None).await?;
    // The record goes on from the provider, as it starts.
    let finish = sqlx::query_scalar(
        "with queued as (
             insert into access_changes (table_name, key) values ('oidc_providers', jsonb_build_object('org_id', current_org()))
         )
         update orgs set review_since = coalesce(review_since, case when not $1 then replay_since end), replay_since = null
         where id = current_org() returning review_since is not null",
    );
    if finish.bind(is_whole).fetch_one(tx.conn()).await? {
        sqlx::raw_sql(END_SHORT_LIVED_ACCESS).execute(tx.conn()).await?;
    }
    tx.commit().await
}

/// False if an entry does not fit the database, as when one that it refers to is missing.
async fn write(tx: &mut TenantTx, entries: &[Entry]) -> Result<bool> {
    // Devices may have swapped names, which are unique.
    let devices = entries.iter().filter(|entry| entry.table == "devices");
    let devices: Vec<&str> = devices.filter_map(|entry| entry.key["id"].as_str()).collect();
    let unname = sqlx::query("update devices set name = id::text where id = any($1::uuid[])");
    unname.bind(devices).execute(tx.conn()).await?;

    let mut all_fit = true;
    for table in TABLES {
        let columns = table.writable_columns(tx).await?;
        let mut own: Vec<&Entry> =
            entries.iter().filter(|entry| entry.table == table.name).collect();
        // Deletions come first, since they free what is unique.
        own.sort_by_key(|entry| (!entry.rows.is_empty(), entry.recorded_at));
        for entry in own {
            let Some(key) = table.locate(tx, entry).await? else { continue };
            let mut savepoint = tx.conn().begin().await?;
            match table.write(&mut savepoint, &columns, &key, &entry.rows).await {
                Err(sqlx::Error::Database(error)) if error.constraint().is_some() => {
                    all_fit = false;
                    savepoint.rollback().await?;
                }
                written => {
                    written?;
                    savepoint.commit().await?;
                }
            }
        }
    }
    Ok(all_fit)
}
