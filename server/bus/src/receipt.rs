//! What a sender is told: where its message stands, and when it will arrive.

use rookery_common::error::Result;
use rookery_common::ids::MailSeq;
use rookery_db::{TenantTx, Time};
use rookery_protocol::bus::{Arrival, MessageState, Party, SendReceipt};
use rookery_protocol::presence::Presence;
use sqlx::types::Json;

use crate::mailbox::Mailbox;
use crate::render::{self, Page};
use crate::rows::Mail;
use crate::{Form, Said};

#[derive(sqlx::FromRow)]
struct Sent {
    id: String,
    conversation: String,
    #[sqlx(try_from = "String")]
    state: MessageState,
    recipient: Json<Party>,
    expires_at: Time,
    masked: bool,
    is_for_session: bool,
    presence: Option<String>,
    is_cloud: bool,
    wakes: bool,
}

pub async fn describe(
    tx: &mut TenantTx,
    mailbox: &Mailbox,
    seq: MailSeq,
    reply: Option<Mail>,
    form: Form,
) -> Result<Said<SendReceipt>> {
    let query = sqlx::query_as(
        "select m.id, conversation, state, m.expires_at, strpos(body, '[REDACTED') > 0 as masked,
             party($2, recipient_id, recipient_session, recipient_device) as recipient,
             to_person or recipient_session is not null as is_for_session, p.presence, p.is_cloud is true as is_cloud,
             (m.wakes and p.can_wake and (select wake from devices where id = recipient_device)) is true as wakes
         from mail m left join presences p on p.session_id = recipient_session and p.expires_at > now() where m.seq = $1",
    );
    let sent: Sent = query.bind(seq).bind(mailbox.viewer.group).fetch_one(tx.conn()).await?;
    let receipt = SendReceipt {
        arrives: sent.arrival(),
        masked: sent.masked,
        id: sent.id,
        state: sent.state,
        conversation: sent.conversation,
        to: sent.recipient.0,
        expires_at: sent.expires_at.0,
        reply: reply.as_ref().map(|it| it.message.clone()),
    };
    let mut page = Page::new(form, None)?;
    page.push(&render::receipt(&receipt));
    page.push_all(reply.as_slice());
    Ok(Said::new(receipt, page.into_text()))
}

impl Sent {
    fn arrival(&self) -> Option<Arrival> {
        Some(match self.presence.as_ref().and_then(|it| it.parse().ok()) {
            _ if self.state == MessageState::Held => Arrival::WhenApproved,
            _ if self.state != MessageState::Queued => return None,
            _ if !self.is_for_session => Arrival::InInbox,
            // Of a session that the sender may not see, not even whether there is one.
            _ if self.recipient.address.is_none() => Arrival::NextSession,
            Some(Presence::Busy) => Arrival::NextToolCall,
            Some(Presence::Idle) if self.wakes => Arrival::OnWaking,
            Some(Presence::Idle) if self.is_cloud => Arrival::NextPush,
            Some(Presence::Idle) => Arrival::NextPrompt,
            Some(Presence::Ended) | None => Arrival::WhenResumed,
        })
    }
}
