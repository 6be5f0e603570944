//! Which person a provider's account is.

use rookery_common::error::{Error, Result};
use rookery_common::ids::UserId;
use rookery_db::TenantTx;
use rookery_protocol::Code;
use rookery_protocol::identity::Role;

use crate::audit::Action;
use crate::{enrollment, hashing};

/// Deactivating a person ends their binding.
pub async fn bound(tx: &mut TenantTx, issuer: &str, subject: &str) -> Result<Option<UserId>> {
    let bound = sqlx::query_scalar(
        "select u.id from oidc_subjects s join users u on u.id = s.user_id
         where s.org_id = current_org() and s.issuer = $1 and s.subject = $2 and u.is_active for share of u",
    );
    Ok(bound.bind(issuer).bind(subject).fetch_optional(tx.conn()).await?)
}

/// The address counts only this once, when it binds the subject to a member or an invite.
pub async fn bind(tx: &mut TenantTx, issuer: &str, subject: &str, email: &str) -> Result<UserId> {
    let member = sqlx::query_as(
        "select id, is_active and password_hash is not null from users where org_id = current_org() and email = $1 for share",
    );
    let user: UserId = match member.bind(email).fetch_optional(tx.conn()).await? {
        Some((user, true)) => user,
        Some((_, false)) => return Err(stranger(email)),
        None => add_invited(tx, email).await?,
    };
    insert(tx, issuer, subject, user).await.map(|()| user)
}

/// In place of any other account of theirs at that provider.
pub async fn rebind(tx: &mut TenantTx, issuer: &str, subject: &str, user: UserId) -> Result<()> {
    if bound(tx, issuer, subject).await? == Some(user) {
        return Ok(());
    }
    let unbind = sqlx::query("delete from oidc_subjects where user_id = $1 and issuer = $2");
    unbind.bind(user).bind(issuer).execute(tx.conn()).await?;
    insert(tx, issuer, subject, user).await
}

async fn insert(tx: &mut TenantTx, issuer: &str, subject: &str, user: UserId) -> Result<()> {
    let bind = sqlx::query(
        "insert into oidc_subjects (issuer, subject, user_id) values ($1, $2, $3) on conflict do nothing",
    );
    if bind.bind(issuer).bind(subject).bind(user).execute(tx.conn()).await?.rows_affected() == 0 {
        let hint = "sign in with that one, or ask an admin to deactivate and activate you";
        return Err(Code::Forbidden
            .because("you are bound to another account at the provider", hint)
            .into());
    }
    Action::BindSubject.by(user).about(format!("{subject} at {issuer}")).write(tx).await
}

/// The invite stays open, to enroll their first device.
async fn add_invited(tx: &mut TenantTx, email: &str) -> Result<UserId> {
    let invite = sqlx::query_scalar(
        "select role = 'admin' from invites where org_id = current_org() and email = $1
         and used_at is null and expires_at > now() order by created_at desc limit 1",
    );
    let is_admin: bool =
        invite.bind(email).fetch_optional(tx.conn()).await?.ok_or_else(|| stranger(email))?;
    let role = if is_admin { Role::Admin } else { Role::Member };
    enrollment::add_user(tx, email, role, hashing::NO_PASSWORD).await
}

fn stranger(email: &str) -> Error {
    let detail = format!("{email} is no active member of this organization");
    Code::Forbidden.because(detail, "ask an admin for an invite").into()
}
