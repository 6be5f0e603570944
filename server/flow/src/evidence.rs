//! Reads the archived transcripts in which an armed command may have run.

use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_history::messages::Messages;
use rookery_protocol::flow::Validation;

use crate::machine::evidence::{ArchivedCommand, TranscriptScan};

const MAX_MESSAGES_BACK: usize = 5000;

/// Looks in the session that armed the validation, and then in its most recent subagents.
pub async fn find(tx: &mut TenantTx, armed: &Validation) -> Result<Option<ArchivedCommand>> {
    let sessions = sqlx::query!(
        r#"select id, short_id, coalesce(cwd, '') as "cwd!"
           from sessions
           where id = any((
               select session_tree(array[id]) from sessions where org_id = current_org() and short_id = $1
           )::bigint[])
           order by parent_id is not null, last_activity_at desc nulls last
           limit 16"#,
        armed.session,
    )
    .fetch_all(tx.conn())
    .await?;
    for session in sessions {
        let mut messages = Messages::of(tx, session.id).await?;
        let mut scan = TranscriptScan::new(armed);
        for position in (0..messages.order.len()).rev().take(MAX_MESSAGES_BACK) {
            let Some((entry, text)) = messages.at(tx, position).await? else { continue };
            scan.visit(entry, text);
            if scan.is_done() {
                break;
            }
        }
        if let Some(command) = scan.first_command(&session.short_id, &session.cwd) {
            return Ok(Some(command));
        }
    }
    Ok(None)
}
