//! Trust groups: the devices and logins of one person that share private sessions.
//!
//! A way in that somebody else can open, such as a reset, an admin's invite or a provider, starts a
//! new group. What a credential goes on to get stays in its group. [`super::unlock`] leads out of one.

use rookery_common::error::{Error, Result};
use rookery_common::ids::{OrgId, SessionId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::{Code, Problem};

use crate::throttle::Budget;
use crate::{Accounts, Caller, Device, authenticate, hashing};

/// Each costs a hash to try.
const MAX_FORMER_PASSWORDS: i64 = 8;

/// Whom `may_see` answers for.
#[derive(Clone, Copy, Debug)]
pub struct Viewer {
    pub user: UserId,
    pub group: TrustGroupId,
    /// Without any, nothing of the person's is locked, and checks for that can be left out.
    pub has_other_groups: bool,
}

/// Where to unlock the private sessions that a caller cannot see.
#[derive(Clone, Copy, Debug, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "lowercase")]
pub enum LockedSide {
    Here,
    Elsewhere,
}

impl LockedSide {
    pub fn notice(self) -> &'static str {
        match self {
            Self::Here => {
                "some of your private sessions are locked, because this device or login came from an \
                 invite, a password reset or single sign-on, which an admin could have used; open them \
                 with `rookery devices unlock`, or on the console's Account page"
            }
            Self::Elsewhere => {
                "a device that joined your account without your confirmation has private sessions that \
                 are locked here; `rookery devices list` marks it; if it is yours, run `rookery devices \
                 unlock` on it, and otherwise revoke it"
            }
        }
    }
}

pub fn locked(what: &str) -> Problem {
    Code::Forbidden.because(
        format!("{what} is private to other devices of yours, which have not confirmed this device or login"),
        "run `rookery devices unlock`, or use the console's Account page",
    )
}

/// A device adds nothing to a session that is private to another group: that group could read what
/// it adds, and what it adds could change who else may. Call this before a write, and again once the
/// session's audience is settled.
pub async fn refuse_locked(tx: &mut TenantTx, device: Device, session: SessionId) -> Result<()> {
    if !device.viewer.has_other_groups {
        return Ok(());
    }
    let is_open = sqlx::query_scalar(
        "select s.trust_group = d.trust_group or may_see(d.trust_group, s.visibility, s.trust_group, s.teams)
         from sessions s, devices d where s.id = $1 and d.id = $2",
    );
    let is_open: bool = is_open.bind(session).bind(device.id).fetch_one(tx.conn()).await?;
    Ok(is_open.then_some(()).ok_or_else(|| locked("this session"))?)
}

/// Creates it if the person is new.
pub(super) async fn first_group(tx: &mut TenantTx, user: UserId) -> Result<TrustGroupId> {
    let insert = sqlx::query(
        "insert into trust_groups (id, user_id) values ($1, $1) on conflict do nothing",
    );
    insert.bind(user).execute(tx.conn()).await?;
    Ok(TrustGroupId(user.0))
}

pub(super) async fn new_group(tx: &mut TenantTx, user: UserId) -> Result<TrustGroupId> {
    let insert = sqlx::query_scalar("insert into trust_groups (user_id) values ($1) returning id");
    Ok(insert.bind(user).fetch_one(tx.conn()).await?)
}

/// The group for a login that has shown its right to all of these: the oldest that has devices.
/// With none, it is a new one.
pub(super) async fn senior(
    tx: &mut TenantTx,
    user: UserId,
    groups: &[TrustGroupId],
) -> Result<TrustGroupId> {
    let query = sqlx::query_scalar(
        "select id from trust_groups g where user_id = $1 and id = any($2)
         order by exists (select from devices where trust_group = g.id) desc, created_at limit 1",
    );
    match query.bind(user).bind(groups).fetch_optional(tx.conn()).await? {
        Some(group) => Ok(group),
        None => new_group(tx, user).await,
    }
}

/// The caller behind a credential that is shown beside another proof, if it is a device or login of
/// this person's. Any other counts as none.
pub(super) async fn holder(
    accounts: &Accounts,
    user: UserId,
    credential: Option<&str>,
) -> Result<Option<Caller>> {
    match authenticate(&accounts.db, &accounts.signing_key, credential).await {
        Ok(caller) => {
            Ok(caller.person().ok().map(|person| person.0).filter(|caller| caller.user == user))
        }
        Err(Error::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

/// The oldest group whose password this is, or was until another group replaced it.
pub(super) async fn group_of_password(
    db: &Db,
    org: OrgId,
    user: UserId,
    password: String,
) -> Result<Option<TrustGroupId>> {
    let query = sqlx::query_as(
        "select id, hash from (
             (select id, former_password_hash, created_at from trust_groups g
              where user_id = $1 and former_password_hash is not null
              and exists (select from devices where trust_group = g.id) order by created_at limit $2)
             union all
             select g.id, u.password_hash, g.created_at from users u join trust_groups g on g.id = coalesce(u.password_group, u.id)
             where u.id = $1 and u.password_hash <> ''
         ) known (id, hash, created_at) order by created_at",
    );
    let query = query.bind(user).bind(MAX_FORMER_PASSWORDS);
    let known: Vec<(TrustGroupId, String)> = query.fetch_all(db.begin(org).await?.conn()).await?;
    let budget = Budget::of_unconfirmed(user);
    budget.charge(db).await?;
    for (group, hash) in known {
        if hashing::verify(password.clone(), Some(hash)).await? {
            return budget.refund(db).await.map(|()| Some(group));
        }
    }
    Ok(None)
}
