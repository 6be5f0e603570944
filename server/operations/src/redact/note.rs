//! The note from which a restored database repeats a redaction: where to look, and the hashes to look
//! for. Its JSON is a stored format.

use rookery_accounts::policy;
use rookery_archive::Objects;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{OrgId, UserId};
use rookery_db::TenantTx;
use rookery_masks::fingerprints::{LineFingerprint, ValueFingerprint};
use rookery_masks::keys::{self, Keys};
use rookery_masks::redactions::{Job, NewRedaction};
use rookery_masks::stored::{self, Fingerprints, Scope, StoredFingerprints};
use rookery_sessions::key::SessionKey;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::erase::notes;

#[derive(Serialize, Deserialize)]
pub struct RedactionNote {
    /// The policy's patterns, if it applied them.
    patterns: Option<Patterns>,
    /// `None` for every session.
    scope: Option<Vec<SessionKey>>,
    #[serde(default)]
    masks: Vec<NotedMasks>,
    /// The fingerprint of the database whose half of the key encrypted the masks.
    #[serde(default)]
    database: Option<String>,
    /// Version 0.1 noted its hashes in clear: lines, and for each value its length, the hash of its
    /// prefix and its whole hash.
    #[serde(default, skip_serializing)]
    values: Vec<(i32, i32, [u8; 32])>,
    #[serde(default, skip_serializing)]
    lines: Vec<OldLine>,
}

#[derive(Serialize, Deserialize)]
struct NotedMasks {
    owner: Option<Uuid>,
    session: Option<SessionKey>,
    stored: StoredFingerprints,
}

#[derive(Serialize, Deserialize)]
struct Patterns {
    masked: Vec<String>,
    allowed: Vec<String>,
}

/// A masked line as version 0.1 noted it.
#[derive(Deserialize)]
struct OldLine {
    owner: Uuid,
    session: Option<SessionKey>,
    #[serde(rename = "frame")]
    string_length: i32,
    #[serde(rename = "print")]
    hash: i64,
}

impl Patterns {
    /// The restored policy may be older, and devices are about to send the text again.
    async fn add_to_policy(&self, tx: &mut TenantTx) -> Result<()> {
        let mut current = policy::lock_exclusive(tx).await?;
        for (list, noted) in [
            (&mut current.policy.redaction_patterns, &self.masked),
            (&mut current.policy.redaction_allowlist, &self.allowed),
        ] {
            list.retain(|pattern| !noted.contains(pattern));
            list.extend_from_slice(noted);
        }
        let document = serde_json::to_string(&current.policy).map_err(Error::internal)?;
        policy::store(tx, current.version + 1, &document).await
    }
}

impl RedactionNote {
    pub async fn of(tx: &mut TenantTx, job: &Job, keys: &Keys) -> Result<Self> {
        let scope = match &job.scope {
            Some(sessions) => Some(SessionKey::of(tx, sessions).await?),
            None => None,
        };
        stored::encrypt_all(tx, keys).await?;
        let mut masks = Vec::new();
        for (scope, stored) in stored::of_redaction(tx, job.id).await? {
            let session = SessionKey::of(tx, scope.session_id.as_slice()).await?.pop();
            masks.push(NotedMasks { owner: scope.owner_id.map(|owner| owner.0), session, stored });
        }
        let policy = policy::read(tx).await?.policy;
        let patterns = job.applies_patterns.then_some(Patterns {
            masked: policy.redaction_patterns,
            allowed: policy.redaction_allowlist,
        });
        let database = Some(keys::database_fingerprint(tx).await?);
        Ok(Self { patterns, scope, masks, database, values: Vec::new(), lines: Vec::new() })
    }

    /// Moves the hashes of version 0.1 to `masks`.
    fn convert_old_hashes(
        &mut self,
        store: impl Fn(Fingerprints) -> Result<StoredFingerprints>,
    ) -> Result<()> {
        let value = |(length, prefix_hash, hash)| ValueFingerprint { length, prefix_hash, hash };
        let values: Vec<_> = self.values.drain(..).map(value).collect();
        if !values.is_empty() {
            let stored = store(Fingerprints { values, ..Fingerprints::default() })?;
            self.masks.push(NotedMasks { owner: None, session: None, stored });
        }
        for OldLine { owner, session, string_length, hash } in self.lines.drain(..) {
            let lines = vec![LineFingerprint { string_length, hash, part: None }];
            let stored = store(Fingerprints { lines, ..Fingerprints::default() })?;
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
                notes::object_name(tx.org(), id)
            )));
        }
        self.convert_old_hashes(|fingerprints| fingerprints.unencrypted())?;
        if let Some(patterns) = &self.patterns {
            patterns.add_to_policy(&mut tx).await?;
        }
        let mut sessions = Vec::new();
        for key in self.scope.iter().flatten() {
            sessions.extend(key.row(&mut tx).await?);
        }
        let scope = self.scope.is_some().then_some(sessions.as_slice());
        let redaction =
            NewRedaction { scope, applies_patterns: self.patterns.is_some(), reaches_others: true };
        redaction.queue(&mut tx, id, None).await?;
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

/// Rewrites a redaction's note if it has its hashes in clear.
pub async fn encrypt_in_place(
    objects: &Objects,
    org: OrgId,
    id: Uuid,
    keys: &Keys,
    database: &str,
) -> Result<()> {
    let json = objects.store().await?.get(&notes::object_name(org, id)).await?.unwrap_or_default();
    let Ok(notes::Note::Redaction(mut note)) = serde_json::from_slice(&json) else { return Ok(()) };
    if note.values.is_empty() && note.lines.is_empty() {
        return Ok(());
    }
    note.convert_old_hashes(|fingerprints| fingerprints.encrypted(keys))?;
    note.database = Some(database.into());
    notes::Note::Redaction(note).write(objects, org, id).await
}
