//! A redaction as it is noted for a restore: where to look, and the hashes to look for.

use rookery_accounts::policy;
use rookery_archive::Objects;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{OrgId, SessionId, UserId};
use rookery_db::TenantTx;
use rookery_masks::fingerprints::{MaskedLine, ValuePrint};
use rookery_masks::keys::{self, Keys};
use rookery_masks::stored::{self, Prints, Row, Scope, StoredPrints};
use rookery_sessions::key::SessionKey;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::request::Order;
use crate::erase::notes;

#[derive(Serialize, Deserialize)]
pub struct Note {
    /// Where it applied the policy's.
    patterns: Option<Patterns>,
    /// `None` for every session.
    scope: Option<Vec<SessionKey>>,
    #[serde(default)]
    masks: Vec<NotedMasks>,
    /// The fingerprint of the database whose half of the key encrypted the masks.
    #[serde(default)]
    database: Option<String>,
    /// Version 0.1 noted its hashes in clear: a value's length, opening and print, and lines.
    #[serde(default, skip_serializing)]
    values: Vec<(i32, i32, [u8; 32])>,
    #[serde(default, skip_serializing)]
    lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
struct NotedMasks {
    owner: Option<Uuid>,
    session: Option<SessionKey>,
    stored: StoredPrints,
}

#[derive(Serialize, Deserialize)]
struct Patterns {
    masked: Vec<String>,
    allowed: Vec<String>,
}

#[derive(Deserialize)]
struct Line {
    owner: Uuid,
    session: Option<SessionKey>,
    frame: i32,
    print: i64,
}

impl Patterns {
    /// The restored policy may be older, and devices are about to send the text again.
    async fn add_to_policy(&self, tx: &mut TenantTx) -> Result<()> {
        let mut current = policy::hold_alone(tx).await?;
        for (list, noted) in [
            (&mut current.policy.redaction_patterns, &self.masked),
            (&mut current.policy.redaction_allowlist, &self.allowed),
        ] {
            list.retain(|it| !noted.contains(it));
            list.extend_from_slice(noted);
        }
        let document = serde_json::to_string(&current.policy).map_err(Error::internal)?;
        policy::store(tx, current.version + 1, &document).await
    }
}

impl Note {
    pub async fn of(tx: &mut TenantTx, id: Uuid, keys: &Keys) -> Result<Self> {
        let query = sqlx::query_as("select applies_patterns, scope from redactions where id = $1");
        let (applies_patterns, scope): (bool, Option<Vec<SessionId>>) =
            query.bind(id).fetch_one(tx.conn()).await?;
        let scope = match scope {
            Some(sessions) => Some(SessionKey::of(tx, &sessions).await?),
            None => None,
        };
        stored::encrypt_all(tx, keys).await?;
        let mut masks = Vec::new();
        for Row { scope, stored } in stored::of_redaction(tx, id).await? {
            let session = SessionKey::of(tx, scope.session_id.as_slice()).await?.pop();
            masks.push(NotedMasks { owner: scope.owner_id.map(|owner| owner.0), session, stored });
        }
        let policy = policy::read(tx).await?.policy;
        let patterns = applies_patterns.then_some(Patterns {
            masked: policy.redaction_patterns,
            allowed: policy.redaction_allowlist,
        });
        let database = Some(keys::database_fingerprint(tx).await?);
        Ok(Self { patterns, scope, masks, database, values: Vec::new(), lines: Vec::new() })
    }

    /// Moves the hashes of version 0.1 to `masks`.
    fn convert(&mut self, store: impl Fn(Prints) -> Result<StoredPrints>) -> Result<()> {
        let value = |(length, opening, print)| ValuePrint { length, opening, print };
        let values: Vec<_> = self.values.drain(..).map(value).collect();
        if !values.is_empty() {
            let stored = store(Prints { values, ..Prints::default() })?;
            self.masks.push(NotedMasks { owner: None, session: None, stored });
        }
        for Line { owner, session, frame, print } in self.lines.drain(..) {
            let lines = vec![MaskedLine { frame, print, part: None }];
            let stored = store(Prints { lines, ..Prints::default() })?;
            self.masks.push(NotedMasks { owner: Some(owner), session, stored });
        }
        Ok(())
    }

    /// Queues the redaction again under its own id.
    pub async fn apply(mut self, mut tx: TenantTx, id: Uuid) -> Result<()> {
        if !self.masks.is_empty()
            && self.database != Some(keys::database_fingerprint(&mut tx).await?)
        {
            return Err(Error::Damaged(format!(
                "the snapshot lacks the key of the masks in {}; restore a later snapshot, or delete the note and repeat that redaction",
                name(tx.org(), id)
            )));
        }
        self.convert(|prints| prints.unencrypted())?;
        if let Some(patterns) = &self.patterns {
            patterns.add_to_policy(&mut tx).await?;
        }
        let mut sessions = Vec::new();
        for key in self.scope.iter().flatten() {
            sessions.extend(key.row(&mut tx).await?);
        }
        let scope = self.scope.is_some().then_some(sessions.as_slice());
        let order =
            Order { scope, applies_patterns: self.patterns.is_some(), reaches_others: true };
        order.queue(&mut tx, id, None).await?;
        for NotedMasks { owner, session, stored } in self.masks {
            let session_id = match &session {
                Some(key) => key.row(&mut tx).await?,
                None => None,
            };
            if session.is_some() == session_id.is_some() {
                stored
                    .insert(&mut tx, id, Scope { owner_id: owner.map(UserId), session_id })
                    .await?;
            }
        }
        tx.commit().await
    }
}

fn name(org: OrgId, id: Uuid) -> String {
    format!("erasures/{org}/{id}.json")
}

/// Rewrites a redaction's note if it has its hashes in clear.
pub async fn encrypt_in_place(
    objects: &Objects,
    org: OrgId,
    id: Uuid,
    keys: &Keys,
    database: &str,
) -> Result<()> {
    let json = objects.store().await?.get(&name(org, id)).await?.unwrap_or_default();
    let Ok(notes::Note::Redaction(mut note)) = serde_json::from_slice(&json) else { return Ok(()) };
    if note.values.is_empty() && note.lines.is_empty() {
        return Ok(());
    }
    note.convert(|prints| prints.encrypted(keys))?;
    note.database = Some(database.into());
    notes::Note::Redaction(note).leave(objects, org, id).await
}
