//! A redaction as it is noted for a restore: where to look, and the hashes to look for.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::db::TenantTx;
use crate::erasure::notes::SessionKey;
use crate::error::Result;
use crate::ids::SessionId;

#[derive(Serialize, Deserialize)]
pub struct Note {
    applies_patterns: bool,
    /// `None` for every session.
    scope: Option<Vec<SessionKey>>,
    /// Length, opening and print.
    values: Vec<(i32, i32, Vec<u8>)>,
    lines: Vec<Line>,
}

#[derive(Serialize, Deserialize)]
struct Line {
    owner: Uuid,
    session: Option<SessionKey>,
    frame: i32,
    print: i64,
}

impl Note {
    pub async fn of(tx: &mut TenantTx, id: Uuid) -> Result<Self> {
        let query = sqlx::query_as("select applies_patterns, scope from redactions where id = $1");
        let (applies_patterns, scope): (_, Option<Vec<SessionId>>) =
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
        Ok(Self { applies_patterns, scope, values, lines })
    }

    /// Queues the redaction again under its own id.
    pub async fn apply(self, mut tx: TenantTx, id: Uuid) -> Result<()> {
        let mut sessions = Vec::new();
        for key in self.scope.iter().flatten() {
            sessions.extend(key.row(&mut tx).await?);
        }
        let scope = self.scope.is_some().then_some(sessions.as_slice());
        super::request::queue(&mut tx, id, None, scope, self.applies_patterns).await?;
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
