//! Gives a message for a person to the best of their sessions, and to another if that one ends.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, MailSeq, OrgId, SessionId, UserId};
use rookery_db::{Db, TenantTx};

use crate::approval;

/// In the sender's repository, then busy, then the latest. A cloud session could not reply, and what
/// a private session writes to its own person stays in its trust group.
pub(super) async fn best_session(
    tx: &mut TenantTx,
    person: UserId,
    sender: Option<SessionId>,
    passed_over: &[SessionId],
) -> Result<Option<(SessionId, DeviceId)>> {
    let query = sqlx::query_as(
        "select s.id, p.device_id from presences p join sessions s on s.id = p.session_id
         where p.org_id = current_org() and p.presence <> 'ended' and p.expires_at > now() and not p.is_cloud
         and s.owner_id = $1 and s.id is distinct from $2 and s.visibility <> 'hidden' and not s.strayed
         and s.parent_native_id is null and not exists (select from sessions sender where sender.id = $2
             and sender.owner_id = $1 and not may_see(s.trust_group, sender.visibility, sender.trust_group, sender.teams))
         order by s.id = any($3), coalesce(s.repo = (select repo from sessions where id = $2), false) desc,
             p.presence = 'busy' desc, p.observed_at desc limit 1",
    );
    Ok(query.bind(person).bind(sender).bind(passed_over).fetch_optional(tx.conn()).await?)
}

/// Whether a session's starting, ending or moving to this device concerns any of its person's mail.
pub async fn are_due(tx: &mut TenantTx, person: UserId, session: SessionId) -> Result<bool> {
    let query = sqlx::query_scalar(
        "select exists (select from mail m where recipient_id = $1 and to_person and state in ('queued', 'held', 'delivered')
                 and (state = 'held' or (to_person and state in ('queued', 'delivered')))
                 and ((recipient_session is null and sender_session is distinct from $2) or is_stranded(m)))
             or exists (select from mail where recipient_session = $2 and state in ('queued', 'held')
                 and recipient_device <> (select device_id from presences where session_id = $2))",
    );
    Ok(query.bind(person).bind(session).fetch_one(tx.conn()).await?)
}

pub async fn renew(db: &Db, org: OrgId, person: UserId) -> Result<()> {
    let (mut tx, policy) = crate::begin(db, org, person).await?;
    let follow = sqlx::query(
        "update mail m set recipient_device = p.device_id from presences p
         where m.recipient_id = $1 and m.state in ('queued', 'held') and p.session_id = m.recipient_session
         and p.device_id <> m.recipient_device",
    );
    follow.bind(person).execute(tx.conn()).await?;
    let due = sqlx::query_as(
        "select seq, sender_session, array_remove(passed_over || recipient_session, null) from mail m
         where recipient_id = $1 and to_person and state in ('queued', 'held', 'delivered')
         and (recipient_session is null or is_stranded(m)) order by seq for update",
    );
    let due: Vec<(MailSeq, Option<SessionId>, Vec<SessionId>)> =
        due.bind(person).fetch_all(tx.conn()).await?;
    for (seq, sender, passed_over) in due {
        let (session, device) = best_session(&mut tx, person, sender, &passed_over).await?.unzip();
        let offer = sqlx::query(
            "update mail set recipient_session = $2, recipient_device = $3, passed_over = $4, attempts = 0,
                 state = case state when 'delivered' then 'queued' else state end where seq = $1",
        );
        offer.bind(seq).bind(session).bind(device).bind(passed_over).execute(tx.conn()).await?;
    }
    approval::review(&mut tx, policy.approve_messages_floor, Some(person)).await?;
    tx.commit().await
}
