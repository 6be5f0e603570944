//! Who did or read what. A change commits with its record; reads are written in batches.
//!
//! A record holds no transcript text and no words of a query, so erasure has nothing to find here.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, OrgId, SessionId, UserId};
use rookery_common::paging::{self, List};
use rookery_common::times;
use rookery_db::{Db, TenantTx, Time, storable};
use rookery_protocol::admin::{AuditPage, AuditRecord, AuditRequest};
use sqlx::QueryBuilder;

use crate::{Admin, Caller, orgs};

/// The default is the server itself, or its operator.
#[derive(Clone, Copy, Default)]
pub struct Actor {
    pub user: Option<UserId>,
    pub device: Option<DeviceId>,
}

macro_rules! actions {
    ($($variant:ident = $name:literal,)+) => {
        #[derive(Clone, Copy)]
        pub enum Action { $($variant,)+ }

        impl Action {
            fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)+ }
            }
        }
    };
}

actions! {
    Login = "login.succeed",
    LoginFailure = "login.fail",
    Logout = "login.end",
    Prove = "login.prove",
    SetProvider = "oidc.set",
    TryProvider = "oidc.try",
    RemoveProvider = "oidc.remove",
    BindSubject = "oidc.bind",
    Invite = "user.invite",
    WithdrawInvite = "user.uninvite",
    ChangeUser = "user.change",
    ChangePassword = "password.change",
    OfferReset = "password.offer_reset",
    ResetPassword = "password.reset",
    AddDevice = "device.add",
    RenameDevice = "device.rename",
    RevokeDevice = "device.revoke",
    Rotate = "device.rotate",
    Unlock = "device.unlock",
    WithdrawDeviceToken = "device.withdraw_token",
    Mint = "token.mint",
    SetTeam = "team.set",
    DeleteTeam = "team.delete",
    SetPolicy = "policy.set",
    TryPolicy = "policy.dry_run",
    ReviewAccess = "policy.review_access",
    SetPrices = "prices.set",
    ResetPrices = "prices.reset",
    SetVisibility = "session.visibility",
    Erase = "session.erase",
    Redact = "session.redact",
    Release = "session.release",
    Approve = "message.approve",
    Deny = "message.deny",
    Accept = "message.accept",
    RevokeSender = "message.revoke",
    Restart = "message.restart",
    MessageSettings = "message.settings",
    ApprovePlan = "flow.approve",
    CloseFlow = "flow.close",
    Grep = "read.grep",
    Search = "read.search",
    Sessions = "read.sessions",
    Usage = "read.usage",
    Read = "read.messages",
    Trace = "read.trace",
    ReadFlow = "read.flow",
    Flows = "read.flows",
    Raw = "read.raw",
    Export = "read.export",
    ReadAudit = "read.audit",
}

pub struct Record {
    at: Timestamp,
    actor: Actor,
    action: Action,
    detail: String,
    sessions: Vec<SessionId>,
}

impl Action {
    pub fn by(self, actor: impl Into<Actor>) -> Record {
        Record {
            at: Timestamp::now(),
            actor: actor.into(),
            action: self,
            detail: String::new(),
            sessions: Vec::new(),
        }
    }
}

impl Record {
    pub fn about(self, detail: impl AsRef<str>) -> Self {
        Self { detail: storable(detail.as_ref()), ..self }
    }

    pub fn on(self, sessions: &[SessionId]) -> Self {
        let mut sessions = sessions.to_vec();
        sessions.sort_unstable();
        sessions.dedup();
        Self { sessions, ..self }
    }

    pub async fn write(&self, tx: &mut TenantTx) -> Result<()> {
        sqlx::query("insert into audit (at, user_id, device_id, action, detail, sessions) values ($1, $2, $3, $4, $5, $6)")
            .bind(Time(self.at))
            .bind(self.actor.user)
            .bind(self.actor.device)
            .bind(self.action.name())
            .bind(&self.detail)
            .bind(&self.sessions)
            .execute(tx.conn())
            .await?;
        Ok(())
    }

    /// Commits the change that this record tells of.
    pub async fn commit(self, mut tx: TenantTx) -> Result<()> {
        self.write(&mut tx).await?;
        tx.commit().await
    }
}

/// Records of reads that are not written yet.
#[derive(Default)]
pub struct Reads(Mutex<Vec<(OrgId, Record)>>, Mutex<HashMap<(UserId, SessionId), Instant>>);

