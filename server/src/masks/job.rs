//! Carries redactions out, a step at a time. Each step can be repeated, so a crash only delays it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rookery_protocol::SourceRole;
use rookery_protocol::masking::RedactionState;
use rookery_protocol::redact::Syntax;
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::{Masks, values};
use crate::app::App;
use crate::archive::{Reader, rewrite};
use crate::db::TenantTx;
use crate::erasure::notes;
use crate::error::{Error, Result};
use crate::ids::{ObjectId, OrgId, SessionId, SourceId, UserId};
use crate::queue::{self, Priority};
use crate::{indexing, policy, semantic};

const STEP: Duration = Duration::from_secs(1);

/// Every column of free text that is not derived from the archive. A feature that stores text
/// lists it here, and passes new text through [`Masks`].
const FREE_TEXT: &[(&str, &str)] = &[
    ("acceptances", "repo"),
    ("acceptances", "repo_pattern"),
    ("audit", "detail"),
    ("flows", "diff"),
    FLOW_DOCUMENT,
    ("mail", "body"),
    ("mail", "key"),
    ("sessions", "name"),
    ("devices", "name"),
    ("sources", "path"),
    ("sessions", "cwd"),
    ("sessions", "repo"),
    ("places", "directory"),
    ("places", "resolved"),
    ("places", "worktree"),
    ("places", "checkout"),
    ("places", "remote"),
];

const FLOW_DOCUMENT: (&str, &str) = ("flows", "document");

#[derive(sqlx::FromRow)]
struct Job {
    id: Uuid,
    applies_patterns: bool,
    scope: Option<Vec<SessionId>>,
    reached: SessionId,
    #[sqlx(try_from = "String")]
    state: RedactionState,
    places: i64,
    unreadable: i64,
    touched: Vec<SessionId>,
    objects: Vec<ObjectId>,
}

/// Takes each unfinished redaction one step further. False if there is none.
pub async fn step_pending(app: &App) -> Result<bool> {
    let pending = sqlx::query_as(
        "select id, org_id from redactions where state <> 'index' order by created_at",
    );
    let pending: Vec<(Uuid, OrgId)> =
        pending.fetch_all(app.background_db.outside_tenants()).await?;
    let mut outcome = Ok(!pending.is_empty());
    for (id, org) in pending {
        outcome = step(app, id, org).await.and(outcome);
    }
    outcome
}

async fn step(app: &App, id: Uuid, org: OrgId) -> Result<()> {
    let mut tx = app.background_db.begin(org).await?;
    // One at a time in an organization, or one could write back what another has just masked.
    let claim =
        sqlx::query_scalar("select pg_try_advisory_xact_lock(2, hashtext(current_org()::text))");
    if !claim.fetch_one(tx.conn()).await? {
        return Ok(());
    }
    let mut job: Job = sqlx::query_as("select * from redactions where id = $1")
        .bind(id)
        .fetch_one(tx.conn())
        .await?;
    for object in std::mem::take(&mut job.objects) {
        app.objects.delete(org, object).await?;
    }
    match job.state {
        RedactionState::Archive => job.mask_archive(app, &mut tx).await?,
        RedactionState::Rows => job.await_rows(&mut tx).await?,
        RedactionState::Index | RedactionState::Done => return Ok(()),
    }
    if job.state == RedactionState::Index {
        let note = notes::Note::Redaction(super::note::Note::of(&mut tx, id).await?);
        note.leave(&app.objects, org, id).await?;
    }
    let save = sqlx::query(
        "update redactions set reached = $2, state = $3, places = $4, unreadable = $5, touched = $6, objects = $7,
             counter = (select purge_counter from orgs where id = org_id)
         where id = $1",
    );
    let save = save.bind(id).bind(job.reached).bind(job.state.as_str()).bind(job.places);
    save.bind(job.unreadable).bind(job.touched).bind(job.objects).execute(tx.conn()).await?;
    tx.commit().await?;
    if job.state == RedactionState::Index {
        semantic::unload(app, org);
    }
    app.indexes.nudge(org);
    Ok(())
}

impl Job {
    /// Only its own, so that each redaction reports its own finds.
    async fn masks(&self, tx: &mut TenantTx) -> Result<Masks> {
        let policy = policy::read(tx).await?.policy;
        let redactor = self.applies_patterns.then(|| policy.redactor()).transpose();
        let (redactor, values) =
            (redactor.map_err(Error::Damaged)?, values(tx, Some(self.id)).await?);
        Ok(Masks { redactor, values, ..Masks::none(tx) })
    }

