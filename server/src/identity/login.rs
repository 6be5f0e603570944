//! A person's own credential.

use jiff::Timestamp;
use rookery_protocol::Code;
use rookery_protocol::identity::{Login, LoginRequest};

use super::secret::{Purpose, Secret};
use super::{LoggedIn, hashing, normal_email, oidc, orgs};
use crate::audit::Action;
use crate::db::{Db, TenantTx, Time};
use crate::error::Result;
use crate::ids::{OrgId, UserId};

pub async fn log_in(db: &Db, request: LoginRequest) -> Result<Login> {
    let account = account(db, &request).await?;
    let (who, hash) = account.map(|(org, user, hash)| ((org, user), hash)).unzip();
    let verified = hashing::verify(request.password, hash).await?;
    if let Some((org, user)) = who.filter(|_| !verified) {
        Action::LoginFailure.by(user).commit(db.begin(org).await?).await?;
    }
    let (org, user) = who.filter(|_| verified).ok_or_else(|| {
        Code::Unauthorized
            .because("the organization, e-mail address or password is wrong", "check all three")
    })?;
    let mut tx = db.begin(org).await?;
    // Again, as the requirement may have come while the password was hashed.
    oidc::refuse_passwords(&mut tx).await?;
    issue(tx, user, Origin::Password).await
}

pub(super) enum Origin {
    Password,
    /// With a time, the login stands in for the password shortly after it.
    Provider {
        signed_in_at: Option<Timestamp>,
    },
}

pub(super) async fn issue(mut tx: TenantTx, user: UserId, origin: Origin) -> Result<Login> {
    let secret = Secret::generate(Purpose::Login, tx.org())?;
    let (is_from_provider, signed_in_at) = match origin {
        Origin::Password => (false, None),
        Origin::Provider { signed_in_at } => {
            (true, signed_in_at.map(|at| Time(at.min(Timestamp::now()))))
        }
    };
    let Time(expires_at) = sqlx::query_scalar(
        "with expired as (delete from credentials where user_id = $2 and expires_at < now())
         insert into credentials (secret_hash, user_id, expires_at, is_from_provider, signed_in_at)
         values ($1, $2, now() + interval '24 hours', $3, $4) returning expires_at",
    )
    .bind(secret.hash())
    .bind(user)
    .bind(is_from_provider)
    .bind(signed_in_at)
    .fetch_one(tx.conn())
    .await?;
    Action::Login
        .by(user)
        .about(if is_from_provider { "through the provider" } else { "" })
        .commit(tx)
        .await?;
    Ok(Login { token: secret.reveal(), expires_at })
}

/// Ends a browser's earlier login, which nobody could log out of once its cookie is overwritten.
pub async fn end_replaced(db: &Db, token: Option<String>) -> Result<()> {
    let Some(secret) = token.as_deref().and_then(Secret::parse) else { return Ok(()) };
    let mut tx = db.begin(secret.org).await?;
    let end = sqlx::query("delete from credentials where secret_hash = $1 and device_id is null");
    end.bind(secret.hash()).execute(tx.conn()).await?;
    tx.commit().await
}

async fn account(db: &Db, request: &LoginRequest) -> Result<Option<(OrgId, UserId, String)>> {
    let (Some(org), Ok(email)) =
        (orgs::find(db, &request.org).await?, normal_email(&request.email))
    else {
        return Ok(None);
    };
    let mut tx = db.begin(org).await?;
    oidc::refuse_passwords(&mut tx).await?;
    let query = "select org_id, id, password_hash from users
        where org_id = $1 and email = $2 and is_active and password_hash is not null";
    Ok(sqlx::query_as(query).bind(org).bind(email).fetch_optional(tx.conn()).await?)
}

pub async fn log_out(db: &Db, LoggedIn(person): &LoggedIn) -> Result<()> {
    let mut tx = db.begin(person.org).await?;
    sqlx::query("delete from credentials where id = $1")
        .bind(person.credential)
        .execute(tx.conn())
        .await?;
    Action::Logout.by(person).commit(tx).await
}
