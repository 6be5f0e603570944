//! The counter by which indexes follow changes.
//!
//! Every change to a session raises its organization's counter and stamps the session with it. An
//! index records the counter that it has reached, and catches up from there.

use rookery_common::error::Result;
use rookery_common::ids::{OrgId, SessionId};
use rookery_db::{Db, TenantTx};
use rookery_index::Progress;
use uuid::Uuid;

/// `NOTIFY` channel: the organization in the payload has changed.
pub const CHANNEL: &str = "rookery_index";

/// Where the database stands.
pub async fn head(tx: &mut TenantTx) -> Result<Progress> {
    let query = sqlx::query_as("select epoch, counter from orgs where id = current_org()");
    let (epoch, counter) = query.fetch_one(tx.conn()).await?;
    Ok(progress(epoch, counter))
}

pub fn progress(epoch: Uuid, counter: i64) -> Progress {
    Progress { epoch: epoch.as_u128(), counter: counter.cast_unsigned() }
}

/// Records a change. The counter's row stays locked until the commit, so stamps commit in order.
pub async fn stamp(tx: &mut TenantTx, session: SessionId) -> Result<()> {
    let stamp = sqlx::query(
        "with raised as (
             update orgs set counter = counter + 1 where id = current_org()
             returning counter, pg_notify($2, id::text)
         )
         update sessions set stamp = (select counter from raised) where id = $1",
    );
    stamp.bind(session).bind(CHANNEL).execute(tx.conn()).await?;
    Ok(())
}

/// Has every index merge away the text that was removed up to now. Returns the counter for that.
pub async fn demand_purge(tx: &mut TenantTx) -> Result<i64> {
    let demand = sqlx::query_scalar(
        "update orgs set purge_counter = counter where id = current_org() returning counter",
    );
    Ok(demand.fetch_one(tx.conn()).await?)
}

/// Makes every server build this organization's index anew.
pub async fn start_new_epoch(db: &Db, org: OrgId) -> Result<()> {
    let renew =
        "update orgs set epoch = gen_random_uuid() where id = $1 returning pg_notify($2, id::text)";
    sqlx::query(renew).bind(org).bind(CHANNEL).execute(db.outside_tenants()).await?;
    Ok(())
}
