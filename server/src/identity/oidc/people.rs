//! Which person a provider's account is.

use rookery_protocol::Code;
use rookery_protocol::identity::Role;

use super::id_token::Identity;
use crate::audit::Action;
use crate::db::TenantTx;
use crate::error::{Error, Result};
use crate::identity::{enrollment, hashing};
use crate::ids::UserId;

/// The address counts only the first time, when it binds the subject to a member or an invite.
pub async fn admit(tx: &mut TenantTx, issuer: &str, who: &Identity) -> Result<UserId> {
    let bound = sqlx::query_as(
        "select u.id, u.is_active from oidc_subjects s join users u on u.id = s.user_id
         where s.org_id = current_org() and s.issuer = $1 and s.subject = $2 for share of u",
    );
    if let Some((user, is_active)) =
        bound.bind(issuer).bind(&who.subject).fetch_optional(tx.conn()).await?
    {
        return if is_active { Ok(user) } else { Err(stranger(who)) };
    }
    let member = sqlx::query_as(
        "select id, is_active and password_hash is not null from users where org_id = current_org() and email = $1 for share",
    );
    let user: UserId = match member.bind(&who.email).fetch_optional(tx.conn()).await? {
        Some((user, true)) => user,
        Some((_, false)) => return Err(stranger(who)),
        None => add_invited(tx, who).await?,
    };
    let bind = sqlx::query(
        "insert into oidc_subjects (issuer, subject, user_id) values ($1, $2, $3) on conflict do nothing",
    );
    if bind.bind(issuer).bind(&who.subject).bind(user).execute(tx.conn()).await?.rows_affected()
        == 0
    {
        let detail = format!("{} is bound to another account at the provider", who.email);
        let hint = "sign in with that one, or ask an admin to deactivate and activate you";
        return Err(Code::Forbidden.because(detail, hint).into());
    }
    Action::BindSubject.by(user).about(format!("{} at {issuer}", who.subject)).write(tx).await?;
    Ok(user)
}

/// The invite stays open, to enroll their first device.
async fn add_invited(tx: &mut TenantTx, who: &Identity) -> Result<UserId> {
    let invite = sqlx::query_scalar(
        "select role = 'admin' from invites where org_id = current_org() and email = $1
         and used_at is null and expires_at > now() order by created_at desc limit 1",
    );
    let is_admin: bool =
        invite.bind(&who.email).fetch_optional(tx.conn()).await?.ok_or_else(|| stranger(who))?;
    let role = if is_admin { Role::Admin } else { Role::Member };
    enrollment::add_user(tx, &who.email, role, hashing::NO_PASSWORD).await
}

fn stranger(who: &Identity) -> Error {
    let detail = format!("{} is no active member of this organization", who.email);
    Code::Forbidden.because(detail, "ask an admin for an invite").into()
}
