//! Finds history that a fork or a resume copied without saying so.
//!
//! Such copies keep the ids of their model replies. Among one owner's sessions that share a reply,
//! it belongs to the one that came first, whichever was uploaded first.

use std::collections::{BTreeSet, HashMap};

use rookery_common::error::Result;
use rookery_common::ids::{SessionId, UserId};
use rookery_db::{TenantTx, Time};
use rookery_limits::priority::Priority;
use rookery_sessions::parsed::{self, ReplyHolder};

struct Reply {
    session_id: SessionId,
    key: i64,
    message_number: i32,
    replied_at: Option<Time>,
    copied: bool,
}

/// Whether another session of the same owner has one of these replies.
pub async fn any_shared(
    tx: &mut TenantTx,
    session: SessionId,
    owner: UserId,
    keys: &[i64],
) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (
               select from unnest($1::bigint[]) new (key) cross join lateral (
                   select session_id from replies r where r.key = new.key and r.session_id <> $2 offset 0
               ) r
               where (select owner_id from sessions where id = r.session_id) = $3
           ) as "exists!""#,
        keys,
        session.0,
        owner.0,
    );
    Ok(query.fetch_one(tx.conn()).await?)
}

/// Adds to `group` every session that shares a reply with it, directly or through others.
pub async fn extend_group(
    tx: &mut TenantTx,
    owner: UserId,
    group: &mut Vec<SessionId>,
) -> Result<()> {
    let mut newest = group.clone();
    while !newest.is_empty() {
        let query = sqlx::query_scalar!(
            "select distinct theirs.session_id
             from replies ours cross join lateral (
                 select session_id from replies r where r.key = ours.key and r.session_id <> all($2) offset 0
             ) theirs
             where ours.session_id = any($1)
             and (select owner_id from sessions where id = theirs.session_id) = $3",
            &newest as _,
            &*group as _,
            owner.0,
        );
        newest = query.fetch_all(tx.conn()).await?;
        group.extend(&newest);
    }
    Ok(())
}

/// Marks each copied reply, and has a session rebuilt when the extent of its copy has changed.
pub async fn mark(tx: &mut TenantTx, group: &[SessionId], priority: Priority) -> Result<()> {
    let mut sessions = parsed::mark_shared_replies(tx, group).await?;
    let replies = sqlx::query_as!(
        Reply,
        "select session_id, key, message_number, replied_at, copied from replies
         where session_id = any($1)
         order by message_number, replied_at",
        group as _,
    )
    .fetch_all(tx.conn())
    .await?;
    sort_originals_first(&mut sessions, &replies);

    let mut originals: HashMap<i64, &ReplyHolder> = HashMap::new();
    for session in &sessions {
        let with_original: Vec<_> = replies
            .iter()
            .filter(|reply| reply.session_id == session.id)
            .map(|reply| (reply, *originals.entry(reply.key).or_insert(session)))
            .collect();
        let wrongly_marked: Vec<i64> = with_original
            .iter()
            .filter(|(reply, original)| reply.copied != (original.id != session.id))
            .map(|(reply, _)| reply.key)
            .collect();
        if !wrongly_marked.is_empty() {
            sqlx::query!(
                "update replies set copied = not copied where session_id = $1 and key = any($2)",
                session.id.0,
                &wrongly_marked,
            )
            .execute(tx.conn())
            .await?;
        }
        let last_copied =
            with_original.iter().take_while(|(_, original)| original.id != session.id).last();
        let copied_through = last_copied.map_or(0, |(reply, _)| reply.message_number);
        if copied_through != session.copied_through {
            let original = last_copied.map(|(_, original)| original.native_id.as_str());
            parsed::mark_copied(tx, session.id, copied_through, original).await?;
            rookery_jobs::request_rebuild(tx, &[session.id], priority).await?;
        }
    }
    Ok(())
}

/// Sorts by age. A copy can have the same first timestamp as its original. The original is then the
/// one that has no reply of its own, or whose first such reply is earlier.
fn sort_originals_first(sessions: &mut [ReplyHolder], replies: &[Reply]) {
    let mut holders: HashMap<i64, BTreeSet<SessionId>> = HashMap::new();
    for reply in replies {
        holders.entry(reply.key).or_default().insert(reply.session_id);
    }
    sessions.sort_by_cached_key(|session| {
        let own = || replies.iter().filter(|reply| reply.session_id == session.id);
        let unshared =
            own().filter(|reply| holders.get(&reply.key).is_some_and(|ids| ids.len() == 1));
        let first_unshared = unshared.filter_map(|reply| reply.replied_at).min();
        let born = session.born_at.unwrap_or(Time(jiff::Timestamp::MAX));
        (session.is_subagent, born, first_unshared, own().count(), session.native_id.clone())
    });
    // An earlier guess is kept, so that an original which is resumed later stays the original.
    for _ in 0..sessions.len() {
        let misplaced = sessions.iter().enumerate().find_map(|(at, copy)| {
            let is_its_original = |other: &ReplyHolder| {
                Some(&other.native_id) == copy.forked_from_native_id.as_ref()
                    && other.born_at == copy.born_at
            };
            let distance = sessions[at..].iter().position(is_its_original)?;
            (distance > 0).then_some(at..=at + distance)
        });
        let Some(misplaced) = misplaced else { break };
        sessions[misplaced].rotate_right(1);
    }
}
