//! Creates and finds organizations, which are the tenants.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_db::{Db, without_nul};
use rookery_protocol::admin::{Invite, InviteRequest};
use rookery_protocol::identity::Role;
use rookery_protocol::policy::Policy;
use rookery_protocol::{Code, redact};
use uuid::Uuid;

use crate::address::Address;
use crate::names::normalize_email;
use crate::{hashing, invites, policy, users};

const MAX_SLUG_BYTES: usize = 63;

/// Creates an organization with its first admin, and a token for that admin's first device.
pub async fn create(
    db: &Db,
    slug: &str,
    admin: &str,
    password: String,
    policy: &Policy,
    address: &Address,
) -> Result<Invite> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "-_".contains(c);
    if slug.is_empty() || slug.len() > MAX_SLUG_BYTES || !slug.chars().all(is_allowed) {
        let hint = format!("use up to {MAX_SLUG_BYTES} lower-case letters, digits, `-` and `_`");
        return Err(Code::BadRequest.because(format!("`{slug}` is no slug"), hint).into());
    }
    let email = normalize_email(admin)?;
    let password_hash = hashing::hash(password).await?;
    let mut tx = db.begin(OrgId(Uuid::new_v4())).await?;
    let inserted = sqlx::query!(
        "insert into orgs (id, slug, rules_version) values (current_org(), $1, $2) on conflict do nothing",
        slug,
        redact::VERSION.cast_signed(),
    )
    .execute(tx.conn())
    .await?;
    if inserted.rows_affected() == 0 {
        let hint = "choose another slug, or get a token for it with `rookery-server org invite`";
        return Err(Code::Conflict
            .because(format!("the organization `{slug}` exists"), hint)
            .into());
    }
    policy::store(&mut tx, 0, &serde_json::json!(policy).to_string()).await?;
    users::add(&mut tx, &email, Role::Admin, &password_hash).await?;
    let invite =
        invites::issue_first(&mut tx, &InviteRequest { email, role: Role::Admin }, address).await?;
    tx.commit().await?;
    Ok(invite)
}

pub async fn find(db: &Db, slug: &str) -> Result<Option<OrgId>> {
    let slug = without_nul(slug.trim()).to_lowercase();
    let query = sqlx::query_scalar!("select id from orgs where slug = $1", slug);
    Ok(query.fetch_optional(db.outside_tenants()).await?)
}

pub async fn named(db: &Db, slug: &str) -> Result<OrgId> {
    let missing = || {
        let hint = "see `rookery-server org list`, or create it with `rookery-server org create`";
        Code::NotFound.because(format!("there is no organization `{slug}`"), hint).into()
    };
    find(db, slug).await?.ok_or_else(missing)
}

pub async fn all(db: &Db) -> Result<Vec<OrgId>> {
    Ok(sqlx::query_scalar!("select id from orgs").fetch_all(db.outside_tenants()).await?)
}

pub async fn exists(db: &Db, org: OrgId) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"select exists (select from orgs where id = $1) as "exists!""#,
        org.0
    );
    Ok(query.fetch_one(db.outside_tenants()).await?)
}

pub async fn slugs(db: &Db) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!("select slug from orgs order by slug");
    Ok(query.fetch_all(db.outside_tenants()).await?)
}
