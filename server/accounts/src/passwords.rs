//! Changing, resetting and recovering a password. Each ends the person's other logins and their
//! unused device tokens.

use rookery_common::error::Result;
use rookery_common::ids::{CredentialId, OrgId, TrustGroupId, UserId};
use rookery_db::{Db, TenantTx};
use rookery_protocol::admin::ResetToken;
use rookery_protocol::identity::{EnrollToken, PasswordChange, PasswordReset};
use rookery_protocol::{Code, Problem};

use crate::audit::{Action, Actor};
use crate::oidc::{self, terminal};
use crate::secret::{Purpose, Secret};
use crate::throttle::{Budget, throttled};
use crate::{Accounts, Admin, Caller, Confirmed, LoggedIn, Person, hashing, trust, users};

/// Confirms that the person is present, by their password or by a very recent single sign-on.
pub async fn confirm(
    db: &Db,
    Person(person): &Person,
    password: Option<String>,
) -> Result<Confirmed> {
    match password {
        Some(password) => check(db, person, password).await?,
        None if has_just_signed_in(db, person).await? => {}
        None => return Err(Confirmed::wanted().into()),
    }
    Ok(Confirmed(person.clone()))
}

async fn has_just_signed_in(db: &Db, person: &Caller) -> Result<bool> {
    if !person.is_from_provider() {
        return Ok(false);
    }
    let query = sqlx::query_scalar!(
        r#"select exists (
               select from credentials where id = $1 and signed_in_at > now() - interval '5 minutes'
           ) as "exists!""#,
        person.credential.0,
    );
    Ok(query.fetch_one(db.begin(person.org).await?.conn()).await?)
}

/// Checks a password, or a proof from the provider. Attempts are limited as for a login, so that a
/// device's credential is no way to guess.
async fn check(db: &Db, person: &Caller, password: String) -> Result<()> {
    if let Some(proof) = Secret::parse(&password).filter(|secret| secret.is_proof_in(person.org)) {
        return terminal::spend_proof(db, person, &proof).await;
    }
    oidc::refuse_passwords(&mut db.begin(person.org).await?).await?;
    let stored = sqlx::query!(
        r#"select password_hash, coalesce(password_group, id) as "group!: TrustGroupId"
           from users where id = $1"#,
        person.user.0,
    )
    .fetch_one(db.begin(person.org).await?.conn())
    .await?;
    let group = stored.group;
    let budget = match person.device {
        _ if group != person.viewer.group => Budget::of_unconfirmed(person.user),
        Some(device) => Budget::of_known_client(person.user, device.0.as_bytes()),
        None => Budget::of_known_client(person.user, group.0.as_bytes()),
    };
    let attempt = async {
        let wrong = || {
            Code::Unauthorized
                .because("the password is wrong", "try again, or ask an admin for a reset")
        };
        Ok(hashing::verify(password, stored.password_hash)
            .await?
            .then_some(())
            .ok_or_else(wrong)?)
    };
    throttled(db, &[budget], attempt).await
}

pub async fn change(db: &Db, LoggedIn(person): &LoggedIn, change: PasswordChange) -> Result<()> {
    check(db, person, change.current).await?;
    let hash = hashing::hash(change.new).await?;
    let mut tx = db.begin(person.org).await?;
    store(&mut tx, person.user, &hash, person.viewer.group, Some(person.credential)).await?;
    Action::ChangePassword.by(person).commit(tx).await
}

pub async fn offer_reset(
    accounts: &Accounts,
    Admin(admin): &Admin,
    email: &str,
) -> Result<ResetToken> {
    let secret = Secret::generate(Purpose::Invite, admin.org)?;
    let mut tx = accounts.db.begin(admin.org).await?;
    let user = users::named(&mut tx, email).await?;
    sqlx::query!(
        "update users set reset_hash = $2, reset_until = now() + interval '1 day' where id = $1",
        user.0,
        secret.hash(),
    )
    .execute(tx.conn())
    .await?;
    Action::OfferReset.by(admin).about(email).commit(tx).await?;
    Ok(ResetToken { reset_token: accounts.address.token(secret.reveal()).to_string() })
}

