//! A person's own credential.

use rookery_protocol::Code;
use rookery_protocol::identity::{Login, LoginRequest};

use super::secret::{Purpose, Secret};
use super::{LoggedIn, hashing, normal_email, orgs};
use crate::audit::Action;
use crate::db::{Db, Time};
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
    let secret = Secret::generate(Purpose::Login, org)?;
    let mut tx = db.begin(org).await?;
    let Time(expires_at) = sqlx::query_scalar(
        "with expired as (delete from credentials where user_id = $2 and expires_at < now())
         insert into credentials (secret_hash, user_id, expires_at)
         values ($1, $2, now() + interval '24 hours') returning expires_at",
    )
    .bind(secret.hash())
    .bind(user)
    .fetch_one(tx.conn())
    .await?;
    Action::Login.by(user).commit(tx).await?;
    Ok(Login { token: secret.reveal(), expires_at })
}

async fn account(db: &Db, request: &LoginRequest) -> Result<Option<(OrgId, UserId, String)>> {
    let (Some(org), Ok(email)) =
        (orgs::find(db, &request.org).await?, normal_email(&request.email))
    else {
        return Ok(None);
    };
    let mut tx = db.begin(org).await?;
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
