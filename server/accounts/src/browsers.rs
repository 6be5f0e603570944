//! Recognizes a returning browser by a cookie that outlasts its login. That cookie alone logs
//! nobody in.

use axum::http::HeaderMap;
use rookery_common::error::Result;
use rookery_common::ids::{TrustGroupId, UserId};
use rookery_db::TenantTx;

use crate::secret::{Secret, random_secret};
use crate::{Accounts, cookie};

pub struct Browser {
    secret: String,
    /// The token of its current login, if any.
    pub login: Option<String>,
}

impl Browser {
    /// Reads a request's cookies. A browser that has none gets a new secret.
    pub fn of(accounts: &Accounts, headers: &HeaderMap) -> Result<Self> {
        let secret = cookie::read_browser(accounts, headers).map_or_else(random_secret, Ok)?;
        Ok(Self { secret, login: cookie::read(accounts, headers) })
    }

    /// Returns the `Set-Cookie` value by which the browser is recognized later.
    pub fn cookie(&self, accounts: &Accounts) -> String {
        cookie::set_browser(accounts, &self.secret)
    }

    pub(super) fn hash(&self) -> Vec<u8> {
        blake3::hash(self.secret.as_bytes()).as_bytes().to_vec()
    }

    /// The trust group of the person's last login here, and whether the browser is confirmed in it.
    pub(super) async fn find(
        &self,
        tx: &mut TenantTx,
        user: UserId,
    ) -> Result<Option<(TrustGroupId, bool)>> {
        let row = sqlx::query!(
            "select trust_group, is_confirmed from browsers where user_id = $1 and secret_hash = $2",
            user.0,
            self.hash(),
        )
        .fetch_optional(tx.conn())
        .await?;
        Ok(row.map(|row| (row.trust_group, row.is_confirmed)))
    }

    /// Returns the trust groups that the browser may use: the one that it is confirmed in, and that
    /// of its current login.
    pub(super) async fn groups(
        &self,
        tx: &mut TenantTx,
        user: UserId,
    ) -> Result<Vec<TrustGroupId>> {
        let login = self.login.as_deref().and_then(Secret::parse);
        let groups = sqlx::query_scalar!(
            r#"select trust_group as "trust_group!: TrustGroupId" from browsers
               where user_id = $1 and secret_hash = $2 and is_confirmed
               union
               select trust_group from credentials
               where secret_hash = $3 and user_id = $1 and device_id is null and expires_at > now()"#,
            user.0,
            self.hash(),
            login.as_ref().map(Secret::hash),
        );
        Ok(groups.fetch_all(tx.conn()).await?)
    }

    /// Remembers a login by password. That does not confirm the browser, since an admin may be the
    /// next to use it.
    pub(super) async fn note_password(
        &self,
        tx: &mut TenantTx,
        user: UserId,
        group: TrustGroupId,
    ) -> Result<()> {
        store(tx, user, &self.hash(), group, false).await
    }
}

pub(super) async fn confirm(
    tx: &mut TenantTx,
    user: UserId,
    hash: &[u8],
    group: TrustGroupId,
) -> Result<()> {
    store(tx, user, hash, group, true).await
}

async fn store(
    tx: &mut TenantTx,
    user: UserId,
    hash: &[u8],
    group: TrustGroupId,
    is_confirmed: bool,
) -> Result<()> {
    sqlx::query!(
        "with expired as (
             delete from browsers
             where user_id = $1 and secret_hash <> $2 and used_at < now() - interval '400 days'
         )
         insert into browsers as b (user_id, secret_hash, trust_group, is_confirmed) values ($1, $2, $3, $4)
         on conflict (user_id, secret_hash) do update
         set trust_group = $3, is_confirmed = $4 or (b.is_confirmed and b.trust_group = $3), used_at = now()",
        user.0,
        hash,
        group.0,
        is_confirmed,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}
