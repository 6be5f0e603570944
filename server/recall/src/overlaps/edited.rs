//! Keeps track of the files that a session has changed, until it merges them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time};
use rookery_protocol::command::{self, Step};
use rookery_protocol::directories::is_absolute;
use rookery_protocol::recall::{RecallKey, path_in_repo};
use rookery_transcript::Effect;
use rookery_transcript::block::Entry;
use serde_json::json;

use crate::reader::worktree_key;
use crate::{lessons, watch};

const MAX_FILES: usize = 2_000;
const MAX_CALLS: usize = 8;
const MAIN_BRANCHES: &[&str] = &["develop", "main", "master", "trunk"];

/// Times are Unix milliseconds.
#[derive(Default)]
pub struct EditedFiles {
    /// The latest calls that edited each path, and the time of the last.
    files: BTreeMap<String, (Vec<u32>, i64)>,
    committed_at: Option<i64>,
    merged_at: Option<i64>,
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

    pub fn observe_command(&mut self, script: &str, output: &str, result: &Entry) {
        let is_commit = |effect: &Effect| {
            matches!(effect, Effect::Committed { .. } | Effect::CommittedQuietly { .. })
        };
        if result.effects.iter().any(is_commit) {
            self.committed_at = Some(result.time);
        }
        let may_merge =
            !result.outcome.failed && (script.contains("merge") || script.contains("push"));
        if may_merge && command::read(script).0.iter().any(|step| is_merge(step, script, output)) {
            self.merged_at = Some(result.time);
        }
    }

    pub async fn save(self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        if !self.files.is_empty() {
            self.save_files(tx, session).await?;
        }
        if self.committed_at.or(self.merged_at).is_none() {
            return Ok(());
        }
        // A session commits and merges its subagents' edits too.
        let query = sqlx::query!(
            "with family as (select $1::bigint as id union all select id from sessions where parent_id = $1),
                 merged as (
                     delete from edited_files where session_id in (select id from family) and edited_at <= $3
                 )
             update edited_files set is_committed = true
             where session_id in (select id from family) and not is_committed and edited_at <= $2
             and not coalesce(edited_at <= $3, false)",
            session.0,
            self.committed_at.map(time),
            self.merged_at.map(time),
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
                   worktree = excluded.worktree, edited_at = excluded.edited_at, is_committed = false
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

/// Whether the step puts the session's own work on the main branch.
fn is_merge(step: &Step, script: &str, output: &str) -> bool {
    let first = step.operands().first().map_or("", String::as_str);
    match (step.program(), step.action()) {
        ("gh", "pr") | ("glab", "mr") => first == "merge" && !script.contains("--auto"),
        ("git", "push") => output.lines().any(|line| {
            let target = line.split_once(" -> ").map(|(_, target)| target.trim());
            !line.contains("rejected")
                && target.is_some_and(|target| MAIN_BRANCHES.contains(&target))
        }),
        ("git", "merge") => {
            let is_on_main = |branch| {
                ["checkout", "switch"]
                    .iter()
                    .any(|verb| script.contains(&format!("{verb} {branch}")))
            };
            !first.is_empty()
                && MAIN_BRANCHES.iter().any(is_on_main)
                && !first.starts_with("origin/")
        }
        _ => false,
    }
}

fn time(milliseconds: i64) -> Time {
    Time(Timestamp::from_millisecond(milliseconds).unwrap_or_default())
}
