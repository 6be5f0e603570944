//! Reports how much of what a caller may see is embedded.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::sync::lock;
use rookery_protocol::answer::Coverage;
use rookery_sessions::bitmaps::Label;

use super::Semantic;
use crate::Searcher;

pub async fn report(searcher: &Searcher, caller: &Caller) -> Result<Coverage> {
    let Some(Semantic { models, failures, .. }) = searcher.semantic.as_deref() else {
        return Ok(Coverage::default());
    };
    let mut tx = searcher.db.begin(caller.org).await?;
    let mut parsed = searcher.bitmaps.visible(&mut tx, caller).await?;
    parsed.keep_any([Label::Parsed]);
    let waiting = sqlx::query_scalar!(
        r#"select session_id as "id!: SessionId" from embedded_sessions
           where org_id = current_org() and model = $1 and is_waiting
           union all
           select id from sessions
           where org_id = current_org()
           and stamp > coalesce((select counter from embeddings where org_id = current_org() and model = $1), 0)"#,
        models.id.0,
    );
    let waiting = waiting.fetch_all(tx.conn()).await?.into_iter().collect();
    let failure = lock(failures).get(&caller.org).cloned();
    Ok(Coverage {
        model: Some(models.name.clone()),
        sessions: parsed.sessions.len(),
        embedded: (&parsed.sessions - &waiting).len(),
        failure: models.why_missing().map(String::from).or(failure),
    })
}
