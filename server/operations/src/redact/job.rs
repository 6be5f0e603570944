//! Carries redactions out, a step at a time. Each step can be repeated, so a crash only delays it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rookery_accounts::policy;
use rookery_archive::rewrite;
use rookery_common::error::{Error, Result};
use rookery_common::ids::{ObjectId, OrgId, SessionId, UserId, random};
use rookery_db::TenantTx;
use rookery_limits::priority::Priority;
use rookery_masks::files::File;
use rookery_masks::report::Find;
use rookery_masks::{Masks, keys};
use rookery_protocol::masking::RedactionState;
use rookery_protocol::redact;
use rookery_search::semantic::{self, store};
use rookery_sessions::changes;
use uuid::Uuid;

use super::free_text::COLUMNS;
use super::note::Note;
use crate::erase::{Eraser, notes};

const STEP: Duration = Duration::from_millis(250);

#[derive(sqlx::FromRow)]
struct Job {
    id: Uuid,
    applies_patterns: bool,
    /// Set where nobody asked for it, and the server applies its newer built-in rules.
    rules_version: Option<i32>,
    reaches_others: bool,
    scope: Option<Vec<SessionId>>,
    reached: SessionId,
    columns_done: i32,
    #[sqlx(try_from = "String")]
    state: RedactionState,
    touched: Vec<SessionId>,
    objects: Vec<ObjectId>,
}

/// Takes each unfinished redaction one step further. False if no further step is due soon.
///
/// After an upgrade every organization has a pass of newer rules. Only one of those gets a step
/// each time, so that they keep nobody waiting.
pub async fn step_pending(eraser: &Eraser) -> Result<bool> {
    let pending = sqlx::query_as(
        "(select id, org_id, false from redactions where state <> 'index' and rules_version is null order by created_at)
         union all
         (select id, org_id, true from redactions where state <> 'index' and rules_version <= $1
          order by state = 'rows', random() limit 1)",
    );
    let pending = pending.bind(redact::VERSION.cast_signed());
    let pending: Vec<(Uuid, OrgId, bool)> = pending.fetch_all(eraser.db.outside_tenants()).await?;
    let mut outcome = Ok(false);
    for (id, org, is_automatic) in pending {
        let _turn = eraser.scheduler.pace(org, priority(is_automatic)).await;
        let has_moved = step(eraser, id, org).await;
        outcome = outcome.and_then(|is_due| Ok(has_moved? || is_due || !is_automatic));
    }
    outcome
}

fn priority(is_automatic: bool) -> Priority {
    if is_automatic { Priority::Reparse } else { Priority::Live }
}

/// Waits for the step under way, and allows no other until the transaction ends. Take it before the policy.
pub(super) async fn keep_out(tx: &mut TenantTx) -> Result<()> {
    let lock = sqlx::query("select pg_advisory_xact_lock(2, hashtext(current_org()::text))");
    lock.execute(tx.conn()).await?;
    Ok(())
}

