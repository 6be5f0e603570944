//! Offers a message for a person to the best of their sessions, and to another if that one ends.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, OrgId, SessionId, UserId};
use rookery_db::{Db, TenantTx};

use crate::approval;
use crate::locks::{MailToLock, begin_for_person};
use crate::machine::Event;

/// Prefers a session that has not had the message yet, then one in the sender's repository, then a
/// busy one, then the latest. A cloud session is left out because it could not reply. What a private
/// session writes to its own person stays in its trust group.
pub(crate) async fn best_session(
    tx: &mut TenantTx,
    person: UserId,
    sender: Option<SessionId>,
    passed_over: &[SessionId],
) -> Result<Option<(SessionId, DeviceId)>> {
    let best = sqlx::query!(
        "select s.id, p.device_id
         from presences p
         join sessions s on s.id = p.session_id
         where p.org_id = current_org() and p.presence <> 'ended' and p.expires_at > now() and not p.is_cloud
         and s.owner_id = $1 and s.id is distinct from $2 and s.visibility <> 'hidden' and not s.strayed
         and s.parent_native_id is null
         and not exists (
             select from sessions sender
             where sender.id = $2 and sender.owner_id = $1
             and not may_see(s.trust_group, sender.visibility, sender.trust_group, sender.teams))
         order by s.id = any($3),
             coalesce(s.recorded_repo = (select recorded_repo from sessions where id = $2), false) desc,
             p.presence = 'busy' desc, p.observed_at desc
         limit 1",
        person.0,
        sender as _,
        passed_over as _,
    )
    .fetch_optional(tx.conn())
    .await?;
    Ok(best.map(|session| (session.id, session.device_id)))
}

/// Whether [`renew`] has work to do, now that a session has started, ended or moved to another device.
pub async fn are_due(tx: &mut TenantTx, person: UserId, session: SessionId) -> Result<bool> {
    // The second test of `state` repeats the condition of a partial index, so that the planner uses it.
    let query = sqlx::query_scalar!(
        r#"select exists (
               select from mail m
               where recipient_id = $1 and to_person and state in ('queued', 'held', 'delivered')
               and (state = 'held' or (to_person and state in ('queued', 'delivered')))
               and ((recipient_session is null and sender_session is distinct from $2) or is_stranded(m))
           ) or exists (
               select from mail
               where recipient_session = $2 and state in ('queued', 'held')
               and recipient_device <> (select device_id from presences where session_id = $2)
           ) as "are_due!""#,
        person.0,
        session.0,
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

/// Points a person's waiting messages at the devices where their sessions now run, and offers those
/// that have no running session to the best one.
pub async fn renew(db: &Db, org: OrgId, person: UserId) -> Result<()> {
    let (mut tx, policy) = begin_for_person(db, org, person, MailToLock::Incoming).await?;
    sqlx::query!(
        "update mail m set recipient_device = p.device_id
         from presences p
         where m.recipient_id = $1 and m.state in ('queued', 'held')
         and p.session_id = m.recipient_session and p.device_id <> m.recipient_device",
        person.0,
    )
    .execute(tx.conn())
    .await?;
    let due = sqlx::query!(
        r#"select seq, state, sender_session,
               array_remove(passed_over || recipient_session, null) as "passed_over!: Vec<SessionId>"
           from mail m
           where recipient_id = $1 and to_person and state in ('queued', 'held', 'delivered')
           and (recipient_session is null or is_stranded(m))
           order by seq for update"#,
        person.0,
    )
    .fetch_all(tx.conn())
    .await?;
    for mail in due {
        let (session, device) =
            best_session(&mut tx, person, mail.sender_session, &mail.passed_over).await?.unzip();
        let state = Event::Reoffer.apply(mail.state).unwrap_or(mail.state);
        sqlx::query!(
            "update mail
             set recipient_session = $2, recipient_device = $3, passed_over = $4, attempts = 0, state = $5
             where seq = $1",
            mail.seq.0,
            session as _,
            device as _,
            mail.passed_over as _,
            state as _,
        )
        .execute(tx.conn())
        .await?;
    }
    approval::review(&mut tx, policy.approve_messages_floor, Some(person)).await?;
    tx.commit().await
}
