//! A redaction as it is noted for a restore: where to look, and the hashes to look for.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::db::TenantTx;
use crate::erasure::notes::SessionKey;
use crate::error::{Error, Result};
use crate::ids::SessionId;
use crate::policy;

#[derive(Serialize, Deserialize)]
pub struct Note {
    /// Where it applied the policy's.
    patterns: Option<Patterns>,
    /// `None` for every session.
    scope: Option<Vec<SessionKey>>,
    /// Length, opening and print.
    values: Vec<(i32, i32, Vec<u8>)>,
    lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
struct Patterns {
    masked: Vec<String>,
    allowed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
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
    pub async fn of(tx: &mut TenantTx, id: Uuid) -> Result<Self> {
        let query = sqlx::query_as("select applies_patterns, scope from redactions where id = $1");
        let (applies_patterns, scope): (bool, Option<Vec<SessionId>>) =
            query.bind(id).fetch_one(tx.conn()).await?;
        let scope = match scope {
            Some(sessions) => Some(SessionKey::of(tx, &sessions).await?),
            None => None,
        };
        let query = sqlx::query_as(
            "select length, opening, print from value_masks where org_id = current_org() and redaction_id = $1",
        );
        let values = query.bind(id).fetch_all(tx.conn()).await?;
        let query = sqlx::query_as(
            "select owner_id, session_id, frame, print from line_masks where redaction_id = $1",
        );
        let rows: Vec<(_, Option<SessionId>, _, _)> = query.bind(id).fetch_all(tx.conn()).await?;
        let mut lines = Vec::new();
        for (owner, session, frame, print) in rows {
            let session = SessionKey::of(tx, session.as_slice()).await?.pop();
            lines.push(Line { owner, session, frame, print });
        }
        let policy = policy::read(tx).await?.policy;
        let patterns = applies_patterns.then_some(Patterns {
            masked: policy.redaction_patterns,
            allowed: policy.redaction_allowlist,
        });
        Ok(Self { patterns, scope, values, lines })
    }

    /// Queues the redaction again under its own id.
    pub async fn apply(self, mut tx: TenantTx, id: Uuid) -> Result<()> {
        if let Some(patterns) = &self.patterns {
            patterns.add_to_policy(&mut tx).await?;
        }
        let mut sessions = Vec::new();
        for key in self.scope.iter().flatten() {
            sessions.extend(key.row(&mut tx).await?);
        }
        let scope = self.scope.is_some().then_some(sessions.as_slice());
        super::request::queue(&mut tx, id, None, scope, self.patterns.is_some()).await?;
        for (length, opening, print) in self.values {
            let store = sqlx::query(
                "insert into value_masks (redaction_id, length, opening, print) values ($1, $2, $3, $4)",
            );
            store.bind(id).bind(length).bind(opening).bind(print).execute(tx.conn()).await?;
        }
        for Line { owner, session: key, frame, print } in self.lines {
            let session = match &key {
                Some(key) => key.row(&mut tx).await?,
                None => None,
            };
            if key.is_some() && session.is_none() {
                continue;
            }
            let store = sqlx::query(
                "insert into line_masks (redaction_id, owner_id, session_id, frame, print)
                 select $1, id, $3, $4, $5 from users where id = $2",
            );
            let store = store.bind(id).bind(owner).bind(session);
            store.bind(frame).bind(print).execute(tx.conn()).await?;
        }
        tx.commit().await
    }
}
