//! People and service accounts, as admins manage them.

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::{Db, TenantTx, without_nul};
use rookery_protocol::Code;
use rookery_protocol::admin::{User, UserChange, Users};
use rookery_protocol::identity::{Enrolled, Role};

use crate::audit::Action;
use crate::names::sanitize_name;
use crate::{Admin, Caller, devices, policy, trust};

/// Finds a person or service account by e-mail address.
pub async fn named(tx: &mut TenantTx, email: &str) -> Result<UserId> {
    let user = sqlx::query_scalar!(
        "select id from users where org_id = current_org() and email = $1",
        without_nul(email.trim()).to_lowercase(),
    )
    .fetch_optional(tx.conn())
    .await?;
    let hint = "`rookery admin users list` shows everyone";
    Ok(user.ok_or_else(|| Code::NotFound.because("nobody here has that address", hint))?)
}

/// Adds a person, with their first trust group.
pub(crate) async fn add(
    tx: &mut TenantTx,
    email: &str,
    role: Role,
    password_hash: &str,
) -> Result<UserId> {
    let user = sqlx::query_scalar!(
        "insert into users (email, role, password_hash) values ($1, $2, $3)
         on conflict do nothing
         returning id",
        email,
        role as _,
        password_hash,
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(|| Code::Conflict.because(format!("{email} has just joined"), "enroll again"))?;
    trust::first_group(tx, user).await?;
    Ok(user)
}

/// What the console's header shows of the person who is logged in.
pub struct Profile {
    pub email: String,
    pub org: String,
    /// Messages that await their approval.
    pub held: i64,
}

pub async fn profile(db: &Db, person: &Caller) -> Result<Profile> {
    let profile = sqlx::query_as!(
        Profile,
        r#"select email, (select slug from orgs where id = org_id) as "org!",
               (select count(*) from mail m
                where recipient_id = $1 and state = 'held' and expires_at > now()
                and holds_mail($2, m)) as "held!"
           from users where id = $1"#,
        person.user.0,
        person.viewer.group.0,
    );
    Ok(profile.fetch_one(db.begin(person.org).await?.conn()).await?)
}

pub async fn list(db: &Db, Admin(admin): &Admin) -> Result<Users> {
    let users = sqlx::query_as!(
        User,
        r#"select email, role, is_active as active, password_hash is null as "service!",
               array(select team from team_members where user_id = users.id order by team) as "teams!"
           from users where org_id = current_org() order by email"#,
    );
    Ok(Users { users: users.fetch_all(db.begin(admin.org).await?.conn()).await? })
}

/// Deactivating ends every credential for good: someone who returns enrolls anew.
pub async fn change(db: &Db, Admin(admin): &Admin, email: &str, change: &UserChange) -> Result<()> {
    let mut tx = db.begin(admin.org).await?;
    // One change at a time, so that two admins cannot each remove the other.
    policy::lock_exclusive(&mut tx).await?;
    let user = named(&mut tx, email).await?;
    sqlx::query!(
        "with ended_devices as (
             update devices set revoked_at = coalesce(revoked_at, now()) where user_id = $1 and not $3
         ), ended_logins as (
             delete from credentials where user_id = $1 and device_id is null and not $3
         ), ended_subjects as (
             delete from oidc_subjects where user_id = $1 and not $3
         ), ended_invites as (
             delete from invites where email = (select email from users where id = $1) and not $3
         )
         update users
         set role = coalesce($2, role), is_active = coalesce($3, is_active),
             reset_hash = case when $3 is not false then reset_hash end
         where id = $1",
        user.0,
        change.role as _,
        change.active,
    )
    .execute(tx.conn())
    .await?;
    let has_admin = sqlx::query_scalar!(
        r#"select exists (
               select from users
               where org_id = current_org() and role = 'admin' and is_active and password_hash is not null
           ) as "exists!""#,
    );
    if !has_admin.fetch_one(tx.conn()).await? {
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
    let name = sanitize_name(name).to_lowercase();
    let user = sqlx::query_scalar!(
        "insert into users (email, role) values ($1, 'member')
         on conflict (org_id, email) do update set is_active = true where users.password_hash is null
         returning id",
        format!("{name}@service"),
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(|| Code::Conflict.because("a person has that address", "choose another name"))?;
    let group = trust::first_group(&mut tx, user).await?;
    let device = devices::add_with_credential(&mut tx, user, group, &name).await?;
    Action::AddDevice
        .by(admin)
        .about(format!("{} of {}", device.device_name, device.email))
        .commit(tx)
        .await?;
    Ok(device)
}
