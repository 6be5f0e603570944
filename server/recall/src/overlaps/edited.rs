//! Keeps track of the files that a session has changed, until it merges them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time};
use rookery_protocol::directories::is_absolute;
use rookery_protocol::recall::{RecallKey, path_in_repo};
use serde_json::json;

use super::git_actions::GitActions;
use crate::reader::worktree_key;
use crate::{lessons, watch};

const MAX_FILES: usize = 2_000;
const MAX_CALLS: usize = 8;

/// Times are Unix milliseconds.
#[derive(Default)]
pub struct EditedFiles {
    /// The latest calls that edited each path, and the time of the last.
    files: BTreeMap<String, (Vec<u32>, i64)>,
    pub git: GitActions,
}

impl EditedFiles {
    pub fn add(&mut self, path: &str, call: u32, time: i64) {
        if self.files.len() < MAX_FILES || self.files.contains_key(path) {
            let (calls, edited_at) = self.files.entry(path.replace('\0', " ")).or_default();
            calls.push(call);
            calls.drain(..calls.len().saturating_sub(MAX_CALLS));
            *edited_at = time;
        }
    }

    pub async fn save(self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        if !self.files.is_empty() {
            self.save_files(tx, session).await?;
        }
        let GitActions { files, merged_at, .. } = self.git;
        if files.is_empty() && merged_at.is_none() {
            return Ok(());
        }
        let paths: Vec<&str> = files.iter().map(|file| file.path.as_str()).collect();
        let times: Vec<Time> = files.iter().map(|file| time(file.time)).collect();
        let discards: Vec<bool> = files.iter().map(|file| file.is_discarded).collect();
        // A session commits and merges its subagents' edits too. Whichever of a commit and a
        // discard came first after an edit settles it.
        let query = sqlx::query!(
            "with settled as (
                 select f.session_id, f.file, coalesce(first.is_discarded, false) as is_discarded,
                     coalesce(f.committed_at, first.time) as committed_at
                 from edited_files f left join lateral (
                     select * from unnest($2::text[], $3::timestamptz[], $4::boolean[]) named (path, time, is_discarded)
                     where f.committed_at is null and named.time >= f.edited_at and (
                         named.path = '' or strpos('/' || f.path || '/', '/' || named.path || '/') > 0
                         or right(named.path, length(f.path) + 1) = '/' || f.path
                     )
                     order by named.time limit 1
                 ) first on true
                 where f.session_id in (select $1::bigint union all select id from sessions where parent_id = $1)
             )
             merge into edited_files f using settled s on f.session_id = s.session_id and f.file = s.file
             when matched and (s.is_discarded or s.committed_at <= $5) then delete
             when matched and f.committed_at is null and s.committed_at is not null
                 then update set committed_at = s.committed_at",
            session.0,
            paths as _,
            times as _,
            &discards,
            merged_at.map(time),
        );
        Ok(query.execute(tx.conn()).await.map(drop)?)
    }

    async fn save_files(&self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        // Only the worktrees of the repository that the session started in.
        let own = sqlx::query!(
            r#"select cwd, coalesce(repo, cwd) as repo, array(
                   select coalesce(p.worktree, p.directory)
                   from places p, (select * from places where session_id = s.id and not is_named order by id limit 1) first
                   where p.session_id = s.id
                   and (p.id = first.id or p.remote = first.remote or p.checkout = first.checkout)
               ) as "roots!"
               from sessions s where id = $1"#,
            session.0,
        );
        let own = own.fetch_one(tx.conn()).await?;
        let (Some(cwd), Some(repo)) = (own.cwd, own.repo) else { return Ok(()) };
        let mut roots = own.roots;
        roots.sort_by_key(|root| std::cmp::Reverse(root.len()));
        roots.push(cwd.clone());
        let mut rows = BTreeMap::new();
        for (path, (calls, edited_at)) in &self.files {
            let absolute = if is_absolute(path) { path.clone() } else { format!("{cwd}/{path}") };
            let inside = roots.iter().find_map(|root| Some((root, path_in_repo(root, &absolute)?)));
            if let Some((root, path)) = inside {
                let file = RecallKey::file(&path);
                let row = json!({ "file": file, "path": path, "worktree": worktree_key(root), "calls": calls });
                if rows.get(&file).is_none_or(|(_, known)| known < edited_at) {
                    rows.insert(file, (row.to_string(), *edited_at));
                }
            }
        }
        let files: Vec<RecallKey> = rows.keys().copied().collect();
        let (rows, times): (Vec<String>, Vec<Time>) =
            rows.into_values().map(|(row, at)| (row, time(at))).unzip();
        let query = sqlx::query_scalar!(
            r#"insert into edited_files as e (session_id, file, path, worktree, calls, edited_at)
               select $1, f.file, f.path, f.worktree, f.calls, new.time
               from unnest($2::text[], $3::timestamptz[]) new (fields, time),
                   json_populate_record(null::edited_files, fields::json) f
               on conflict (session_id, file) do update set
                   calls = array(
                       select * from (select distinct unnest(e.calls || excluded.calls) order by 1 desc limit $4) latest
                       order by 1
                   ),
                   worktree = excluded.worktree, edited_at = excluded.edited_at, committed_at = null
               where not excluded.calls <@ e.calls
               returning xmax = 0 as "is_new!""#,
            session.0,
            &rows,
            &times as _,
            MAX_CALLS as i64,
        );
        if query.fetch_all(tx.conn()).await?.contains(&true) {
            watch::announce_edits(tx, session).await?;
        }
        lessons::stale::after_edits(tx, session, &repo, &files, &times).await
    }
}

fn time(milliseconds: i64) -> Time {
    Time(Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}
