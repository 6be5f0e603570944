//! Sending a message, or a reply.

use std::time::Duration;

use rookery_accounts::{Correspondent, policy};
use rookery_common::error::{Error, Result};
use rookery_common::ids::{MailSeq, message_id};
use rookery_common::paging;
use rookery_db::{TenantTx, storable};
use rookery_masks::Masks;
use rookery_protocol::bus::{
    DEFAULT_WAIT_MS, Intent, MAX_WAIT_MS, MessageState, SendReceipt, SendRequest,
};
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::policy::Policy;
use rookery_protocol::{Code, Problem, text};
use tokio::time::Instant;

use crate::address::{self, Recipient};
use crate::approval::{self, Answering};
use crate::mailbox::Mailbox;
use crate::parent::Parent;
use crate::wait::{self, Wait};
use crate::{Bus, Form, Said, limits, log, offers, rows};

const MAX_REFS: usize = 10;

pub async fn send(
    bus: &Bus,
    from: &Correspondent,
    request: &SendRequest,
    form: Form,
) -> Result<Said<SendReceipt>> {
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
            log::note_refusal(bus, &from.caller, problem.code).await?;
            return Err(problem.into());
        }
        stored => stored?,
    };
    bus.metrics.messages_sent.inc();
    wait::receipt(bus, tx, from, &mailbox, seq, wait, form).await
}

/// Sends as a part of the caller's transaction. Gives the message's id and state.
pub async fn within(
    tx: &mut TenantTx,
    from: &Correspondent,
    mailbox: &Mailbox,
    request: &SendRequest,
) -> Result<(String, MessageState)> {
    let sent = sqlx::query_as("select id, state from mail where seq = $1")
        .bind(store(tx, from, mailbox, request).await?);
    let (id, state): (String, String) = sent.fetch_one(tx.conn()).await?;
    Ok((id, state.parse().map_err(Error::internal)?))
}

async fn store(
    tx: &mut TenantTx,
    from: &Correspondent,
    mailbox: &Mailbox,
    request: &SendRequest,
) -> Result<MailSeq> {
    let key = request.key.as_deref().map(|key| storable(text::prefix(key, MAX_NAME_BYTES)));
    let key = key.or(request.lease.map(|lease| lease.to_string()));
    let policy = policy::hold(tx).await?.policy;
    if request.wait {
        wait::lock_waits(tx).await?;
    }
    let intent =
        request.intent.unwrap_or(if request.wait { Intent::Request } else { Intent::Inform });
    check_form(request, intent, &policy)?;
    let mut body = storable(&request.text);
    Masks::of(tx, &policy).await?.apply_to_text(&mut body);
    if let Some(seq) = sent_with_key(tx, mailbox, key.as_deref(), &body).await? {
        return Ok(seq);
    }
    let mut refs = Vec::new();
    for given in &request.refs {
        refs.push(rows::excerpt(tx, &from.caller, given).await?.1);
    }

    let parent = match &request.reply_to {
        Some(id) => Some(Parent::find(tx, mailbox, id).await?),
        None => None,
    };
    let mut to = match &parent {
        Some(parent) => parent.sender(),
        None => address::resolve(tx, mailbox, request.to.as_deref().unwrap_or_default()).await?,
    };
    if to.to_person {
        (to.session, to.device) =
            offers::best_session(tx, to.user, mailbox.session, &[]).await?.unzip();
    }
    // One send to a device at a time, so that its counts are exact and its order is that of commits.
    let lock = sqlx::query(
        "select pg_advisory_xact_lock_shared(3, hashtext($1::text)), pg_advisory_xact_lock(4, hashtext(coalesce($2, $1)::text))",
    );
    lock.bind(to.user).bind(to.device).execute(tx.conn()).await?;
    let reply_to = parent.as_ref().map(|it| it.id.as_str());
    let wakes = !request.no_wake && intent != Intent::Done;
    let content = Content { body: &body, refs: &refs, intent, reply_to };
    if request.key.is_none()
        && let Some(seq) = sent_just_now(tx, mailbox, &to, content, request.wait).await?
    {
        return Ok(seq);
    }
    let answering = match &parent {
        Some(parent) => Answering { is_reply: true, is_asked: parent.answer(tx, mailbox).await? },
        None => Answering::default(),
    };
    let conversation = parent.as_ref().map(|it| it.conversation.as_str());
    limits::check(tx, &policy, mailbox, &to, conversation).await?;
    let state =
        approval::judge_new(tx, policy.approve_messages_floor, mailbox, &to, answering).await?;

    let id = message_id()?;
    let insert = sqlx::query_scalar(
        "insert into mail (id, conversation, reply_to, key, sender_id, sender_device, sender_session, by_person, is_counted,
             recipient_id, recipient_device, recipient_session, to_person, intent, body, refs, wakes, state, is_asked, expires_at)
         values ($1, coalesce($2, $1), $3, $4, $5, $6, $7, $8, not $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18,
             now() + make_interval(secs => $19))
         returning seq",
    );
    let insert = insert.bind(&id).bind(conversation).bind(reply_to).bind(key);
    let insert = insert
        .bind(mailbox.user)
        .bind(mailbox.device)
        .bind(mailbox.session)
        .bind(mailbox.is_person);
    let insert = insert.bind(to.user).bind(to.device).bind(to.session).bind(to.to_person);
    let insert = insert.bind(intent.as_str()).bind(body).bind(refs).bind(wakes);
    let insert = insert
        .bind(state.as_str())
        .bind(answering.is_asked)
        .bind(f64::from(policy.message_expiry_seconds));
    match insert.fetch_one(tx.conn()).await {
        Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Err(Code::Unavailable
            .because("the same message is being sent already", "try again")
            .into()),
        inserted => Ok(inserted?),
    }
}

