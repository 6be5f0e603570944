//! How much of what a caller may see is embedded.

use rookery_protocol::answer::Coverage;

use super::store;
use crate::app::App;
use crate::db::TenantTx;
use crate::error::Result;
use crate::identity::Caller;
use crate::ids::SessionId;
use crate::indexing::lock;
use crate::retrieval::select_visible;

pub async fn report(app: &App, caller: &Caller) -> Result<Coverage> {
    let Some(semantic) = &app.semantic else { return Ok(Coverage::default()) };
    let mut tx = app.db.snapshot(caller.org).await?;
    let reached = store::reached(&mut tx, semantic.models.id).await?;
    let sessions = changed_after(&mut tx, caller, 0).await?.len() as u64;
    let waiting = changed_after(&mut tx, caller, reached).await?.len() as u64;
    Ok(Coverage {
        model: Some(semantic.models.name.clone()),
        sessions,
        embedded: sessions.saturating_sub(waiting),
        failure: lock(&semantic.failures).get(&caller.org).cloned(),
    })
}

pub async fn changed_after(
    tx: &mut TenantTx,
    caller: &Caller,
    counter: i64,
) -> Result<Vec<SessionId>> {
    let mut sql = select_visible("select s.id from sessions s", caller);
    sql.push("and s.stamp > ").push_bind(counter);
    Ok(sql.build_query_scalar().fetch_all(tx.conn()).await?)
}
