//! Loads sessions in the form in which answers show them.

use std::collections::HashMap;

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time};
use rookery_protocol::answer::{Commit, Session, SessionHeading, Tokens};
use rookery_protocol::identity::Visibility;
use rookery_protocol::{Agent, Code};
use rookery_transcript::CommitList;

use crate::subagent_commits;
use crate::summary::Summary;

struct Row {
    id: SessionId,
    short_id: String,
    native_id: String,
    parent_native_id: Option<String>,
    parent: Option<String>,
    agent: Agent,
    email: String,
    device: String,
    repo: Option<String>,
    cwd: Option<String>,
    branches: Vec<String>,
    title: Option<String>,
    intent: Option<String>,
    visibility: Visibility,
    imported: bool,
    presence: Option<String>,
    started_at: Option<Time>,
    last_activity_at: Option<Time>,
    input_tokens: i64,
    output_tokens: i64,
    cache_read_tokens: i64,
    cache_write_tokens: i64,
    /// This and the next two are loaded only with the details.
    summary: Option<String>,
    forked_from: Option<String>,
    subagents: Option<Vec<String>>,
}

async fn load(
    tx: &mut TenantTx,
    caller: &Caller,
    ids: &[SessionId],
    with_details: bool,
) -> Result<Vec<Row>> {
    // Whoever sees a subagent sees its parent. Other relatives are checked against the caller.
    let query = sqlx::query_as!(
        Row,
        r#"select s.id, s.short_id, s.native_id, s.parent_native_id, s.agent, s.repo, s.cwd, s.branches,
               s.title, s.intent, s.visibility, s.started_at, s.last_activity_at,
               s.input_tokens, s.output_tokens, s.cache_read_tokens, s.cache_write_tokens,
               (select presence from presences
                where session_id = s.id and (presence = 'ended' or expires_at > now())) as "presence?",
               (select coalesce(bool_and(starts_with(key, 'import-')), false) from sources
                where session_id = s.id and role = 'transcript') as "imported!",
               (select email from users where id = s.owner_id) as "email!",
               (select name from devices where id = s.device_id) as "device!",
               (select short_id from sessions where id = s.parent_id) as "parent?",
               case when $3 then (select summary from digests where session_id = s.id) end as "summary?",
               case when $3 then (
                   select o.short_id from sessions o
                   where o.native_id = s.forked_from_native_id and o.owner_id = s.owner_id
                   and o.agent = s.agent and o.within = ''
                   and may_see($1, o.visibility, o.trust_group, o.teams)
               ) end as "forked_from?",
               case when $3 then array(
                   select short_id from sessions c
                   where parent_id = s.id and may_see($1, c.visibility, c.trust_group, c.teams)
                   order by started_at, id
               ) end as "subagents?"
           from sessions s
           where s.org_id = current_org()
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           and s.id = any($2)"#,
        caller.viewer.group.0,
        ids as _,
        with_details,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Those of `ids` that the caller may see.
pub async fn headings(
    tx: &mut TenantTx,
    caller: &Caller,
    ids: &[SessionId],
) -> Result<HashMap<SessionId, SessionHeading>> {
    let rows = load(tx, caller, ids, false).await?;
    Ok(rows.into_iter().map(|row| (row.id, row.into())).collect())
}

/// Those of `ids` that the caller may see, with their digests.
pub async fn sessions(
    tx: &mut TenantTx,
    caller: &Caller,
    ids: &[SessionId],
) -> Result<HashMap<SessionId, Session>> {
    let rows = load(tx, caller, ids, true).await?;
    let has_subagents = |row: &&Row| row.subagents.as_ref().is_some_and(|list| !list.is_empty());
    let parents: Vec<SessionId> = rows.iter().filter(has_subagents).map(|row| row.id).collect();
    let mut delegated = subagent_commits::load(tx, caller, &parents).await?;
    let session =
        |row: Row| (row.id, with_digest(delegated.remove(&row.id).unwrap_or_default(), row));
    Ok(rows.into_iter().map(session).collect())
}

pub async fn session(tx: &mut TenantTx, caller: &Caller, id: SessionId) -> Result<Session> {
    let gone =
        || Code::NotFound.because("the session is gone", "list the others with `sessions`").into();
    sessions(tx, caller, &[id]).await?.remove(&id).ok_or_else(gone)
}

impl From<Row> for SessionHeading {
    fn from(row: Row) -> Self {
        Self {
            address: row.short_id,
            session_id: row.native_id,
            parent_session_id: row.parent_native_id,
            parent_address: row.parent,
            agent: row.agent,
            user: row.email,
            device: row.device,
            repo: row.repo,
            cwd: row.cwd,
            branches: row.branches,
            title: row.title,
            intent: row.intent,
            visibility: row.visibility,
            imported: row.imported,
            presence: row.presence.and_then(|presence| presence.parse().ok()),
            started_at: row.started_at.map(|time| time.0),
            last_activity_at: row.last_activity_at.map(|time| time.0),
        }
    }
}

fn with_digest(subagent_commits: CommitList, mut row: Row) -> Session {
    let Summary { digest, facts, .. } =
        row.summary.as_deref().and_then(Summary::decode).unwrap_or_default();
    let root = row.cwd.as_deref().unwrap_or_default();
    let relative = |path: String| match path.strip_prefix(root).filter(|_| !root.is_empty()) {
        Some(rest) if rest.starts_with(['/', '\\']) => rest[1..].to_owned(),
        _ => path,
    };
    let mut commits = digest.all_commits();
    commits.merge(&subagent_commits);
    Session {
        model: facts.model,
        messages: digest.messages,
        prompts: digest.prompts,
        commands: digest.commands,
        failures: digest.failures,
        files_edited: digest.files.into_iter().map(relative).collect(),
        files_more: digest.files_more,
        commits: commits
            .iter()
            .map(|commit| Commit { id: commit.id.clone(), subject: commit.subject.clone() })
            .collect(),
        pull_requests: digest.pull_requests,
        last_reply: digest.last_reply,
        tokens: Tokens {
            input: row.input_tokens.cast_unsigned(),
            output: row.output_tokens.cast_unsigned(),
            cache_read: row.cache_read_tokens.cast_unsigned(),
            cache_write: row.cache_write_tokens.cast_unsigned(),
        },
        forked_from: row.forked_from.take(),
        subagents: row.subagents.take().unwrap_or_default(),
        heading: row.into(),
    }
}