fn check_form(request: &SendRequest, intent: Intent, policy: &Policy) -> Result<(), Problem> {
    let length = request.text.chars().count();
    let longest = policy.max_message_characters as usize;
    let wrong = |detail, hint| Err(Code::BadRequest.because(detail, hint));
    if length > longest || request.refs.len() > MAX_REFS {
        let detail =
            format!("the message has {length} characters and {} addresses", request.refs.len());
        Err(Code::TooLarge.because(
            detail,
            format!("send at most {longest} and {MAX_REFS}; an address can point at the rest"),
        ))
    } else if request.text.trim().is_empty() {
        wrong("the message is blank", "give it some text")
    } else if request.to.is_none() && request.reply_to.is_none() {
        wrong("the message has no recipient", "give `to`, or `reply_to`")
    } else if request.wait && intent == Intent::Done {
        wrong("a `done` message cannot be answered", "do not wait for it")
    } else {
        Ok(())
    }
}

async fn sent_with_key(
    tx: &mut TenantTx,
    from: &Mailbox,
    key: Option<&str>,
    body: &str,
) -> Result<Option<MailSeq>> {
    let Some(key) = key else { return Ok(None) };
    let query = sqlx::query_as(
        "select seq, sender_session is not distinct from $3 and body = $4 from mail where sender_id = $1 and key = $2",
    );
    match query
        .bind(from.user)
        .bind(key)
        .bind(from.session)
        .bind(body)
        .fetch_optional(tx.conn())
        .await?
    {
        Some((_, false)) => {
            Err(Code::Conflict.because("another message has that key", "choose a new one").into())
        }
        found => Ok(found.map(|(seq, _)| seq)),
    }
}

struct Content<'a> {
    body: &'a str,
    refs: &'a [String],
    intent: Intent,
    reply_to: Option<&'a str>,
}

/// An agent that runs its last command again means the same message, while that still waits to be
/// delivered; or, if it waits for the reply, while it has not had one.
async fn sent_just_now(
    tx: &mut TenantTx,
    from: &Mailbox,
    to: &Recipient,
    content: Content<'_>,
    waits: bool,
) -> Result<Option<MailSeq>> {
    let query = sqlx::query_scalar(
        "select seq from (
             select * from mail where sender_id = $1 and created_at > now() - interval '70 minutes'
             and sender_session is not distinct from $2 and recipient_id = $3 and to_person = $4
             and (to_person or recipient_session is not distinct from $5) order by created_at desc limit 1
         ) m where body = $6 and reply_to is not distinct from $7 and by_person = $9 and refs = $10 and intent = $11
         and expires_at > now() and not is_cancelled and (state in ('queued', 'held') or ($8 and state in ('delivered', 'read')
             and not exists (select from mail where conversation = m.conversation and reply_to = m.id and state = 'read')))",
    );
    let query =
        query.bind(from.user).bind(from.session).bind(to.user).bind(to.to_person).bind(to.session);
    let query = query.bind(content.body).bind(content.reply_to).bind(waits).bind(from.is_person);
    Ok(query.bind(content.refs).bind(content.intent.as_str()).fetch_optional(tx.conn()).await?)
}