/// False if it has to wait for another server, or for sessions to be parsed.
async fn step(eraser: &Eraser, id: Uuid, org: OrgId) -> Result<bool> {
    let keys = keys::load(&eraser.db, &eraser.objects).await?;
    let mut tx = eraser.db.begin(org).await?;
    // One at a time in an organization, or one could write back what another has just masked.
    let claim =
        sqlx::query_scalar("select pg_try_advisory_xact_lock(2, hashtext(current_org()::text))");
    if !claim.fetch_one(tx.conn()).await? {
        return Ok(false);
    }
    let mut job: Job = sqlx::query_as("select * from redactions where id = $1")
        .bind(id)
        .fetch_one(tx.conn())
        .await?;
    for object in std::mem::take(&mut job.objects) {
        eraser.objects.delete(org, object).await?;
    }
    let mut has_moved = true;
    match job.state {
        // Free text goes first, since closing a flow copies its document into the archive.
        RedactionState::Archive if job.has_columns_left(1) => job.mask_columns(&mut tx, 1).await?,
        RedactionState::Archive => job.mask_archive(eraser, &mut tx).await?,
        RedactionState::Rows => has_moved = job.await_rows(&mut tx).await?,
        RedactionState::Index | RedactionState::Done => return Ok(true),
    }
    // A restored database knows by its own version whether it needs the newer rules.
    if job.state == RedactionState::Index && job.rules_version.is_none() {
        let note = notes::Note::Redaction(Note::of(&mut tx, id, keys).await?);
        note.leave(&eraser.objects, org, id).await?;
    }
    let save = sqlx::query(
        "update redactions set reached = $2, state = $3, columns_done = $4, touched = $5, objects = $6,
             counter = (select purge_counter from orgs where id = org_id)
         where id = $1",
    );
    let save = save.bind(id).bind(job.reached).bind(job.state.as_str()).bind(job.columns_done);
    save.bind(job.touched).bind(job.objects).execute(tx.conn()).await?;
    tx.commit().await?;
    if job.state == RedactionState::Index {
        semantic::unload(eraser.semantic.as_deref(), org);
    }
    eraser.indexes.nudge(org);
    Ok(has_moved)
}

impl Job {
    /// Only its own values, so that each redaction reports its own finds.
    async fn masks(&self, tx: &mut TenantTx) -> Result<Masks> {
        let mut policy = policy::read(tx).await?.policy;
        // An organization's own patterns reach its history only when an admin says so.
        if self.rules_version.is_some() {
            policy.redaction_patterns.clear();
        }
        let redactor = self.applies_patterns.then(|| policy.redactor()).transpose();
        let redactor = redactor.map_err(Error::Damaged)?;
        Masks::of_redaction(tx, self.id, redactor).await
    }

    fn has_columns_left(&self, rounds: usize) -> bool {
        self.scope.is_none() && (self.columns_done as usize) < rounds * COLUMNS.len()
    }

