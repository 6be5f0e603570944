//! Delivers messages through hooks. A hook leases them, prints them and confirms the lease, so each
//! message arrives at least once, and in order.

use rookery_accounts::BusCaller;
use rookery_answer::Format;
use rookery_common::error::Result;
use rookery_common::ids::{MailSeq, SessionId};
use rookery_common::paging;
use rookery_db::TenantTx;
use rookery_protocol::bus::delivery::{Batch, LeaseRequest, Leased, Wake};
use rookery_protocol::bus::{Intent, MessageState};
use uuid::Uuid;

use crate::envelope::INSTRUCTION;
use crate::machine::Event;
use crate::machine::lease::{self, Delivery, LeaseDecision};
use crate::mailbox::Mailbox;
use crate::render::{self, MailWriter};
use crate::{Bus, references, rows};

const MAX_MESSAGES: usize = 5;
pub(super) const MAX_FAILURES: usize = 10;
/// The default length of a lease. A hook lives for a second at most.
pub(super) const LEASE_MS: u32 = 3_000;

/// How long the lease that a request asks for lasts, in milliseconds.
pub fn lease_duration(request: &LeaseRequest) -> Result<u32> {
    Ok(paging::within("lease_ms", request.lease_ms.unwrap_or(LEASE_MS), 0..=60_000)?)
}

/// Leases the calling session's next messages, with the notices of its own messages that have failed.
pub async fn lease(bus: &Bus, from: &BusCaller, request: LeaseRequest) -> Result<Leased> {
    let lease_ms = lease_duration(&request)?;
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mailbox = Mailbox::if_known(&mut tx, from).await?.filter(|mailbox| !mailbox.is_subagent);
    let Some((mailbox, session)) = mailbox.and_then(|mailbox| Some((mailbox, mailbox.session?)))
    else {
        return Ok(Leased { batch: None, more: false, held: 0 });
    };
    let (deliveries, held) = lock_deliveries(&mut tx, &mailbox, session).await?;
    let waiting = match lease::decide(&deliveries, request.turn_ends) {
        LeaseDecision::Grant(seqs) => seqs,
        LeaseDecision::Decline { more } => return Ok(Leased { batch: None, more, held }),
    };

    let all = rows::load(&mut tx, mailbox.viewer, &waiting).await?.into_iter();
    let (mut failed, mut mail): (Vec<_>, Vec<_>) =
        all.partition(|mail| mail.message.state.has_failed());
    mail.truncate(MAX_MESSAGES);
    failed.truncate(MAX_FAILURES);
    references::add_excerpts(bus, &mut tx, &from.caller, &mut mail).await?;
    let mut page = MailWriter::new(Format::Hook, None)?;
    page.push(if request.instructed { "" } else { INSTRUCTION });
    failed.retain(|mail| page.push(&render::failure(&mail.message)));
    let shown = page.push_all(&mail);
    let taken: Vec<MailSeq> = failed.iter().chain(&mail[..shown]).map(|mail| mail.seq).collect();

    let lease = Uuid::new_v4();
    sqlx::query!(
        "update mail
         set lease = $2, lease_until = clock_timestamp() + make_interval(secs => $3),
             attempts = attempts + 1, is_repeat = true, is_awaited = false
         where seq = any($1)",
        taken.as_slice() as _,
        lease,
        f64::from(lease_ms) / 1000.0,
    )
    .execute(tx.conn())
    .await?;
    // A lease that is lost only has the messages delivered again.
    tx.commit_without_flush().await?;
    Ok(Leased {
        batch: Some(Batch { lease, text: page.into_text() }),
        more: taken.len() < waiting.len(),
        held,
    })
}

/// Locks what waits for a session, so that of two hooks at once the second sees the first one's lease.
/// The same round trip counts the person's held messages.
async fn lock_deliveries(
    tx: &mut TenantTx,
    mailbox: &Mailbox,
    session: SessionId,
) -> Result<(Vec<Delivery>, u64)> {
    let rows = sqlx::query!(
        r#"with waiting as (
               select seq, intent, state, lease_until, attempts from mail
               where (recipient_session = $1 and state = 'queued' and expires_at > now())
               or (sender_device = $2 and is_untold and sender_session = $1)
               order by seq for update
           )
           select held.count as "held!", seq as "seq?: MailSeq", state as "state?: MessageState",
               intent as "intent?: Intent", attempts as "attempts?",
               coalesce(lease_until > now(), false) as "is_leased!"
           from (select count(*) from mail where recipient_id = $3 and state = 'held') held
           left join waiting on true
           order by seq"#,
        session.0,
        mailbox.device as _,
        mailbox.user.0,
    )
    .fetch_all(tx.conn())
    .await?;
    let held = rows.first().map_or(0, |row| row.held.cast_unsigned());
    let deliveries = rows.into_iter().filter_map(|row| {
        Some(Delivery {
            seq: row.seq?,
            state: row.state?,
            intent: row.intent?,
            attempts: row.attempts?,
            is_leased: row.is_leased,
        })
    });
    Ok((deliveries.collect(), held))
}

/// A late confirmation still counts, unless another hook has taken the messages since.
pub async fn confirm(bus: &Bus, from: &BusCaller, lease: Uuid) -> Result<()> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    sqlx::query!(
        "update mail
         set is_untold = false, lease = null, lease_until = null,
             state = case
                 when state = any($3) and is_awaited then $4
                 when state = any($5) then $6
                 else state end
         where seq = any(array(
             select seq from mail
             where lease = $1 and $2 in (sender_id, recipient_id)
             order by seq for no key update))",
        lease,
        from.caller.user.0,
        Event::ConfirmReply.sources() as _,
        Event::ConfirmReply.target() as _,
        Event::Confirm.sources() as _,
        Event::Confirm.target() as _,
    )
    .execute(tx.conn())
    .await?;
    tx.commit_without_flush().await
}

/// Says whether to wake the calling session. The wake is recorded before it is tried, because trying
/// twice could cost two turns.
pub async fn claim_wake(bus: &Bus, from: &BusCaller) -> Result<Wake> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mailbox = Mailbox::of(&mut tx, from).await?;
    let logged = sqlx::query!(
        "with woken as (
             update mail set wakes = false
             where seq = any(array(
                 select seq from mail
                 where recipient_session = $1 and state = 'queued' and wakes and expires_at > now()
                 and (select wake from devices where id = $2)
                 order by seq for no key update))
             returning seq
         )
         insert into mail_events (mail_seq, event) select seq, 'woken' from woken",
        mailbox.session as _,
        mailbox.device as _,
    )
    .execute(tx.conn())
    .await?;
    tx.commit().await?;
    Ok(Wake { wake: logged.rows_affected() > 0 })
}

/// Marks as read the messages whose envelopes are in the session's transcript. Only those that a hook
/// was given count.
pub async fn mark_read(tx: &mut TenantTx, session: SessionId, ids: &[String]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    sqlx::query!(
        "update mail set state = $5
         where seq = any(array(
             select seq from mail
             where recipient_session = $1 and id = any($2)
             and ((state = any($3) and attempts > 0) or state = any($4))
             order by seq for no key update))",
        session.0,
        ids,
        Event::Read.sources() as _,
        Event::AppearWithoutLease.sources() as _,
        Event::Read.target() as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
