//! Finds history that a fork or a resume copied without saying so.
//!
//! Such copies keep the ids of their model replies. Among one owner's sessions that share a reply,
//! it belongs to the one that came first, whichever was uploaded first.

use std::collections::{BTreeSet, HashMap};

use rookery_common::error::Result;
use rookery_common::ids::{SessionId, UserId};
use rookery_db::{TenantTx, Time};
use rookery_limits::priority::Priority;

#[derive(sqlx::FromRow)]
struct Relative {
    id: SessionId,
    native_id: String,
    is_subagent: bool,
    born_at: Option<Time>,
    copied_through: i32,
    forked_from_native_id: Option<String>,
}

#[derive(sqlx::FromRow)]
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
    let query = sqlx::query_scalar(
        "select exists (
             select from unnest($1) new (key) cross join lateral (
                 select session_id from replies r where r.key = new.key and r.session_id <> $2 offset 0
             ) r where (select owner_id from sessions where id = r.session_id) = $3
         )",
    );
    Ok(query.bind(keys).bind(session).bind(owner).fetch_one(tx.conn()).await?)
}

/// Grows `family` by every session that shares a reply with it, directly or not.
pub async fn gather(tx: &mut TenantTx, owner: UserId, family: &mut Vec<SessionId>) -> Result<()> {
    let mut newest = family.clone();
    while !newest.is_empty() {
        let query = sqlx::query_scalar(
            "select distinct theirs.session_id from replies ours cross join lateral (
                 select session_id from replies r where r.key = ours.key and r.session_id <> all($2) offset 0
             ) theirs
             where ours.session_id = any($1)
             and (select owner_id from sessions where id = theirs.session_id) = $3",
        );
        newest = query.bind(&newest).bind(&*family).bind(owner).fetch_all(tx.conn()).await?;
        family.extend(&newest);
    }
    Ok(())
}

/// Marks each copied reply, and has a session rebuilt when the extent of its copy has changed.
pub async fn attribute(tx: &mut TenantTx, family: &[SessionId], priority: Priority) -> Result<()> {
    let relatives = sqlx::query_as(
        "update sessions set shares_replies = $2 where id = any($1)
         returning id, native_id, parent_native_id is not null as is_subagent, born_at,
             copied_through, forked_from_native_id",
    );
    let mut relatives: Vec<Relative> =
        relatives.bind(family).bind(family.len() > 1).fetch_all(tx.conn()).await?;
    let replies = sqlx::query_as(
        "select session_id, key, message_number, replied_at, copied from replies
         where session_id = any($1) order by message_number, replied_at",
    );
    let replies: Vec<Reply> = replies.bind(family).fetch_all(tx.conn()).await?;
    sort_by_seniority(&mut relatives, &replies);

    let mut owners: HashMap<i64, &Relative> = HashMap::new();
    for relative in &relatives {
        let own = replies.iter().filter(|reply| reply.session_id == relative.id);
        let judged: Vec<_> =
            own.map(|reply| (reply, *owners.entry(reply.key).or_insert(relative))).collect();
        let flipped =
            judged.iter().filter(|(reply, owner)| reply.copied != (owner.id != relative.id));
        let flipped: Vec<i64> = flipped.map(|(reply, _)| reply.key).collect();
        let last_copied = judged.iter().take_while(|(_, owner)| owner.id != relative.id).last();
        let copied_through = last_copied.map_or(0, |(reply, _)| reply.message_number);
        if !flipped.is_empty() {
            let flip = sqlx::query(
                "update replies set copied = not copied where session_id = $1 and key = any($2)",
            );
            flip.bind(relative.id).bind(flipped).execute(tx.conn()).await?;
        }
        if copied_through != relative.copied_through {
            let origin = last_copied.map(|(_, owner)| &owner.native_id);
            let mark = sqlx::query(
                "update sessions set copied_through = $2, forked_from_native_id = $3 where id = $1",
            );
            mark.bind(relative.id).bind(copied_through).bind(origin).execute(tx.conn()).await?;
            rookery_jobs::request_rebuild(tx, &[relative.id], priority).await?;
        }
    }
    Ok(())
}

/// A copy can carry its original's first timestamp. Then the original is the one that has nothing
/// of its own, or that went its own way first.
fn sort_by_seniority(relatives: &mut [Relative], replies: &[Reply]) {
    let mut holders: HashMap<i64, BTreeSet<SessionId>> = HashMap::new();
    for reply in replies {
        holders.entry(reply.key).or_default().insert(reply.session_id);
    }
    relatives.sort_by_cached_key(|relative| {
        let held = || replies.iter().filter(|reply| reply.session_id == relative.id);
        let alone = held().filter(|reply| holders.get(&reply.key).is_some_and(|it| it.len() == 1));
        let first_alone = alone.filter_map(|reply| reply.replied_at).min();
        let born = relative.born_at.unwrap_or(Time(jiff::Timestamp::MAX));
        (relative.is_subagent, born, first_alone, held().count(), relative.native_id.clone())
    });
    // That guess is not made twice: an original that is resumed later stays the original.
    for _ in 0..relatives.len() {
        let misplaced = relatives.iter().enumerate().find_map(|(at, copy)| {
            let is_its_origin = |it: &Relative| {
                Some(&it.native_id) == copy.forked_from_native_id.as_ref()
                    && it.born_at == copy.born_at
            };
            Some(
                at..=at
                    + relatives[at..].iter().position(is_its_origin).filter(|later| *later > 0)?,
            )
        });
        let Some(misplaced) = misplaced else { break };
        relatives[misplaced].rotate_right(1);
    }
}
