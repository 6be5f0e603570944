//! Knowing a browser again, by a cookie that outlasts its login. The cookie logs nobody in.

use axum::http::HeaderMap;
use rookery_common::error::Result;
use rookery_common::ids::{TrustGroupId, UserId};
use rookery_db::TenantTx;

use crate::secret::{Secret, unguessable};
use crate::{Accounts, cookie};

pub struct Browser {
    secret: String,
    /// The login that it holds, if any.
    pub login: Option<String>,
}

impl Browser {
    /// One that has no cookie gets a new secret.
    pub fn of(accounts: &Accounts, headers: &HeaderMap) -> Result<Self> {
        let secret = cookie::read_browser(accounts, headers).map_or_else(unguessable, Ok)?;
        Ok(Self { secret, login: cookie::read(accounts, headers) })
    }

    /// For `Set-Cookie`.
    pub fn cookie(&self, accounts: &Accounts) -> String {
        cookie::set_browser(accounts, &self.secret)
    }

    pub(super) fn hash(&self) -> [u8; 32] {
        blake3::hash(self.secret.as_bytes()).into()
    }

    /// The trust group of the person's last login here, and whether the browser is confirmed in it.
    pub(super) async fn find(
        &self,
        tx: &mut TenantTx,
        user: UserId,
    ) -> Result<Option<(TrustGroupId, bool)>> {
        let query = sqlx::query_as(
            "select trust_group, is_confirmed from browsers where user_id = $1 and secret_hash = $2",
        );
        Ok(query.bind(user).bind(self.hash()).fetch_optional(tx.conn()).await?)
    }

    /// The groups that it has a right to: the one that it is confirmed in, and its present login's.
    pub(super) async fn groups(
        &self,
        tx: &mut TenantTx,
        user: UserId,
    ) -> Result<Vec<TrustGroupId>> {
        let query = sqlx::query_scalar(
            "select trust_group from browsers where user_id = $1 and secret_hash = $2 and is_confirmed
             union select trust_group from credentials
             where secret_hash = $3 and user_id = $1 and device_id is null and expires_at > now()",
        );
        let login = self.login.as_deref().and_then(Secret::parse).map(|secret| secret.hash());
        Ok(query.bind(user).bind(self.hash()).bind(login).fetch_all(tx.conn()).await?)
    }

    /// A password does not confirm it, since an admin may be the next to sit at it.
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
    let store = sqlx::query(
        "with expired as (
             delete from browsers where user_id = $1 and secret_hash <> $2 and used_at < now() - interval '400 days'
         )
         insert into browsers as b (user_id, secret_hash, trust_group, is_confirmed) values ($1, $2, $3, $4)
         on conflict (user_id, secret_hash) do update
         set trust_group = $3, is_confirmed = $4 or (b.is_confirmed and b.trust_group = $3), used_at = now()",
    );
    store.bind(user).bind(hash).bind(group).bind(is_confirmed).execute(tx.conn()).await?;
    Ok(())
}
