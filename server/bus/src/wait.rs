//! Waits for the reply to a send.
//!
//! A wait is stored as a deadline on the message's row, which the request keeps extending. So any
//! server can take a wait over, and a wait whose client has gone ends by itself.

use std::time::Duration;

use rookery_accounts::BusCaller;
use rookery_answer::{Format, Rendered};
use rookery_common::error::Result;
use rookery_common::ids::MailSeq;
use rookery_db::TenantTx;
use rookery_protocol::bus::{MessageState, SendReceipt};
use rookery_protocol::{Code, Problem};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use crate::delivery::LEASE_MS;
use crate::locks::lock_waits;
use crate::machine::Event;
use crate::mailbox::Mailbox;
use crate::receipt::describe;
use crate::rows::{self, Mail};
use crate::{Bus, references};

const RENEW_EVERY: Duration = Duration::from_secs(5);
/// How far ahead each renewal sets the stored deadline.
const RENEW_FOR: Duration = Duration::from_secs(15);

pub struct Wait {
    pub until: Instant,
    /// Without a lease nobody will confirm, so a reply counts as delivered and stays in the inbox.
    pub lease: Option<Uuid>,
}

/// Commits the send, and perhaps waits for its reply or its failure. For a wait, the transaction
/// must hold [`lock_waits`].
pub async fn receipt(
    bus: &Bus,
    mut tx: TenantTx,
    from: &BusCaller,
    mailbox: &Mailbox,
    seq: MailSeq,
    wait: Option<Wait>,
    format: Format,
) -> Result<Rendered<SendReceipt>> {
    let Some(Wait { until, lease }) = wait else {
        let rendered = describe(&mut tx, mailbox, seq, None, format).await?;
        return tx.commit().await.map(|()| rendered);
    };
    let mut changes = bus.hub.subscribe(mailbox.device.map_or(mailbox.user.0, |device| device.0));
    if closes_cycle(&mut tx, seq).await? {
        return Err(deadlock().into());
    }
    loop {
        let mut reply = take_reply(&mut tx, mailbox, seq, lease).await?;
        let left = until.saturating_duration_since(Instant::now());
        let duration = if reply.is_empty() { left.min(RENEW_FOR) } else { Duration::ZERO };
        if renew(&mut tx, seq, duration, lease).await?.has_failed() || duration.is_zero() {
            references::add_excerpts(bus, &mut tx, &from.caller, &mut reply).await?;
            let mut rendered = describe(&mut tx, mailbox, seq, reply.pop(), format).await?;
            rendered.is_complete = rendered.json.reply.is_some();
            if !rendered.is_complete && !rendered.json.state.has_failed() {
                rendered.text.insert_str(
                    0,
                    "warning: no reply came in time; a later one arrives like any message\n",
                );
            }
            return tx.commit().await.map(|()| rendered);
        }
        tx.commit().await?;
        let next = timeout_at(until.min(Instant::now() + RENEW_EVERY), changes.changed());
        if bus.stopping.run_until_cancelled(next).await.is_none() {
            return Err(Code::Unavailable
                .because("the server is stopping", "send again with the same key to wait on")
                .into());
        }
        tx = bus.db.begin(from.caller.org).await?;
        lock_waits(&mut tx).await?;
        // An approval, or an offer to another session, can close a cycle later.
        if closes_cycle(&mut tx, seq).await? {
            renew(&mut tx, seq, Duration::ZERO, lease).await?;
            return tx.commit().await.and(Err(deadlock().into()));
        }
    }
}

/// Extends the wait, and returns the message's state. If the message has failed, this wait tells its
/// sender, so no hook needs to.
async fn renew(
    tx: &mut TenantTx,
    seq: MailSeq,
    duration: Duration,
    lease: Option<Uuid>,
) -> Result<MessageState> {
    let query = sqlx::query_scalar!(
        "update mail
         set waiting_until = now() + make_interval(secs => $2),
             is_untold = is_untold and $3::uuid is not null,
             lease = case when is_untold then $3 else lease end
         where seq = $1
         returning state",
        seq.0,
        duration.as_secs_f64(),
        lease,
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

fn deadlock() -> Problem {
    let detail = "the recipient is waiting, itself or through others, for you";
    Code::Deadlock.because(detail, "answer what is in your `inbox` first, or send without waiting")
}

/// Whether the recipient waits, itself or through others, for the sender.
///
/// A wait that has been answered does not count, so a reply may wait on the session that it releases.
/// Nor does a wait on a held message, because its recipient must learn nothing of it.
async fn closes_cycle(tx: &mut TenantTx, seq: MailSeq) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"with recursive own as (
               select * from mail where seq = $1 and state in ('queued', 'delivered', 'read')
           ), awaited (session) as (
               select recipient_session from own
               union
               select m.recipient_session from awaited
               join mail m on m.sender_session = awaited.session
               where m.waiting_until > now() and m.state in ('queued', 'delivered', 'read')
               and not exists (
                   select from mail
                   where conversation = m.conversation and reply_to = m.id
                   and state in ('queued', 'held', 'delivered', 'read'))
           )
           select exists (
               select from awaited, own
               where session = own.sender_session
               and not exists (
                   select from mail
                   where conversation = own.conversation and reply_to = own.id
                   and state in ('queued', 'delivered', 'read'))
           ) as "closes_cycle!""#,
        seq.0,
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

/// Takes the first reply, even if it has been read, because the response that carried it may have
/// been lost.
async fn take_reply(
    tx: &mut TenantTx,
    mailbox: &Mailbox,
    seq: MailSeq,
    lease: Option<Uuid>,
) -> Result<Vec<Mail>> {
    // Messages are locked in the order of `seq`, so the wait's own comes before its reply.
    let first = sqlx::query_scalar!(
        r#"with m as (select id, conversation from mail where seq = $1 for no key update)
           select min(r.seq) as "seq?: MailSeq"
           from m
           join mail r on r.conversation = m.conversation and r.reply_to = m.id
           where r.state in ('queued', 'delivered', 'read')"#,
        seq.0,
    )
    .fetch_one(tx.conn())
    .await?;
    let Some(reply) = first else { return Ok(Vec::new()) };
    let found = rows::load(tx, mailbox.viewer, &[reply]).await?;
    let event = if lease.is_some() { Event::Lease } else { Event::Confirm };
    sqlx::query!(
        "update mail
         set lease = $2, lease_until = now() + make_interval(secs => $3),
             is_awaited = true, is_repeat = true, state = $5
         where seq = $1 and state = any($4)",
        reply.0,
        lease,
        f64::from(LEASE_MS) / 1000.0,
        event.sources() as _,
        event.target() as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(found)
}
