//! What keeps agents from flooding each other, or talking for ever.

use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::policy::Policy;

use crate::address::Recipient;
use crate::mailbox::Mailbox;

#[derive(sqlx::FromRow)]
struct Counts {
    in_last_minute: i64,
    unread: i64,
    replies: i64,
    in_pair: i64,
    latest_in_pair: Option<String>,
}

/// Held messages count only against their own sender, so that a stranger cannot fill an inbox.
pub async fn check(
    tx: &mut TenantTx,
    policy: &Policy,
    from: &Mailbox,
    to: &Recipient,
    conversation: Option<&str>,
) -> Result<()> {
    let query = sqlx::query_as(
        "select
             (select count(*) from mail where sender_id = $1 and created_at > now() - interval '1 minute'
              and sender_session is not distinct from $2 and recipient_id = $3
              and recipient_device is not distinct from $4) as in_last_minute,
             (select count(*) from (
                  select * from mail where recipient_session = $5
                  union all select * from mail where $5 is null and recipient_id = $3 and recipient_session is null
              ) m where expires_at > now()
              and (state in ('queued', 'delivered') or (state = 'held' and sender_id = $1))) as unread,
             (select count(*) from mail where conversation = $6 and reply_to is not null and is_counted
              and (state in ('queued', 'delivered', 'read') or sender_session is not distinct from $2)) as replies,
             count(*) as in_pair, (array_agg(id order by seq desc))[1] as latest_in_pair
         from (
             select id, seq, is_counted from mail where sender_id = $1 and created_at > now() - interval '1 hour'
             and sender_session is not distinct from $2 and recipient_id = $3 and recipient_session is not distinct from $5
             union all
             select id, seq, is_counted from mail where sender_session = $5 and created_at > now() - interval '1 hour'
             and recipient_session = $2 and state in ('queued', 'delivered', 'read')
         ) pair where is_counted",
    );
    let query =
        query.bind(from.user).bind(from.session).bind(to.user).bind(to.device).bind(to.session);
    let counts: Counts = query.bind(conversation).fetch_one(tx.conn()).await?;
    let stopped = |detail: String, id: &str| {
        let hint = format!("stop, and tell your person; they can run `rookery restart {id}`");
        Err(Code::ConversationStopped.because(detail, hint).into())
    };
    let Policy {
        max_replies,
        max_pair_messages_per_hour: pair_budget,
        max_unread,
        max_messages_per_minute: rate,
        ..
    } = *policy;
    match (conversation, &counts.latest_in_pair) {
        (Some(id), _) if !from.is_person && counts.replies >= max_replies.into() => {
            stopped(format!("this conversation has had its {max_replies} replies"), id)
        }
        (_, Some(id)) if counts.in_pair >= pair_budget.into() => stopped(
            format!("these two sessions have exchanged {pair_budget} messages within an hour"),
            id,
        ),
        _ if counts.in_last_minute >= rate.into() => {
            let detail = format!("you have sent that device {rate} messages within a minute");
            Err(Code::RateLimited.because(detail, "wait a minute, and say more in each").into())
        }
        _ if counts.unread >= max_unread.into() => {
            let detail = format!("the recipient has {max_unread} unread messages");
            Err(Code::RecipientFull.because(detail, "wait until it has read them").into())
        }
        _ => Ok(()),
    }
}
