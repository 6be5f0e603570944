//! The bus's locks. A transaction takes those that it needs in this order:
//!
//! 1. the organization's policy, shared (advisory lock 1);
//! 2. the organization's waits (advisory lock 5);
//! 3. the person who receives, shared for a send and exclusive otherwise (advisory lock 3);
//! 4. the device that receives, for a send (advisory lock 4);
//! 5. rows of `mail`, in the order of `seq`.

use rookery_accounts::policy;
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::policy::Policy;

use crate::recipient::Recipient;

/// The messages that a transaction may change. Those that have yet to reach its person always count.
#[derive(Clone, Copy)]
pub enum MailToLock<'a> {
    Incoming,
    /// Also those that the person has sent.
    AndSent,
    /// Also those in the conversation of the message with this id, and between its two sessions.
    AndRelatedTo(&'a str),
}

/// Begins a transaction that keeps out every send to this person, so that no message is decided by
/// rules that are being changed. It locks the messages at once and in order, because the caller
/// changes them in several steps.
pub async fn begin_for_person(
    db: &Db,
    org: OrgId,
    person: UserId,
    mail: MailToLock<'_>,
) -> Result<(TenantTx, Policy)> {
    let (mut tx, policy) = begin_without_mail(db, org, person).await?;
    let related_to = if let MailToLock::AndRelatedTo(id) = mail { Some(id) } else { None };
    sqlx::query!(
        "select from mail
         where seq = any(array(
             select seq from mail
             where recipient_id = $1 and (state in ('queued', 'held') or (to_person and state = 'delivered'))
             union all
             select seq from mail where $2 and sender_id = $1 and expires_at > now()
             union all
             select m.seq from mail named
             join mail m on m.conversation = named.conversation
                 or (m.sender_session, m.recipient_session) in (
                     (named.sender_session, named.recipient_session),
                     (named.recipient_session, named.sender_session))
             where named.id = $3 and $1 in (named.sender_id, named.recipient_id)))
         order by seq for no key update",
        person.0,
        matches!(mail, MailToLock::AndSent),
        related_to,
    )
    .execute(tx.conn())
    .await?;
    Ok((tx, policy))
}

/// Keeps out sends to this person, but locks no messages. It is for changes to sessions, whose rows
/// come before messages in the order of locks.
pub async fn begin_without_mail(db: &Db, org: OrgId, person: UserId) -> Result<(TenantTx, Policy)> {
    let mut tx = db.begin(org).await?;
    let policy = policy::lock_shared(&mut tx).await?.policy;
    sqlx::query!("select pg_advisory_xact_lock(3, hashtext($1::uuid::text))", person.0)
        .execute(tx.conn())
        .await?;
    Ok((tx, policy))
}

/// Lets one wait at a time look for a cycle of waits.
pub async fn lock_waits(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!("select pg_advisory_xact_lock(5, hashtext(current_org()::text))")
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// Lets one send at a time reach a device, so that its counts are exact and its messages are numbered
/// in the order of their commits.
pub async fn lock_recipient(tx: &mut TenantTx, to: &Recipient) -> Result<()> {
    sqlx::query!(
        "select pg_advisory_xact_lock_shared(3, hashtext($1::uuid::text)) as person,
             pg_advisory_xact_lock(4, hashtext(coalesce($2::uuid, $1)::text)) as device",
        to.user.0,
        to.device as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
