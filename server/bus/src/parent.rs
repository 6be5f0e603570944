//! The message that a reply answers.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::bus::Intent;

use crate::machine::Event;
use crate::machine::conversation::ParentFacts;
use crate::mailbox::Mailbox;
use crate::recipient::Recipient;
use crate::rows;

pub struct Parent {
    pub id: String,
    pub conversation: String,
    sender_id: UserId,
    sender_session: Option<SessionId>,
    /// Where the sending session runs now, which may not be where it sent from.
    sender_device: Option<DeviceId>,
    intent: Intent,
    is_sender_gone: bool,
}

impl Parent {
    /// Only its recipient can answer a message.
    pub async fn find(tx: &mut TenantTx, mailbox: &Mailbox, id: &str) -> Result<Self> {
        let query = sqlx::query_as!(
            Self,
            r#"select id, conversation, sender_id, sender_session, intent,
                   coalesce((select device_id from presences where session_id = sender_session), sender_device)
                       as "sender_device?: DeviceId",
                   exists (select from sessions where id = sender_session and (visibility = 'hidden' or strayed))
                       as "is_sender_gone!"
               from mail m
               where id = $1 and recipient_id = $2 and holds_mail($5, m)
               and state in ('queued', 'delivered', 'read')
               and ($4 or (recipient_session is not distinct from $3
                           and (recipient_session is not null or not to_person)))"#,
            rows::normalize_id(id),
            mailbox.user.0,
            mailbox.session as _,
            mailbox.is_person,
            mailbox.viewer.group.0,
        );
        Ok(query.fetch_optional(tx.conn()).await?.ok_or_else(|| rows::no_such_message(id))?)
    }

    /// Marks the message as read, and locks its row against a cancellation. Returns whether it asked
    /// for an answer. A subagent's reply leaves it unread for the top session.
    pub async fn mark_answered(&self, tx: &mut TenantTx, mailbox: &Mailbox) -> Result<bool> {
        let row = sqlx::query!(
            r#"update mail m set state = case when state = any($3) and not $2 then $4 else state end
               where id = $1
               returning is_cancelled, awaits_answer, expires_at <= now() as "is_expired!",
                   exists (select from mail where id = m.conversation and sender_id = m.sender_id)
                       as "is_from_opener!""#,
            self.id,
            mailbox.is_subagent,
            Event::Read.sources() as _,
            Event::Read.target() as _,
        )
        .fetch_one(tx.conn())
        .await?;
        let facts = ParentFacts {
            intent: self.intent,
            is_cancelled: row.is_cancelled,
            is_expired: row.is_expired,
            is_sender_gone: self.is_sender_gone,
            awaits_answer: row.awaits_answer,
            is_from_opener: row.is_from_opener,
        };
        facts.check_reply()?;
        Ok(facts.asks_for_answer())
    }

    pub fn sender(&self) -> Recipient {
        Recipient {
            user: self.sender_id,
            device: self.sender_device,
            session: self.sender_session,
            to_person: false,
        }
    }
}
