//! What the passing of time and the erasure of sessions do to messages.

use rookery_common::error::Result;
use rookery_common::hub::Hub;
use rookery_common::ids::{MailSeq, OrgId, SessionId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::bus::MessageState;

use crate::machine::Event;
use crate::machine::lease::{self, Delivery, MAX_ATTEMPTS};
use crate::offers;

/// Expires messages, gives up on those that no hook confirms, and offers again those whose session
/// has ended. A failure in one organization does not stop the others.
pub async fn maintain(db: &Db, hub: &Hub) -> Result<()> {
    hub.remove_unused();
    let orgs =
        sqlx::query_scalar!(r#"select orgs_with_due_mail($1) as "org!: OrgId""#, MAX_ATTEMPTS)
            .fetch_all(db.outside_tenants())
            .await?;
    let mut outcome = Ok(());
    for org in orgs {
        outcome = outcome.and(maintain_org(db, org).await);
    }
    outcome
}

async fn maintain_org(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    fail_overdue(&mut tx).await?;
    let people = sqlx::query_scalar!(
        "select distinct recipient_id from mail m
         where to_person and state in ('queued', 'held', 'delivered') and is_stranded(m)",
    )
    .fetch_all(tx.conn())
    .await?;
    tx.commit().await?;
    for person in people {
        offers::renew(db, org, person).await?;
    }
    Ok(())
}

/// A message that is locked is left for the next round, so this waits for nobody.
async fn fail_overdue(tx: &mut TenantTx) -> Result<()> {
    // `attempts >= 0` always holds. It lets this query use the index of all queued messages.
    let overdue = sqlx::query!(
        r#"select seq, state, intent, attempts, expires_at < now() as "is_expired!",
               coalesce(lease_until > now(), false) as "is_leased!"
           from mail
           where (state = 'queued' and attempts >= 0 or state = 'held')
           and (expires_at < now() or (state = 'queued' and attempts >= $1))
           and not coalesce(lease_until > now(), false)
           for no key update skip locked"#,
        MAX_ATTEMPTS,
    )
    .fetch_all(tx.conn())
    .await?;
    let (seqs, states): (Vec<MailSeq>, Vec<MessageState>) = overdue
        .into_iter()
        .filter_map(|row| {
            let delivery = Delivery {
                seq: row.seq,
                state: row.state,
                intent: row.intent,
                attempts: row.attempts,
                is_leased: row.is_leased,
            };
            Some((row.seq, lease::failure(delivery, row.is_expired)?))
        })
        .unzip();
    sqlx::query!(
        "update mail m set state = failed.state
         from unnest($1::bigint[], $2::text[]) failed (seq, state)
         where m.seq = failed.seq",
        seqs as _,
        states as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// Deletes messages and their events a month after they expire, and refusals after a month.
pub async fn delete_expired(db: &Db, org: OrgId) -> Result<()> {
    let mut tx = db.begin(org).await?;
    sqlx::query!(
        "with refusals as (
             delete from mail_events where refused_id is not null and at < now() - interval '30 days'
         )
         delete from mail where org_id = current_org() and expires_at < now() - interval '30 days'",
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await
}

/// Removes the text of what these sessions sent and were sent. Whoever still waits on it is told.
pub async fn erase(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    sqlx::query!(
        "update mail
         set body = '', refs = '{}', key = null, is_cancelled = true, to_person = false,
             state = case when state = any($2) then $3 when state = any($4) then $5 else state end
         where seq = any(array(
             select seq from mail
             where sender_session = any($1) or recipient_session = any($1)
             order by seq for no key update))",
        sessions as _,
        Event::Erase.sources() as _,
        Event::Erase.target() as _,
        Event::EraseDelivered.sources() as _,
        Event::EraseDelivered.target() as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
