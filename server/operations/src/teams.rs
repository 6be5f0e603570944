//! Deletes a team, and stops sharing sessions with it.

use rookery_accounts::Admin;
use rookery_accounts::audit::Action;
use rookery_accounts::teams::{self, Expected};
use rookery_common::error::Result;
use rookery_db::{Db, without_nul};
use rookery_sessions::membership;

/// Sessions that were shared with the team are not shown to a later team of the same name.
pub async fn delete(
    db: &Db,
    Admin(admin): &Admin,
    name: &str,
    expected: Expected<'_>,
) -> Result<()> {
    let name = without_nul(name);
    let mut tx = db.begin(admin.org).await?;
    teams::delete(&mut tx, &name, expected).await?;
    membership::remove_team(&mut tx, &name).await?;
    Action::DeleteTeam.by(admin).about(name).commit(tx).await
}
