//! Unlocks a person's private sessions for a device or login, by moving it and its own sessions into
//! their trust group. [`rookery_accounts::unlock`] has the rules.

use rookery_accounts::Human;
use rookery_accounts::audit::Action;
use rookery_accounts::throttle::throttled;
use rookery_accounts::unlock::{self, Unlock};
use rookery_common::error::Result;
use rookery_db::{Db, TenantTx};
use rookery_protocol::identity::{ConfirmRequest, UnlockTarget};
use rookery_sessions::membership;

/// Moves the device or login that shows the code into the caller's trust group.
pub async fn confirm(db: &Db, human: &Human, request: &ConfirmRequest) -> Result<UnlockTarget> {
    let Human(person) = human;
    let attempt = async {
        let mut tx = db.begin(person.org).await?;
        let unlock = Unlock::by_code(&mut tx, human, &request.code).await?;
        let target = unlock.target();
        if !request.dry_run {
            apply(&mut tx, &unlock).await?;
            Action::Unlock.by(person).about(target.to_text()).commit(tx).await?;
        }
        Ok(target)
    };
    throttled(db, &[unlock::code_budget(human)], attempt).await
}

/// Moves the caller into the trust group that has, or had, this password.
pub async fn by_password(db: &Db, human: &Human, password: String) -> Result<()> {
    let Human(person) = human;
    let group = unlock::check_password(db, human, password).await?;
    let mut tx = db.begin(person.org).await?;
    let unlock = Unlock::of_caller(&mut tx, human, group).await?;
    apply(&mut tx, &unlock).await?;
    let detail = format!("{}, by password", unlock.target().to_text());
    Action::Unlock.by(person).about(detail).commit(tx).await
}

async fn apply(tx: &mut TenantTx, unlock: &Unlock) -> Result<()> {
    unlock.move_credentials(tx).await?;
    membership::follow_moved_devices(tx, unlock.old_group, unlock.new_group).await
}
