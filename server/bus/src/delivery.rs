//! Delivery through hooks: lease, print, confirm. At least once, and in order.

use rookery_accounts::Correspondent;
use rookery_common::error::Result;
use rookery_common::ids::{MailSeq, SessionId};
use rookery_common::paging;
use rookery_db::TenantTx;
use rookery_protocol::bus::Intent;
use rookery_protocol::bus::delivery::{Batch, LeaseRequest, Leased, Wake};
use uuid::Uuid;

use crate::envelope::INSTRUCTION;
use crate::mailbox::Mailbox;
use crate::render::{self, Page};
use crate::{Bus, Form, rows};

const MAX_MESSAGES: usize = 5;
pub(super) const MAX_FAILURES: usize = 10;
/// After this many leases that nobody confirmed, a message is undelivered.
pub(super) const MAX_ATTEMPTS: i32 = 5;
/// A hook lives for a second at most.
pub(super) const LEASE_MS: u32 = 3_000;

/// How long the lease that a request asks for lasts, in milliseconds.
pub fn lease_duration(request: &LeaseRequest) -> Result<u32> {
    Ok(paging::within("lease_ms", request.lease_ms.unwrap_or(LEASE_MS), 0..=60_000)?)
}

pub async fn lease(bus: &Bus, from: &Correspondent, request: LeaseRequest) -> Result<Leased> {
    let lease_ms = lease_duration(&request)?;
    let mut tx = bus.db.begin(from.caller.org).await?;
    let mailbox = Mailbox::if_known(&mut tx, from).await?.filter(|it| !it.is_subagent);
    let Some((mailbox, session)) = mailbox.and_then(|it| Some((it, it.session?))) else {
        return Ok(Leased { batch: None, more: false, held: 0 });
    };
    // Its rows are locked first, so that of two hooks at once the second sees the first one's lease.
    let query = sqlx::query_as(
        "with waiting as (
             select seq, intent, state, lease_until, attempts from mail
             where (recipient_session = $1 and state = 'queued' and expires_at > now()) or (sender_device = $2 and is_untold and sender_session = $1)
             order by seq for update
         )
         select coalesce(array_agg(seq order by seq) filter (where state <> 'queued' or attempts < $4), '{}'),
             coalesce(bool_or(lease_until > now()), false),
             coalesce(bool_or(state = 'queued' and intent = $5), false),
             (select count(*) from mail where recipient_id = $3 and state = 'held')
         from waiting",
    );
    let query = query
        .bind(session)
        .bind(mailbox.device)
        .bind(mailbox.user)
        .bind(MAX_ATTEMPTS)
        .bind(Intent::Request.as_str());
    let (waiting, is_leased, has_request, held): (Vec<MailSeq>, bool, bool, i64) =
        query.fetch_one(tx.conn()).await?;
    let held = held.cast_unsigned();
    if waiting.is_empty() || is_leased || (request.turn_ends && !has_request) {
        return Ok(Leased { batch: None, more: !waiting.is_empty(), held });
    }

    let mut sql = rows::select_as(mailbox.viewer);
    sql.push("m.seq = any(").push_bind(&waiting).push(") order by m.seq");
    let all = rows::fetch(&mut tx, sql).await?.into_iter();
    let (mut failed, mut mail): (Vec<_>, Vec<_>) =
        all.partition(|it| it.message.state.has_failed());
    mail.truncate(MAX_MESSAGES);
    failed.truncate(MAX_FAILURES);
    rows::resolve_refs(bus, &mut tx, &from.caller, &mut mail).await?;
    let mut page = Page::new(Form::Hook, None)?;
    page.push(if request.instructed { "" } else { INSTRUCTION });
    failed.retain(|it| page.push(&render::failure(&it.message)));
    let shown = page.push_all(&mail);
    let taken: Vec<MailSeq> = failed.iter().chain(&mail[..shown]).map(|it| it.seq).collect();

    let lease = Uuid::new_v4();
    let take = sqlx::query(
        "update mail set lease = $2, lease_until = clock_timestamp() + make_interval(secs => $3),
             attempts = attempts + 1, is_repeat = true, is_awaited = false where seq = any($1)",
    );
    take.bind(&taken).bind(lease).bind(f64::from(lease_ms) / 1000.0).execute(tx.conn()).await?;
    tx.commit().await?;
    Ok(Leased {
        batch: Some(Batch { lease, text: page.into_text() }),
        more: taken.len() < waiting.len(),
        held,
    })
}

/// A late confirmation still counts, unless another hook has taken the messages since.
pub async fn confirm(bus: &Bus, from: &Correspondent, lease: Uuid) -> Result<()> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    let confirm = sqlx::query(
        "update mail set is_untold = false, lease = null, lease_until = null,
             state = case when state <> 'queued' then state when is_awaited then 'read' else 'delivered' end
         where seq = any(array(select seq from mail where lease = $1 and $2 in (sender_id, recipient_id) order by seq for no key update))",
    );
    confirm.bind(lease).bind(from.caller.user).execute(tx.conn()).await?;
    tx.commit().await
}

/// Recorded before the wake is tried, since trying twice could cost two turns.
pub async fn claim_wake(bus: &Bus, from: &Correspondent) -> Result<Wake> {
    let mut tx = bus.db.begin(from.caller.org).await?;
    let claim = sqlx::query(
        "with woken as (
             update mail set wakes = false where seq = any(array(
                 select seq from mail where recipient_session = $1 and state = 'queued' and wakes and expires_at > now()
                 and (select wake from devices where id = $2) order by seq for no key update))
             returning seq
         )
         insert into mail_events (mail_seq, event) select seq, 'woken' from woken",
    );
    let mailbox = Mailbox::of(&mut tx, from).await?;
    let wake =
        claim.bind(mailbox.session).bind(mailbox.device).execute(tx.conn()).await?.rows_affected()
            > 0;
    tx.commit().await.map(|()| Wake { wake })
}

/// The session's transcript holds these envelopes. Only what a hook was given counts.
pub async fn note_read(tx: &mut TenantTx, session: SessionId, ids: &[String]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    let note = sqlx::query(
        "update mail set state = 'read' where seq = any(array(
             select seq from mail where recipient_session = $1 and id = any($2)
             and (state = 'delivered' or (state = 'queued' and attempts > 0)) order by seq for no key update))",
    );
    note.bind(session).bind(ids).execute(tx.conn()).await?;
    Ok(())
}
