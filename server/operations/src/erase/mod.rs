//! Erasing sessions: from answers at once, and then by a job from rows, objects and index files.
//!
//! The session's row stays as a tombstone with its ids alone, so that what was erased is not stored
//! again. [`Cause`] says what becomes of the turns that follow.

pub mod job;
pub mod notes;
pub mod organization;

use std::sync::Arc;

use rookery_accounts::audit::{Action, Actor};
use rookery_accounts::{Admin, Caller, Device, Person, policy, users};
use rookery_archive::Objects;
use rookery_bus::upkeep;
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, SessionId};
use rookery_db::{Db, TenantTx, Time, storable};
use rookery_limits::scheduler::Scheduler;
use rookery_protocol::Code;
use rookery_protocol::policy::{Erasure, ErasurePreview, ErasureState, Policy};
use rookery_protocol::text::counted;
use rookery_search::indexing::Indexes;
use rookery_search::semantic::Semantic;
use rookery_sessions::names;
use rookery_sessions::tombstone::{self, Cause};
use tokio::sync::Notify;
use uuid::Uuid;

/// What the worker that carries out erasures and redactions needs.
#[derive(Clone)]
pub struct Eraser {
    pub db: Db,
    pub objects: Arc<Objects>,
    pub indexes: Arc<Indexes>,
    pub semantic: Option<Arc<Semantic>>,
    pub scheduler: Arc<Scheduler>,
    /// Wakes the worker.
    pub wanted: Arc<Notify>,
}

/// `NOTIFY` channel: there is an erasure to carry out.
pub const CHANNEL: &str = "rookery_erasures";

/// What an admin can erase.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    /// By a whole id only, so that an admin cannot explore private sessions by their prefixes.
    Session(&'a str),
    /// All of one person's, by their address.
    Person(&'a str),
    /// What policy hides, without waiting out its days.
    Hidden,
}

pub async fn own_session(db: &Db, Person(owner): &Person, name: &str) -> Result<Erasure> {
    let mut tx = begin(db, owner.org).await?;
    let session = names::resolve_own(&mut tx, owner, name).await?;
    erase(tx, owner.into(), &[session], Cause::Deleted, "by its owner").await
}

/// What a device shipped before its owner's own rule came to cover it.
pub async fn withdraw(
    db: &Db,
    Person(owner): &Person,
    device: Device,
    keys: &[String],
) -> Result<Erasure> {
    let mut tx = begin(db, device.org).await?;
    let shipped =
        sqlx::query_scalar("select session_id from sources where device_id = $1 and key = any($2)");
    let keys: Vec<String> = keys.iter().map(|key| storable(key)).collect();
    let sessions = shipped.bind(device.id).bind(keys).fetch_all(tx.conn()).await?;
    erase(tx, owner.into(), &sessions, Cause::Withdrawn(device.id), "withdrawn by its owner").await
}

/// It counts the sessions that the admin cannot see too, and names none.
pub async fn preview(
    db: &Db,
    Admin(admin): &Admin,
    selection: Selection<'_>,
) -> Result<ErasurePreview> {
    let mut tx = db.snapshot(admin.org).await?;
    let tops = selection.sessions(&mut tx).await?;
    Ok(ErasurePreview { session_count: with_subagents(&mut tx, &tops).await?.len() as u64 })
}

/// `at_most` is the count that the admin was shown.
pub async fn as_admin(
    db: &Db,
    Admin(admin): &Admin,
    selection: Selection<'_>,
    at_most: Option<u64>,
) -> Result<Erasure> {
    let mut tx = begin(db, admin.org).await?;
    let tops = selection.sessions(&mut tx).await?;
    let count = with_subagents(&mut tx, &tops).await?.len() as u64;
    if let Some(shown) = at_most.filter(|shown| count > *shown) {
        let detail = format!(
            "that would now erase {}, and you were shown {shown}",
            counted(count, "session")
        );
        return Err(Code::PreconditionFailed
            .because(detail, "nothing was erased; look again")
            .into());
    }
    let (cause, why) = match selection {
        Selection::Session(_) => (Cause::Deleted, "by an admin"),
        Selection::Person(_) => (Cause::Deleted, "with all that its owner had"),
        Selection::Hidden => (Cause::Policy, "denied by policy"),
    };
    erase(tx, admin.into(), &tops, cause, why).await
}

impl Selection<'_> {
    async fn sessions(self, tx: &mut TenantTx) -> Result<Vec<SessionId>> {
        let query = match self {
            Self::Session(id) => sqlx::query_scalar(
                "select id from sessions where org_id = current_org() and $1 in (short_id, native_id) and erased_at is null",
            )
            .bind(storable(id.trim())),
            Self::Person(email) => {
                sqlx::query_scalar("select id from sessions where org_id = current_org() and owner_id = $1")
                    .bind(users::named(tx, email).await?)
            }
            Self::Hidden => sqlx::query_scalar(
                "select id from sessions where org_id = current_org() and visibility = 'hidden' and erased_at is null",
            ),
        };
        let sessions = query.fetch_all(tx.conn()).await?;
        match (self, sessions.len()) {
            (Self::Session(_), 0) => Err(Code::NotFound
                .because("no session has that id", "give a whole id, not a prefix")
                .into()),
            (Self::Session(_), 2..) => Err(Code::Ambiguous
                .because("several sessions have that id", "give the short id")
                .into()),
            _ => Ok(sessions),
        }
    }
}

