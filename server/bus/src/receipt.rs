//! The receipt that tells a sender its message's state, and when the message will arrive.

use rookery_answer::{Format, Rendered};
use rookery_common::error::Result;
use rookery_common::ids::MailSeq;
use rookery_db::{TenantTx, Time};
use rookery_protocol::Agent;
use rookery_protocol::bus::{Arrival, MessageState, Party, SendReceipt};
use rookery_protocol::presence::Presence;

use crate::mailbox::Mailbox;
use crate::render::{self, MailWriter};
use crate::rows::Mail;

struct SentMessage {
    id: String,
    conversation: String,
    state: MessageState,
    email: String,
    address: Option<String>,
    name: Option<String>,
    agent: Option<Agent>,
    device_name: Option<String>,
    repo: Option<String>,
    expires_at: Time,
    masked: bool,
    is_for_session: bool,
    presence: Option<Presence>,
    is_cloud: bool,
    wakes: bool,
}

pub async fn describe(
    tx: &mut TenantTx,
    mailbox: &Mailbox,
    seq: MailSeq,
    reply: Option<Mail>,
    format: Format,
) -> Result<Rendered<SendReceipt>> {
    let sent = sqlx::query_as!(
        SentMessage,
        r#"select m.id, m.conversation, m.state, m.expires_at, strpos(m.body, '[REDACTED') > 0 as "masked!",
               r.email as "email!", r.address, r.name, r.agent as "agent?: Agent", r.device_name, r.repo,
               m.to_person or m.recipient_session is not null as "is_for_session!",
               p.presence as "presence?: Presence", p.is_cloud is true as "is_cloud!",
               (m.wakes and p.can_wake and (select wake from devices where id = m.recipient_device)) is true
                   as "wakes!"
           from mail m
           cross join lateral party($2, m.recipient_id, m.recipient_session, m.recipient_device) r
           left join presences p on p.session_id = m.recipient_session and p.expires_at > now()
           where m.seq = $1"#,
        seq.0,
        mailbox.viewer.group.0,
    )
    .fetch_one(tx.conn())
    .await?;
    let receipt = SendReceipt {
        arrives: sent.arrival(),
        masked: sent.masked,
        id: sent.id,
        state: sent.state,
        conversation: sent.conversation,
        to: Party {
            user: sent.email,
            address: sent.address,
            name: sent.name,
            agent: sent.agent,
            device: sent.device_name,
            repo: sent.repo,
        },
        expires_at: sent.expires_at.0,
        reply: reply.as_ref().map(|mail| mail.message.clone()),
    };
    let mut page = MailWriter::new(format, None)?;
    page.push(&render::receipt(&receipt));
    page.push_all(reply.as_slice());
    Ok(Rendered::new(receipt, page.into_text()))
}

impl SentMessage {
    fn arrival(&self) -> Option<Arrival> {
        Some(match self.presence {
            _ if self.state == MessageState::Held => Arrival::WhenApproved,
            _ if self.state != MessageState::Queued => return None,
            _ if !self.is_for_session => Arrival::InInbox,
            // The sender must not learn whether there is a session that they may not see.
            _ if self.address.is_none() => Arrival::NextSession,
            Some(Presence::Busy) => Arrival::NextToolCall,
            Some(Presence::Idle) if self.wakes => Arrival::OnWaking,
            Some(Presence::Idle) if self.is_cloud => Arrival::NextPush,
            Some(Presence::Idle) => Arrival::NextPrompt,
            Some(Presence::Ended) | None => Arrival::WhenResumed,
        })
    }
}
