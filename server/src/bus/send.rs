//! Sending a message, or a reply.

use std::time::Duration;

use rookery_protocol::bus::{DEFAULT_WAIT_MS, Intent, LONGEST_WAIT_MS, SendReceipt, SendRequest};
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::policy::Policy;
use rookery_protocol::{Code, Problem, text};
use tokio::time::Instant;

use super::address::{self, Recipient};
use super::approval::{self, Answering};
use super::mailbox::Mailbox;
use super::{Form, Said, limits, log, offers, rows, wait};
use crate::app::App;
use crate::db::{TenantTx, storable};
use crate::error::{Error, Result};
use crate::identity::Correspondent;
use crate::ids::{DeviceId, MailSeq, SessionId, UserId, message_id};
use crate::masks::Masks;
use crate::{paging, policy};

const MOST_REFS: usize = 10;

pub async fn send(
    app: &App,
    from: &Correspondent,
    request: &SendRequest,
    form: Form,
) -> Result<Said<SendReceipt>> {
    let timeout = paging::within(
        "timeout_ms",
        request.timeout_ms.unwrap_or(DEFAULT_WAIT_MS),
        0..=LONGEST_WAIT_MS,
    )?;
    let deadline = request.wait.then(|| Instant::now() + Duration::from_millis(timeout));
    let mut tx = app.db.begin(from.caller.org).await?;
    let mailbox = Mailbox::of(&mut tx, from).await?;
    let seq = match store(&mut tx, from, &mailbox, request).await {
        Err(Error::Refused(problem)) if problem.code != Code::Unavailable => {
            drop(tx);
            log::note_refusal(app, &from.caller, problem.code).await?;
            return Err(problem.into());
        }
        stored => stored?,
    };
    wait::receipt(app, tx, from, &mailbox, seq, deadline, form).await
}

