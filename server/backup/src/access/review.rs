//! An organization that was restored without a whole access record is closed until it is reviewed.
//!
//! The restore may have brought back an admin who had been removed, so being an admin is not
//! enough to review it: the server's operator names one, or does the review.

use std::collections::HashSet;
use std::sync::Mutex;

use jiff::Timestamp;
use rookery_accounts::audit::{Action, Actor};
use rookery_accounts::{Admin, users};
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, UserId};
use rookery_common::sync::lock;
use rookery_db::{Db, TenantTx, Time};
use rookery_protocol::Code;
use serde::Serialize;

/// What a review cannot list, and must ask people about.
pub const UNLISTED: &str = "Passwords, accepted senders and the visibility that owners chose for \
    their sessions are also as they were then. Ask people to repeat their own changes. Logins, \
    invites and reset tokens from then have ended.";

/// Who has access, for an admin to compare with who should.
#[derive(Serialize, sqlx::FromRow, utoipa::ToSchema)]
pub struct AccessReview {
    /// While the organization is closed, the time of the snapshot that was restored.
    #[sqlx(skip)]
    pub closed_since: Option<Timestamp>,
    /// The admin who may open it.
    pub reviewer: Option<String>,
    pub admins: Vec<String>,
    pub members: Vec<String>,
    /// Those that are not revoked, each as its owner, name and id.
    pub devices: Vec<String>,
    /// Each with its members.
    pub teams: Vec<String>,
    /// The policy, as JSON.
    pub policy: String,
    pub sign_in: String,
    /// All of it, as text.
    #[sqlx(skip)]
    pub report: String,
}

impl AccessReview {
    pub fn sections(&self) -> [(&'static str, &[String]); 6] {
        [
            ("Admins", &self.admins),
            ("Members", &self.members),
            ("Devices", &self.devices),
            ("Teams", &self.teams),
            ("Policy", std::slice::from_ref(&self.policy)),
            ("Sign-in", std::slice::from_ref(&self.sign_in)),
        ]
    }

    pub fn status(&self) -> String {
        match self.closed_since {
            Some(since) => format!(
                "The organization is closed. It was restored as it was at {}, so any access that \
                 was taken away after that is back.",
                since.strftime("%F %R UTC")
            ),
            None => "The organization is open, and needs no review.".into(),
        }
    }

    fn to_text(&self) -> String {
        let mut text = self.status();
        for (title, lines) in self.sections() {
            text += &format!("\n\n{title}:");
            text.extend(lines.iter().map(|line| format!("\n  {line}")));
        }
        if self.closed_since.is_some() {
            text += &format!("\n\n{UNLISTED}");
        }
        rookery_protocol::text::visible(&text).into()
    }
}

pub async fn show(db: &Db, org: OrgId) -> Result<AccessReview> {
    let mut tx = db.snapshot(org).await?;
    let query = sqlx::query_as(
        "with people as (select * from users where org_id = current_org() and is_active)
         select (select email from people where id = (select reviewer_id from orgs where id = current_org())) as reviewer,
             array(select email from people where role = 'admin' order by 1) as admins,
             array(select email from people where role <> 'admin' order by 1) as members,
             array(select concat_ws(' ', email, name, d.id) from people p join devices d on d.user_id = p.id
                   where revoked_at is null and expires_at is null order by 1) as devices,
             array(select t.name || ': ' || array_to_string(array(
                       select email from people p join team_members m on m.user_id = p.id and m.team = t.name order by 1), ' ')
                   from teams t where org_id = current_org() order by 1) as teams,
             coalesce((select document from policies where org_id = current_org()), '{}') as policy,
             coalesce((select issuer || case when is_required then ' is required' else ' or a password' end
                           || case when client_secret is null then '; no client secret is stored' else '' end
                       from oidc_providers where org_id = current_org()), 'A password') as sign_in",
    );
    let mut review: AccessReview = query.fetch_one(tx.conn()).await?;
    review.closed_since = closure(&mut tx).await?.map(|closure| closure.since.0);
    review.report = review.to_text();
    Ok(review)
}

#[derive(sqlx::FromRow)]
pub struct Closure {
    since: Time,
    pub reviewer_id: Option<UserId>,
}

/// `None` while the organization is open.
pub async fn closure(tx: &mut TenantTx) -> Result<Option<Closure>> {
    let query = sqlx::query_as(
        "select review_since as since, reviewer_id from orgs where id = current_org() and review_since is not null",
    );
    Ok(query.fetch_optional(tx.conn()).await?)
}

/// For the operator: lets this admin alone change access, and then open the organization.
pub async fn delegate(db: &Db, org: OrgId, email: &str) -> Result<()> {
    let mut tx = db.begin(org).await?;
    if closure(&mut tx).await?.is_none() {
        let hint = "there is nothing to review";
        return Err(Code::Conflict.because("the organization is open", hint).into());
    }
    let name = sqlx::query(
        "update orgs set reviewer_id = $1 where id = current_org()
         and exists (select from users where id = $1 and role = 'admin' and is_active)",
    );
    if name.bind(users::named(&mut tx, email).await?).execute(tx.conn()).await?.rows_affected() == 0
    {
        let hint = "name one whom `access show` lists, or make them one with `org recover`";
        return Err(Code::Conflict.because(format!("{email} is not an active admin"), hint).into());
    }
    Action::ReviewAccess
        .by(Actor::default())
        .about(format!("delegated to {email}"))
        .commit(tx)
        .await
}

/// With no admin, it is the operator who opens it.
pub async fn open(db: &Db, org: OrgId, admin: Option<&Admin>) -> Result<()> {
    let mut tx = db.begin(org).await?;
    let Some(closure) = closure(&mut tx).await? else { return Ok(()) };
    if admin.is_some_and(|Admin(admin)| Some(admin.user) != closure.reviewer_id) {
        return Err(refusal().into());
    }
    let open = "update orgs set review_since = null, reviewer_id = null where id = current_org()";
    sqlx::query(open).execute(tx.conn()).await?;
    let actor = admin.map_or(Actor::default(), |Admin(admin)| admin.into());
    Action::ReviewAccess.by(actor).about("opened after a restore").commit(tx).await
}

/// Devices take it for an outage, so they keep what they have and try again.
pub fn refusal() -> rookery_protocol::Problem {
    Code::Unavailable.because(
        "this organization was restored from a backup, and is closed until an admin has reviewed access",
        "the server's operator names that admin with `rookery-server access delegate`, and they run `rookery admin access show`",
    )
}

/// The ids and slugs of the organizations that are closed.
pub async fn closed(db: &Db) -> Result<Vec<(OrgId, String)>> {
    let query =
        sqlx::query_as("select id, slug from orgs where review_since is not null order by 2");
    Ok(query.fetch_all(db.outside_tenants()).await?)
}

/// Only a restore closes an organization, and no server runs meanwhile. So a server need not ask
/// the database about any but those that were closed when it started.
pub struct ClosedOrgs(Mutex<HashSet<OrgId>>);

impl ClosedOrgs {
    pub async fn load(db: &Db) -> Result<Self> {
        Ok(Self(Mutex::new(closed(db).await?.into_iter().map(|(org, _)| org).collect())))
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// `None` if the organization is open.
    pub async fn check(&self, db: &Db, org: OrgId) -> Result<Option<Closure>> {
        if !lock(&self.0).contains(&org) {
            return Ok(None);
        }
        let closure = closure(&mut db.begin(org).await?).await?;
        if closure.is_none() {
            lock(&self.0).remove(&org);
        }
        Ok(closure)
    }
}
