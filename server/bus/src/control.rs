//! What people decide: which messages pass, who may write, and which conversations go on.

use rookery_accounts::audit::Action;
use rookery_accounts::{Caller, Confirmed, Correspondent, Human};
use rookery_common::error::Result;
use rookery_common::paging::{self, List};
use rookery_db::{TenantTx, storable};
use rookery_protocol::bus::control::Acceptance;
use rookery_protocol::bus::{BusMessage, Changed, Inbox, InboxRequest};
use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::{Code, text};
use rookery_sessions::filters::repo_pattern;

use crate::mailbox::Mailbox;
use crate::render::{self, Bookmark, Page};
use crate::{Affects, Bus, Form, Said, address, approval, begin, begin_with, envelope, rows};

/// Each is shown whole, however long: nobody should approve what they could not read.
pub async fn pending(
    bus: &Bus,
    Human(person): &Human,
    request: &InboxRequest,
    form: Form,
) -> Result<Said<Inbox>> {
    let limit = paging::limit(request.limit, 50)?;
    let cursor = List::Inbox.position::<Bookmark>(request.cursor.as_deref())?;
    let mut sql = rows::select_as(person.viewer);
    sql.push("m.recipient_id = $1 and m.state = 'held' and m.expires_at > now() and m.seq >= ");
    sql.push_bind(cursor.unwrap_or_default().0)
        .push(" order by m.seq limit ")
        .push_bind(limit as i64 + 1);
    let mut tx = bus.db.begin(person.org).await?;
    let mut held = rows::fetch(&mut tx, sql).await?;
    let next_cursor = held
        .split_off(limit.min(held.len()))
        .first()
        .map(|it| List::Inbox.cursor(&(it.seq.0, 0usize)));
    rows::resolve_refs(bus, &mut tx, person, &mut held).await?;
    let mut page = Page::new(form, None)?;
    for mail in &held {
        let BusMessage { id, to, text, .. } = &mail.message;
        let repo = to
            .repo
            .as_deref()
            .map(|repo| format!(" in {}", envelope::inline(repo)))
            .unwrap_or_default();
        page.force_push(&format!(
            "{id} for {}{repo}\n{}\n",
            render::party(to),
            envelope::wrap(mail, text, None)
        ));
    }
    page.force_push(if held.is_empty() {
        ""
    } else {
        "Decide with `rookery approve ID... [--always]` or `rookery deny ID...`.\n"
    });
    let text = page.finish("Nothing awaits your approval.", next_cursor.as_deref());
    let messages = held.into_iter().map(|it| it.message).collect();
    Ok(Said::new(Inbox { messages, failures: Vec::new(), next_cursor }, text))
}

/// All of them, or none.
async fn decide(
    tx: &mut TenantTx,
    person: &Caller,
    given: &[String],
    passes: bool,
) -> Result<Vec<String>> {
    let ids: Vec<String> = given.iter().map(|id| rows::normal_id(id)).collect();
    let decide = sqlx::query_scalar(
        "update mail m set is_approved = $3, state = case when $3 then 'queued' else 'denied' end
         where recipient_id = $1 and holds_mail($4, m) and id = any($2) and state = 'held' and expires_at > now() returning id",
    );
    let decided: Vec<String> = decide
        .bind(person.user)
        .bind(&ids)
        .bind(passes)
        .bind(person.viewer.group)
        .fetch_all(tx.conn())
        .await?;
    let hint = "`rookery pending` lists what is; nothing was changed";
    match ids.iter().find(|id| !decided.contains(id)) {
        Some(id) => {
            Err(Code::NotFound.because(format!("no message `{id}` is held for you"), hint).into())
        }
        None if ids.is_empty() => Err(Code::BadRequest
            .because("no message was named", "`rookery pending` lists them")
            .into()),
        None => Ok(decided),
    }
}

pub async fn approve(
    bus: &Bus,
    Confirmed(person): &Confirmed,
    ids: &[String],
    always: bool,
) -> Result<Changed> {
    let (mut tx, policy) = begin(&bus.db, person.org, person.user).await?;
    let ids = decide(&mut tx, person, ids, true).await?;
    let fullest = sqlx::query_scalar(
        "select coalesce(max((select count(*) from mail where recipient_session = m.recipient_session
             and state in ('queued', 'delivered') and expires_at > now())), 0) from mail m where id = any($1)",
    );
    let fullest: i64 = fullest.bind(&ids).fetch_one(tx.conn()).await?;
    if fullest > policy.max_unread.into() {
        let detail =
            format!("a recipient would have more than {} unread messages", policy.max_unread);
        return Err(Code::RecipientFull
            .because(detail, "let it read some first; nothing was changed")
            .into());
    }
    let mut changed = ids.len() as u64;
    if always {
        let allow = sqlx::query(
            "insert into acceptances (recipient_id, sender_id, from_labels, to_labels, pair)
             select distinct recipient_id, sender_id, labels(sender_session, sender_device, sender_id),
                 labels(recipient_session, recipient_device, recipient_id),
                 concat(coalesce(party($2, sender_id, sender_session, null) ->> 'address', '?'), ' > ',
                     coalesce((select short_id from sessions where id = recipient_session), '@me'))
             from mail where id = any($1)",
        );
        allow.bind(&ids).bind(person.viewer.group).execute(tx.conn()).await?;
        changed +=
            approval::review(&mut tx, policy.approve_messages_floor, Some(person.user)).await?;
    }
    let what = format!("{}{}", ids.join(" "), if always { ", always" } else { "" });
    Action::Approve.by(person).about(what).commit(tx).await.map(|()| Changed { changed })
}

