//! While a provider is required, wrong settings would lock everyone out. So changed ones wait here
//! until the admin who saved them has signed in with them.

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::TenantTx;
use rookery_protocol::Code;

use super::id_token::Identity;
use super::provider::Client;
use super::{gone, own_url, people};
use crate::Accounts;
use crate::secret::{Purpose, Secret};

#[derive(sqlx::FromRow)]
pub(super) struct Trial {
    user_id: UserId,
    #[sqlx(flatten)]
    pub client: Client,
}

pub(super) async fn store(tx: &mut TenantTx, admin: UserId, client: &Client) -> Result<()> {
    discard(tx).await?;
    let insert = sqlx::query(
        "insert into oidc_trials (issuer, client_id, client_secret, is_required, trusts_email, hosted_domain, callback, user_id, link)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
    );
    let link = Secret::generate(Purpose::SignIn, tx.org())?.reveal();
    client.bind_to(insert).bind(admin).bind(link).execute(tx.conn()).await?;
    Ok(())
}

pub(super) async fn discard(tx: &mut TenantTx) -> Result<()> {
    sqlx::query("delete from oidc_trials where org_id = current_org()").execute(tx.conn()).await?;
    Ok(())
}

/// Only the admin who saved the settings is given it.
pub(super) async fn url(
    accounts: &Accounts,
    tx: &mut TenantTx,
    admin: UserId,
) -> Result<Option<String>> {
    let query = sqlx::query_scalar(
        "select link from oidc_trials where org_id = current_org() and user_id = $1 and expires_at > now()",
    );
    let link: Option<String> = query.bind(admin).fetch_optional(tx.conn()).await?;
    Ok(link.map(|link| own_url(accounts, &format!("/v1/oidc/trial?link={link}"))))
}

impl Trial {
    pub async fn load(tx: &mut TenantTx, link: &str) -> Result<Self> {
        let query = sqlx::query_as(
            "select t.* from oidc_trials t join users u on u.id = t.user_id
             where t.org_id = current_org() and t.link = $1 and t.expires_at > now() and u.is_active and u.role = 'admin'",
        );
        Ok(query.bind(link).fetch_optional(tx.conn()).await?.ok_or_else(gone)?)
    }

    /// Puts the settings into effect, and binds the admin to the account that has just worked.
    pub async fn pass(
        self,
        tx: &mut TenantTx,
        who: &Identity,
        is_pairwise: bool,
    ) -> Result<UserId> {
        let is_admin = sqlx::query_scalar(
            "select email = $2 or exists (select from oidc_subjects where user_id = $1 and issuer = $3 and subject = $4)
             from users where id = $1",
        );
        let is_admin = is_admin
            .bind(self.user_id)
            .bind(&who.email)
            .bind(&self.client.issuer)
            .bind(&who.subject);
        if !is_admin.fetch_one(tx.conn()).await? {
            let detail =
                "that account is not the admin's who saved these settings, so they still wait";
            return Err(Code::Forbidden.because(detail, "sign in as that admin").into());
        }
        self.client.install(tx, self.user_id.into(), is_pairwise).await?;
        people::rebind(tx, &self.client.issuer, &who.subject, self.user_id).await?;
        Ok(self.user_id)
    }
}
