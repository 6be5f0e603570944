//! The `inbox` request, which lists what is unread, what was sent, or one conversation.

use rookery_accounts::BusCaller;
use rookery_answer::{Format, Rendered};
use rookery_common::error::Result;
use rookery_common::ids::MailSeq;
use rookery_common::paging::{self, List};
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::bus::{Inbox, InboxRequest, MessageState};

use crate::delivery::MAX_FAILURES;
use crate::filters::{self, Sql};
use crate::machine::Event;
use crate::mailbox::Mailbox;
use crate::render::{self, MailWriter, ThreadPosition};
use crate::rows::{self, Mail};
use crate::{Bus, envelope, references};

struct InboxReader<'a> {
    bus: &'a Bus,
    from: &'a BusCaller,
    tx: TenantTx,
    mailbox: Mailbox,
    page: MailWriter,
    limit: usize,
    cursor: Option<ThreadPosition>,
    failures: Vec<Mail>,
}

/// The messages that were shown, and where to go on.
type Shown = (Vec<Mail>, Option<ThreadPosition>);

pub async fn inbox(
    bus: &Bus,
    from: &BusCaller,
    request: &InboxRequest,
    format: Format,
) -> Result<Rendered<Inbox>> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mailbox = Mailbox::of(&mut tx, from).await?;
    let page = MailWriter::new(format, request.max_bytes)?;
    let limit = paging::limit(request.limit, 50)?;
    let cursor = List::Inbox.position(request.cursor.as_deref())?;
    let mut reader =
        InboxReader { bus, from, tx, mailbox, page, limit, cursor, failures: Vec::new() };
    let ((shown, next), if_empty) = match &request.thread {
        Some(id) => (reader.thread(id).await?, "No more messages."),
        None if request.sent => (reader.sent().await?, "Nothing sent."),
        None => (reader.unread().await?, "Nothing unread."),
    };
    reader.tx.commit().await?;
    let next_cursor = next.map(|bookmark| List::Inbox.cursor(&bookmark));
    let text = reader.page.finish(if_empty, next_cursor.as_deref());
    let [messages, failures] =
        [shown, reader.failures].map(|all| all.into_iter().map(|mail| mail.message).collect());
    Ok(Rendered::new(Inbox { messages, failures, next_cursor }, text))
}

impl InboxReader<'_> {
    /// Returns the messages oldest first. `order` decides which end of the list the limit keeps.
    async fn fetch(&mut self, mut sql: Sql, order: &str) -> Result<Vec<Mail>> {
        sql.push(" order by m.seq ").push(order).push(" limit ").push_bind(self.limit as i64 + 1);
        let mut mail = rows::fetch(&mut self.tx, self.mailbox.viewer, sql).await?;
        // Callers that cannot be told apart share a mailbox. One of them may be the recipient, who
        // must not see the text of a message that was never let through.
        let is_shared = self.mailbox.session.is_none() && !self.mailbox.is_person;
        let is_unapproved = |state: MessageState| state == MessageState::Held || state.has_failed();
        for Mail { message, .. } in
            mail.iter_mut().filter(|mail| is_shared && is_unapproved(mail.message.state))
        {
            message.text.clear();
            message.refs.clear();
        }
        references::add_excerpts(self.bus, &mut self.tx, &self.from.caller, &mut mail).await?;
        Ok(mail)
    }

    async fn unread(&mut self) -> Result<Shown> {
        if self.mailbox.is_subagent {
            return Err(Code::Forbidden
                .because("a subagent has no inbox", "its parent takes the mail")
                .into());
        }
        let mut sql = rows::select_as(self.mailbox.viewer);
        filters::push_is_from(&mut sql, &self.mailbox);
        sql.push(" and m.is_untold");
        self.failures = self.fetch(sql, "asc").await?;
        self.failures.truncate(MAX_FAILURES);
        self.failures.retain(|mail| self.page.push(&render::failure(&mail.message)));
        sqlx::query!(
            "update mail set is_untold = false where seq = any($1)",
            seqs(&self.failures) as _
        )
        .execute(self.tx.conn())
        .await?;

        let mut sql = rows::select_as(self.mailbox.viewer);
        filters::push_is_for(&mut sql, &self.mailbox);
        sql.push(" and (m.state = 'delivered' or (m.state = 'queued' and m.expires_at > now()))");
        let mut mail = self.fetch(sql, "asc").await?;
        let shown = self.page.push_all(&mail[..mail.len().min(self.limit)]);
        let next = mail.split_off(shown).first().map(|mail| (mail.seq.0, 0));
        self.mark_read(&mut mail).await.map(|()| (mail, next))
    }

    async fn sent(&mut self) -> Result<Shown> {
        let mut sql = rows::select_as(self.mailbox.viewer);
        filters::push_is_from(&mut sql, &self.mailbox);
        sql.push(" and m.seq <= ").push_bind(self.cursor.map_or(i64::MAX, |(seq, _)| seq));
        let mut mail = self.fetch(sql, "desc").await?;
        mail.reverse();
        let line =
            |mail: &Mail| format!("{} {}\n", mail.message.state, render::summary(&mail.message));
        let shown =
            mail.iter().take(self.limit).take_while(|mail| self.page.push(&line(mail))).count();
        let next = mail.split_off(shown).first().map(|mail| (mail.seq.0, 0));
        Ok((mail, next))
    }

    async fn thread(&mut self, id: &str) -> Result<Shown> {
        let conversation = rows::conversation_of(&mut self.tx, &self.mailbox, id).await?;
        let (first, byte) = self.cursor.unwrap_or_default();
        let mut sql = rows::select_as(self.mailbox.viewer);
        sql.push("m.conversation = ")
            .push_bind(conversation)
            .push(" and m.seq >= ")
            .push_bind(first)
            .push(" and");
        filters::push_may_read(&mut sql, &self.mailbox);
        let mut mail = self.fetch(sql, "asc").await?;
        let Some((head, rest)) = mail.split_first() else { return Ok((mail, None)) };
        let cut = self.page.push_cut(head, byte).map(|byte| (head.seq.0, byte));
        let whole = |mail: &&Mail| self.page.push(&envelope::wrap(mail, &mail.message.text, None));
        let shown = 1 + rest.iter().take(self.limit - 1).take_while(whole).count();
        let next = mail.split_off(shown).first().map(|mail| (mail.seq.0, 0));
        self.mark_read(&mut mail).await.map(|()| (mail, cut.or(next)))
    }

    async fn mark_read(&mut self, mail: &mut [Mail]) -> Result<()> {
        let read = sqlx::query_scalar!(
            "update mail set state = $6
             where recipient_id = $1 and not $3 and seq = any($4) and state = any($5)
             and recipient_session is not distinct from $2 and (recipient_session is not null or not to_person)
             returning seq",
            self.mailbox.user.0,
            self.mailbox.session as _,
            self.mailbox.is_subagent,
            seqs(mail) as _,
            Event::Read.sources() as _,
            Event::Read.target() as _,
        )
        .fetch_all(self.tx.conn())
        .await?;
        for mail in mail.iter_mut().filter(|mail| read.contains(&mail.seq)) {
            mail.message.state = Event::Read.target();
        }
        Ok(())
    }
}

fn seqs(mail: &[Mail]) -> Vec<MailSeq> {
    mail.iter().map(|mail| mail.seq).collect()
}
