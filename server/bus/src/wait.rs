//! Waiting for the reply to a send.
//!
//! A wait is a time on the message's row, which the request keeps pushing on. So any server can
//! take it over, and one whose client has gone lapses by itself.

use std::time::Duration;

use rookery_accounts::Correspondent;
use rookery_common::error::{Error, Result};
use rookery_common::ids::MailSeq;
use rookery_db::TenantTx;
use rookery_protocol::bus::{MessageState, SendReceipt};
use rookery_protocol::{Code, Problem};
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use crate::delivery::LEASE_MS;
use crate::mailbox::Mailbox;
use crate::receipt::describe;
use crate::rows::{self, Mail};
use crate::{Bus, Form, Said};

const RENEW_EVERY: Duration = Duration::from_secs(5);
const LASTS: Duration = Duration::from_secs(15);

pub struct Wait {
    pub until: Instant,
    /// Without one nobody will confirm, so a reply counts as delivered and stays in the inbox.
    pub lease: Option<Uuid>,
}

/// Commits the send, and perhaps waits for its reply or its failure. For a wait, the transaction
/// must hold [`lock_waits`].
pub async fn receipt(
    bus: &Bus,
    mut tx: TenantTx,
    from: &Correspondent,
    mailbox: &Mailbox,
    seq: MailSeq,
    wait: Option<Wait>,
    form: Form,
) -> Result<Said<SendReceipt>> {
    let Some(Wait { until, lease }) = wait else {
        let said = describe(&mut tx, mailbox, seq, None, form).await?;
        return tx.commit().await.map(|()| said);
    };
    let mut news = bus.hub.subscribe(mailbox.device.map_or(mailbox.user.0, |it| it.0));
    if closes_cycle(&mut tx, seq).await? {
        return Err(deadlock().into());
    }
    loop {
        let mut reply = take_reply(&mut tx, mailbox, seq, lease).await?;
        let left = until.saturating_duration_since(Instant::now());
        let lasts = if reply.is_empty() { left.min(LASTS) } else { Duration::ZERO };
        if renew(&mut tx, seq, lasts, lease).await?.has_failed() || lasts.is_zero() {
            rows::resolve_refs(bus, &mut tx, &from.caller, &mut reply).await?;
            let mut said = describe(&mut tx, mailbox, seq, reply.pop(), form).await?;
            said.is_complete = said.json.reply.is_some();
            if !said.is_complete && !said.json.state.has_failed() {
                said.text.insert_str(
                    0,
                    "warning: no reply came in time; a later one arrives like any message\n",
                );
            }
            return tx.commit().await.map(|()| said);
        }
        tx.commit().await?;
        let next = timeout_at(until.min(Instant::now() + RENEW_EVERY), news.changed());
        if bus.stopping.run_until_cancelled(next).await.is_none() {
            return Err(Code::Unavailable
                .because("the server is stopping", "send again with the same key to wait on")
                .into());
        }
        tx = bus.db.begin(from.caller.org).await?;
        lock_waits(&mut tx).await?;
        // An approval, or an offer to another session, can close one later.
        if closes_cycle(&mut tx, seq).await? {
            renew(&mut tx, seq, Duration::ZERO, lease).await?;
            return tx.commit().await.and(Err(deadlock().into()));
        }
    }
}

/// If the message has failed, the wait takes the telling of that.
async fn renew(
    tx: &mut TenantTx,
    seq: MailSeq,
    lasts: Duration,
    lease: Option<Uuid>,
) -> Result<MessageState> {
    let renew = sqlx::query_scalar(
        "update mail set waiting_until = now() + make_interval(secs => $2), is_untold = is_untold and $3::uuid is not null,
             lease = case when is_untold then $3 else lease end where seq = $1 returning state",
    );
    let state: String =
        renew.bind(seq).bind(lasts.as_secs_f64()).bind(lease).fetch_one(tx.conn()).await?;
    state.parse().map_err(Error::internal)
}

fn deadlock() -> Problem {
    let detail = "the recipient is waiting, itself or through others, for you";
    Code::Deadlock.because(detail, "answer what is in your `inbox` first, or send without waiting")
}

/// One wait at a time looks for a cycle. Take it before any lock on a recipient or a message.
pub async fn lock_waits(tx: &mut TenantTx) -> Result<()> {
    let lock = sqlx::query("select pg_advisory_xact_lock(5, hashtext(current_org()::text))");
    lock.execute(tx.conn()).await?;
    Ok(())
}

/// A wait that has been answered is no longer one, so a reply may wait on whoever it releases. Nor
/// is one on a held message, of which its recipient must learn nothing.
async fn closes_cycle(tx: &mut TenantTx, seq: MailSeq) -> Result<bool> {
    let query = sqlx::query_scalar(
        "with recursive own as (select * from mail where seq = $1 and state in ('queued', 'delivered', 'read')),
         awaited (session) as (
             select recipient_session from own
             union
             select m.recipient_session from awaited join mail m on m.sender_session = awaited.session
             where m.waiting_until > now() and m.state in ('queued', 'delivered', 'read')
             and not exists (select from mail where conversation = m.conversation and reply_to = m.id
                 and state in ('queued', 'held', 'delivered', 'read'))
         )
         select exists (select from awaited, own where session = own.sender_session
             and not exists (select from mail where conversation = own.conversation and reply_to = own.id
                 and state in ('queued', 'delivered', 'read')))",
    );
    Ok(query.bind(seq).fetch_one(tx.conn()).await?)
}

/// The first reply, even if it has been read: the answer that carried it may have been lost.
async fn take_reply(
    tx: &mut TenantTx,
    mailbox: &Mailbox,
    seq: MailSeq,
    lease: Option<Uuid>,
) -> Result<Vec<Mail>> {
    // Messages are locked in the order of `seq`, so the wait's own comes before its reply.
    let first = sqlx::query_scalar(
        "with m as (select id, conversation from mail where seq = $1 for no key update)
         select min(r.seq) from m join mail r on r.conversation = m.conversation and r.reply_to = m.id
         where r.state in ('queued', 'delivered', 'read')",
    );
    let Some::<MailSeq>(reply) = first.bind(seq).fetch_one(tx.conn()).await? else {
        return Ok(Vec::new());
    };
    let mut sql = rows::select_as(mailbox.viewer);
    sql.push("m.seq = ").push_bind(reply);
    let found = rows::fetch(tx, sql).await?;
    let take = sqlx::query(
        "update mail set lease = $2, lease_until = now() + make_interval(secs => $3), is_awaited = true, is_repeat = true,
             state = case when $2::uuid is null then 'delivered' else state end where seq = $1 and state = 'queued'",
    );
    take.bind(reply).bind(lease).bind(f64::from(LEASE_MS) / 1000.0).execute(tx.conn()).await?;
    Ok(found)
}