impl Reads {
    pub fn note(&self, caller: &Caller, action: Action, sessions: &[SessionId]) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push((caller.org, action.by(caller).on(sessions)));
    }

    /// For a page that keeps looking at a session: one record stands for some minutes of that.
    pub fn note_seldom(&self, caller: &Caller, action: Action, session: SessionId) {
        let mut noted = self.1.lock().unwrap_or_else(PoisonError::into_inner);
        noted.retain(|_, at| at.elapsed() < Duration::from_secs(300));
        noted.entry((caller.user, session)).or_insert_with(|| {
            self.note(caller, action, &[session]);
            Instant::now()
        });
    }

    /// Whatever is not written, even if this is cancelled, waits for the next time. One
    /// organization's failure holds up no other's records.
    pub async fn flush(&self, db: &Db) -> Result<()> {
        let mut unwritten = Unwritten(
            self,
            std::mem::take(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner)),
        );
        let mut outcome = Ok(());
        for org in BTreeSet::from_iter(unwritten.1.iter().map(|(org, _)| *org)) {
            match write_all(db, org, &unwritten.1).await {
                Ok(()) => unwritten.1.retain(|(of, _)| *of != org),
                failed => outcome = outcome.and(failed),
            }
        }
        outcome
    }
}

async fn write_all(db: &Db, org: OrgId, records: &[(OrgId, Record)]) -> Result<()> {
    if !orgs::exists(db, org).await? {
        return Ok(());
    }
    let mut tx = db.begin(org).await?;
    for (_, record) in records.iter().filter(|(of, _)| *of == org) {
        record.write(&mut tx).await?;
    }
    tx.commit().await
}

struct Unwritten<'a>(&'a Reads, Vec<(OrgId, Record)>);

impl Drop for Unwritten<'_> {
    fn drop(&mut self) {
        self.0.0.lock().unwrap_or_else(PoisonError::into_inner).append(&mut self.1);
    }
}

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    at: Time,
    email: Option<String>,
    device: Option<String>,
    action: String,
    detail: String,
    short_ids: Vec<String>,
}

/// Whether the admin, `$1`, is told that the record `a` concerns the session `s`. Which sessions a
/// query, a redaction or a policy reached says something of what they hold, so one that the admin
/// cannot read is named there only if it was open to a teammate who asked at the time.
const IS_NAMED: &str = "(may_see($1, s.visibility, s.trust_group, s.teams) or case
    when a.action in ('read.grep', 'read.search', 'read.trace', 'read.sessions', 'read.flows')
        then a.user_id <> s.owner_id and s.visibility <> 'teams'
    when a.action = 'session.redact' then a.user_id = s.owner_id and cardinality(a.sessions) = 1
    when a.action = 'session.erase' then a.detail not like '%by policy'
    else a.action not like 'policy.%' end)";

/// Newest first.
pub async fn list(
    db: &Db,
    reads: &Reads,
    Admin(admin): &Admin,
    request: &AuditRequest,
) -> Result<AuditPage> {
    let limit = paging::limit(request.limit, 100)?;
    let given = |text: &Option<String>| text.as_deref().map(|it| storable(it.trim()));
    let mut sql = QueryBuilder::new(
        format!("select a.id, a.at, u.email, d.name as device, a.action, a.detail,
             array(select short_id from sessions s where s.id = any(a.sessions) and {IS_NAMED}) as short_ids
         from audit a left join users u on u.id = a.user_id left join devices d on d.id = a.device_id
         where a.org_id = current_org() and "),
    );
    sql.push_bind(admin.viewer.group).push(" is not null and a.id < ");
    sql.push_bind(List::Audit.position::<i64>(request.cursor.as_deref())?.unwrap_or(i64::MAX));
    if let Some(user) = given(&request.user) {
        sql.push(" and u.email = ").push_bind(user.to_lowercase());
    }
    if let Some(action) = given(&request.action) {
        sql.push(" and ").push_bind(action).push(" in (a.action, split_part(a.action, '.', 1))");
    }
    if let Some(session) = given(&request.session) {
        sql.push(" and a.sessions && array(select id from sessions where ")
            .push_bind(&session)
            .push(" in (short_id, native_id))");
        sql.push(" and exists (select from sessions s where s.id = any(a.sessions) and ");
        sql.push_bind(session).push(format!(" in (short_id, native_id) and {IS_NAMED})"));
    }
    for (name, given, comparison) in
        [("since", &request.since, " and a.at >= "), ("until", &request.until, " and a.at < ")]
    {
        if let Some(time) = times::parse(name, given.as_deref(), Timestamp::now())? {
            sql.push(comparison).push_bind(Time(time));
        }
    }
    sql.push(" order by a.id desc limit ").push_bind(limit as i64 + 1);
    // It may be another organization's records that cannot be written, and they are kept.
    if let Err(error) = reads.flush(db).await {
        tracing::warn!(%error, "some records of reads are not written yet");
    }
    let mut rows: Vec<Row> =
        sql.build_query_as().fetch_all(db.begin(admin.org).await?.conn()).await?;
    reads.note(admin, Action::ReadAudit, &[]);
    let next_cursor =
        paging::last_before_more(&mut rows, limit).map(|row| List::Audit.cursor(&row.id));
    let record = |Row { at, email, device, action, detail, short_ids, .. }| AuditRecord {
        time: at.0,
        user: email,
        device,
        action,
        detail,
        sessions: short_ids,
    };
    Ok(AuditPage { records: rows.into_iter().map(record).collect(), next_cursor })
}
