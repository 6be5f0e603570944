//! Removes what came from sessions that are erased, masked or parsed again.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_history::messages::Messages;
use rookery_transcript::block::checksum;

/// What parsing derives.
pub async fn derived(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    let query = sqlx::query!(
        "with fixes as (delete from fixes where session_id = any($1)),
             files as (delete from edited_files where session_id = any($1))
         delete from corrections where session_id = any($1)",
        sessions as _,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

/// A lesson goes with any session that it cites.
pub async fn lessons(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    let query = sqlx::query!(
        "delete from lessons
         where id in (select lesson_id from lesson_citations where session_id = any($1))",
        sessions as _,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

pub async fn sessions(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    derived(tx, sessions).await?;
    lessons(tx, sessions).await?;
    let query = sqlx::query!(
        "delete from notes where session_id = any($1) or source_id = any($1)",
        sessions as _,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

/// A lesson may put a message in other words, which no mask would find. So it goes when a message
/// that it cites is masked.
pub async fn masked_lessons(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    let query = sqlx::query!(
        "select lesson_id, session_id, number, checksum from lesson_citations
         where session_id = any(session_tree($1))",
        sessions as _,
    );
    let mut masked = Vec::new();
    for cited in query.fetch_all(tx.conn()).await? {
        let mut messages = Messages::unordered(cited.session_id);
        let message = messages.get(tx, cited.number.cast_unsigned()).await?;
        if message.is_none_or(|(_, text)| i64::from(checksum(text)) != cited.checksum) {
            masked.push(cited.lesson_id);
        }
    }
    let query = sqlx::query!("delete from lessons where id = any($1)", &masked);
    Ok(query.execute(tx.conn()).await.map(drop)?)
}
