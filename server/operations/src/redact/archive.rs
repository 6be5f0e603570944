//! Writes a redaction's masks into the archived files, one session at a time.

use std::sync::Arc;
use std::time::Instant;

use rookery_archive::{Objects, rewrite};
use rookery_common::error::{Error, Result};
use rookery_common::ids::{SessionId, UserId};
use rookery_db::TenantTx;
use rookery_masks::Masks;
use rookery_masks::files::ArchivedFile;
use rookery_masks::finds::MaskCounts;
use rookery_masks::redactions::{self, Job};
use rookery_protocol::masking::RedactionState;

use super::job::{STEP_DURATION, load_masks, priority};

struct SessionRow {
    id: SessionId,
    owner_id: UserId,
    native_id: String,
}

/// Stops at the first session that it changes, so that it holds no lock for long.
pub async fn step(objects: &Objects, tx: &mut TenantTx, job: &mut Job) -> Result<()> {
    let started = Instant::now();
    let shared_masks = Arc::new(load_masks(tx, job).await?);
    let with_masked_lines = redactions::sessions_with_masked_lines(tx).await?;
    while let Some(session) = next_session(tx, job).await? {
        // It applies the lines of every redaction, because a line's hash matches only until another
        // mask changes the line.
        let masks = if with_masked_lines.contains(&session.id) {
            let ids = std::slice::from_ref(&session.native_id);
            Arc::new(
                Masks::clone(&shared_masks).with_stored_lines(tx, session.owner_id, ids).await?,
            )
        } else {
            shared_masks.clone()
        };
        let finds = mask_files(objects, tx, job, &masks, &session).await?;
        job.last_session = session.id;
        if finds.masks + finds.unreadable > 0 {
            finds.insert(tx, job.id).await?;
        }
        if finds.masks > 0 {
            job.changed_sessions.push(session.id);
            return request_rebuild(tx, job, session.id).await;
        }
        if started.elapsed() >= STEP_DURATION {
            return Ok(());
        }
    }
    job.state = RedactionState::Rows;
    Ok(())
}

async fn next_session(tx: &mut TenantTx, job: &Job) -> Result<Option<SessionRow>> {
    let next = sqlx::query_as!(
        SessionRow,
        "select id, owner_id, native_id from sessions
         where org_id = current_org() and id > $1 and ($2::bigint[] is null or id = any($2))
         order by id
         limit 1",
        job.last_session.0,
        &job.scope as _,
    );
    Ok(next.fetch_optional(tx.conn()).await?)
}

async fn mask_files(
    objects: &Objects,
    tx: &mut TenantTx,
    job: &mut Job,
    masks: &Arc<Masks>,
    session: &SessionRow,
) -> Result<MaskCounts> {
    let mut finds = MaskCounts::none_in(session.id);
    let files = ArchivedFile::all_of(tx, session.id).await?;
    for file in files.iter().filter(|file| file.session == session.id) {
        let syntax = file.role.syntax();
        let mut reader = file.reader(tx).await?;
        loop {
            let (start, mut bytes) = match rewrite::next_lines(&mut reader, tx, objects).await {
                Ok(Some(lines)) => lines,
                Ok(None) => break,
                Err(Error::Damaged(_)) => {
                    finds.unreadable += 1;
                    break;
                }
                Err(error) => return Err(error),
            };
            let masks = masks.clone();
            let native_id = session.native_id.clone();
            let mask = move || (masks.apply(&mut bytes, syntax, Some(&native_id)), bytes);
            let (written, bytes) = tokio::task::spawn_blocking(mask).await?;
            if written > 0 {
                finds.masks += written as i64;
                let replaced = rewrite::replace(&reader, tx, objects, start, bytes).await?;
                job.replaced_objects.extend(replaced);
            }
        }
    }
    Ok(finds)
}

/// This includes the subagents that show outputs from the session's files, or may be reading them now.
async fn request_rebuild(tx: &mut TenantTx, job: &Job, session: SessionId) -> Result<()> {
    let sessions = sqlx::query_scalar!(
        "select id from sessions s
         where id = any(session_tree(array[$1::bigint]))
           and (id = $1 or awaits_output or exists (select from jobs where session_id = s.id))",
        session.0,
    )
    .fetch_all(tx.conn())
    .await?;
    rookery_jobs::request_rebuild(tx, &sessions, priority(job.is_automatic)).await
}
