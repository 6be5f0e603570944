//! Where a provider sends a browser back. Each organization has a callback of its own, so that one's
//! provider cannot be handed a code that another's issued (RFC 9700, section 4.4.2).

use rookery_common::error::Result;
use rookery_db::TenantTx;

use super::own_url;
use crate::Accounts;

/// The two shared kinds are for a client that was registered when there was only one callback.
#[derive(Clone, Copy, PartialEq, Eq, sqlx::Type)]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub(super) enum Callback {
    Own,
    /// No other provider on this server was registered there.
    Shared,
    /// Others were, so this one stays only while each of its answers names it.
    SharedIfNamed,
}

impl Callback {
    pub fn is_shared(self, provider_names_itself: bool) -> bool {
        self == Self::Shared || (self == Self::SharedIfNamed && provider_names_itself)
    }
}

pub(super) async fn url(accounts: &Accounts, tx: &mut TenantTx, is_shared: bool) -> Result<String> {
    let slug = sqlx::query_scalar("select slug from orgs where id = current_org()");
    let slug: String = slug.fetch_one(tx.conn()).await?;
    Ok(url_of(accounts, (!is_shared).then_some(&slug)))
}

/// What an organization registers at its provider. With no slug, the shared one.
pub fn url_of(accounts: &Accounts, slug: Option<&str>) -> String {
    own_url(
        accounts,
        &slug.map_or("/v1/oidc/callback".into(), |slug| format!("/v1/oidc/callback/{slug}")),
    )
}
