//! A send's receipt, and waiting for the reply.
//!
//! A wait is a time on the message's row, which the request keeps pushing on. So any server can
//! take it over, and one whose client has gone lapses by itself.

use std::time::Duration;

use rookery_protocol::Code;
use rookery_protocol::bus::{Arrival, MessageState, SendReceipt};
use rookery_protocol::presence::Presence;
use tokio::time::{Instant, timeout_at};

use super::mailbox::Mailbox;
use super::render::{self, Page};
use super::rows::{self, Mail};
use super::{Form, Said};
use crate::app::App;
use crate::db::TenantTx;
use crate::error::{Error, Result};
use crate::identity::Correspondent;
use crate::ids::MailSeq;

const RENEW_EVERY: Duration = Duration::from_secs(5);
const LASTS: Duration = Duration::from_secs(15);

/// Commits the send, and with a deadline waits until then for its reply or its failure.
pub async fn receipt(
    app: &App,
    mut tx: TenantTx,
    from: &Correspondent,
    mailbox: &Mailbox,
    seq: MailSeq,
    deadline: Option<Instant>,
    form: Form,
) -> Result<Said<SendReceipt>> {
    let Some(deadline) = deadline else {
        let said = describe(&mut tx, mailbox, seq, None, form).await?;
        return tx.commit().await.map(|()| said);
    };
    let mut news = app.hub.subscribe(mailbox.device.map_or(mailbox.user.0, |it| it.0));
    refuse_cycle(&mut tx, seq).await?;
    loop {
        let mut reply = take_reply(&mut tx, mailbox, seq).await?;
        let left = deadline.saturating_duration_since(Instant::now());
        let lasts = if reply.is_empty() { left.min(LASTS) } else { Duration::ZERO };
        let renew = sqlx::query_scalar(
            "update mail set waiting_until = now() + make_interval(secs => $2), is_untold = false where seq = $1 returning state",
        );
        let state: String = renew.bind(seq).bind(lasts.as_secs_f64()).fetch_one(tx.conn()).await?;
        if lasts.is_zero() || state.parse().is_ok_and(MessageState::has_failed) {
            rows::resolve_refs(app, &mut tx, &from.caller, &mut reply).await?;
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
        let next = timeout_at(deadline.min(Instant::now() + RENEW_EVERY), news.changed());
        if app.stopping.run_until_cancelled(next).await.is_none() {
            return Err(Code::Unavailable
                .because("the server is stopping", "send again with the same key to wait on")
                .into());
        }
        tx = app.db.begin(from.caller.org).await?;
    }
}

/// A wait that has been answered is no longer one, so a reply may wait on whoever it releases.
async fn refuse_cycle(tx: &mut TenantTx, seq: MailSeq) -> Result<()> {
    sqlx::query("select pg_advisory_xact_lock(5, hashtext(current_org()::text))")
        .execute(tx.conn())
        .await?;
    let query = sqlx::query_scalar(
        "with recursive own as (select * from mail where seq = $1), awaited (session) as (
             select recipient_session from own
             union
             select m.recipient_session from awaited join mail m on m.sender_session = awaited.session
             where m.waiting_until > now() and m.state in ('queued', 'held', 'delivered', 'read')
             and not exists (select from mail where conversation = m.conversation and reply_to = m.id
                 and state in ('queued', 'held', 'delivered', 'read'))
         )
         select exists (select from awaited, own where session = own.sender_session
             and not exists (select from mail where conversation = own.conversation and reply_to = own.id))",
    );
    if query.bind(seq).fetch_one(tx.conn()).await? {
        let detail = "the recipient is waiting, itself or through others, for you";
        return Err(Code::Deadlock
            .because(detail, "answer what is in your `inbox` first, or send without waiting")
            .into());
    }
    Ok(())
}

/// The first reply, even if it has been read: the answer that carried it may have been lost.
async fn take_reply(tx: &mut TenantTx, mailbox: &Mailbox, seq: MailSeq) -> Result<Vec<Mail>> {
    let take = sqlx::query_scalar(
        "update mail set state = 'read' where state in ('queued', 'delivered', 'read') and seq = (
             select min(r.seq) from mail m join mail r on r.conversation = m.conversation and r.reply_to = m.id
             where m.seq = $1 and r.state in ('queued', 'delivered', 'read'))
         returning seq",
    );
    match take.bind(seq).fetch_optional(tx.conn()).await? {
        Some(reply) => by_seq(tx, mailbox, reply).await,
        None => Ok(Vec::new()),
    }
}

async fn by_seq(tx: &mut TenantTx, mailbox: &Mailbox, seq: MailSeq) -> Result<Vec<Mail>> {
    let mut sql = rows::select(mailbox.user);
    sql.push("m.seq = ").push_bind(seq);
    rows::fetch(tx, sql).await
}

async fn describe(
    tx: &mut TenantTx,
    mailbox: &Mailbox,
    seq: MailSeq,
    reply: Option<Mail>,
    form: Form,
) -> Result<Said<SendReceipt>> {
    let sent = by_seq(tx, mailbox, seq)
        .await?
        .pop()
        .ok_or_else(|| Error::internal("a sent message is gone"))?
        .message;
    let arrives = match sent.state {
        MessageState::Held => Some(Arrival::WhenApproved),
        MessageState::Queued => Some(arrival(tx, seq).await?),
        _ => None,
    };
    let receipt = SendReceipt {
        masked: sent.text.contains("[REDACTED"),
        id: sent.id,
        state: sent.state,
        conversation: sent.conversation,
        to: sent.to,
        arrives,
        expires_at: sent.expires_at,
        reply: reply.as_ref().map(|it| it.message.clone()),
    };
    let mut page = Page::new(form, None)?;
    page.push(&render::receipt(&receipt));
    page.push_all(reply.as_slice());
    Ok(Said::new(receipt, page.text))
}

async fn arrival(tx: &mut TenantTx, seq: MailSeq) -> Result<Arrival> {
    let query = sqlx::query_as(
        "select m.recipient_session is not null, m.to_person, p.presence,
             coalesce(m.wakes and p.can_wake and (select wake from devices where id = m.recipient_device), false)
         from mail m left join presences p on p.session_id = m.recipient_session and p.expires_at > now() where m.seq = $1",
    );
    let (has_session, to_person, presence, wakes): (bool, bool, Option<String>, bool) =
        query.bind(seq).fetch_one(tx.conn()).await?;
    Ok(match presence.and_then(|it| it.parse().ok()) {
        _ if !has_session && to_person => Arrival::NextSession,
        _ if !has_session => Arrival::InInbox,
        Some(Presence::Busy) => Arrival::NextToolCall,
        Some(Presence::Idle) if wakes => Arrival::OnWaking,
        Some(Presence::Idle) => Arrival::NextPrompt,
        Some(Presence::Ended) | None => Arrival::WhenResumed,
    })
}
