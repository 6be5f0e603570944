//! Binds accounts at a provider, which OpenID Connect calls subjects, to people.

use rookery_common::error::{Error, Result};
use rookery_common::ids::UserId;
use rookery_db::TenantTx;
use rookery_protocol::Code;

use crate::audit::Action;
use crate::{hashing, users};

/// Finds the active person whom a subject is bound to.
pub async fn find_user(tx: &mut TenantTx, issuer: &str, subject: &str) -> Result<Option<UserId>> {
    let user = sqlx::query_scalar!(
        "select u.id from oidc_subjects s join users u on u.id = s.user_id
         where s.org_id = current_org() and s.issuer = $1 and s.subject = $2 and u.is_active
         for share of u",
        issuer,
        subject,
    );
    Ok(user.fetch_optional(tx.conn()).await?)
}

/// Binds a subject to the member or invite with this address. Later sign-ins go by the subject
/// alone.
pub async fn bind(tx: &mut TenantTx, issuer: &str, subject: &str, email: &str) -> Result<UserId> {
    let member = sqlx::query!(
        r#"select id, is_active and password_hash is not null as "may_sign_in!"
           from users where org_id = current_org() and email = $1
           for share"#,
        email,
    );
    let user = match member.fetch_optional(tx.conn()).await? {
        Some(member) if member.may_sign_in => member.id,
        Some(_) => return Err(not_a_member(email)),
        None => add_invited(tx, email).await?,
    };
    insert(tx, issuer, subject, user).await.map(|()| user)
}

/// Binds a subject in place of any other account that the person has at that provider.
pub async fn rebind(tx: &mut TenantTx, issuer: &str, subject: &str, user: UserId) -> Result<()> {
    if find_user(tx, issuer, subject).await? == Some(user) {
        return Ok(());
    }
    sqlx::query!("delete from oidc_subjects where user_id = $1 and issuer = $2", user.0, issuer)
        .execute(tx.conn())
        .await?;
    insert(tx, issuer, subject, user).await
}

async fn insert(tx: &mut TenantTx, issuer: &str, subject: &str, user: UserId) -> Result<()> {
    let insert = sqlx::query!(
        "insert into oidc_subjects (issuer, subject, user_id) values ($1, $2, $3) on conflict do nothing",
        issuer,
        subject,
        user.0,
    );
    if insert.execute(tx.conn()).await?.rows_affected() == 0 {
        let hint = "sign in with that one, or ask an admin to deactivate and activate you";
        return Err(Code::Forbidden
            .because("you are bound to another account at the provider", hint)
            .into());
    }
    Action::BindSubject.by(user).about(format!("{subject} at {issuer}")).write(tx).await
}

/// Adds an invited person. The invite stays unused, so that it can enroll their first device.
async fn add_invited(tx: &mut TenantTx, email: &str) -> Result<UserId> {
    let role = sqlx::query_scalar!(
        "select role from invites
         where org_id = current_org() and email = $1 and used_at is null and expires_at > now()
         order by created_at desc limit 1",
        email,
    )
    .fetch_optional(tx.conn())
    .await?
    .ok_or_else(|| not_a_member(email))?;
    users::add(tx, email, role, hashing::NO_PASSWORD).await
}

fn not_a_member(email: &str) -> Error {
    let detail = format!("{email} is no active member of this organization");
    Code::Forbidden.because(detail, "ask an admin for an invite").into()
}
