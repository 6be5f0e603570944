//! Sends a message or a reply.

use std::time::Duration;

use rookery_accounts::{BusCaller, policy};
use rookery_answer::{Format, Rendered};
use rookery_common::error::{Error, Result};
use rookery_common::ids::{MailSeq, message_id};
use rookery_common::paging;
use rookery_db::{TenantTx, without_nul};
use rookery_masks::Masks;
use rookery_protocol::bus::{
    DEFAULT_WAIT_MS, Intent, MAX_WAIT_MS, MessageState, SendReceipt, SendRequest,
};
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Code, text};
use tokio::time::Instant;

use crate::approval::{self, ReplyFacts};
use crate::machine::limits::{check_request, check_send};
use crate::mailbox::Mailbox;
use crate::parent::Parent;
use crate::recipient::{self, Recipient};
use crate::wait::{self, Wait};
use crate::{Bus, limits, locks, log, offers, references};

pub async fn send(
    bus: &Bus,
    from: &BusCaller,
    request: &SendRequest,
    format: Format,
) -> Result<Rendered<SendReceipt>> {
    let timeout = paging::within(
        "timeout_ms",
        request.timeout_ms.unwrap_or(DEFAULT_WAIT_MS),
        0..=MAX_WAIT_MS,
    )?;
    let until = Instant::now() + Duration::from_millis(timeout);
    let wait = request.wait.then_some(Wait { until, lease: request.lease });
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mailbox = Mailbox::of(&mut tx, from).await?;
    let seq = match store(&mut tx, from, &mailbox, request).await {
        Err(Error::Refused(problem)) if problem.code != Code::Unavailable => {
            drop(tx);
            bus.metrics.messages_refused.inc();
            log::record_refusal(bus, &from.caller, problem.code).await?;
            return Err(problem.into());
        }
        stored => stored?,
    };
    bus.metrics.messages_sent.inc();
    wait::receipt(bus, tx, from, &mailbox, seq, wait, format).await
}

/// Sends as a part of the caller's transaction, and returns the message's id and state.
pub async fn send_in_transaction(
    tx: &mut TenantTx,
    from: &BusCaller,
    mailbox: &Mailbox,
    request: &SendRequest,
) -> Result<(String, MessageState)> {
    let seq = store(tx, from, mailbox, request).await?;
    let sent = sqlx::query!("select id, state from mail where seq = $1", seq.0)
        .fetch_one(tx.conn())
        .await?;
    Ok((sent.id, sent.state))
}

