//! While a provider is required, wrong settings would lock everyone out. So changed ones wait here
//! until the admin who saved them has signed in with them.

use rookery_common::error::Result;
use rookery_common::ids::UserId;
use rookery_db::TenantTx;
use rookery_protocol::Code;

use super::callback::Callback;
use super::client::Client;
use super::id_token::Identity;
use super::{own_url, subjects, unknown_sign_in};
use crate::Accounts;
use crate::secret::{Purpose, Secret};

pub(super) struct Trial {
    user_id: UserId,
    pub client: Client,
}

pub(super) async fn store(tx: &mut TenantTx, admin: UserId, client: &Client) -> Result<()> {
    discard(tx).await?;
    let link = Secret::generate(Purpose::SignIn, tx.org())?.reveal();
    sqlx::query!(
        "insert into oidc_trials (issuer, client_id, client_secret, is_required, trusts_email,
             hosted_domain, callback, user_id, link)
         values ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
        client.issuer,
        client.client_id,
        client.client_secret,
        client.is_required,
        client.trusts_email,
        client.hosted_domain,
        client.callback as _,
        admin.0,
        link,
    )
    .execute(tx.conn())
    .await?;
    Ok(())
}

pub(super) async fn discard(tx: &mut TenantTx) -> Result<()> {
    sqlx::query!("delete from oidc_trials where org_id = current_org()").execute(tx.conn()).await?;
    Ok(())
}

/// Returns the link that tests the waiting settings, but only to the admin who saved them.
pub(super) async fn url(
    accounts: &Accounts,
    tx: &mut TenantTx,
    admin: UserId,
) -> Result<Option<String>> {
    let link = sqlx::query_scalar!(
        "select link from oidc_trials where org_id = current_org() and user_id = $1 and expires_at > now()",
        admin.0,
    )
    .fetch_optional(tx.conn())
    .await?;
    Ok(link.map(|link| own_url(accounts, &format!("/v1/oidc/trial?link={link}"))))
}

impl Trial {
    pub async fn load(tx: &mut TenantTx, link: &str) -> Result<Self> {
        let row = sqlx::query!(
            r#"select t.user_id, t.issuer, t.client_id, t.client_secret, t.is_required, t.trusts_email,
                   t.hosted_domain, t.callback as "callback: Callback"
               from oidc_trials t join users u on u.id = t.user_id
               where t.org_id = current_org() and t.link = $1 and t.expires_at > now()
               and u.is_active and u.role = 'admin'"#,
            link,
        )
        .fetch_optional(tx.conn())
        .await?
        .ok_or_else(unknown_sign_in)?;
        let client = Client {
            issuer: row.issuer,
            client_id: row.client_id,
            client_secret: row.client_secret,
            is_required: row.is_required,
            trusts_email: row.trusts_email,
            hosted_domain: row.hosted_domain,
            callback: row.callback,
        };
        Ok(Self { user_id: row.user_id, client })
    }

    /// Puts the settings into effect, and binds the admin to the account that has just worked.
    pub async fn pass(
        self,
        tx: &mut TenantTx,
        identity: &Identity,
        is_pairwise: bool,
    ) -> Result<UserId> {
        let is_admin = sqlx::query_scalar!(
            r#"select email = $2 or exists (
                   select from oidc_subjects where user_id = $1 and issuer = $3 and subject = $4
               ) as "is_admin!"
               from users where id = $1"#,
            self.user_id.0,
            identity.email,
            self.client.issuer,
            identity.subject,
        );
        if !is_admin.fetch_one(tx.conn()).await? {
            let detail =
                "that account is not the admin's who saved these settings, so they still wait";
            return Err(Code::Forbidden.because(detail, "sign in as that admin").into());
        }
        self.client.install(tx, self.user_id.into(), is_pairwise).await?;
        subjects::rebind(tx, &self.client.issuer, &identity.subject, self.user_id).await?;
        Ok(self.user_id)
    }
}
