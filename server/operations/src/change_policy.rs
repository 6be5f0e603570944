//! Changes the policy, or only shows what a change would do.

use std::collections::HashMap;

use rookery_accounts::audit::Action;
use rookery_accounts::policy::validate::validate;
use rookery_accounts::{Admin, Caller, policy, teams};
use rookery_common::error::{Error, Result};
use rookery_common::ids::SessionId;
use rookery_db::{Db, TenantTx};
use rookery_protocol::Code;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::policy::{Affected, CurrentPolicy, DryRun, Policy};
use rookery_sessions::visibility::{self, Decision};
use serde_json::{Map, Value};

use crate::erase;

/// Replaces the policy, if it is still at the `expected` version. Every session gets its new audience
/// in the same commit.
pub async fn replace(
    db: &Db,
    Admin(admin): &Admin,
    document: Map<String, Value>,
    expected: Option<&str>,
) -> Result<CurrentPolicy> {
    let mut tx = db.begin(admin.org).await?;
    let old = policy::lock_exclusive(&mut tx).await?;
    require_version(&old, expected)?;
    let policy = new_policy(&mut tx, &old.policy, document).await?;
    let version = old.version + 1;
    let document = serde_json::to_string(&policy).map_err(Error::internal)?;
    rookery_masks::refuse_masked_values(&mut tx, &document).await?;
    policy::store(&mut tx, version, &document).await?;
    rookery_bus::review(&mut tx, policy.approve_messages_floor, None).await?;
    let decisions = visibility::evaluate(&mut tx, &policy, None).await?;
    let seen = visible_changes(&mut tx, admin, &decisions).await?;
    visibility::store(&mut tx, &decisions).await?;
    visibility::schedule_purge(&mut tx, &decisions).await?;
    let seen: Vec<SessionId> = seen.into_iter().map(|(session, _)| session).collect();
    Action::SetPolicy.by(admin).about(document).on(&seen).commit(tx).await?;
    Ok(CurrentPolicy { version, policy })
}

/// Sessions that the admin cannot see are counted, and never named.
pub async fn dry_run(
    db: &Db,
    Admin(admin): &Admin,
    document: Map<String, Value>,
    expected: Option<&str>,
) -> Result<DryRun> {
    let mut tx = db.snapshot(admin.org).await?;
    let old = policy::read(&mut tx).await?;
    require_version(&old, expected)?;
    let policy = new_policy(&mut tx, &old.policy, document).await?;
    let decisions = visibility::evaluate(&mut tx, &policy, None).await?;
    let seen = visible_changes(&mut tx, admin, &decisions).await?;
    let past_retention = erase::past_retention(&mut tx, &policy).await?;
    let past_retention = erase::with_subagents(&mut tx, &past_retention).await?.len() as u64;
    drop(tx);
    Action::TryPolicy.by(admin).commit(db.begin(admin.org).await?).await?;

    let is_seen = |decision: &Decision| {
        seen.binary_search_by_key(&decision.session, |(session, _)| *session).is_ok()
    };
    let unseen = decisions.iter().filter(|decision| {
        !is_seen(decision) && (decision.is_widened() || decision.is_newly_hidden())
    });
    let unseen_count = unseen.count() as u64;
    Ok(DryRun {
        affected_count: seen.len() as u64 + unseen_count,
        unseen_count,
        widened_count: decisions.iter().filter(|decision| decision.is_widened()).count() as u64,
        hidden_count: decisions.iter().filter(|decision| decision.is_hidden()).count() as u64,
        affected: seen.into_iter().take(MAX_PAGE as usize).map(|(_, affected)| affected).collect(),
        past_retention,
    })
}

fn require_version(current: &CurrentPolicy, expected: Option<&str>) -> Result<()> {
    let version = current.version.to_string();
    let is_current = |tag: &str| {
        ["*", &version].contains(&tag.trim().trim_start_matches("W/").trim_matches('"'))
    };
    if expected.is_none_or(|tags| tags.split(',').any(is_current)) {
        return Ok(());
    }
    let detail =
        format!("the policy has changed since it was read, and is now at version {version}");
    Err(Code::PreconditionFailed
        .because(detail, "read it again, and make the change on that")
        .into())
}

/// Validates the new document. One that leaves out the default mode keeps the old mode.
async fn new_policy(
    tx: &mut TenantTx,
    old: &Policy,
    mut document: Map<String, Value>,
) -> Result<Policy> {
    document.entry("default_mode").or_insert(old.default_mode.as_str().into());
    Ok(validate(document, &teams::names(tx).await?)?)
}

/// The changed sessions that the admin can see before the change, in order of id.
async fn visible_changes(
    tx: &mut TenantTx,
    admin: &Caller,
    decisions: &[Decision],
) -> Result<Vec<(SessionId, Affected)>> {
    let changed: HashMap<SessionId, &Decision> = decisions
        .iter()
        .filter(|decision| decision.is_changed())
        .map(|decision| (decision.session, decision))
        .collect();
    let ids: Vec<SessionId> = changed.keys().copied().collect();
    let rows = sqlx::query!(
        r#"select s.id, s.short_id, (select email from users where id = s.owner_id) as "email!",
               coalesce(s.repo, s.cwd) as "place?"
           from sessions s
           where s.org_id = current_org()
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           and s.id = any($2)
           order by s.id"#,
        admin.viewer.group.0,
        ids as _,
    )
    .fetch_all(tx.conn())
    .await?;
    let changes = rows.into_iter().filter_map(|row| {
        let Decision { before, after, .. } = changed.get(&row.id)?;
        let affected = Affected {
            address: row.short_id,
            user: row.email,
            place: row.place,
            from: before.visibility,
            to: after.visibility,
        };
        Some((row.id, affected))
    });
    Ok(changes.collect())
}
