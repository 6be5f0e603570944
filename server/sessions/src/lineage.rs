//! How sessions are related: linking a subagent to its parent, walking up, and walking down.
//!
//! A session can start a *subagent*, which is a session of its own and can start more. A session
//! without a parent is a *top session*. A top session with all the subagents below it is a *family*.
//! Relatives always have the same owner and the same harness.
//!
//! Three columns record a subagent's place, because files arrive in any order:
//!
//! - `within` is the harness's id of the top session, for harnesses that keep a subagent's files in
//!   that session's folder. The device sends it, so it is known from the first upload. It is empty
//!   for every other session.
//! - `parent_native_id` is the harness's id of the direct parent. Parsing finds it.
//! - `parent_id` is the parent's row. [`link`] sets it once the subagent has been parsed and its
//!   parent has arrived.
//!
//! Rules that protect a session cannot wait for a parse, so they follow `within` as well as
//! `parent_id`. Answers that only show sessions follow `parent_id` alone.
//!
//! A *fork* is not a subagent. It is a top session that starts with a copy of another's history.
//! `forked_from_native_id` names the original for display, and no walk follows it.
//!
//! A *flow* has a session row too, but no parent. It repeats what the sessions that worked on it
//! reported, so it counts as a descendant of each of them, except for another person's reviewer.
//!
//! The SQL function `session_tree(ids)` is the one definition of *descendants*: the given sessions,
//! their subagents whether parsed or not, and their flows. Statements that erase sessions or change
//! who may see them embed it.
//!
//! A forged transcript can make two sessions each other's parent, so every walk ends on a cycle.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;

/// How far a walk upwards goes before it assumes a cycle.
pub const MAX_DEPTH: u8 = 64;

/// Links a session that was just parsed to its parent, and to subagents that were parsed before it
/// arrived.
pub async fn link(tx: &mut TenantTx, session: SessionId, native_id: &str) -> Result<()> {
    sqlx::query!(
        "with linked as (
             select c.id, (
                 select p.id from sessions p
                 where p.native_id = c.parent_native_id and p.owner_id = c.owner_id
                 and p.agent = c.agent and p.within in ('', c.within) and p.id <> c.id
                 order by p.within desc limit 1
             ) as parent_id
             from sessions c
             where c.id = $1 or (c.parent_native_id = $2 and c.parent_id is null)
         )
         update sessions s set parent_id = linked.parent_id
         from linked
         where s.id = linked.id and s.parent_id is distinct from linked.parent_id",
        session.0,
        native_id,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// The session's parent and the top session that it lies within. They are often the same.
pub(crate) async fn parent_and_top(
    tx: &mut TenantTx,
    session: SessionId,
) -> Result<Vec<SessionId>> {
    let query = sqlx::query_scalar!(
        r#"select above.id as "id!: SessionId"
           from sessions s cross join lateral (
               select id from sessions where id = s.parent_id
               union
               select id from sessions
               where native_id = s.within and owner_id = s.owner_id and agent = s.agent and within = ''
           ) above
           where s.id = $1"#,
        session.0,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Where a walk upwards ended.
pub struct Top {
    /// The session at which the walk started.
    pub start: SessionId,
    /// Its top session, unless the walk ran into its limit first.
    pub id: SessionId,
}

/// Walks up from each session for at most `max_depth` steps. The shortest walks come first. With no
/// sessions, this does not ask the database.
pub async fn tops(tx: &mut TenantTx, sessions: &[SessionId], max_depth: u8) -> Result<Vec<Top>> {
    if sessions.is_empty() {
        return Ok(Vec::new());
    }
    // `offset 0` keeps each step a lookup by id, however small the table was when it was planned.
    let query = sqlx::query_as!(
        Top,
        r#"with recursive ancestors (start, id, parent_id, depth) as (
               select s.id, s.id, s.parent_id, 0
               from unnest($1::bigint[]) given (id)
               cross join lateral (select id, parent_id from sessions where id = given.id offset 0) s
               union all
               select a.start, p.id, p.parent_id, a.depth + 1
               from ancestors a
               cross join lateral (select id, parent_id from sessions where id = a.parent_id offset 0) p
               where a.depth < $2
           )
           select start as "start!: SessionId", id as "id!: SessionId" from ancestors
           where parent_id is null or depth = $2
           order by depth"#,
        sessions as _,
        i32::from(max_depth),
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Walks up through sessions that are already in memory: `start` first, then its parent, and so on.
pub(crate) fn self_and_ancestors<T>(
    start: Option<T>,
    parent_of: impl FnMut(&T) -> Option<T>,
) -> impl Iterator<Item = T> {
    std::iter::successors(start, parent_of).take(MAX_DEPTH.into())
}

/// The session and its parsed subagents at any depth, level by level. The walk does not go through
/// a subagent that the caller may not see.
pub async fn with_visible_subagents(
    tx: &mut TenantTx,
    caller: &Caller,
    session: SessionId,
) -> Result<Vec<SessionId>> {
    let mut found = vec![session];
    loop {
        let children = sqlx::query_scalar!(
            "select s.id from sessions s
             where s.org_id = current_org()
             and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
             and s.parent_id = any($2) and s.id <> all($2)",
            caller.viewer.group.0,
            &found as _,
        )
        .fetch_all(tx.conn())
        .await?;
        if children.is_empty() {
            return Ok(found);
        }
        found.extend(children);
    }
}

pub(crate) struct FamilyMember {
    pub id: SessionId,
    pub short_id: String,
}

/// The session's whole family, with the top session first.
///
/// A subagent has no `parent_id` until it is parsed. The walk therefore also starts from the top
/// session that its `within` names, or that the caller knows as `top_native_id`.
pub(crate) async fn family(
    tx: &mut TenantTx,
    session: SessionId,
    top_native_id: Option<&str>,
) -> Result<Vec<FamilyMember>> {
    let query = sqlx::query_as!(
        FamilyMember,
        r#"with recursive family (id, parent_id, short_id) as (
               select id, parent_id, short_id from sessions
               where id = any(array[$1::bigint, (
                   select top.id from sessions own join sessions top using (org_id, owner_id, agent)
                   where own.id = $1 and top.native_id in (own.within, $2) and top.within = '' limit 1
               )])
               union
               select s.id, s.parent_id, s.short_id from family cross join lateral (
                   select id, parent_id, short_id from sessions
                   where id = family.parent_id or parent_id = family.id offset 0
               ) s
           )
           select id as "id!: SessionId", short_id as "short_id!" from family
           order by parent_id nulls first, id = $1"#,
        session.0,
        top_native_id,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}