/// Stores the message, or finds the stored one that this request repeats.
async fn store(
    tx: &mut TenantTx,
    from: &BusCaller,
    mailbox: &Mailbox,
    request: &SendRequest,
) -> Result<MailSeq> {
    let key = request.key.as_deref().map(|key| without_nul(text::prefix(key, MAX_NAME_BYTES)));
    let key = key.or(request.lease.map(|lease| lease.to_string()));
    let policy = policy::lock_shared(tx).await?.policy;
    if request.wait {
        locks::lock_waits(tx).await?;
    }
    let intent =
        request.intent.unwrap_or(if request.wait { Intent::Request } else { Intent::Inform });
    check_request(request, intent, &policy)?;
    let mut body = without_nul(&request.text);
    Masks::of(tx, &policy).await?.apply_to_text(&mut body);
    if let Some(seq) = find_by_key(tx, mailbox, key.as_deref(), &body).await? {
        return Ok(seq);
    }
    let mut refs = Vec::new();
    for given in &request.refs {
        refs.push(references::look_up(tx, &from.caller, given).await?.address);
    }

    let parent = match &request.reply_to {
        Some(id) => Some(Parent::find(tx, mailbox, id).await?),
        None => None,
    };
    let mut to = match &parent {
        Some(parent) => parent.sender(),
        None => recipient::resolve(tx, mailbox, request.to.as_deref().unwrap_or_default()).await?,
    };
    if to.to_person {
        (to.session, to.device) =
            offers::best_session(tx, to.user, mailbox.session, &[]).await?.unzip();
    }
    locks::lock_recipient(tx, &to).await?;
    let reply_to = parent.as_ref().map(|parent| parent.id.as_str());
    let wakes = !request.no_wake && intent != Intent::Done;
    let content = Content { body: &body, refs: &refs, intent, reply_to };
    if request.key.is_none()
        && let Some(seq) = find_duplicate(tx, mailbox, &to, content, request.wait).await?
    {
        return Ok(seq);
    }
    let reply = match &parent {
        Some(parent) => {
            ReplyFacts { is_reply: true, is_asked: parent.mark_answered(tx, mailbox).await? }
        }
        None => ReplyFacts::default(),
    };
    let conversation = parent.as_ref().map(|parent| parent.conversation.as_str());
    let counts = limits::count(tx, mailbox, &to, conversation).await?;
    check_send(&counts, &policy, mailbox.is_person, conversation)?;
    let state =
        approval::initial_state(tx, policy.approve_messages_floor, mailbox, &to, reply).await?;

    let id = message_id()?;
    let insert = sqlx::query_scalar!(
        "insert into mail (
             id, conversation, reply_to, key,
             sender_id, sender_device, sender_session, by_person, is_counted,
             recipient_id, recipient_device, recipient_session, to_person,
             intent, body, refs, wakes, state, is_asked, expires_at)
         values (
             $1, coalesce($2::text, $1), $3, $4,
             $5, $6, $7, $8, not $8,
             $9, $10, $11, $12,
             $13, $14, $15, $16, $17, $18, now() + make_interval(secs => $19))
         returning seq",
        id,
        conversation,
        reply_to,
        key,
        mailbox.user.0,
        mailbox.device as _,
        mailbox.session as _,
        mailbox.is_person,
        to.user.0,
        to.device as _,
        to.session as _,
        to.to_person,
        intent as _,
        body,
        &refs,
        wakes,
        state as _,
        reply.is_asked,
        f64::from(policy.message_expiry_seconds),
    );
    match insert.fetch_one(tx.conn()).await {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Err(Code::Unavailable
            .because("the same message is being sent already", "try again")
            .into()),
        inserted => Ok(inserted?),
    }
}

async fn find_by_key(
    tx: &mut TenantTx,
    from: &Mailbox,
    key: Option<&str>,
    body: &str,
) -> Result<Option<MailSeq>> {
    let Some(key) = key else { return Ok(None) };
    let found = sqlx::query!(
        r#"select seq, sender_session is not distinct from $3 and body = $4 as "is_same!"
           from mail where sender_id = $1 and key = $2"#,
        from.user.0,
        key,
        from.session as _,
        body,
    )
    .fetch_optional(tx.conn())
    .await?;
    match found {
        Some(earlier) if !earlier.is_same => {
            Err(Code::Conflict.because("another message has that key", "choose a new one").into())
        }
        found => Ok(found.map(|earlier| earlier.seq)),
    }
}

struct Content<'a> {
    body: &'a str,
    refs: &'a [String],
    intent: Intent,
    reply_to: Option<&'a str>,
}

/// An agent that runs its last command again means the same message, as long as that has not been
/// delivered. If the agent waits for a reply, the same holds until it has read one.
async fn find_duplicate(
    tx: &mut TenantTx,
    from: &Mailbox,
    to: &Recipient,
    content: Content<'_>,
    waits: bool,
) -> Result<Option<MailSeq>> {
    let query = sqlx::query_scalar!(
        r#"select seq as "seq!: MailSeq"
           from (
               select * from mail
               where sender_id = $1 and created_at > now() - interval '70 minutes'
               and sender_session is not distinct from $2 and recipient_id = $3 and to_person = $4
               and (to_person or recipient_session is not distinct from $5)
               order by created_at desc limit 1
           ) m
           where body = $6 and reply_to is not distinct from $7 and by_person = $9 and refs = $10
           and intent = $11 and expires_at > now() and not is_cancelled
           and (state in ('queued', 'held')
                or ($8 and state in ('delivered', 'read') and not exists (
                    select from mail
                    where conversation = m.conversation and reply_to = m.id and state = 'read')))"#,
        from.user.0,
        from.session as _,
        to.user.0,
        to.to_person,
        to.session as _,
        content.body,
        content.reply_to,
        waits,
        from.is_person,
        content.refs,
        content.intent as _,
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}
