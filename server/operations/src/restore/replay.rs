//! Brings a restored database's access up to date from the access record.

use rookery_accounts::{policy, restore};
use rookery_archive::Objects;
use rookery_backup::access::notes::AccessRecord;
use rookery_backup::access::replay::{self, RecordedRows};
use rookery_backup::access::{keys, record};
use rookery_common::error::Result;
use rookery_db::{Db, TenantTx, instance_backup};
use rookery_sessions::visibility;

/// Returns how many changes it applied. It can be run again after an interruption.
pub async fn run(db: &Db, objects: &Objects) -> Result<u64> {
    let record = AccessRecord::open(db, objects.store().await?).await?;
    if record.is_empty().await? {
        // A later restore of an older snapshot must not take the new notes for a complete record.
        instance_backup::replace_record_key(db).await?;
    }
    keys::restore(db, &record).await?;
    let mut applied = 0;
    for pending in replay::pending(db).await? {
        let recorded = RecordedRows::read(&record, &pending).await?;
        apply(db.begin(pending.org).await?, &recorded).await?;
        applied += recorded.change_count();
    }
    Ok(applied)
}

async fn apply(mut tx: TenantTx, recorded: &RecordedRows) -> Result<()> {
    policy::lock_exclusive(&mut tx).await?;
    // A backup that is not encrypted lacks the secret, so it is needed even if it has not changed.
    if let Some(provider) = recorded.unchanged_row("oidc_providers") {
        restore::fill_in_client_secret(&mut tx, provider).await?;
    }
    restore::free_device_names(&mut tx, &recorded.changed_ids("devices")).await?;
    let are_all_written = recorded.write_changes(&mut tx).await?;

    // What is derived from those rows has to be worked out again.
    let policy = policy::read(&mut tx).await?.policy;
    rookery_bus::review(&mut tx, policy.approve_messages_floor, None).await?;
    visibility::recompute(&mut tx, &policy, None).await?;

    let is_closed =
        restore::finish_replay(&mut tx, recorded.is_complete && are_all_written).await?;
    record::queue_provider(&mut tx).await?;
    if is_closed {
        restore::end_short_lived_access(&mut tx).await?;
    }
    tx.commit().await
}
