//! Changing the policy, or only seeing what a change would do.

use std::collections::HashMap;

use rookery_protocol::Code;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::policy::{Affected, CurrentPolicy, DryRun};
use serde_json::{Map, Value};

use super::standing::{self, Judged};
use super::validate::validate;
use crate::audit::Action;
use crate::bus;
use crate::db::Db;
use crate::erasure;
use crate::error::{Error, Result};
use crate::identity::{Admin, teams};
use crate::ids::SessionId;
use crate::masks;

/// Every session gets its new audience in the same commit.
pub async fn replace(
    db: &Db,
    Admin(admin): &Admin,
    document: Map<String, Value>,
    expected: Option<&str>,
) -> Result<CurrentPolicy> {
    let mut tx = db.begin(admin.org).await?;
    let old = super::hold_alone(&mut tx).await?;
    let is_current = |tag: &str| {
        ["*", &old.version.to_string()]
            .contains(&tag.trim().trim_start_matches("W/").trim_matches('"'))
    };
    if expected.is_some_and(|tags| !tags.split(',').any(is_current)) {
        let detail = format!(
            "the policy has changed since it was read, and is now at version {}",
            old.version
        );
        return Err(Code::PreconditionFailed
            .because(detail, "read it again, and make the change on that")
            .into());
    }
    let policy = validate(document, &teams::names(&mut tx).await?)?;
    let (version, document) =
        (old.version + 1, serde_json::to_string(&policy).map_err(Error::internal)?);
    masks::refuse_masked_values(&mut tx, &document).await?;
    super::store(&mut tx, version, &document).await?;
    bus::review(&mut tx, policy.approve_messages_floor, None).await?;
    let judged = standing::apply(&mut tx, &policy, None).await?;
    let changed: Vec<_> =
        judged.iter().filter(|it| it.before != it.after).map(|it| it.session).collect();
    Action::SetPolicy.by(admin).about(document).on(&changed).commit(tx).await?;
    Ok(CurrentPolicy { version, policy })
}

pub async fn dry_run(
    db: &Db,
    Admin(admin): &Admin,
    document: Map<String, Value>,
) -> Result<DryRun> {
    let mut tx = db.snapshot(admin.org).await?;
    let policy = validate(document, &teams::names(&mut tx).await?)?;
    let mut changed = standing::judge(&mut tx, &policy, None).await?;
    changed.retain(|it| it.before != it.after);
    // Which rules would reach someone's private session would tell where it ran.
    let describe = sqlx::query_as(
        "select id, short_id, (select email from users where id = owner_id),
             case when visibility <> 'hidden' then coalesce(repo, cwd) end
         from sessions where id = any($1) and (visibility = 'hidden' or may_see($2, visibility, owner_id, teams))
         order by id",
    );
    let changed: HashMap<SessionId, Judged> =
        changed.into_iter().map(|it| (it.session, it)).collect();
    let describe = describe.bind(Vec::from_iter(changed.keys().copied())).bind(admin.user);
    let rows: Vec<(SessionId, String, String, Option<String>)> =
        describe.fetch_all(tx.conn()).await?;
    let affected_count = rows.len() as u64;
    let affected =
        rows.into_iter().take(MAX_PAGE as usize).filter_map(|(id, address, user, place)| {
            let Judged { before, after, .. } = changed.get(&id)?;
            Some(Affected { address, user, place, from: before.visibility, to: after.visibility })
        });
    Action::TryPolicy.by(admin).commit(db.begin(admin.org).await?).await?;
    let past_retention = erasure::past_retention(&mut tx, &policy).await?.len() as u64;
    Ok(DryRun { affected_count, affected: affected.collect(), past_retention })
}
