//! People and service accounts, as admins manage them.

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::{Db, TenantTx, storable};
use rookery_protocol::Code;
use rookery_protocol::admin::{User, UserChange, Users};
use rookery_protocol::identity::{Enrolled, Role};

use crate::audit::Action;
use crate::{Admin, enrollment, policy, trust};

pub async fn named(tx: &mut TenantTx, email: &str) -> Result<UserId> {
    let query =
        sqlx::query_scalar("select id from users where org_id = current_org() and email = $1");
    let missing = || {
        Code::NotFound
            .because("nobody here has that address", "`rookery admin users list` shows everyone")
            .into()
    };
    query
        .bind(storable(email.trim()).to_lowercase())
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(missing)
}

/// What the frame of every page shows.
#[derive(sqlx::FromRow)]
pub struct Profile {
    pub email: String,
    pub org: String,
    /// Messages that await their approval.
    pub held: i64,
}

pub async fn profile(db: &Db, person: &crate::Caller) -> Result<Profile> {
    let query = sqlx::query_as(
        "select email, (select slug from orgs where id = org_id) as org,
             (select count(*) from mail m where recipient_id = $1 and state = 'held' and expires_at > now()
              and holds_mail($2, m)) as held
         from users where id = $1",
    );
    Ok(query
        .bind(person.user)
        .bind(person.viewer.group)
        .fetch_one(db.begin(person.org).await?.conn())
        .await?)
}

pub async fn list(db: &Db, Admin(admin): &Admin) -> Result<Users> {
    let rows = sqlx::query_as(
        "select email, role = 'admin', is_active, password_hash is null,
             array(select team from team_members where user_id = users.id order by team)
         from users where org_id = current_org() order by email",
    );
    let rows: Vec<(String, bool, bool, bool, Vec<String>)> =
        rows.fetch_all(db.begin(admin.org).await?.conn()).await?;
    let user = |(email, is_admin, active, service, teams)| User {
        email,
        role: if is_admin { Role::Admin } else { Role::Member },
        active,
        service,
        teams,
    };
    Ok(Users { users: rows.into_iter().map(user).collect() })
}

/// Deactivating ends every credential for good: someone who returns enrolls anew.
pub async fn change(db: &Db, Admin(admin): &Admin, email: &str, change: &UserChange) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    // One change at a time, so that two admins cannot each remove the other.
    policy::hold_alone(&mut tx).await?;
    let user = named(&mut tx, email).await?;
    let update = sqlx::query(
        "with devices_end as (update devices set revoked_at = coalesce(revoked_at, now()) where user_id = $1 and not $3),
         logins_end as (delete from credentials where user_id = $1 and device_id is null and not $3),
         subjects_end as (delete from oidc_subjects where user_id = $1 and not $3),
         invites_end as (delete from invites where email = (select email from users where id = $1) and not $3)
         update users set role = coalesce($2, role), is_active = coalesce($3, is_active),
             reset_hash = case when $3 is not false then reset_hash end where id = $1",
    );
    update
        .bind(user)
        .bind(change.role.map(Role::as_str))
        .bind(change.active)
        .execute(tx.conn())
        .await?;
    let admins = "select exists (select from users where org_id = current_org() and role = 'admin' and is_active and password_hash is not null)";
    if !sqlx::query_scalar::<_, bool>(admins).fetch_one(tx.conn()).await? {
        return Err(Code::Conflict
            .because("that would leave no admin", "make someone else an admin first")
            .into());
    }
    Action::ChangeUser
        .by(admin)
        .about(format!("{email} {}", serde_json::json!(change)))
        .commit(tx)
        .await
}

/// Creates the account if it is new, and gives it one more upload-only device.
pub async fn add_service_credential(db: &Db, Admin(admin): &Admin, name: &str) -> Result<Enrolled> {
    let mut tx = db.begin(admin.org).await?;
    let name = enrollment::plain_name(name).to_lowercase();
    let account = sqlx::query_scalar(
        "insert into users (email, role) values ($1, 'member')
         on conflict (org_id, email) do update set is_active = true where users.password_hash is null returning id",
    );
    let taken = || Code::Conflict.because("a person has that address", "choose another name");
    let user = account
        .bind(format!("{name}@service"))
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(taken)?;
    let group = trust::first_group(&mut tx, user).await?;
    let device = enrollment::issue_device(&mut tx, user, group, &name).await?;
    Action::AddDevice
        .by(admin)
        .about(format!("{} of {}", device.device_name, device.email))
        .commit(tx)
        .await?;
    Ok(device)
}
