//! Decides what this server calls its scope in answers.

use rookery_common::error::Result;
use rookery_common::ids::OrgId;
use rookery_protocol::ServerScope;

use crate::Accounts;

/// `stated` is what the caller's device keeps this server for, if it says so.
pub async fn of(
    accounts: &Accounts,
    org: OrgId,
    stated: Option<ServerScope>,
) -> Result<ServerScope> {
    match (stated, accounts.fixed_scope) {
        (Some(ServerScope::Local), _) => Ok(ServerScope::Local),
        (_, Some(scope)) | (Some(scope @ ServerScope::Team), None) => Ok(scope),
        _ => {
            let query = sqlx::query_scalar!(r#"select has_one_person($1) as "is_alone!""#, org.0);
            let is_alone = query.fetch_one(accounts.db.outside_tenants()).await?;
            Ok(if is_alone { ServerScope::Personal } else { ServerScope::Team })
        }
    }
}
