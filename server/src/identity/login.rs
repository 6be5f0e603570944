//! A person's own credential.

use rookery_protocol::Code;
use rookery_protocol::identity::{Login, LoginRequest};

use super::secret::{Purpose, Secret};
use super::{Caller, normal_email, orgs, password};
use crate::db::{Db, Time};
use crate::error::Result;
use crate::ids::{OrgId, UserId};

pub async fn log_in(db: &Db, request: LoginRequest) -> Result<Login> {
    let account = account(db, &request).await?;
    let (who, hash) = account.map(|(org, user, hash)| ((org, user), hash)).unzip();
    let verified = password::verify(request.password, hash).await?;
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
    tx.commit().await?;
    Ok(Login { token: secret.reveal(), expires_at })
}

async fn account(db: &Db, request: &LoginRequest) -> Result<Option<(OrgId, UserId, String)>> {
    let (Some(org), Ok(email)) =
        (orgs::find(db, &request.org).await?, normal_email(&request.email))
    else {
        return Ok(None);
    };
    let mut tx = db.begin(org).await?;
    let query = "select org_id, id, password_hash from users where org_id = $1 and email = $2";
    Ok(sqlx::query_as(query).bind(org).bind(email).fetch_optional(tx.conn()).await?)
}

pub async fn log_out(db: &Db, caller: &Caller) -> Result<()> {
    if !caller.is_login() {
        return Err(Code::Forbidden
            .because("this credential is no login", "send a login's token")
            .into());
    }
    let mut tx = db.begin(caller.org).await?;
    let end = sqlx::query("delete from credentials where secret_hash = $1");
    end.bind(&caller.secret_hash).execute(tx.conn()).await?;
    tx.commit().await
}
