//! Brings what older versions stored up to date, in the background.

use rookery_accounts::audit::{Action, Actor};
use rookery_accounts::orgs;
use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;
use rookery_masks::keys::{self, Keys};
use rookery_masks::{redactions, stored};
use rookery_protocol::redact;

use super::note;

/// Queues a pass over the organization's history, if it was stored under older built-in rules.
pub async fn apply_newer_rules(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    if !redactions::queue_if_rules_are_newer(&mut tx).await? {
        return Ok(());
    }
    let what = format!("version {} of the built-in rules, everywhere", redact::VERSION);
    Action::Redact.by(Actor::default()).about(what).commit(tx).await
}

/// Encrypts the hashes that version 0.1 left in the database and in notes.
pub async fn encrypt_old_masks(db: &Db, objects: &Objects) -> Result<()> {
    let keys = keys::load(db, objects).await?;
    let mut outcome = Ok(());
    for org in orgs::all(db).await? {
        outcome = encrypt_old_of(db, objects, org, keys).await.and(outcome);
    }
    outcome
}

async fn encrypt_old_of(db: &Db, objects: &Objects, org: OrgId, keys: &Keys) -> Result<()> {
    let mut tx = db.begin(org).await?;
    stored::encrypt_all(&mut tx, keys).await?;
    let database = keys::database_fingerprint(&mut tx).await?;
    // Every note is checked, since a restore can bring an old note back beside rows that are encrypted.
    let redactions = redactions::with_fingerprints(&mut tx).await?;
    tx.commit().await?;
    for id in redactions {
        note::encrypt_in_place(objects, org, id, keys, &database).await?;
    }
    Ok(())
}