pub async fn deny(bus: &Bus, Human(person): &Human, ids: &[String]) -> Result<Changed> {
    let (mut tx, _) = begin(&bus.db, person.org, person.user).await?;
    let ids = decide(&mut tx, person, ids, false).await?;
    Action::Deny
        .by(person)
        .about(ids.join(" "))
        .commit(tx)
        .await
        .map(|()| Changed { changed: ids.len() as u64 })
}

pub async fn accept(
    bus: &Bus,
    Confirmed(person): &Confirmed,
    request: &Acceptance,
) -> Result<Changed> {
    let (mut tx, policy) = begin(&bus.db, person.org, person.user).await?;
    let sender = address::person(&mut tx, person.user, &request.user).await?;
    if sender == person.user {
        return Err(Code::BadRequest
            .because("that is you", "`rookery settings` governs your own agents")
            .into());
    }
    let repo = request.repo.as_deref().map(|it| storable(text::prefix(it.trim(), MAX_PATH_BYTES)));
    let store = sqlx::query(
        "with replaced as (delete from acceptances where recipient_id = $1 and sender_id = $2 and pair is null
             and repo is not distinct from $3)
         insert into acceptances (recipient_id, sender_id, repo, repo_pattern, until) values ($1, $2, $3, $4, now() + make_interval(secs => $5))",
    );
    let store =
        store.bind(person.user).bind(sender).bind(&repo).bind(repo.as_deref().map(repo_pattern));
    store.bind(request.ttl_seconds.map(f64::from)).execute(tx.conn()).await?;
    let changed =
        approval::review(&mut tx, policy.approve_messages_floor, Some(person.user)).await?;
    let what = format!("{} {}", request.user, repo.unwrap_or_default());
    Action::Accept.by(person).about(what.trim()).commit(tx).await.map(|()| Changed { changed })
}

/// Whatever of theirs has not been delivered is held again, even if it had been approved.
pub async fn revoke(bus: &Bus, Human(person): &Human, user: &str) -> Result<Changed> {
    let (mut tx, policy) = begin_with(&bus.db, person.org, person.user, Affects::Sent).await?;
    let sender = address::person(&mut tx, person.user, user).await?;
    let revoke = sqlx::query(
        "with ended as (delete from acceptances where recipient_id = $1 and sender_id = $2),
         deaf as (update mail set awaits_answer = false where sender_id = $1 and recipient_id = $2 and $1 <> $2 and expires_at > now())
         update mail set is_approved = false, is_asked = false where recipient_id = $1 and sender_id = $2 and state = 'queued'",
    );
    revoke.bind(person.user).bind(sender).execute(tx.conn()).await?;
    let changed =
        approval::review(&mut tx, policy.approve_messages_floor, Some(person.user)).await?;
    Action::RevokeSender.by(person).about(user).commit(tx).await.map(|()| Changed { changed })
}

/// Gives the conversation its replies again, and its two sessions their budget. It speaks for this
/// person alone: the other side's earlier messages no longer let a reply pass.
pub async fn restart(bus: &Bus, Confirmed(person): &Confirmed, id: &str) -> Result<Changed> {
    let id = rows::normal_id(id);
    let (mut tx, _) = begin_with(&bus.db, person.org, person.user, Affects::Around(&id)).await?;
    let restart = sqlx::query(
        "with named as (select * from mail where id = $1 and $2 in (sender_id, recipient_id)),
         logged as (insert into mail_events (mail_seq, event) select seq, 'restarted' from named)
         update mail m set is_counted = false, awaits_answer = m.sender_id = $2,
             is_cancelled = m.is_cancelled and m.conversation <> n.conversation from named n
         where m.conversation = n.conversation or (m.sender_session, m.recipient_session)
             in ((n.sender_session, n.recipient_session), (n.recipient_session, n.sender_session))",
    );
    match restart.bind(&id).bind(person.user).execute(tx.conn()).await?.rows_affected() {
        0 => Err(rows::no_such_message(&id).into()),
        changed => {
            Action::Restart.by(person).about(id).commit(tx).await.map(|()| Changed { changed })
        }
    }
}

/// Either side can, and so can their people. What has not been delivered never will be.
pub async fn cancel(bus: &Bus, from: &Correspondent, id: &str) -> Result<Changed> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mut mailbox = Mailbox::of(&mut tx, from).await?;
    mailbox.is_person = from.caller.clone().human().is_ok();
    let conversation = rows::conversation_of(&mut tx, &mailbox, id).await?;
    // A reply holds its parent's row, so once this has them all, the next statement sees every reply.
    let lock =
        sqlx::query("select from mail where conversation = $1 order by seq for no key update");
    lock.bind(&conversation).execute(tx.conn()).await?;
    let cancel = sqlx::query(
        "update mail set is_cancelled = true, state = case when state in ('queued', 'held')
             or (waiting_until > now() and state in ('delivered', 'read')) then 'cancelled' else state end
         where conversation = $1",
    );
    let changed = cancel.bind(conversation).execute(tx.conn()).await?.rows_affected();
    tx.commit().await.map(|()| Changed { changed })
}
