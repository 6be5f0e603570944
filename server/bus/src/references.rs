//! The transcript addresses that a message refers to, and the text that a reader may see at each.

use rookery_accounts::Caller;
use rookery_accounts::audit::Action;
use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_history::messages::Messages;
use rookery_protocol::identity::Scope;
use rookery_protocol::{Code, text};
use rookery_sessions::address::Address;
use rookery_sessions::names;

use crate::Bus;
use crate::rows::Mail;

const EXCERPT_BYTES: usize = 160;

/// What an address points at.
pub struct Target {
    session: SessionId,
    /// The address with the session's short id, which means the same to every reader.
    pub address: String,
    excerpt: String,
}

/// Fills in the excerpts that this reader may see.
pub async fn add_excerpts(
    bus: &Bus,
    tx: &mut TenantTx,
    reader: &Caller,
    messages: &mut [Mail],
) -> Result<()> {
    if !reader.has(Scope::Read) {
        return Ok(());
    }
    for mail in messages {
        for reference in &mut mail.message.refs {
            match look_up(tx, reader, &reference.address).await {
                Ok(target) => {
                    bus.reads.note(reader, Action::Read, &[target.session]);
                    reference.excerpt = Some(target.excerpt);
                }
                Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

pub async fn look_up(tx: &mut TenantTx, reader: &Caller, given: &str) -> Result<Target> {
    let Address { session: name, number, lines } = Address::parse(given)?;
    let session = names::resolve(tx, reader, name).await?;
    let row = sqlx::query!(
        r#"select short_id, coalesce(title, intent, '') as "title!" from sessions where id = $1"#,
        session.0,
    )
    .fetch_one(tx.conn())
    .await?;
    let short_id = row.short_id;
    let Some(number) = number else {
        let excerpt = text::one_line(&row.title, EXCERPT_BYTES);
        return Ok(Target { session, address: short_id, excerpt });
    };
    let number = rookery_sessions::joined::message_number(tx, session, name, number).await?;
    let mut messages = Messages::of(tx, session).await?;
    let position = messages.position(number).unwrap_or(usize::MAX);
    let missing = || {
        Code::NotFound
            .because(format!("session {short_id} has no message {number}"), "`read` it first")
    };
    let (_, whole) = messages.at(tx, position).await?.ok_or_else(missing)?;
    let first_line = lines.map_or(1, |(first, _)| first.max(1));
    let rest = whole.splitn(first_line, '\n').last().unwrap_or_default();
    let suffix = lines.map(|_| format!(":{first_line}")).unwrap_or_default();
    Ok(Target {
        session,
        address: format!("{short_id}/{number}{suffix}"),
        excerpt: text::one_line(rest, EXCERPT_BYTES),
    })
}
