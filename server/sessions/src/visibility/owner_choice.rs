//! Lets a session's owner choose who sees it, within what the policy allows.

use rookery_accounts::audit::Action;
use rookery_accounts::{Device, Person, policy, teams};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_protocol::Code;
use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Audience;
use rookery_protocol::sync::Restricted;

use crate::names;

/// The choice covers the session and its subagents.
pub async fn choose(
    db: &Db,
    Person(owner): &Person,
    session: &str,
    wanted: Audience,
) -> Result<Audience> {
    let mut tx = db.begin(owner.org).await?;
    let policy = policy::lock_exclusive(&mut tx).await?.policy;
    let session = names::resolve_own(&mut tx, owner, session).await?;
    let known = teams::names(&mut tx).await?;
    let names_teams =
        !wanted.teams.is_empty() && wanted.teams.iter().all(|team| known.contains(team));
    if wanted.visibility == Visibility::Hidden
        || (wanted.visibility == Visibility::Teams) != names_teams
    {
        let hint = format!(
            "choose `organization`, `owner`, or `teams` with some of: {}",
            known.join(", ")
        );
        return Err(Code::BadRequest.because("that is no audience", hint).into());
    }
    sqlx::query!(
        "update sessions set chosen_visibility = $2, chosen_teams = $3
         where (agent <> 'flow' or id = $1) and id = any(session_tree(array[$1]))",
        session.0,
        wanted.visibility as _,
        &wanted.teams,
    )
    .execute(tx.conn())
    .await?;
    let audience = super::recompute_one(&mut tx, &policy, session).await?;
    if audience.visibility > wanted.visibility {
        let detail = format!(
            "the organization's policy, or its parent session, limits it to `{}`",
            audience.visibility
        );
        return Err(Code::Forbidden
            .because(detail, "`rookery policy explain PATH` names the rule")
            .into());
    }
    Action::SetVisibility
        .by(owner)
        .about(format!("{} {}", audience.visibility, audience.teams.join(" ")).trim())
        .on(&[session])
        .commit(tx)
        .await?;
    Ok(Audience { visibility: audience.visibility, teams: audience.teams })
}

/// A device has found that sessions which it uploaded now fall under a rule. It names only its own
/// keys, since the directory that caused it must not leave the device.
pub async fn keep_private(
    db: &Db,
    device: Device,
    Restricted { keys, private }: &Restricted,
) -> Result<()> {
    let mut tx = db.begin(device.org).await?;
    let policy = policy::lock_exclusive(&mut tx).await?.policy;
    let keys: Vec<String> = keys.iter().map(|key| rookery_db::without_nul(key)).collect();
    let sessions = sqlx::query_scalar!(
        "update sessions set
             chosen_visibility = null,
             kept_private = kept_private or $3,
             strayed_on = case when $3 then strayed_on else $1 end,
             own_rule_on = case when $3 then $1 else own_rule_on end
         where case when $3 then visibility <> 'owner' or not kept_private or own_rule_on is null
                    else not strayed end
         and id in (select session_id from sources where device_id = $1 and key = any($2))
         and (trust_group = $4 or visibility = 'organization')
         returning id",
        device.id.0,
        &keys,
        private,
        device.viewer.group.0,
    )
    .fetch_all(tx.conn())
    .await?;
    for session in &sessions {
        super::recompute_one(&mut tx, &policy, *session).await?;
    }
    if sessions.is_empty() {
        return Ok(());
    }
    Action::SetVisibility
        .by(device)
        .about("owner, by a rule on the device")
        .on(&sessions)
        .commit(tx)
        .await
}

/// Who can see a session now.
pub async fn current(db: &Db, caller: &rookery_accounts::Caller, name: &str) -> Result<Audience> {
    let mut tx = db.begin(caller.org).await?;
    let session = crate::names::resolve(&mut tx, caller, name).await?;
    let audience = sqlx::query_as!(
        Audience,
        "select visibility, teams from sessions where id = $1",
        session.0
    );
    Ok(audience.fetch_one(tx.conn()).await?)
}
