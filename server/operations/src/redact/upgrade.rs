//! Brings what older versions stored up to date, in the background.

use rookery_accounts::audit::{Action, Actor};
use rookery_accounts::orgs;
use rookery_archive::Objects;
use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::Db;
use rookery_masks::keys::{self, Keys};
use rookery_masks::stored;
use rookery_protocol::redact;
use uuid::Uuid;

use super::note;
use crate::erase;

/// Queues a pass over the organization's history, if it was stored under older built-in rules.
/// The version and the job commit together, so it happens once among any number of servers.
pub async fn apply_newer_rules(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    let queue = sqlx::query(
        "with outdated as (
             update orgs set rules_version = $1 where id = current_org() and rules_version < $1 returning id
         )
         insert into redactions (org_id, applies_patterns, rules_version)
         select id, true, $1 from outdated returning pg_notify($2, '')::text",
    );
    let queue = queue.bind(redact::VERSION.cast_signed()).bind(erase::CHANNEL);
    if queue.execute(tx.conn()).await?.rows_affected() == 0 {
        return Ok(());
    }
    let what = format!("version {} of the built-in rules, everywhere", redact::VERSION);
    Action::Redact.by(Actor::default()).about(what).commit(tx).await
}

/// Encrypts the hashes that version 0.1 left in the database and in notes.
pub async fn encrypt_old(db: &Db, objects: &Objects) -> Result<()> {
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
    // All of them, since a restore can bring an old note back beside rows that are encrypted.
    let query = sqlx::query_scalar(
        "select id from redactions where org_id = current_org() and not applies_patterns",
    );
    let redactions: Vec<Uuid> = query.fetch_all(tx.conn()).await?;
    tx.commit().await?;
    for id in redactions {
        note::encrypt_in_place(objects, org, id, keys, &database).await?;
    }
    Ok(())
}