async fn store(
    tx: &mut TenantTx,
    from: &Correspondent,
    mailbox: &Mailbox,
    request: &SendRequest,
) -> Result<MailSeq> {
    let key = request.key.as_deref().map(|key| storable(text::prefix(key, MAX_NAME_BYTES)));
    if let Some(seq) = sent_with_key(tx, mailbox, key.as_deref()).await? {
        return Ok(seq);
    }
    let policy = policy::hold(tx).await?.policy;
    let intent =
        request.intent.unwrap_or(if request.wait { Intent::Request } else { Intent::Inform });
    check_form(request, intent, &policy)?;
    let mut body = storable(&request.text);
    Masks::of(tx, &policy).await?.apply_to_text(&mut body);
    let mut refs = Vec::new();
    for given in &request.refs {
        refs.push(rows::excerpt(tx, &from.caller, given).await?.1);
    }

    let parent = match &request.reply_to {
        Some(id) => Some(Parent::take(tx, mailbox, id).await?),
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
    if let Some(seq) = sent_just_now(tx, mailbox, &to, &body, reply_to, request.wait).await? {
        return Ok(seq);
    }
    let conversation = parent.as_ref().map(|it| it.conversation.as_str());
    limits::check(tx, &policy, mailbox, &to, conversation).await?;
    let answering = parent
        .as_ref()
        .map(|it| Answering { is_reply: true, is_asked: it.is_asking })
        .unwrap_or_default();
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
    let insert = insert
        .bind(intent.as_str())
        .bind(body)
        .bind(refs)
        .bind(!request.no_wake && intent != Intent::Done);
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
    let (length, longest) = (request.text.chars().count(), policy.max_message_characters as usize);
    let wrong = |detail, hint| Err(Code::BadRequest.because(detail, hint));
    if length > longest || request.refs.len() > MOST_REFS {
        let detail =
            format!("the message has {length} characters and {} addresses", request.refs.len());
        Err(Code::TooLarge.because(
            detail,
            format!("send at most {longest} and {MOST_REFS}; an address can point at the rest"),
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
) -> Result<Option<MailSeq>> {
    let Some(key) = key else { return Ok(None) };
    let query =
        sqlx::query_as("select seq, sender_session from mail where sender_id = $1 and key = $2");
    match query.bind(from.user).bind(key).fetch_optional(tx.conn()).await? {
        Some::<(MailSeq, Option<SessionId>)>((_, session)) if session != from.session => {
            Err(Code::Conflict
                .because("another session has used that key", "choose a new one")
                .into())
        }
        found => Ok(found.map(|(seq, _)| seq)),
    }
}

/// An agent that runs the same command again means the same message, while that still waits to be
/// delivered; or, if it waits for the reply, while it has not had one.
async fn sent_just_now(
    tx: &mut TenantTx,
    from: &Mailbox,
    to: &Recipient,
    body: &str,
    reply_to: Option<&str>,
    waits: bool,
) -> Result<Option<MailSeq>> {
    let query = sqlx::query_scalar(
        "select seq from mail m where sender_id = $1 and created_at > now() - interval '10 minutes' - $8::int * interval '1 hour'
         and sender_session is not distinct from $2 and by_person = $9 and recipient_id = $3 and to_person = $4
         and (to_person or recipient_session is not distinct from $5) and body = $6 and reply_to is not distinct from $7
         and expires_at > now() and not is_cancelled and (state in ('queued', 'held') or ($8 and state in ('delivered', 'read')
             and not exists (select from mail where conversation = m.conversation and reply_to = m.id and state = 'read')))
         limit 1",
    );
    let query =
        query.bind(from.user).bind(from.session).bind(to.user).bind(to.to_person).bind(to.session);
    Ok(query
        .bind(body)
        .bind(reply_to)
        .bind(waits)
        .bind(from.is_person)
        .fetch_optional(tx.conn())
        .await?)
}

/// The message that a reply answers.
#[derive(sqlx::FromRow)]
struct Parent {
    id: String,
    conversation: String,
    sender_id: UserId,
    sender_session: Option<SessionId>,
    device_now: Option<DeviceId>,
    #[sqlx(try_from = "String")]
    intent: Intent,
    is_cancelled: bool,
    is_sender_gone: bool,
    /// It is a request, or its sender's side opened the conversation; and it is recent.
    is_asking: bool,
}

impl Parent {
    /// Only its recipient can answer a message, and that shows it to be read.
    async fn take(tx: &mut TenantTx, mailbox: &Mailbox, id: &str) -> Result<Self> {
        let take = sqlx::query_as(
            "update mail m set state = 'read' where id = $1 and recipient_id = $2 and state in ('queued', 'delivered', 'read')
             and ($4 or (recipient_session is not distinct from $3 and (recipient_session is not null or not to_person)))
             returning id, conversation, sender_id, sender_session, intent, is_cancelled,
                 coalesce((select device_id from presences where session_id = sender_session), sender_device) as device_now,
                 exists (select from sessions where id = sender_session and (visibility = 'hidden' or strayed)) as is_sender_gone,
                 expires_at > now() and (intent = 'request'
                     or exists (select from mail where id = m.conversation and sender_id = m.sender_id)) as is_asking",
        );
        let take = take
            .bind(rows::normal_id(id))
            .bind(mailbox.user)
            .bind(mailbox.session)
            .bind(mailbox.is_person);
        let parent: Self =
            take.fetch_optional(tx.conn()).await?.ok_or_else(|| rows::no_such_message(id))?;
        let closed =
            |detail| Err(Code::ConversationStopped.because(detail, "it needs no reply").into());
        match parent {
            Self { is_cancelled: true, .. } => closed("that conversation has been cancelled"),
            Self { intent: Intent::Done, .. } => closed("that message closed its conversation"),
            Self { is_sender_gone: true, .. } => {
                closed("the session that sent it can no longer be reached")
            }
            parent => Ok(parent),
        }
    }

    fn sender(&self) -> Recipient {
        Recipient {
            user: self.sender_id,
            device: self.device_now,
            session: self.sender_session,
            to_person: false,
        }
    }
}