/// Whoever holds the token may be the admin, so the password starts a trust group of its own unless
/// one of the person's devices sends it.
pub async fn reset(accounts: &Accounts, request: PasswordReset) -> Result<()> {
    let secret =
        Secret::parse(&request.token.parse::<EnrollToken>()?.secret).ok_or_else(invalid_token)?;
    let user = lock_user_to_reset(&mut accounts.db.begin(secret.org).await?, &secret).await?;
    let device =
        trust::authenticate_as(accounts, user, request.device_credential.as_deref()).await?;
    let hash = hashing::hash(request.password).await?;
    let mut tx = accounts.db.begin(secret.org).await?;
    lock_user_to_reset(&mut tx, &secret).await?;
    let group = match &device {
        Some(device) => device.viewer.group,
        None => trust::new_group(&mut tx, user).await?,
    };
    store(&mut tx, user, &hash, group, None).await?;
    Action::ResetPassword.by(device.as_ref().map_or(user.into(), Actor::from)).commit(tx).await
}

async fn lock_user_to_reset(tx: &mut TenantTx, secret: &Secret) -> Result<UserId> {
    let user = sqlx::query_scalar!(
        "select id from users
         where org_id = current_org() and reset_hash = $1 and reset_until > now()
         and is_active and password_hash is not null
         for no key update",
        secret.hash(),
    );
    Ok(user.fetch_optional(tx.conn()).await?.ok_or_else(invalid_token)?)
}

fn invalid_token() -> Problem {
    Code::Unauthorized
        .because("this reset token is used, expired or unknown", "ask an admin for a new one")
}

/// Lets the server's operator make someone an admin with a new password, when no admin can log in.
/// Single sign-on is no longer required afterwards.
pub async fn recover(db: &Db, org: OrgId, email: &str, password: String) -> Result<()> {
    let hash = hashing::hash(password).await?;
    let mut tx = db.begin(org).await?;
    let user = users::named(&mut tx, email).await?;
    let group = trust::new_group(&mut tx, user).await?;
    store(&mut tx, user, &hash, group, None).await?;
    sqlx::query!("update users set role = 'admin', is_active = true where id = $1", user.0)
        .execute(tx.conn())
        .await?;
    if oidc::stop_requiring(&mut tx).await? {
        Action::SetProvider.by(Actor::default()).about("no longer required").write(&mut tx).await?;
    }
    Action::ResetPassword
        .by(Actor::default())
        .about(format!("{email} recovered as an admin"))
        .commit(tx)
        .await
}

/// Sets the password for `group`. If the old password was another group's, it is kept as the way to
/// unlock that group. If it was this group's, it is dropped, along with the browsers that it may
/// have confirmed.
async fn store(
    tx: &mut TenantTx,
    user: UserId,
    hash: &str,
    group: TrustGroupId,
    kept_login: Option<CredentialId>,
) -> Result<()> {
    sqlx::query!(
        "with old as (
             select email, password_hash, coalesce(password_group, id) as trust_group from users where id = $1
         ), ended_logins as (
             delete from credentials where user_id = $1 and device_id is null and id is distinct from $3
         ), ended_tokens as (
             delete from invites
             where org_id = current_org() and email = (select email from old) and used_at is null
         ), forgotten_browsers as (
             delete from browsers
             where user_id = $1 and trust_group = $4
             and secret_hash is distinct from (select browser_hash from credentials where id = $3)
         ), former_passwords as (
             update trust_groups g
             set former_password_hash = case when g.id <> $4 then nullif(old.password_hash, '') end
             from old
             where g.user_id = $1 and g.id in ($4, old.trust_group)
         )
         update users set password_hash = $2, password_group = $4, reset_hash = null where id = $1",
        user.0,
        hash,
        kept_login as _,
        group.0,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
