//! Lists a person's private sessions by repository, and shares those of one repository at once.

use std::collections::{BTreeSet, HashMap};

use rookery_accounts::audit::Action;
use rookery_accounts::{Caller, Person, policy};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{Db, TenantTx, without_nul};
use rookery_protocol::identity::Visibility;
use rookery_protocol::limits::MAX_PAGE;
use rookery_protocol::rules::Mode;
use rookery_protocol::sharing::{
    PrivateRepo, PrivateSessions, ShareRequest, Shared, SharingStatus, allow_command,
};
use rookery_protocol::sync::WorkingDirectory;
use rookery_protocol::text::{one_line, pluralize};
use rookery_protocol::{Code, directories};
use sqlx::{Postgres, QueryBuilder};

use crate::filters::{like, repo_pattern};
use crate::names::select_own;

/// The caller's own private sessions `s`, each with `place.repo` and `place.directory`. These
/// come from its first directory until it has been parsed. The name is the recorded one, because a
/// guess or an alias must not decide what is shared.
fn select_private(columns: &str, caller: &Caller) -> QueryBuilder<Postgres> {
    let tables = "from sessions s left join lateral (
            select coalesce(s.recorded_repo, remote, checkout, directory) as repo, directory
            from places where session_id = s.id and not is_named
            order by directory is distinct from s.cwd, id limit 1
        ) place on true";
    let mut sql = select_own(&format!("select {columns} {tables}"), caller);
    sql.push(
        "and s.trust_group = $1 and s.visibility = 'owner' and s.within = '' and s.parent_id is null
         and s.agent <> 'flow' and exists (select from sources where session_id = s.id) ",
    );
    sql
}

#[derive(sqlx::FromRow)]
struct RepoRow {
    repo: Option<String>,
    sessions: i64,
    directory: Option<String>,
    home: String,
    /// Its owner has not chosen an audience for all of them.
    has_unchosen: bool,
}

pub async fn private_sessions(db: &Db, Person(owner): &Person) -> Result<PrivateSessions> {
    let mut tx = db.begin(owner.org).await?;
    let policy = policy::read(&mut tx).await?.policy;
    let mut sql = select_private(
        "place.repo, count(*) as sessions, min(place.directory) as directory,
         min((select home from devices where id = s.device_id)) as home,
         bool_or(s.chosen_visibility is null and not s.strayed) as has_unchosen",
        owner,
    );
    sql.push("group by place.repo order by count(*) desc, place.repo");
    let rows: Vec<RepoRow> = sql.build_query_as().fetch_all(tx.conn()).await?;
    drop(tx);
    let sessions = rows.iter().map(|row| row.sessions.cast_unsigned()).sum();
    let describe = |row: RepoRow| {
        let repo = row.repo?;
        let remote = Some(repo.clone()).filter(|repo| !directories::is_absolute(repo));
        let place =
            WorkingDirectory { directory: row.directory?, remote, ..WorkingDirectory::default() };
        let rules = policy.rules(&row.home).ok()?;
        let status = match rules.evaluate(std::slice::from_ref(&place)).mode {
            Mode::Allow if row.has_unchosen => SharingStatus::Allowed,
            Mode::Private if !rules.rules.iter().any(|rule| rule.covers(&place)) => {
                SharingStatus::Unlisted
            }
            _ => SharingStatus::Restricted,
        };
        Some(PrivateRepo { repo, sessions: row.sessions.cast_unsigned(), status })
    };
    let locked = owner.lock_notice().map(Into::into);
    Ok(PrivateSessions {
        locked,
        sessions,
        repos: rows.into_iter().take(MAX_PAGE as usize).filter_map(describe).collect(),
    })
}

