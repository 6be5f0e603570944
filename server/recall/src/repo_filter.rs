//! The repository that a list is limited to.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_db::{TenantTx, without_nul};
use rookery_protocol::query::Filters;
use rookery_protocol::repo;
use rookery_sessions::bitmaps::SessionBitmaps;
use rookery_sessions::known_values;

/// The name, or the end of one, as repositories are stored. It is an error if it names none.
pub async fn check(
    bitmaps: &SessionBitmaps,
    tx: &mut TenantTx,
    caller: &Caller,
    given: Option<&str>,
) -> Result<Option<String>> {
    let Some(given) = given.map(str::trim).filter(|given| !given.is_empty()) else {
        return Ok(None);
    };
    let filters = Filters { repo: vec![given.into()], ..Filters::default() };
    known_values::check(bitmaps, tx, caller, &filters, false).await?;
    Ok(Some(name(given)))
}

pub fn name(given: &str) -> String {
    without_nul(&repo::identity(given).unwrap_or(given.trim().into()))
}
