//! An organization that was restored without a whole access record is closed until it is reviewed.
//!
//! The restore may have brought back an admin who had been removed, so being an admin is not
//! enough to review it: the server's operator names one, or does the review.

use std::collections::HashSet;
use std::sync::Mutex;

use rookery_accounts::audit::{Action, Actor};
use rookery_accounts::{Admin, restore, users};
use rookery_common::error::Result;
use rookery_common::ids::{OrgId, UserId};
use rookery_common::sync::lock;
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;

pub use super::listing::{AccessReview, UNLISTED_ACCESS_NOTICE, show};

/// The review that a closed organization is waiting for.
pub struct PendingReview {
    /// The admin whom the operator has named, if any.
    pub reviewer_id: Option<UserId>,
}

/// Returns `None` while the organization is open.
async fn pending_review(tx: &mut TenantTx) -> Result<Option<PendingReview>> {
    let review = sqlx::query_as!(
        PendingReview,
        "select reviewer_id from orgs where id = current_org() and review_since is not null"
    );
    Ok(review.fetch_optional(tx.conn()).await?)
}

/// The operator names the one admin who may change access and then open the organization.
pub async fn delegate(db: &Db, org: OrgId, email: &str) -> Result<()> {
    let mut tx = db.begin(org).await?;
    if pending_review(&mut tx).await?.is_none() {
        let hint = "there is nothing to review";
        return Err(Code::Conflict.because("the organization is open", hint).into());
    }
    let reviewer = users::named(&mut tx, email).await?;
    if !restore::set_reviewer(&mut tx, reviewer).await? {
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
    let Some(review) = pending_review(&mut tx).await? else { return Ok(()) };
    if admin.is_some_and(|Admin(admin)| Some(admin.user) != review.reviewer_id) {
        return Err(refusal().into());
    }
    restore::finish_review(&mut tx).await?;
    let actor = admin.map_or(Actor::default(), |Admin(admin)| admin.into());
    Action::ReviewAccess.by(actor).about("opened after a restore").commit(tx).await
}

/// The answer to a request for a closed organization. Devices take it for an outage, so
/// they keep what they have and try again.
pub fn refusal() -> rookery_protocol::Problem {
    Code::Unavailable.because(
        "this organization was restored from a backup, and is closed until an admin has reviewed access",
        "the server's operator names that admin with `rookery-server access delegate`, and they run `rookery admin access show`",
    )
}

/// The ids and slugs of the organizations that are closed.
pub async fn closed(db: &Db) -> Result<Vec<(OrgId, String)>> {
    let rows =
        sqlx::query!("select id, slug from orgs where review_since is not null order by slug")
            .fetch_all(db.outside_tenants())
            .await?;
    Ok(rows.into_iter().map(|row| (row.id, row.slug)).collect())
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
    pub async fn check(&self, db: &Db, org: OrgId) -> Result<Option<PendingReview>> {
        if !lock(&self.0).contains(&org) {
            return Ok(None);
        }
        let review = pending_review(&mut db.begin(org).await?).await?;
        if review.is_none() {
            lock(&self.0).remove(&org);
        }
        Ok(review)
    }
}
