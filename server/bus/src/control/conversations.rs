//! Restarts and cancels conversations.

use rookery_accounts::audit::Action;
use rookery_accounts::{BusCaller, Confirmed};
use rookery_common::error::Result;
use rookery_common::ids::MailSeq;
use rookery_protocol::bus::Changed;

use crate::locks::{MailToLock, begin_for_person};
use crate::machine::Event;
use crate::machine::conversation::{self, RestartFacts};
use crate::mailbox::Mailbox;
use crate::{Bus, rows};

/// Resets the limit on the conversation's replies, and the hourly limit of its two sessions.
pub async fn restart(bus: &Bus, Confirmed(person): &Confirmed, id: &str) -> Result<Changed> {
    let id = rows::normalize_id(id);
    let (mut tx, _) =
        begin_for_person(&bus.db, person.org, person.user, MailToLock::AndRelatedTo(&id)).await?;
    let related = sqlx::query!(
        r#"select m.seq, m.is_cancelled, m.conversation = named.conversation as "is_in_conversation!",
               m.sender_id = $2 as "is_own!"
           from mail named
           join mail m on m.conversation = named.conversation
               or (m.sender_session, m.recipient_session) in (
                   (named.sender_session, named.recipient_session),
                   (named.recipient_session, named.sender_session))
           where named.id = $1 and $2 in (named.sender_id, named.recipient_id)
           order by m.seq for no key update of m"#,
        id,
        person.user.0,
    )
    .fetch_all(tx.conn())
    .await?;
    if related.is_empty() {
        return Err(rows::no_such_message(&id).into());
    }
    let (seqs, is_cancelled, awaits_answer): (Vec<MailSeq>, Vec<bool>, Vec<bool>) = related
        .into_iter()
        .map(|row| {
            let flags = conversation::restart(RestartFacts {
                is_cancelled: row.is_cancelled,
                is_in_conversation: row.is_in_conversation,
                is_own: row.is_own,
            });
            (row.seq, flags.is_cancelled, flags.awaits_answer)
        })
        .collect();
    let updated = sqlx::query!(
        "with logged as (
             insert into mail_events (mail_seq, event) select seq, 'restarted' from mail where id = $1
         )
         update mail m
         set is_counted = false, is_cancelled = flags.is_cancelled, awaits_answer = flags.awaits_answer
         from unnest($2::bigint[], $3::boolean[], $4::boolean[]) flags (seq, is_cancelled, awaits_answer)
         where m.seq = flags.seq",
        id,
        seqs as _,
        &is_cancelled,
        &awaits_answer,
    )
    .execute(tx.conn())
    .await?;
    Action::Restart.by(person).about(id).commit(tx).await?;
    Ok(Changed { changed: updated.rows_affected() })
}

/// Ends a conversation, so that what has not been delivered never will be. The agent on either side
/// may do this, and so may its person.
pub async fn cancel(bus: &Bus, from: &BusCaller, id: &str) -> Result<Changed> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mut mailbox = Mailbox::of(&mut tx, from).await?;
    mailbox.is_person = from.caller.clone().human().is_ok();
    let conversation = rows::conversation_of(&mut tx, &mailbox, id).await?;
    // A reply locks its parent's row, so once this has every row, the next statement sees every reply.
    sqlx::query!(
        "select from mail where conversation = $1 order by seq for no key update",
        conversation,
    )
    .execute(tx.conn())
    .await?;
    let updated = sqlx::query!(
        "update mail
         set is_cancelled = true,
             state = case
                 when state = any($2) then $3
                 when state = any($4) and waiting_until > now() then $5
                 else state end
         where conversation = $1",
        conversation,
        Event::Cancel.sources() as _,
        Event::Cancel.target() as _,
        Event::CancelDuringWait.sources() as _,
        Event::CancelDuringWait.target() as _,
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await?;
    Ok(Changed { changed: updated.rows_affected() })
}
