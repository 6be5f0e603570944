//! The end of a parse job: the session's row, its links and its totals.

use jiff::Timestamp;
use rookery_accounts::policy;
use rookery_bus::delivery;
use rookery_common::error::{Error, Result};
use rookery_db::{TenantTx, Time, storable};
use rookery_history::summary::Summary;
use rookery_history::{copies, replies};
use rookery_limits::priority::Priority;
use rookery_protocol::limits::{MAX_NAME_BYTES, MAX_PATH_BYTES};
use rookery_protocol::{repo, text};
use rookery_sessions::{changes, visibility};
use rookery_transcript::Facts;

use super::intake::Taken;
use super::{Session, VERSION};

/// `modified_at` is that of the newest transcript, and `None` while there is none.
pub async fn publish(
    tx: &mut TenantTx,
    session: &Session,
    taken: Taken,
    modified_at: Option<Timestamp>,
    priority: Priority,
) -> Result<()> {
    let is_rebuild = taken.reading_order.is_some();
    let order =
        taken.reading_order.map(|it| it.into_iter().map(u32::cast_signed).collect::<Vec<_>>());
    sqlx::query(
        "insert into digests (session_id, summary, last_number, reading_order)
         values ($1, $2, $3, coalesce($4, '{}'))
         on conflict (session_id) do update set
             summary = $2, last_number = $3, reading_order = coalesce($4, digests.reading_order)",
    )
    .bind(session.id)
    .bind(serde_json::to_string(&taken.summary).map_err(Error::internal)?)
    .bind(taken.last_number.cast_signed())
    .bind(order)
    .execute(tx.conn())
    .await?;

    // From here on other sessions' rows are read and written. The counter's lock lets one job at
    // a time do that, so each sees the others' work and none can deadlock.
    let policy = policy::hold(tx).await?.policy;
    changes::stamp(tx, session.id).await?;
    describe(tx, session, &taken.summary, modified_at).await?;
    link(tx, session).await?;
    delivery::note_read(tx, session.id, &taken.envelopes).await?;
    visibility::apply(tx, &policy, Some(session.id)).await?;
    if is_rebuild || !taken.replies.is_empty() {
        count_tokens(tx, session, &taken.replies, is_rebuild, priority).await?;
    }
    Ok(())
}

async fn describe(
    tx: &mut TenantTx,
    session: &Session,
    summary: &Summary,
    modified_at: Option<Timestamp>,
) -> Result<()> {
    let Summary { digest, facts, .. } = summary;
    let name = |it: &str| storable(text::prefix(it, MAX_NAME_BYTES));
    let path = |it: &str| storable(text::prefix(it, MAX_PATH_BYTES));
    let (first_place, repo) = repository(tx, session, facts).await?;
    let parent = facts.parent.as_deref().or(Some(&*session.within).filter(|it| !it.is_empty()));
    let active_at = digest.last_activity_at.or(summary.last_time).or(facts.born_at);
    sqlx::query(
        "update sessions set parser_version = $2, parent_native_id = $3, awaits_output = $4,
             forked_from_native_id = coalesce($5, forked_from_native_id), title = $6, intent = $7,
             cwd = $8, repo = $9, branches = $10, born_at = $11, started_at = $12, last_activity_at = $13,
             kinds = $14, tools = $15
         where id = $1",
    )
    .bind(session.id)
    .bind(VERSION)
    .bind(parent.map(name))
    .bind(!summary.outputs.is_empty())
    .bind(facts.forked_from.as_deref().map(name))
    .bind(facts.title.as_deref().map(name))
    .bind(digest.intent(facts.title.as_deref()).as_deref().map(name))
    .bind(facts.cwd.as_deref().map(path).or(first_place))
    .bind(repo.as_deref().map(path))
    .bind(facts.branches.iter().map(|it| name(it)).collect::<Vec<_>>())
    .bind(facts.born_at.map(Time))
    .bind(digest.started_at.or(facts.born_at).map(Time))
    .bind(modified_at.map(|modified_at| Time(active_at.unwrap_or(modified_at))))
    .bind(summary.kinds.iter().map(|it| it.as_str()).collect::<Vec<_>>())
    .bind(summary.tools.iter().map(|it| name(it)).collect::<Vec<_>>())
    .execute(tx.conn())
    .await?;
    Ok(())
}

/// The session's first directory, and its repository: the remote that the device found there, else
/// the one that the harness recorded, else the checkout, else that of a later directory.
async fn repository(
    tx: &mut TenantTx,
    session: &Session,
    facts: &Facts,
) -> Result<(Option<String>, Option<String>)> {
    let places: Vec<(String, Option<String>, Option<String>)> = sqlx::query_as(
        "select directory, remote, checkout from places where session_id = $1 and not is_named
         order by directory is distinct from $2, id",
    )
    .bind(session.id)
    .bind(facts.cwd.as_deref().map(storable))
    .fetch_all(tx.conn())
    .await?;
    let found = places.first().and_then(|(_, remote, _)| remote.clone());
    let recorded = || facts.remote.as_deref().and_then(repo::identity);
    let any =
        || places.iter().find_map(|(_, remote, checkout)| remote.clone().or(checkout.clone()));
    let repo = found.or_else(recorded).or_else(any);
    Ok((places.into_iter().next().map(|(directory, ..)| directory), repo))
}

/// Links the session to its parent, and to subagents that were parsed before it arrived.
async fn link(tx: &mut TenantTx, session: &Session) -> Result<()> {
    let link = sqlx::query(
        "with linked as (
             select c.id, (
                 select p.id from sessions p
                 where p.native_id = c.parent_native_id and p.owner_id = c.owner_id
                 and p.agent = c.agent and p.within in ('', c.within) and p.id <> c.id
                 order by p.within desc limit 1
             ) as parent_id
             from sessions c where c.id = $1 or (c.parent_native_id = $2 and c.parent_id is null)
         )
         update sessions s set parent_id = linked.parent_id from linked
         where s.id = linked.id and s.parent_id is distinct from linked.parent_id",
    );
    link.bind(session.id).bind(&session.native_id).execute(tx.conn()).await?;
    Ok(())
}

async fn count_tokens(
    tx: &mut TenantTx,
    session: &Session,
    new: &replies::Replies,
    is_rebuild: bool,
    priority: Priority,
) -> Result<()> {
    let mut family = vec![session.id];
    if is_rebuild {
        // Relatives through replies that are about to go must be judged again too.
        copies::gather(tx, session.owner_id, &mut family).await?;
        sqlx::query("delete from replies where session_id = $1")
            .bind(session.id)
            .execute(tx.conn())
            .await?;
    }
    new.save(tx, session.id).await?;
    if session.shares_replies
        || family.len() > 1
        || copies::any_shared(tx, session.id, session.owner_id, &new.keys()).await?
    {
        copies::gather(tx, session.owner_id, &mut family).await?;
        copies::attribute(tx, &family, priority).await?;
    }
    replies::total(tx, &family).await
}