    /// Stops at the first column that it changes, so that it never locks rows of two tables.
    async fn mask_columns(&mut self, tx: &mut TenantTx, rounds: usize) -> Result<()> {
        let started = Instant::now();
        let masks = self.masks(tx).await?;
        while self.has_columns_left(rounds) && started.elapsed() < STEP {
            let column = &COLUMNS[self.columns_done as usize % COLUMNS.len()];
            let pass = column.mask(tx, &masks).await?;
            self.columns_done += i32::from(pass.is_complete);
            for session in pass.masked.iter().flatten() {
                Find { places: 1, ..Find::none_in(*session) }.record(tx, self.id).await?;
            }
            if !pass.masked.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Stops at the first session that it changes, so that it holds no lock for long.
    async fn mask_archive(&mut self, eraser: &Eraser, tx: &mut TenantTx) -> Result<()> {
        let started = Instant::now();
        let shared = Arc::new(self.masks(tx).await?);
        let with_lines = sqlx::query_scalar(
            "select distinct unnest(scope) from redactions where org_id = current_org()",
        );
        let with_lines: Vec<SessionId> = with_lines.fetch_all(tx.conn()).await?;
        loop {
            let next = sqlx::query_as(
                "select id, owner_id, native_id from sessions where org_id = current_org() and id > $1
                 and ($2::bigint[] is null or id = any($2)) order by id limit 1",
            );
            let next = next.bind(self.reached).bind(&self.scope).fetch_optional(tx.conn()).await?;
            let Some::<(SessionId, UserId, String)>((session, owner, native_id)) = next else {
                self.state = RedactionState::Rows;
                return Ok(());
            };
            // The lines of every redaction, since a line's hash matches only until another mask changes the line.
            let masks = if with_lines.contains(&session) {
                let ids = std::slice::from_ref(&native_id);
                Arc::new(Masks::clone(&shared).with_stored_lines(tx, owner, ids).await?)
            } else {
                shared.clone()
            };
            let find = self.mask_session(eraser, tx, &masks, session, &native_id).await?;
            self.reached = session;
            if find.places + find.unreadable > 0 {
                find.record(tx, self.id).await?;
            }
            if find.places > 0 {
                self.touched.push(session);
                // Its subagents may show outputs that lie among its files, or be parsing them now.
                let readers = sqlx::query_scalar(
                    "select id from sessions s where id = any(session_tree(array[$1]))
                     and (id = $1 or awaits_output or exists (select from jobs where session_id = s.id))",
                );
                let readers = readers.bind(session).fetch_all(tx.conn()).await?;
                let priority = priority(self.rules_version.is_some());
                return rookery_jobs::request_rebuild(tx, &readers, priority).await;
            }
            if started.elapsed() >= STEP {
                return Ok(());
            }
        }
    }

    async fn mask_session(
        &mut self,
        eraser: &Eraser,
        tx: &mut TenantTx,
        masks: &Arc<Masks>,
        session: SessionId,
        native_id: &str,
    ) -> Result<Find> {
        let mut find = Find::none_in(session);
        let files = File::all_of(tx, session).await?;
        for file in files.iter().filter(|file| file.holder == session) {
            let syntax = file.role.syntax();
            let mut reader = file.reader(tx).await?;
            loop {
                let (start, mut bytes) =
                    match rewrite::next_lines(&mut reader, tx, &eraser.objects).await {
                        Ok(Some(lines)) => lines,
                        Ok(None) => break,
                        Err(Error::Damaged(_)) => break find.unreadable += 1,
                        Err(error) => return Err(error),
                    };
                let masks = masks.clone();
                let native_id = native_id.to_owned();
                let mask = move || (masks.apply(&mut bytes, syntax, Some(&native_id)), bytes);
                let (places, bytes) = tokio::task::spawn_blocking(mask).await?;
                if places > 0 {
                    find.places += places as i64;
                    self.objects.extend(
                        rewrite::replace(&reader, tx, &eraser.objects, start, bytes).await?,
                    );
                }
            }
        }
        Ok(find)
    }

    /// Once every session has been parsed again, the index can be told to purge. False until then.
    async fn await_rows(&mut self, tx: &mut TenantTx) -> Result<bool> {
        let waiting = sqlx::query_as(
            "select session_id, quarantined_at is not null from jobs
             where session_id = any(session_tree($1)) and rebuild_request is not null",
        );
        let waiting: Vec<(SessionId, bool)> =
            waiting.bind(&self.touched).fetch_all(tx.conn()).await?;
        if waiting.iter().any(|(_, is_quarantined)| !is_quarantined) {
            return Ok(false);
        }
        // Again, for text that was on its way into a column during the first round.
        if self.has_columns_left(2) {
            return self.mask_columns(tx, 2).await.map(|()| true);
        }
        // What cannot be parsed again loses its old rows, until it is released.
        for (session, _) in waiting {
            let forget = sqlx::query(
                "with a as (delete from blocks where session_id = $1), b as (delete from digests where session_id = $1),
                 e as (update named_paths set paths = '{}', searched = '{}', is_complete = false where session_id = $1),
                 d as (delete from clues where session_id = $1),
                 c as (delete from parses where source_id in (select id from sources where session_id = $1))
                 update sessions set title = null, intent = null, branches = '{}', tools = '{}' where id = $1",
            );
            changes::stamp(tx, session).await?;
            forget.bind(session).execute(tx.conn()).await?;
        }
        store::drop_orphans(tx, &self.touched).await?;
        if self.reaches_others && self.rules_version.is_none() {
            // Clients see the counter, whose rise would tell how many sessions held the text.
            let skip =
                sqlx::query("update orgs set counter = counter + $1 where id = current_org()");
            skip.bind(i64::from(u16::from_le_bytes(random()?))).execute(tx.conn()).await?;
        }
        changes::demand_purge(tx).await?;
        self.state = RedactionState::Index;
        Ok(true)
    }
}