/// Shares the private sessions of one repository.
///
/// It leaves alone what the person has kept private themselves, and what policy still restricts.
pub async fn share(db: &Db, Person(owner): &Person, request: &ShareRequest) -> Result<Shared> {
    let mut tx = db.begin(owner.org).await?;
    let policy = policy::lock_exclusive(&mut tx).await?.policy;
    let in_repo = in_repo(&mut tx, owner, request.repo.trim()).await?;
    let cleared = clear_private_flags(
        &mut tx,
        owner,
        in_repo.keys().copied().collect(),
        &request.except_keys,
    )
    .await?;
    let tops: Vec<SessionId> =
        cleared.iter().copied().filter(|id| in_repo.contains_key(id)).collect();
    let decisions = super::evaluate(&mut tx, &policy, Some(&cleared)).await?;
    let (widened, refused): (Vec<_>, Vec<_>) =
        decisions.into_iter().partition(|decision| decision.after.visibility < Visibility::Owner);
    let refused = refused
        .iter()
        .map(|decision| decision.session)
        .filter(|id| cleared.binary_search(id).is_ok());
    let refused: Vec<SessionId> = refused.collect();
    sqlx::query!("update sessions set kept_private = true where id = any($1)", refused as _)
        .execute(tx.conn())
        .await?;

    let shared: Vec<SessionId> = widened
        .iter()
        .map(|decision| decision.session)
        .filter(|id| in_repo.contains_key(id))
        .collect();
    let outcome = Shared {
        shared: shared.len() as u64,
        kept_by_policy: tops.len().saturating_sub(shared.len()) as u64,
        kept_by_choice: (in_repo.len() - tops.len()) as u64,
        repos: BTreeSet::from_iter(shared.iter().filter_map(|id| in_repo.get(id).cloned()))
            .into_iter()
            .collect(),
    };
    if let (0, Some(repo)) = (outcome.shared, tops.first().and_then(|id| in_repo.get(id))) {
        let sessions = pluralize(outcome.kept_by_policy, "private session");
        let detail = format!(
            "the organization's policy does not allow sharing your {sessions} in `{}`",
            one_line(repo, 200)
        );
        let hint = format!(
            "`rookery policy explain SESSION` says why; if no rule names the repository, ask an admin to run: {}",
            allow_command(repo)
        );
        return Err(Code::Forbidden.because(detail, hint).into());
    }
    if request.at_most.is_some_and(|shown| outcome.shared > shown) {
        let detail = format!(
            "that would now share {}, which is more than you were shown",
            pluralize(outcome.shared, "session")
        );
        return Err(Code::PreconditionFailed
            .because(detail, "nothing was shared; look again")
            .into());
    }
    if !request.dry_run && !shared.is_empty() {
        super::store(&mut tx, &widened).await?;
        Action::SetVisibility
            .by(owner)
            .about("shared with its repository")
            .on(&shared)
            .commit(tx)
            .await?;
    }
    Ok(outcome)
}

/// The owner's private sessions in the given repository or folder, each with its repository's name.
async fn in_repo(
    tx: &mut TenantTx,
    owner: &Caller,
    given: &str,
) -> Result<HashMap<SessionId, String>> {
    if given.is_empty() {
        return Err(Code::BadRequest
            .because("no repository was named", "`rookery share` lists yours")
            .into());
    }
    let given = without_nul(given.strip_prefix("repo:").unwrap_or(given));
    let mut sql = select_private("s.id, place.repo", owner);
    if directories::is_absolute(&given) {
        let folder = format!("{}/%", like(given.trim_end_matches('/')));
        sql.push("and (place.directory || '/' ilike ").push_bind(folder.clone());
        sql.push(" or place.repo || '/' ilike ").push_bind(folder).push(")");
    } else {
        sql.push("and '/' || place.repo ilike ").push_bind(repo_pattern(&given));
    }
    Ok(sql.build_query_as().fetch_all(tx.conn()).await?.into_iter().collect())
}

/// Forgets that these sessions and their subagents were uploaded as private, unless their owner
/// chose that or has a rule for it. Only the device that had a rule knows whether it still has it.
/// Returns the sessions that it changed, in the order of their ids.
async fn clear_private_flags(
    tx: &mut TenantTx,
    owner: &Caller,
    tops: Vec<SessionId>,
    except_keys: &[String],
) -> Result<Vec<SessionId>> {
    let keys: Vec<String> = except_keys.iter().map(|key| without_nul(key)).collect();
    let device = owner.any_device().ok().map(|device| device.id);
    let clear = sqlx::query_scalar!(
        r#"with cleared as (
               update sessions s set kept_private = false
               where id = any(session_tree($1)) and erased_at is null and not strayed
               and coalesce(chosen_visibility, 'organization') = 'organization'
               and (own_rule_on is null or own_rule_on = $2)
               and id <> all(array(select session_id from sources where device_id = $2 and key = any($3)))
               returning id
           )
           select id as "id!: SessionId" from cleared order by id"#,
        tops as _,
        device as _,
        &keys,
    );
    Ok(clear.fetch_all(tx.conn()).await?)
}
