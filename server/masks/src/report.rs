//! What a redaction found, as far as the caller may read it.
//!
//! An admin's redaction also masks sessions that the admin cannot read. If the answer showed any
//! trace of that, it would confirm guesses at their contents.

use std::collections::HashMap;

use rookery_accounts::Caller;
use rookery_accounts::audit::Reads;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use rookery_protocol::masking::{Reader, Redaction, RedactionState};
use rookery_sessions::visible::select_visible;
use uuid::Uuid;

#[derive(sqlx::FromRow)]
pub struct Find {
    pub session_id: SessionId,
    pub places: i64,
    /// Files that are damaged, and so were not checked.
    pub unreadable: i64,
}

impl Find {
    pub fn none_in(session: SessionId) -> Self {
        Self { session_id: session, places: 0, unreadable: 0 }
    }

    pub async fn record(&self, tx: &mut TenantTx, redaction: Uuid) -> Result<()> {
        let insert = sqlx::query(
            "insert into redaction_finds (redaction_id, session_id, places, unreadable)
             values ($1, $2, $3, $4)",
        );
        let insert = insert.bind(redaction).bind(self.session_id);
        insert.bind(self.places).bind(self.unreadable).execute(tx.conn()).await?;
        Ok(())
    }
}

/// The short ids of those among the sessions that the caller can read.
pub async fn readable(
    tx: &mut TenantTx,
    caller: &Caller,
    sessions: &[SessionId],
) -> Result<HashMap<SessionId, String>> {
    let mut sql = select_visible("select s.id, s.short_id from sessions s", caller);
    sql.push("and s.id = any(").push_bind(sessions).push(")");
    Ok(sql.build_query_as().fetch_all(tx.conn()).await?.into_iter().collect())
}

#[derive(sqlx::FromRow)]
struct Progress {
    #[sqlx(try_from = "String")]
    state: RedactionState,
    counter: i64,
    /// It is the caller's, and reaches only their own sessions.
    is_own: bool,
}

/// For whoever asked for it, or an admin. `purged` is the counter up to which this server's index
/// holds no removed text.
pub async fn state(
    db: &Db,
    reads: &Reads,
    purged: u64,
    caller: &Caller,
    id: &str,
) -> Result<Redaction> {
    let missing =
        || Code::NotFound.because("there is no such redaction", "use the id that `redact` gave");
    let id: Uuid = id.trim().parse().map_err(|_| missing())?;
    let is_admin = caller.clone().admin().is_ok();
    reads.flush(db).await?;
    let mut tx = db.snapshot(caller.org).await?;
    let query = sqlx::query_as(
        "select state, counter, requested_by is not distinct from $2 and not reaches_others as is_own
         from redactions where id = $1 and org_id = current_org() and (requested_by = $2 or $3)",
    );
    let query = query.bind(id).bind(caller.user).bind(is_admin);
    let progress: Progress = query.fetch_optional(tx.conn()).await?.ok_or_else(missing)?;
    let is_purged = purged >= progress.counter.cast_unsigned();
    let state = match progress.state {
        RedactionState::Index if is_purged => RedactionState::Done,
        state if progress.is_own => state,
        // Only a redaction that has found something stays in the later states.
        _ => RedactionState::Archive,
    };

    let query = sqlx::query_as("select * from redaction_finds where redaction_id = $1");
    let mut finds: Vec<Find> = query.bind(id).fetch_all(tx.conn()).await?;
    let sessions: Vec<SessionId> = finds.iter().map(|find| find.session_id).collect();
    let names = readable(&mut tx, caller, &sessions).await?;
    finds.retain(|find| names.contains_key(&find.session_id));
    let masked = finds.iter().filter(|find| find.places > 0);
    let mut sessions: Vec<SessionId> = masked.map(|find| find.session_id).collect();
    sessions.sort_unstable();
    sessions.dedup();
    Ok(Redaction {
        id,
        state,
        masks: finds.iter().map(|find| find.places.cast_unsigned()).sum(),
        unreadable: finds.iter().map(|find| find.unreadable.cast_unsigned()).sum(),
        readers: if is_admin { Some(readers(&mut tx, id, &sessions).await?) } else { None },
        sessions: sessions.iter().filter_map(|session| names.get(session).cloned()).collect(),
    })
}

async fn readers(
    tx: &mut TenantTx,
    redaction: Uuid,
    sessions: &[SessionId],
) -> Result<Vec<Reader>> {
    let query = sqlx::query_as(
        "select u.email, count(*), max(a.at) from redactions r
         join audit a on a.org_id = r.org_id and a.sessions && $2 and a.at <= r.created_at
         join users u on u.id = a.user_id
         where r.id = $1 and cardinality($2) > 0 and starts_with(a.action, 'read.')
         group by u.email order by u.email",
    );
    let rows: Vec<(String, i64, Time)> =
        query.bind(redaction).bind(sessions).fetch_all(tx.conn()).await?;
    let reader = |(user, reads, Time(last_at)): (_, i64, _)| Reader {
        user,
        reads: reads.cast_unsigned(),
        last_at,
    };
    Ok(rows.into_iter().map(reader).collect())
}
