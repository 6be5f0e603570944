//! Counts the earlier messages that the limits in [`crate::machine::limits`] apply to.

use rookery_common::error::Result;
use rookery_db::TenantTx;

use crate::machine::limits::Counts;
use crate::mailbox::Mailbox;
use crate::recipient::Recipient;

/// A held message counts only against its own sender, so that a stranger cannot fill an inbox.
pub async fn count(
    tx: &mut TenantTx,
    from: &Mailbox,
    to: &Recipient,
    conversation: Option<&str>,
) -> Result<Counts> {
    let counts = sqlx::query_as!(
        Counts,
        r#"select
               (select count(*) from mail
                where sender_id = $1 and created_at > now() - interval '1 minute'
                and sender_session is not distinct from $2::bigint
                and recipient_id = $3 and recipient_device is not distinct from $4) as "in_last_minute!",
               (select count(*) from (
                    select * from mail where recipient_session = $5::bigint
                    union all
                    select * from mail where $5 is null and recipient_id = $3 and recipient_session is null
                ) m
                where expires_at > now()
                and (state in ('queued', 'delivered') or (state = 'held' and sender_id = $1))) as "unread!",
               (select count(*) from mail
                where conversation = $6 and reply_to is not null and is_counted
                and (state in ('queued', 'delivered', 'read') or sender_session is not distinct from $2)
               ) as "replies!",
               count(*) as "in_pair!",
               (array_agg(id order by seq desc))[1] as "latest_in_pair?"
           from (
               select id, seq, is_counted from mail
               where sender_id = $1 and created_at > now() - interval '1 hour'
               and sender_session is not distinct from $2
               and recipient_id = $3 and recipient_session is not distinct from $5
               union all
               select id, seq, is_counted from mail
               where sender_session = $5 and created_at > now() - interval '1 hour'
               and recipient_session = $2 and state in ('queued', 'delivered', 'read')
           ) pair
           where is_counted"#,
        from.user.0,
        from.session as _,
        to.user.0,
        to.device as _,
        to.session as _,
        conversation,
    );
    Ok(counts.fetch_one(tx.conn()).await?)
}
