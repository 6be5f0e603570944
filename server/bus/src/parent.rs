//! The message that a reply answers.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::bus::Intent;

use crate::address::Recipient;
use crate::mailbox::Mailbox;
use crate::rows;

#[derive(sqlx::FromRow)]
pub struct Parent {
    pub id: String,
    pub conversation: String,
    sender_id: UserId,
    sender_session: Option<SessionId>,
    device_now: Option<DeviceId>,
    #[sqlx(try_from = "String")]
    intent: Intent,
    is_sender_gone: bool,
}

impl Parent {
    /// Only its recipient can answer a message.
    pub async fn find(tx: &mut TenantTx, mailbox: &Mailbox, id: &str) -> Result<Self> {
        let query = sqlx::query_as(
            "select id, conversation, sender_id, sender_session, intent,
                 coalesce((select device_id from presences where session_id = sender_session), sender_device) as device_now,
                 exists (select from sessions where id = sender_session and (visibility = 'hidden' or strayed)) as is_sender_gone
             from mail m where id = $1 and recipient_id = $2 and holds_mail($5, m) and state in ('queued', 'delivered', 'read')
             and ($4 or (recipient_session is not distinct from $3 and (recipient_session is not null or not to_person)))",
        );
        let query = query
            .bind(rows::normal_id(id))
            .bind(mailbox.user)
            .bind(mailbox.session)
            .bind(mailbox.is_person)
            .bind(mailbox.viewer.group);
        Ok(query.fetch_optional(tx.conn()).await?.ok_or_else(|| rows::no_such_message(id))?)
    }

    /// Marks it read, and holds its row against a cancellation. Says whether it asked for an answer:
    /// it is recent, and a request or of the side that opened the conversation.
    pub async fn answer(&self, tx: &mut TenantTx, mailbox: &Mailbox) -> Result<bool> {
        let take = sqlx::query_as(
            "update mail m set state = case when state in ('queued', 'delivered') and not $2 then 'read' else state end
             where id = $1 returning is_cancelled, awaits_answer and expires_at > now() and (intent = 'request'
                 or exists (select from mail where id = m.conversation and sender_id = m.sender_id))",
        );
        let (is_cancelled, is_asking) =
            take.bind(&self.id).bind(mailbox.is_subagent).fetch_one(tx.conn()).await?;
        let closed =
            |detail| Err(Code::ConversationStopped.because(detail, "it needs no reply").into());
        match self {
            _ if is_cancelled => closed("that conversation has been cancelled"),
            Self { intent: Intent::Done, .. } => closed("that message closed its conversation"),
            Self { is_sender_gone: true, .. } => {
                closed("the session that sent it can no longer be reached")
            }
            _ => Ok(is_asking),
        }
    }

    pub fn sender(&self) -> Recipient {
        Recipient {
            user: self.sender_id,
            device: self.device_now,
            session: self.sender_session,
            to_person: false,
        }
    }
}
