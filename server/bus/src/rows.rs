//! Stored messages, as one reader may see them.

use rookery_accounts::audit::Action;
use rookery_accounts::{Caller, Viewer};
use rookery_common::error::{Error, Result};
use rookery_common::ids::{MailSeq, SessionId};
use rookery_db::{TenantTx, Time, storable};
use rookery_history::messages::Messages;
use rookery_protocol::bus::{BusMessage, Intent, MessageState, Party, Reference};
use rookery_protocol::identity::Scope;
use rookery_protocol::{Code, Problem, text};
use rookery_sessions::address::Address;
use rookery_sessions::names;
use sqlx::types::Json;
use sqlx::{Postgres, QueryBuilder};

use crate::Bus;
use crate::mailbox::Mailbox;

const EXCERPT_BYTES: usize = 160;

pub type Sql = QueryBuilder<Postgres>;

#[derive(sqlx::FromRow)]
struct Row {
    seq: MailSeq,
    id: String,
    conversation: String,
    reply_to: Option<String>,
    sender: Json<Party>,
    recipient: Json<Party>,
    by_person: bool,
    #[sqlx(try_from = "String")]
    intent: Intent,
    #[sqlx(try_from = "String")]
    state: MessageState,
    body: String,
    refs: Vec<String>,
    is_repeat: bool,
    created_at: Time,
    expires_at: Time,
    is_own: bool,
}

pub struct Mail {
    pub seq: MailSeq,
    /// Its sender is the reader, or an agent of theirs.
    pub is_own: bool,
    pub message: BusMessage,
}

/// Starts a query of the messages `m`, ready for a condition. The reader is `$1`.
pub fn select_as(reader: Viewer) -> Sql {
    let mut sql = Sql::new("select m.*, m.sender_id = ");
    sql.push_bind(reader.user).push(" as is_own, party(").push_bind(reader.group).push(
        ", sender_id, sender_session, sender_device) as sender,
         party($2, recipient_id, recipient_session, recipient_device) as recipient from mail m where ",
    );
    push_is_held_by(&mut sql, reader);
    sql
}

/// Leaves out the mail of the person's other trust groups, ready for a further condition.
pub fn push_is_held_by(sql: &mut Sql, reader: Viewer) {
    if reader.has_other_groups {
        sql.push(" holds_mail(").push_bind(reader.group).push(", m) and ");
    }
}

/// What is addressed to this very mailbox.
pub fn push_is_for(sql: &mut Sql, mailbox: &Mailbox) {
    match mailbox.session {
        Some(session) => sql.push(" m.recipient_session = ").push_bind(session),
        None => {
            sql.push(" m.recipient_id = $1 and m.recipient_session is null and not m.to_person")
        }
    };
}

pub fn push_is_from(sql: &mut Sql, mailbox: &Mailbox) {
    match mailbox.session {
        Some(session) => sql.push(" m.sender_session = ").push_bind(session),
        None => sql.push(" m.sender_id = $1 and m.sender_session is null"),
    };
}

/// A person may see all their mail. Any other caller sees what it sent, and what has been let
/// through to it, so no way of asking shows a model what approval would not.
pub fn push_may_read(sql: &mut Sql, mailbox: &Mailbox) {
    sql.push(" $1 in (m.sender_id, m.recipient_id)");
    if !mailbox.is_person {
        sql.push(" and ((");
        push_is_from(sql, mailbox);
        sql.push(") or (");
        push_is_for(sql, mailbox);
        sql.push(" and m.state in ('delivered', 'read'").push(if mailbox.is_subagent {
            ")))"
        } else {
            ", 'queued')))"
        });
    }
}

pub async fn fetch(tx: &mut TenantTx, mut sql: Sql) -> Result<Vec<Mail>> {
    let rows: Vec<Row> = sql.build_query_as().fetch_all(tx.conn()).await?;
    let mail = |row: Row| Mail {
        seq: row.seq,
        is_own: row.is_own,
        message: BusMessage {
            id: row.id,
            conversation: row.conversation,
            reply_to: row.reply_to,
            from: row.sender.0,
            by_person: row.by_person,
            to: row.recipient.0,
            intent: row.intent,
            state: row.state,
            text: row.body,
            refs: row
                .refs
                .into_iter()
                .map(|address| Reference { address, excerpt: None })
                .collect(),
            repeat: row.is_repeat,
            sent_at: row.created_at.0,
            expires_at: row.expires_at.0,
        },
    };
    Ok(rows.into_iter().map(mail).collect())
}

/// Fills in the excerpts that this reader may see.
pub async fn resolve_refs(
    bus: &Bus,
    tx: &mut TenantTx,
    reader: &Caller,
    mail: &mut [Mail],
) -> Result<()> {
    let refs = mail.iter_mut().flat_map(|it| &mut it.message.refs);
    for reference in refs.filter(|_| reader.has(Scope::Read)).collect::<Vec<_>>() {
        match excerpt(tx, reader, &reference.address).await {
            Ok((session, _, excerpt)) => {
                bus.reads.note(reader, Action::Read, &[session]);
                reference.excerpt = Some(excerpt);
            }
            Err(Error::Refused(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// The session of an address, the address as anyone would write it, and the text there.
pub async fn excerpt(
    tx: &mut TenantTx,
    reader: &Caller,
    given: &str,
) -> Result<(SessionId, String, String)> {
    let Address { session, number, lines } = Address::parse(given)?;
    let session = names::resolve(tx, reader, session).await?;
    let query =
        sqlx::query_as("select short_id, coalesce(title, intent, '') from sessions where id = $1");
    let (short_id, title): (String, String) = query.bind(session).fetch_one(tx.conn()).await?;
    let Some(number) = number else {
        return Ok((session, short_id, text::one_line(&title, EXCERPT_BYTES)));
    };
    let mut messages = Messages::of(tx, session).await?;
    let position = messages.position(number).unwrap_or(usize::MAX);
    let missing = || {
        Code::NotFound
            .because(format!("session {short_id} has no message {number}"), "`read` it first")
    };
    let (_, whole) = messages.at(tx, position).await?.ok_or_else(missing)?;
    let first = lines.map_or(1, |(first, _)| first.max(1));
    let from = whole.splitn(first, '\n').last().unwrap_or_default();
    let line = lines.map(|_| format!(":{first}")).unwrap_or_default();
    Ok((session, format!("{short_id}/{number}{line}"), text::one_line(from, EXCERPT_BYTES)))
}

pub fn normal_id(given: &str) -> String {
    storable(text::prefix(given.trim().trim_matches(['"', '`', '\'']), 80)).to_lowercase()
}

pub fn no_such_message(id: &str) -> Problem {
    Code::NotFound.because(
        format!("you have no message `{}`", text::one_line(id, 80)),
        "use an id from a message, a receipt or `inbox`",
    )
}

/// The conversation of a message that the mailbox may read.
pub async fn conversation_of(tx: &mut TenantTx, mailbox: &Mailbox, id: &str) -> Result<String> {
    let mut sql = select_as(mailbox.viewer);
    sql.push("m.id = ").push_bind(normal_id(id)).push(" and");
    push_may_read(&mut sql, mailbox);
    Ok(fetch(tx, sql).await?.pop().ok_or_else(|| no_such_message(id))?.message.conversation)
}
