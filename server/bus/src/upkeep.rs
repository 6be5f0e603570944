//! What time and erasure do to messages.

use rookery_common::error::Result;
use rookery_common::ids::{OrgId, SessionId, UserId};
use rookery_db::{Db, TenantTx};

use crate::delivery::MAX_ATTEMPTS;
use crate::hub::Hub;
use crate::offers;

/// Expires messages, gives up on those that no hook confirms, and offers stranded ones again.
pub async fn tend(db: &Db, hub: &Hub) -> Result<()> {
    hub.forget_idle();
    let due = sqlx::query_scalar("select orgs_with_due_mail($1)").bind(MAX_ATTEMPTS);
    let mut outcome = Ok(());
    for org in due.fetch_all(db.outside_tenants()).await? {
        outcome = outcome.and(tend_org(db, org).await);
    }
    outcome
}

async fn tend_org(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    // A message that is locked is left for the next round, so this waits for nobody.
    let give_up = sqlx::query(
        "update mail set state = case when expires_at < now() then 'expired' else 'undelivered' end
         where seq = any(array(
             select seq from mail where (state = 'queued' or state = 'held') and not coalesce(lease_until > now(), false)
             and (expires_at < now() or (state = 'queued' and attempts >= $1)) for no key update skip locked))",
    );
    give_up.bind(MAX_ATTEMPTS).execute(tx.conn()).await?;
    let stranded = sqlx::query_scalar(
        "select distinct recipient_id from mail m where to_person and state in ('queued', 'held', 'delivered') and is_stranded(m)",
    );
    let people: Vec<UserId> = stranded.fetch_all(tx.conn()).await?;
    tx.commit().await?;
    for person in people {
        offers::renew(db, org, person).await?;
    }
    Ok(())
}

/// A message and its events are kept for a month past its expiry.
pub async fn forget_old(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    let forget = sqlx::query(
        "with refusals as (delete from mail_events where refused_id is not null and at < now() - interval '30 days')
         delete from mail where org_id = current_org() and expires_at < now() - interval '30 days'",
    );
    forget.execute(tx.conn()).await?;
    tx.commit().await
}

/// What these sessions sent and were sent loses its text. Whoever still waits on it is told.
pub async fn erase(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    let erase = sqlx::query(
        "update mail set body = '', refs = '{}', key = null, is_cancelled = true, to_person = false,
             state = case when state in ('queued', 'held') then 'undelivered' when state = 'delivered' then 'read' else state end
         where seq = any(array(
             select seq from mail where sender_session = any($1) or recipient_session = any($1) order by seq for no key update))",
    );
    erase.bind(sessions).execute(tx.conn()).await?;
    Ok(())
}