/// All that erasing these sessions would remove.
pub async fn with_subagents(tx: &mut TenantTx, tops: &[SessionId]) -> Result<Vec<SessionId>> {
    let tree = sqlx::query_scalar(
        "select id from sessions where id = any(session_tree($1)) and erased_at is null",
    );
    Ok(tree.bind(tops).fetch_all(tx.conn()).await?)
}

/// What policy has hidden for a week, what is past the retention age, and subagents that arrived
/// after their parent was erased.
pub async fn whatever_is_due(db: &Db, org: OrgId) -> Result<()> {
    let due = async |tx: &mut TenantTx| {
        let overdue = sqlx::query_scalar(
            "select id from sessions s where org_id = current_org() and visibility = 'hidden' and erased_at is null
             and (hidden_at < now() - interval '7 days' or (select erased_at from sessions where id = s.parent_id) is not null)",
        );
        let overdue: Vec<SessionId> = overdue.fetch_all(tx.conn()).await?;
        let policy = policy::read(tx).await?.policy;
        past_retention(tx, &policy).await.map(|old| [overdue, old].concat())
    };
    if !due(&mut db.begin(org).await?).await?.is_empty() {
        let mut tx = begin(db, org).await?;
        let sessions = due(&mut tx).await?;
        erase(tx, Actor::default(), &sessions, Cause::Policy, "by policy").await?;
    }
    Ok(())
}

/// A subagent goes with its parent, never before it.
pub async fn past_retention(tx: &mut TenantTx, policy: &Policy) -> Result<Vec<SessionId>> {
    let old = sqlx::query_scalar(
        "select id from sessions where org_id = current_org() and parent_id is null
         and last_activity_at < now() - make_interval(days => $1)",
    );
    Ok(old.bind(policy.retention_days.map(u32::cast_signed)).fetch_all(tx.conn()).await?)
}

/// With no upload being stored and no parse being published, none can slip past the tombstone.
async fn begin(db: &Db, org: OrgId) -> Result<TenantTx> {
    let mut tx = db.begin(org).await?;
    policy::hold_alone(&mut tx).await.map(|_| tx)
}

async fn erase(
    mut tx: TenantTx,
    actor: Actor,
    tops: &[SessionId],
    cause: Cause,
    why: &str,
) -> Result<Erasure> {
    let sessions = tombstone::make(&mut tx, tops, cause).await?;
    queue(Uuid::new_v4(), tx, actor, sessions, why).await
}

/// Queues the removal of all that these tombstones still have.
async fn queue(
    id: Uuid,
    mut tx: TenantTx,
    actor: Actor,
    sessions: Vec<SessionId>,
    why: &str,
) -> Result<Erasure> {
    upkeep::erase(&mut tx, &sessions).await?;
    rookery_flow::erase(&mut tx, &sessions).await?;
    let queue = sqlx::query(
        "insert into erasures (id, org_id, sessions, requested_by) values ($1, current_org(), $2, $3)
         returning pg_notify($4, '')::text",
    );
    queue.bind(id).bind(&sessions).bind(actor.user).bind(CHANNEL).execute(tx.conn()).await?;
    Action::Erase.by(actor).about(why).on(&sessions).commit(tx).await?;
    Ok(Erasure { id, session_count: sessions.len() as u64, state: ErasureState::Rows })
}

/// For whoever asked for it, or an admin. `done` speaks for the index of the server that answers;
/// every other server purges its own as it catches up.
pub async fn state(db: &Db, indexes: &Indexes, caller: &Caller, id: &str) -> Result<Erasure> {
    let missing =
        || Code::NotFound.because("there is no such erasure", "use the id that the deletion gave");
    let id: Uuid = id.trim().parse().map_err(|_| missing())?;
    let query = sqlx::query_as(
        "select cardinality(sessions), state, counter from erasures
         where id = $1 and org_id = $2 and (requested_by = $3 or $4)",
    );
    let query =
        query.bind(id).bind(caller.org).bind(caller.user).bind(caller.clone().admin().is_ok());
    let (sessions, state, counter): (i32, String, i64) =
        query.fetch_optional(db.outside_tenants()).await?.ok_or_else(missing)?;
    Ok(described(indexes, caller.org, id, sessions, &state, counter))
}

/// The latest, each with who asked for it and when.
pub async fn recent(
    db: &Db,
    indexes: &Indexes,
    Admin(admin): &Admin,
) -> Result<Vec<(Erasure, Option<String>, Time)>> {
    let query = sqlx::query_as(
        "select id, cardinality(sessions), state, counter, (select email from users where users.id = requested_by), created_at
         from erasures where org_id = current_org() order by created_at desc limit 100",
    );
    let rows: Vec<(_, _, String, _, _, _)> =
        query.fetch_all(db.begin(admin.org).await?.conn()).await?;
    Ok(rows
        .into_iter()
        .map(|(id, sessions, state, counter, by, at)| {
            (described(indexes, admin.org, id, sessions, &state, counter), by, at)
        })
        .collect())
}

fn described(
    indexes: &Indexes,
    org: OrgId,
    id: Uuid,
    sessions: i32,
    state: &str,
    counter: i64,
) -> Erasure {
    let state = match state.parse().unwrap_or(ErasureState::Rows) {
        ErasureState::Index if indexes.purged(org) >= counter.cast_unsigned() => ErasureState::Done,
        state => state,
    };
    Erasure { id, session_count: sessions as u64, state }
}
