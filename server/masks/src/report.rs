//! What a redaction found, as far as the caller may read it.
//!
//! An admin's redaction also masks sessions that the admin cannot read. If the answer showed any
//! trace of that, it would confirm guesses at their contents.

use std::collections::HashMap;

use rookery_accounts::Caller;
use rookery_accounts::audit::Reads;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::masking::{Reader, Redaction, RedactionState};
use uuid::Uuid;

use crate::finds::MaskCounts;

/// The short ids of those among the sessions that the caller can read.
pub(crate) async fn readable(
    tx: &mut TenantTx,
    caller: &Caller,
    sessions: &[SessionId],
) -> Result<HashMap<SessionId, String>> {
    let rows = sqlx::query!(
        "select s.id, s.short_id from sessions s
         where s.org_id = current_org()
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           and s.id = any($2)",
        caller.viewer.group.0,
        sessions as _,
    )
    .fetch_all(tx.conn())
    .await?;
    Ok(rows.into_iter().map(|row| (row.id, row.short_id)).collect())
}

/// Only an admin or the person who asked for a redaction can see it. `purged` is the counter up to
/// which this server's index holds no removed text.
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
    let progress = sqlx::query!(
        r#"select state, counter, requested_by is not distinct from $2 and not reaches_others as "is_own!"
           from redactions
           where id = $1 and org_id = current_org() and (requested_by = $2 or $3)"#,
        id,
        caller.user.0,
        is_admin,
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(missing)?;
    let is_purged = purged >= progress.counter.cast_unsigned();
    let state = match progress.state {
        RedactionState::Index if is_purged => RedactionState::Done,
        state if progress.is_own => state,
        // A redaction spends time in the later states only if it found something, so they are hidden.
        _ => RedactionState::Archive,
    };

    let mut finds = MaskCounts::of_redaction(&mut tx, id).await?;
    let sessions: Vec<SessionId> = finds.iter().map(|find| find.session).collect();
    let names = readable(&mut tx, caller, &sessions).await?;
    finds.retain(|find| names.contains_key(&find.session));
    let masked = finds.iter().filter(|find| find.masks > 0);
    let mut sessions: Vec<SessionId> = masked.map(|find| find.session).collect();
    sessions.sort_unstable();
    sessions.dedup();
    Ok(Redaction {
        id,
        state,
        masks: finds.iter().map(|find| find.masks.cast_unsigned()).sum(),
        unreadable: finds.iter().map(|find| find.unreadable.cast_unsigned()).sum(),
        readers: if is_admin { Some(readers(&mut tx, id, &sessions).await?) } else { None },
        sessions: sessions.iter().filter_map(|session| names.get(session).cloned()).collect(),
    })
}

/// The people who had read these sessions before the redaction was asked for.
async fn readers(
    tx: &mut TenantTx,
    redaction: Uuid,
    sessions: &[SessionId],
) -> Result<Vec<Reader>> {
    let rows = sqlx::query!(
        r#"select u.email, count(*) as "reads!", max(a.at) as "last_at!"
           from redactions r
           join audit a on a.org_id = r.org_id and a.sessions && $2 and a.at <= r.created_at
           join users u on u.id = a.user_id
           where r.id = $1 and cardinality($2) > 0 and starts_with(a.action, 'read.')
           group by u.email
           order by u.email"#,
        redaction,
        sessions as _,
    )
    .fetch_all(tx.conn())
    .await?;
    let readers = rows.into_iter().map(|row| Reader {
        user: row.email,
        reads: row.reads.cast_unsigned(),
        last_at: row.last_at.0,
    });
    Ok(readers.collect())
}
