//! Where a provider sends a browser back. Each organization has a callback of its own, so that one's
//! provider cannot be handed a code that another's issued (RFC 9700, section 4.4.2).

use rookery_common::error::Result;
use rookery_db::TenantTx;

use super::own_url;
use crate::Accounts;

/// The two shared kinds are for a client that was registered when there was only one callback.
#[derive(Clone, Copy, Debug, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub(super) enum Callback {
    Own,
    /// No other provider on this server was registered there.
    Shared,
    /// Other providers were too, so this one may use it only while its responses include `iss`.
    SharedIfNamed,
}

impl Callback {
    pub fn is_shared(self, provider_sends_issuer: bool) -> bool {
        self == Self::Shared || (self == Self::SharedIfNamed && provider_sends_issuer)
    }
}

pub(super) async fn url(accounts: &Accounts, tx: &mut TenantTx, is_shared: bool) -> Result<String> {
    let slug = sqlx::query_scalar!("select slug from orgs where id = current_org()")
        .fetch_one(tx.conn())
        .await?;
    Ok(url_of(accounts, (!is_shared).then_some(&slug)))
}

/// Returns the URL that an organization registers at its provider. With no slug, it is the shared
/// one.
pub fn url_of(accounts: &Accounts, slug: Option<&str>) -> String {
    own_url(
        accounts,
        &slug.map_or("/v1/oidc/callback".into(), |slug| format!("/v1/oidc/callback/{slug}")),
    )
}