    /// Stops at the first session that it changes, so that it holds no lock for long.
    async fn mask_archive(&mut self, app: &App, tx: &mut TenantTx) -> Result<()> {
        let (started, shared) = (Instant::now(), Arc::new(self.masks(tx).await?));
        while started.elapsed() < STEP {
            let next = sqlx::query_as(
                "select id, owner_id, native_id from sessions where org_id = current_org() and id > $1
                 and ($2::bigint[] is null or id = any($2)) order by id limit 1",
            );
            let next = next.bind(self.reached).bind(&self.scope).fetch_optional(tx.conn()).await?;
            let Some::<(SessionId, UserId, String)>((session, owner, native_id)) = next else {
                self.state = RedactionState::Rows;
                return self.mask_free_text(tx, &shared).await;
            };
            let masks = match self.scope {
                None => shared.clone(),
                Some(_) => {
                    let ids = std::slice::from_ref(&native_id);
                    Arc::new(Masks::none(tx).with_lines_of(tx, Some(self.id), owner, ids).await?)
                }
            };
            let before = self.places;
            self.mask_session(app, tx, &masks, session, &native_id).await?;
            self.reached = session;
            if self.places > before {
                self.touched.push(session);
                // Its subagents may show outputs that lie among its files.
                let readers = sqlx::query_scalar(
                    "select id from sessions where id = $1 or (parent_id = $1 and awaits_output)",
                );
                let readers = readers.bind(session).fetch_all(tx.conn()).await?;
                return queue::request_rebuild(tx, &readers, Priority::Live).await;
            }
        }
        Ok(())
    }

    async fn mask_session(
        &mut self,
        app: &App,
        tx: &mut TenantTx,
        masks: &Arc<Masks>,
        session: SessionId,
        native_id: &str,
    ) -> Result<()> {
        let files = sqlx::query_as(
            "select distinct f.id, f.role, c.generation from sources f join chunks c on c.source_id = f.id
             where f.session_id = $1 order by f.id",
        );
        let files: Vec<(SourceId, String, i32)> = files.bind(session).fetch_all(tx.conn()).await?;
        for (source, role, generation) in files {
            let syntax = role.parse().map_or(Syntax::Text, SourceRole::syntax);
            let mut reader = Reader::whole(tx, source, generation).await?;
            loop {
                let (start, mut bytes) =
                    match rewrite::next_lines(&mut reader, tx, &app.objects).await {
                        Ok(Some(lines)) => lines,
                        Ok(None) => break,
                        Err(Error::Damaged(_)) => break self.unreadable += 1,
                        Err(error) => return Err(error),
                    };
                let (masks, native_id) = (masks.clone(), native_id.to_owned());
                let mask = move || (masks.apply(&mut bytes, syntax, Some(&native_id)), bytes);
                let (places, bytes) = tokio::task::spawn_blocking(mask).await?;
                if places > 0 {
                    self.places += places as i64;
                    self.objects
                        .extend(rewrite::replace(&reader, tx, &app.objects, start, bytes).await?);
                }
            }
        }
        Ok(())
    }

    async fn mask_free_text(&mut self, tx: &mut TenantTx, masks: &Masks) -> Result<()> {
        for (table, column) in FREE_TEXT.iter().filter(|_| self.scope.is_none()) {
            let all = format!(
                "select distinct {column} from {table} where org_id = current_org() and {column} <> ''"
            );
            let texts: Vec<String> =
                sqlx::query_scalar(AssertSqlSafe(all)).fetch_all(tx.conn()).await?;
            let syntax =
                if (*table, *column) == FLOW_DOCUMENT { Syntax::Json } else { Syntax::Text };
            // Two names that must differ can have the same mask.
            let mut taken: HashSet<String> = texts.iter().cloned().collect();
            for text in texts {
                let mut masked = text.clone().into_bytes();
                if masks.apply(&mut masked, syntax, None) == 0 {
                    continue;
                }
                let mut masked = String::from_utf8_lossy(&masked).into_owned();
                while !taken.insert(masked.clone()) {
                    masked.push('*');
                }
                let mend = format!(
                    "update {table} set {column} = $2 where org_id = current_org() and {column} = $1"
                );
                let mend = sqlx::query(AssertSqlSafe(mend)).bind(text).bind(masked);
                self.places += mend.execute(tx.conn()).await?.rows_affected() as i64;
            }
        }
        Ok(())
    }

    /// Once every session has been parsed again, the index can be told to purge.
    async fn await_rows(&mut self, tx: &mut TenantTx) -> Result<()> {
        let waiting = sqlx::query_as(
            "select session_id, quarantined_at is not null from jobs
             where session_id = any(session_tree($1)) and rebuild_request is not null",
        );
        let waiting: Vec<(SessionId, bool)> =
            waiting.bind(&self.touched).fetch_all(tx.conn()).await?;
        if waiting.iter().any(|(_, is_quarantined)| !is_quarantined) {
            return Ok(());
        }
        // What cannot be parsed again loses its old rows, until it is released.
        for (session, _) in waiting {
            let forget = sqlx::query(
                "with a as (delete from blocks where session_id = $1), b as (delete from digests where session_id = $1),
                 d as (delete from clues where session_id = $1),
                 c as (delete from parses where source_id in (select id from sources where session_id = $1))
                 update sessions set title = null, intent = null, branches = '{}', tools = '{}' where id = $1",
            );
            indexing::stamp(tx, session).await?;
            forget.bind(session).execute(tx.conn()).await?;
        }
        if !self.touched.is_empty() {
            semantic::store::drop_orphans(tx, &self.touched).await?;
            indexing::demand_purge(tx).await?;
        }
        self.state = RedactionState::Index;
        Ok(())
    }
}
