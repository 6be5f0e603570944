//! Marks a lesson as stale when the code that it names has changed.

use rookery_accounts::Person;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::recall::RecallKey;
use rookery_protocol::recall::lessons::LessonIds;

use super::{find, require_few};

/// A device has found that these lessons' code has changed on the main branch. Returns those that were marked.
pub async fn report(db: &Db, Person(person): &Person, request: &LessonIds) -> Result<LessonIds> {
    require_few(request)?;
    let mut tx = db.begin(person.org).await?;
    let mut marked = LessonIds::default();
    for id in &request.ids {
        if let Some(stored) =
            find(&mut tx, person, id).await?.filter(|stored| !stored.lesson.files.is_empty())
        {
            sqlx::query!("update lessons set is_stale = true where id = $1", stored.id)
                .execute(tx.conn())
                .await?;
            marked.ids.push(stored.lesson.id);
        }
    }
    tx.commit().await?;
    Ok(marked)
}

/// A session has edited these files at these times. This covers only the files that no device has
/// read, since a device tells better. A private session must not show in what others see.
pub(crate) async fn after_edits(
    tx: &mut TenantTx,
    session: SessionId,
    repo: &str,
    files: &[RecallKey],
    times: &[Time],
) -> Result<()> {
    let query = sqlx::query!(
        "update lessons set is_stale = true where id in (
             select l.id from lessons l, sessions s
             where l.org_id = current_org() and l.repo = $2 and not l.is_stale and s.id = $1
             and (s.visibility = 'organization' or l.approver_id is null and l.trust_group = s.trust_group)
             and exists (
                 select from unnest($3::bigint[], $4::timestamptz[]) edit (file, time)
                 where edit.file = any(l.unread_files) and edit.time > l.confirmed_at
             )
             order by l.id for no key update of l
         )",
        session.0,
        repo,
        files as _,
        times as _,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}
