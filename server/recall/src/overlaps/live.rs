//! Loads the files that live sessions have changed. A subagent's edits count for its top session.

use rookery_common::error::Result;
use rookery_common::ids::{SessionId, TrustGroupId};
use rookery_db::{TenantTx, Time};
use rookery_protocol::recall::RecallKey;

/// Past this many rows, only the latest are loaded.
pub const MAX_EDITS: usize = 5_000;

pub struct LiveEdit {
    pub top: SessionId,
    pub repo: String,
    pub file: RecallKey,
    pub path: String,
    pub edited_at: Time,
}

pub struct FileEdit {
    pub top: SessionId,
    pub session: SessionId,
    pub short_id: String,
    pub calls: Vec<i32>,
    pub edited_at: Time,
    pub is_committed: bool,
    pub worktree: RecallKey,
    pub is_on_device: bool,
}

/// The latest first. `repos` are whole names, or their last parts.
pub async fn edits(
    tx: &mut TenantTx,
    viewer: TrustGroupId,
    repos: Option<&[String]>,
) -> Result<Vec<LiveEdit>> {
    let query = sqlx::query_as!(
        LiveEdit,
        r#"with recursive family as (
               select s.id as top, s.id, coalesce(s.repo, s.cwd) as repo
               from presences r, lateral (select * from sessions where id = r.session_id limit 1) s
               where r.org_id = current_org() and r.presence <> 'ended' and r.expires_at > now()
               and s.parent_id is null and s.erased_at is null and coalesce(s.repo, s.cwd) is not null
               and ($2::text[] is null or exists (
                   select from unnest($2) wanted
                   where right('/' || coalesce(s.repo, s.cwd), length(wanted) + 1) = '/' || wanted
               ))
               and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
               union
               select f.top, s.id, f.repo from family f join sessions s on s.parent_id = f.id
               where s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams)
           )
           select f.top as "top!: SessionId", f.repo as "repo!", e.file as "file!: RecallKey",
               e.path as "path!", e.edited_at as "edited_at!"
           from family f, lateral (select * from edited_files where session_id = f.id offset 0) e
           order by e.edited_at desc limit $3"#,
        viewer.0,
        repos,
        MAX_EDITS as i64,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// The edits of one file by the other live sessions in the reader's repository, the latest first.
pub async fn edits_of(
    tx: &mut TenantTx,
    reader: &crate::reader::Reader<'_>,
    file: RecallKey,
) -> Result<Vec<FileEdit>> {
    let query = sqlx::query_as!(
        FileEdit,
        r#"with recursive family as (
               select s.id as top, s.id, s.short_id, r.device_id
               from presences r, lateral (select * from sessions where id = r.session_id limit 1) s
               where r.org_id = current_org() and r.presence <> 'ended' and r.expires_at > now()
               and s.id <> $3 and s.parent_id is null and s.erased_at is null and coalesce(s.repo, s.cwd) = $4
               and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
               union
               select f.top, s.id, s.short_id, f.device_id
               from family f, lateral (select * from sessions where parent_id = f.id offset 0) s
               where s.erased_at is null
               and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           )
           select f.top as "top!: SessionId", f.id as "session!: SessionId", f.short_id as "short_id!",
               e.calls as "calls!", e.edited_at as "edited_at!", e.committed_at is not null as "is_committed!",
               e.worktree as "worktree!: RecallKey", f.device_id = $5 as "is_on_device!"
           from family f, lateral (select * from edited_files where session_id = f.id and file = $2 limit 1) e
           order by e.edited_at desc"#,
        reader.caller.viewer.group.0,
        file.0,
        reader.session.0,
        reader.repos.first(),
        reader.device.0,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}
