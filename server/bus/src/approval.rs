//! Loads the facts that decide whether a message is held, and stores the decision.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, MailSeq, SessionId, UserId};
use rookery_db::TenantTx;
use rookery_protocol::bus::MessageState;
use rookery_protocol::bus::control::ApproveMessages;

use crate::machine::WAITING;
use crate::machine::approval::{self, ApprovalFacts};
use crate::mailbox::Mailbox;
use crate::recipient::Recipient;

/// A checked query of the facts about each message that `$messages` selects. It gives each message's
/// `seq` with its [`ApprovalFacts`]. This is a macro so that a message which is not stored yet and
/// the stored ones share one statement of the facts. Repositories go by their recorded names, so that
/// no guess or alias releases a message.
macro_rules! select_facts {
    ($messages:literal $(, $($argument:tt)*)?) => {
        sqlx::query!(
            "with m as (" + $messages + r#")
            select m.seq as "seq!: MailSeq", m.is_approved as "is_approved!", m.by_person as "by_person!",
                m.is_asked as "is_asked!", m.is_reply as "is_reply!",
                m.sender_id = m.recipient_id as "is_own!",
                m.to_person and m.recipient_session is null as "awaits_session!",
                coalesce((select coalesce(recorded_repo, cwd) from sessions where id = m.sender_session) = r.repo, false)
                    as "is_same_repo!",
                coalesce((select approve_messages from devices where id = m.recipient_device), 'other-projects')
                    as "mode!: ApproveMessages",
                exists (
                    select from acceptances a
                    where a.recipient_id = m.recipient_id and a.sender_id = m.sender_id and a.pair is not null
                    and a.from_labels && labels(m.sender_session, m.sender_device, m.sender_id)
                    and a.to_labels && labels(m.recipient_session, m.recipient_device, m.recipient_id)
                ) as "is_allowed_pair!",
                exists (
                    select from acceptances a
                    where a.recipient_id = m.recipient_id and a.sender_id = m.sender_id and a.pair is null
                    and coalesce(a.until > m.created_at, true)
                    and (a.repo is null or (m.to_person and m.recipient_session is null)
                         or '/' || r.repo ilike a.repo_pattern)
                ) as "is_accepted!"
            from m
            left join lateral (
                select coalesce(recorded_repo, cwd) as repo from sessions where id = m.recipient_session
            ) r on true"#,
            $($($argument)*)?
        )
        .map(|row| {
            let facts = ApprovalFacts {
                is_approved: row.is_approved,
                is_own: row.is_own,
                by_person: row.by_person,
                is_reply: row.is_reply,
                is_asked: row.is_asked,
                awaits_session: row.awaits_session,
                is_same_repo: row.is_same_repo,
                is_allowed_pair: row.is_allowed_pair,
                is_accepted: row.is_accepted,
                mode: row.mode,
            };
            (row.seq, facts)
        })
    };
}

/// Whether a new message is a reply, and whether its parent asked for one.
#[derive(Clone, Copy, Default)]
pub struct ReplyFacts {
    pub is_reply: bool,
    pub is_asked: bool,
}

/// The state in which a new message starts.
pub async fn initial_state(
    tx: &mut TenantTx,
    floor: ApproveMessages,
    from: &Mailbox,
    to: &Recipient,
    reply: ReplyFacts,
) -> Result<MessageState> {
    let (_, facts) = select_facts!(
        "select 0::bigint as seq, false as is_approved, now() as created_at,
             $1::uuid as sender_id, $2::uuid as sender_device, $3::bigint as sender_session,
             $4::boolean as by_person,
             $5::uuid as recipient_id, $6::uuid as recipient_device, $7::bigint as recipient_session,
             $8::boolean as to_person, $9::boolean as is_reply, $10::boolean as is_asked",
        from.user.0,
        from.device as _,
        from.session as _,
        from.is_person,
        to.user.0,
        to.device as _,
        to.session as _,
        to.to_person,
        reply.is_reply,
        reply.is_asked,
    )
    .fetch_one(tx.conn())
    .await?;
    Ok(approval::decide(facts, floor).target())
}

/// Whether a message from this person's agent would reach that session without approval. `from` is
/// the sending session, if there is one.
pub async fn would_pass(
    tx: &mut TenantTx,
    floor: ApproveMessages,
    (sender, from): (UserId, Option<SessionId>),
    (device, to): (DeviceId, SessionId),
) -> Result<bool> {
    let (_, facts) = select_facts!(
        "select 0::bigint as seq, false as is_approved, now() as created_at, $1::uuid as sender_id,
             (select device_id from sessions where id = $2) as sender_device, $2::bigint as sender_session,
             false as by_person, owner_id as recipient_id, $3::uuid as recipient_device,
             id as recipient_session, false as to_person, false as is_reply, false as is_asked
         from sessions where id = $4",
        sender.0,
        from as _,
        device.0,
        to.0,
    )
    .fetch_one(tx.conn())
    .await?;
    Ok(approval::decide(facts, floor).target() == MessageState::Queued)
}

/// Releases or holds anew every message that waits for one person, or for anyone. Returns how many
/// changed their state.
pub async fn review(
    tx: &mut TenantTx,
    floor: ApproveMessages,
    person: Option<UserId>,
) -> Result<u64> {
    let waiting = match person {
        Some(person) => {
            let query = select_facts!(
                "select *, reply_to is not null as is_reply from mail
                 where org_id = current_org() and (state = 'held' or state = 'queued') and expires_at > now()
                 and recipient_id = $1",
                person.0,
            );
            query.fetch_all(tx.conn()).await?
        }
        None => {
            let query = select_facts!(
                "select *, reply_to is not null as is_reply from mail
                 where org_id = current_org() and (state = 'held' or state = 'queued') and expires_at > now()"
            );
            query.fetch_all(tx.conn()).await?
        }
    };
    let (seqs, states): (Vec<MailSeq>, Vec<MessageState>) = waiting
        .into_iter()
        .map(|(seq, facts)| (seq, approval::decide(facts, floor).target()))
        .unzip();
    let updated = sqlx::query!(
        "update mail m set state = changed.state
         from (
             select seq, decided.state
             from unnest($1::bigint[], $2::text[]) decided (seq, state)
             join mail using (seq)
             where mail.state = any($3) and mail.state <> decided.state
             order by seq for no key update of mail
         ) changed
         where m.seq = changed.seq",
        seqs as _,
        states as _,
        WAITING as _,
    )
    .execute(tx.conn())
    .await?;
    Ok(updated.rows_affected())
}
