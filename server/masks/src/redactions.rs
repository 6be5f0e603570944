//! The queue of redactions. Each row says what to mask and how far the job has come.

use rookery_accounts::org_redaction;
use rookery_common::error::Result;
use rookery_common::ids::{ObjectId, OrgId, SessionId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::masking::RedactionState;
use rookery_protocol::redact;
use uuid::Uuid;

/// The `NOTIFY` channel that wakes the worker which carries out redactions and erasures.
pub const CHANNEL: &str = "rookery_erasures";

pub struct NewRedaction<'a> {
    /// The sessions to mask, or `None` for all sessions and all free text.
    pub scope: Option<&'a [SessionId]>,
    /// It applies the built-in rules and the policy's patterns.
    pub applies_patterns: bool,
    /// It may mask sessions that the requester cannot read.
    pub reaches_others: bool,
}

impl NewRedaction<'_> {
    /// The transaction must hold the policy alone. Each upload is then either stored before it
    /// commits, or checked against the new masks.
    pub async fn queue(
        &self,
        tx: &mut TenantTx,
        id: Uuid,
        requester: Option<UserId>,
    ) -> Result<()> {
        sqlx::query!(
            "insert into redactions (id, org_id, requested_by, scope, applies_patterns, reaches_others)
             values ($1, current_org(), $2, $3, $4, $5)
             returning pg_notify($6, '')",
            id,
            requester as _,
            self.scope as _,
            self.applies_patterns,
            self.reaches_others,
            CHANNEL,
        )
        .execute(tx.conn())
        .await?;
        org_redaction::raise_mask_counter(tx).await
    }
}

/// Queues an automatic redaction, and returns true, if the organization's history was stored under
/// older built-in rules. The version and the job commit together, so only one server queues it.
pub async fn queue_if_rules_are_newer(tx: &mut TenantTx) -> Result<bool> {
    let version = redact::VERSION.cast_signed();
    if !org_redaction::raise_rules_version(tx, version).await? {
        return Ok(false);
    }
    sqlx::query!(
        "insert into redactions (org_id, applies_patterns, rules_version)
         values (current_org(), true, $1)
         returning pg_notify($2, '')",
        version,
        CHANNEL,
    )
    .execute(tx.conn())
    .await?;
    Ok(true)
}

pub struct Pending {
    pub id: Uuid,
    pub org: OrgId,
    pub is_automatic: bool,
}

/// Lists the unfinished redactions that people asked for, and at most one automatic one. After an
/// upgrade every organization has one of those, and together they would keep people waiting.
pub async fn pending(db: &Db) -> Result<Vec<Pending>> {
    let pending = sqlx::query_as!(
        Pending,
        r#"(select id as "id!", org_id as "org!: OrgId", false as "is_automatic!" from redactions
            where state <> 'index' and rules_version is null
            order by created_at)
           union all
           (select id, org_id, true from redactions
            where state <> 'index' and rules_version <= $1
            order by state = 'rows', random()
            limit 1)"#,
        redact::VERSION.cast_signed(),
    );
    Ok(pending.fetch_all(db.outside_tenants()).await?)
}

/// Waits for the organization's running step, and allows no other until the transaction ends. Take
/// this lock before the policy's.
pub async fn lock(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!("select pg_advisory_xact_lock(2, hashtext(current_org()::text))")
        .execute(tx.conn())
        .await?;
    Ok(())
}

/// Takes the same lock as [`lock`], or returns false instead of waiting for it.
pub async fn try_lock(tx: &mut TenantTx) -> Result<bool> {
    let is_locked = sqlx::query_scalar!(
        r#"select pg_try_advisory_xact_lock(2, hashtext(current_org()::text)) as "is_locked!""#
    );
    Ok(is_locked.fetch_one(tx.conn()).await?)
}

/// The sessions in which any redaction has masked lines.
pub async fn sessions_with_masked_lines(tx: &mut TenantTx) -> Result<Vec<SessionId>> {
    let sessions = sqlx::query_scalar!(
        r#"select distinct unnest(scope) as "id!: SessionId" from redactions where org_id = current_org()"#
    );
    Ok(sessions.fetch_all(tx.conn()).await?)
}

/// The redactions that mask values or lines, and so have fingerprints.
pub async fn with_fingerprints(tx: &mut TenantTx) -> Result<Vec<Uuid>> {
    let ids = sqlx::query_scalar!(
        "select id from redactions where org_id = current_org() and not applies_patterns"
    );
    Ok(ids.fetch_all(tx.conn()).await?)
}

/// A queued redaction with its progress.
pub struct Job {
    pub id: Uuid,
    pub applies_patterns: bool,
    /// Nobody asked for it: the server is applying its newer built-in rules.
    pub is_automatic: bool,
    pub reaches_others: bool,
    pub scope: Option<Vec<SessionId>>,
    pub state: RedactionState,
    /// How many columns of free text have been masked, counting both rounds.
    pub columns_done: i32,
    /// The sessions are masked in the order of their ids, and this one was the last so far.
    pub last_session: SessionId,
    pub changed_sessions: Vec<SessionId>,
    /// The last step replaced these objects, and the next step deletes them.
    pub replaced_objects: Vec<ObjectId>,
}

impl Job {
    pub async fn load(tx: &mut TenantTx, id: Uuid) -> Result<Self> {
        let job = sqlx::query_as!(
            Self,
            r#"select id, applies_patterns, rules_version is not null as "is_automatic!", reaches_others,
                   scope, state, columns_done, reached as "last_session: SessionId",
                   touched as changed_sessions, objects as replaced_objects
               from redactions
               where id = $1"#,
            id,
        );
        Ok(job.fetch_one(tx.conn()).await?)
    }

    /// Also stores the counter up to which an index must be purged before the redaction is done.
    pub async fn save_progress(&self, tx: &mut TenantTx) -> Result<()> {
        sqlx::query!(
            "update redactions
             set reached = $2, state = $3, columns_done = $4, touched = $5, objects = $6,
                 counter = (select purge_counter from orgs where id = org_id)
             where id = $1",
            self.id,
            self.last_session.0,
            self.state as _,
            self.columns_done,
            &self.changed_sessions as _,
            &self.replaced_objects as _,
        )
        .execute(tx.conn())
        .await?;
        Ok(())
    }
}
