//! Which messages wait for a person.

use rookery_common::error::Result;
use rookery_common::ids::{MailSeq, UserId};
use rookery_db::TenantTx;
use rookery_protocol::bus::MessageState;
use rookery_protocol::bus::control::ApproveMessages;
use sqlx::QueryBuilder;

use crate::address::Recipient;
use crate::mailbox::Mailbox;

/// What decides it, for the messages `m`.
const FACTS: &str = "
    select m.seq, m.is_approved, m.by_person, m.is_asked, m.is_reply, m.sender_id = m.recipient_id as is_own,
        m.to_person and m.recipient_session is null as awaits_session,
        coalesce((select coalesce(repo, cwd) from sessions where id = m.sender_session) = r.place, false) as is_same_repo,
        coalesce((select approve_messages from devices where id = m.recipient_device), 'other-projects') as mode,
        exists (select from acceptances a where a.recipient_id = m.recipient_id and a.sender_id = m.sender_id
            and a.pair is not null and a.from_labels && labels(m.sender_session, m.sender_device, m.sender_id)
            and a.to_labels && labels(m.recipient_session, m.recipient_device, m.recipient_id)) as is_allowed_pair,
        exists (select from acceptances a where a.recipient_id = m.recipient_id and a.sender_id = m.sender_id
            and a.pair is null and coalesce(a.until > m.created_at, true)
            and (a.repo is null or (m.to_person and m.recipient_session is null)
                 or '/' || r.place ilike a.repo_pattern)) as is_accepted
    from m left join lateral (select coalesce(repo, cwd) as place from sessions where id = m.recipient_session) r on true";

#[derive(sqlx::FromRow)]
struct Facts {
    seq: MailSeq,
    is_approved: bool,
    by_person: bool,
    is_reply: bool,
    is_asked: bool,
    is_own: bool,
    awaits_session: bool,
    is_same_repo: bool,
    #[sqlx(try_from = "String")]
    mode: ApproveMessages,
    is_allowed_pair: bool,
    is_accepted: bool,
}

impl Facts {
    fn state(&self, floor: ApproveMessages) -> MessageState {
        if self.passes(floor) { MessageState::Queued } else { MessageState::Held }
    }

    fn passes(&self, floor: ApproveMessages) -> bool {
        if self.is_approved {
            return true;
        }
        if !self.is_own {
            return self.is_asked || self.is_accepted || self.is_allowed_pair;
        }
        // One that awaits a session is judged once it has one.
        self.by_person
            || self.awaits_session
            || match self.mode.max(floor) {
                ApproveMessages::Never => true,
                ApproveMessages::OtherProjects => {
                    self.is_same_repo || self.is_reply || self.is_allowed_pair
                }
                ApproveMessages::Always => self.is_allowed_pair && floor != ApproveMessages::Always,
            }
    }
}

/// How a reply stands to its parent.
#[derive(Clone, Copy, Default)]
pub struct Answering {
    pub is_reply: bool,
    pub is_asked: bool,
}

pub async fn judge_new(
    tx: &mut TenantTx,
    floor: ApproveMessages,
    from: &Mailbox,
    to: &Recipient,
    answering: Answering,
) -> Result<MessageState> {
    let mut sql = QueryBuilder::new(
        "with m (seq, is_approved, created_at, sender_id, sender_device, sender_session, by_person,
             recipient_id, recipient_device, recipient_session, to_person, is_reply, is_asked)
         as (values (0::bigint, false, now(), ",
    );
    let mut row = sql.separated(", ");
    row.push_bind(from.user)
        .push_bind(from.device)
        .push_bind(from.session)
        .push_bind(from.is_person);
    row.push_bind(to.user).push_bind(to.device).push_bind(to.session).push_bind(to.to_person);
    row.push_bind(answering.is_reply).push_bind(answering.is_asked);
    let facts: Facts = sql.push("))").push(FACTS).build_query_as().fetch_one(tx.conn()).await?;
    Ok(facts.state(floor))
}

/// Judges anew all that waits for one person, or for everyone. Returns how many changed.
pub async fn review(
    tx: &mut TenantTx,
    floor: ApproveMessages,
    person: Option<UserId>,
) -> Result<u64> {
    let mut sql = QueryBuilder::new(
        "with m as (select *, reply_to is not null as is_reply from mail
         where org_id = current_org() and (state = 'held' or state = 'queued') and expires_at > now()",
    );
    if let Some(person) = person {
        sql.push(" and recipient_id = ").push_bind(person);
    }
    let all: Vec<Facts> = sql.push(")").push(FACTS).build_query_as().fetch_all(tx.conn()).await?;
    let (seqs, states): (Vec<MailSeq>, Vec<&str>) =
        all.iter().map(|it| (it.seq, it.state(floor).as_str())).unzip();
    let change = sqlx::query(
        "update mail m set state = judged.state from (
             select seq, verdict.state from unnest($1, $2) verdict (seq, state) join mail using (seq)
             where mail.state in ('held', 'queued') and mail.state <> verdict.state order by seq for no key update of mail
         ) judged where m.seq = judged.seq",
    );
    Ok(change.bind(seqs).bind(states).execute(tx.conn()).await?.rows_affected())
}
