//! `inbox`: what is unread, what was sent, or one conversation.

use rookery_accounts::Correspondent;
use rookery_common::error::Result;
use rookery_common::ids::MailSeq;
use rookery_common::paging::{self, List};
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::bus::{Inbox, InboxRequest, MessageState};

use crate::delivery::MAX_FAILURES;
use crate::mailbox::Mailbox;
use crate::render::{self, Bookmark, Page};
use crate::rows::{self, Mail};
use crate::{Bus, Form, Said, envelope};

struct Reading<'a> {
    bus: &'a Bus,
    from: &'a Correspondent,
    tx: TenantTx,
    mailbox: Mailbox,
    page: Page,
    limit: usize,
    cursor: Option<Bookmark>,
    failures: Vec<Mail>,
}

/// The messages that were shown, and where to go on.
type Shown = (Vec<Mail>, Option<Bookmark>);

pub async fn inbox(
    bus: &Bus,
    from: &Correspondent,
    request: &InboxRequest,
    form: Form,
) -> Result<Said<Inbox>> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mailbox = Mailbox::of(&mut tx, from).await?;
    let page = Page::new(form, request.max_bytes)?;
    let limit = paging::limit(request.limit, 50)?;
    let cursor = List::Inbox.position(request.cursor.as_deref())?;
    let mut reading = Reading { bus, from, tx, mailbox, page, limit, cursor, failures: Vec::new() };
    let ((shown, next), if_empty) = match &request.thread {
        Some(id) => (reading.thread(id).await?, "No more messages."),
        None if request.sent => (reading.sent().await?, "Nothing sent."),
        None => (reading.unread().await?, "Nothing unread."),
    };
    reading.tx.commit().await?;
    let next_cursor = next.map(|bookmark| List::Inbox.cursor(&bookmark));
    let text = reading.page.finish(if_empty, next_cursor.as_deref());
    let [messages, failures] =
        [shown, reading.failures].map(|all| all.into_iter().map(|it| it.message).collect());
    Ok(Said::new(Inbox { messages, failures, next_cursor }, text))
}

impl Reading<'_> {
    async fn fetch(&mut self, mut sql: rows::Sql, order: &str) -> Result<Vec<Mail>> {
        sql.push(" order by m.seq ").push(order).push(" limit ").push_bind(self.limit as i64 + 1);
        let mut mail = rows::fetch(&mut self.tx, sql).await?;
        // Callers that cannot be told apart share a mailbox, and one may be the recipient.
        let is_shared = self.mailbox.session.is_none() && !self.mailbox.is_person;
        let is_unapproved = |state: MessageState| state == MessageState::Held || state.has_failed();
        for Mail { message, .. } in
            mail.iter_mut().filter(|it| is_shared && is_unapproved(it.message.state))
        {
            (message.text, message.refs) = Default::default();
        }
        rows::resolve_refs(self.bus, &mut self.tx, &self.from.caller, &mut mail).await?;
        Ok(mail)
    }

    async fn unread(&mut self) -> Result<Shown> {
        if self.mailbox.is_subagent {
            return Err(Code::Forbidden
                .because("a subagent has no inbox", "its parent takes the mail")
                .into());
        }
        let mut sql = rows::select_as(self.mailbox.viewer);
        rows::push_is_from(&mut sql, &self.mailbox);
        sql.push(" and m.is_untold");
        self.failures = self.fetch(sql, "").await?;
        self.failures.truncate(MAX_FAILURES);
        self.failures.retain(|it| self.page.push(&render::failure(&it.message)));
        let tell = sqlx::query("update mail set is_untold = false where seq = any($1)");
        tell.bind(seqs(&self.failures)).execute(self.tx.conn()).await?;

        let mut sql = rows::select_as(self.mailbox.viewer);
        rows::push_is_for(&mut sql, &self.mailbox);
        sql.push(" and (m.state = 'delivered' or (m.state = 'queued' and m.expires_at > now()))");
        let mut mail = self.fetch(sql, "").await?;
        let shown = self.page.push_all(&mail[..mail.len().min(self.limit)]);
        let next = mail.split_off(shown).first().map(|it| (it.seq.0, 0));
        self.mark_read(&mut mail).await.map(|()| (mail, next))
    }

    async fn sent(&mut self) -> Result<Shown> {
        let mut sql = rows::select_as(self.mailbox.viewer);
        rows::push_is_from(&mut sql, &self.mailbox);
        sql.push(" and m.seq <= ").push_bind(self.cursor.map_or(i64::MAX, |(seq, _)| seq));
        let mut mail = self.fetch(sql, "desc").await?;
        let line = |it: &Mail| format!("{} {}\n", it.message.state, render::summary(&it.message));
        let shown = mail.iter().take(self.limit).take_while(|it| self.page.push(&line(it))).count();
        let next = mail.split_off(shown).first().map(|it| (it.seq.0, 0));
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
        rows::push_may_read(&mut sql, &self.mailbox);
        let mut mail = self.fetch(sql, "").await?;
        let Some((head, rest)) = mail.split_first() else { return Ok((mail, None)) };
        let cut = self.page.push_cut(head, byte).map(|byte| (head.seq.0, byte));
        let whole = |it: &&Mail| self.page.push(&envelope::wrap(it, &it.message.text, None));
        let shown = 1 + rest.iter().take(self.limit - 1).take_while(whole).count();
        let next = mail.split_off(shown).first().map(|it| (it.seq.0, 0));
        self.mark_read(&mut mail).await.map(|()| (mail, cut.or(next)))
    }

    async fn mark_read(&mut self, mail: &mut [Mail]) -> Result<()> {
        let mut sql = rows::Sql::new("update mail m set state = 'read' where m.recipient_id = ");
        sql.push_bind(self.mailbox.user).push(" and m.state in ('queued', 'delivered') and not ");
        sql.push_bind(self.mailbox.is_subagent)
            .push(" and m.seq = any(")
            .push_bind(seqs(mail))
            .push(") and");
        rows::push_is_for(&mut sql, &self.mailbox);
        let read: Vec<MailSeq> =
            sql.push(" returning seq").build_query_scalar().fetch_all(self.tx.conn()).await?;
        mail.iter_mut()
            .filter(|it| read.contains(&it.seq))
            .for_each(|it| it.message.state = MessageState::Read);
        Ok(())
    }
}

fn seqs(mail: &[Mail]) -> Vec<MailSeq> {
    mail.iter().map(|it| it.seq).collect()
}
