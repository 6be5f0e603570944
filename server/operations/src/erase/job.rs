//! Carries erasures and redactions out. Each step can be repeated, so a crash only delays it.

use std::time::Duration;

use rookery_common::error::Result;
use rookery_common::ids::{ObjectId, OrgId, SessionId};
use rookery_search::semantic::{self, store};
use rookery_sessions::changes;
use rookery_sessions::tombstone::Noted;
use uuid::Uuid;

use super::notes::Note;
use crate::erase::Eraser;
use crate::redact::job;

const BETWEEN_STEPS: Duration = Duration::from_millis(10);

/// One that fails does not hold up the others.
pub async fn run_pending(eraser: &Eraser) -> Result<()> {
    let pending = sqlx::query_as(
        "select id, org_id from erasures where state <> 'index' order by created_at",
    );
    let pending: Vec<(Uuid, OrgId)> = pending.fetch_all(eraser.db.outside_tenants()).await?;
    let mut outcome = Ok(());
    for (id, org) in pending {
        let done =
            async { remove_rows(eraser, id, org).await.and(remove_objects(eraser, id, org).await) };
        outcome = outcome.and(done.await);
    }
    // A redaction goes in short steps, so that it keeps no erasure waiting.
    if job::step_pending(eraser).await? {
        tokio::time::sleep(BETWEEN_STEPS).await;
        eraser.wanted.notify_one();
    }
    outcome
}

/// The objects' names move to the erasure's own row, so that none is forgotten.
async fn remove_rows(eraser: &Eraser, id: Uuid, org: OrgId) -> Result<()> {
    let mut tx = eraser.db.begin(org).await?;
    let claim = sqlx::query_scalar(
        "select sessions from erasures where id = $1 and state = 'rows' for update skip locked",
    );
    let Some::<Vec<SessionId>>(sessions) = claim.bind(id).fetch_optional(tx.conn()).await? else {
        return Ok(());
    };
    // A source keeps its position, so that its device is not asked for the bytes again. A device
    // that withdrew the session starts over instead, once its rule is gone.
    let blank = sqlx::query(
        "update sources f set path = '', length = 0, discarded_bytes = 0,
             skipped_bytes = case when s.withdrawn_on = f.device_id then 0 else f.length + f.skipped_bytes end,
             generation = case when s.withdrawn_on = f.device_id then 0 else f.generation end,
             pruned_generation = case when s.withdrawn_on = f.device_id then 1 else f.generation end,
             proof = case when s.withdrawn_on = f.device_id then '' else f.proof end,
             is_in_erased_part = f.role = 'transcript'
                 and coalesce(coalesce(f.last_record_at, f.modified_at) < s.erased_through, true)
         from sessions s where s.id = f.session_id and f.session_id = any($1)",
    );
    blank.bind(&sessions).execute(tx.conn()).await?;
    let remove = sqlx::query_scalar(
        "with files as (select id from sources where session_id = any($1)),
         a as (delete from parses where source_id in (select id from files)),
         b as (delete from blocks where session_id = any($1)),
         c as (delete from digests where session_id = any($1)),
         d as (delete from message_keys where session_id = any($1)),
         e as (delete from replies where session_id = any($1)),
         f as (delete from places where session_id = any($1)),
         g as (delete from presences where session_id = any($1)),
         h as (delete from clues where session_id = any($1)),
         i as (delete from daily_replies where session_id = any($1)),
         j as (delete from named_paths where session_id = any($1)),
         gone as (delete from chunks where source_id in (select id from files) returning object)
         select object from gone where object is not null",
    );
    let objects: Vec<ObjectId> = remove.bind(&sessions).fetch_all(tx.conn()).await?;
    store::drop_orphans(&mut tx, &sessions).await?;
    for session in sessions {
        changes::stamp(&mut tx, session).await?;
    }
    let counter = changes::demand_purge(&mut tx).await?;
    let advance = sqlx::query(
        "update erasures set state = 'archive', objects = $2, counter = $3 where id = $1",
    );
    advance.bind(id).bind(objects).bind(counter).execute(tx.conn()).await?;
    tx.commit().await?;
    semantic::unload(eraser.semantic.as_deref(), org);
    eraser.indexes.nudge(org);
    Ok(())
}

async fn remove_objects(eraser: &Eraser, id: Uuid, org: OrgId) -> Result<()> {
    let db = eraser.db.outside_tenants();
    let listed = sqlx::query_as(
        "select sessions, objects from erasures where id = $1 and state = 'archive'",
    );
    let listed: Option<(Vec<SessionId>, Vec<ObjectId>)> =
        listed.bind(id).fetch_optional(db).await?;
    let Some((sessions, objects)) = listed else { return Ok(()) };
    let tombstones = Noted::of(&mut eraser.db.begin(org).await?, &sessions).await?;
    if !tombstones.is_empty() {
        Note::Sessions(tombstones).leave(&eraser.objects, org, id).await?;
    }
    for object in objects {
        eraser.objects.delete(org, object).await?;
    }
    let advance = sqlx::query("update erasures set state = 'index', objects = '{}' where id = $1");
    advance.bind(id).execute(eraser.db.outside_tenants()).await?;
    Ok(())
}
