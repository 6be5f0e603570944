//! The aliases by which an admin says that a fork or a former name counts as another repository.

use std::collections::HashMap;

use rookery_accounts::Admin;
use rookery_accounts::audit::Action;
use rookery_common::error::Result;
use rookery_db::{Db, TenantTx};
use rookery_protocol::repo::{self, RepoAlias, RepoAliases};
use rookery_protocol::text::one_line;
use rookery_protocol::{Code, directories};

use super::names::MAX_CHAIN;
use super::queue;
use crate::filters::repo_pattern;

const MAX_ALIASES: usize = 1000;
const MAX_NAME_BYTES: usize = 500;
const NAME_HINT: &str = "give a remote's URL, or a name such as github.com/acme/shop";
const LIST_HINT: &str = "`rookery admin repo-aliases list` shows the aliases";

pub async fn list(db: &Db, Admin(admin): &Admin) -> Result<RepoAliases> {
    Ok(RepoAliases { aliases: all(&mut db.begin(admin.org).await?).await? })
}

async fn all(tx: &mut TenantTx) -> Result<Vec<RepoAlias>> {
    let query = sqlx::query_as!(
        RepoAlias,
        "select alias, repo from repo_aliases where org_id = current_org() order by repo, alias"
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Returns the alias with both names in full. Adding the same one again changes nothing.
pub async fn add(db: &Db, admin: &Admin, request: &RepoAlias) -> Result<RepoAlias> {
    let mut tx = begin_change(db, admin).await?;
    let alias = full_name(&mut tx, admin, &request.alias).await?;
    let repo = full_name(&mut tx, admin, &request.repo).await?;
    let stored = all(&mut tx).await?.into_iter();
    let mut targets: HashMap<String, String> =
        stored.map(|known| (known.alias, known.repo)).collect();
    match targets.insert(alias.clone(), repo.clone()) {
        Some(known) if known == repo => return Ok(RepoAlias { alias, repo }),
        Some(known) => {
            let detail = format!("`{alias}` is already an alias of `{known}`");
            let hint = "remove that alias first, with `rookery admin repo-aliases remove`";
            return Err(Code::Conflict.because(detail, hint).into());
        }
        None => check(&targets, &alias)?,
    }
    sqlx::query!("insert into repo_aliases (alias, repo) values ($1, $2)", alias, repo)
        .execute(tx.conn())
        .await?;
    let added = RepoAlias { alias, repo };
    commit(db, tx, admin, Action::AddRepoAlias, &added).await?;
    Ok(added)
}

/// Returns the alias that it removed.
pub async fn remove(db: &Db, admin: &Admin, alias: &str) -> Result<RepoAlias> {
    let mut tx = begin_change(db, admin).await?;
    let alias = full_name(&mut tx, admin, alias).await?;
    let removed = sqlx::query_as!(
        RepoAlias,
        "delete from repo_aliases where org_id = current_org() and alias = $1 returning alias, repo",
        alias,
    );
    let missing = || Code::NotFound.because(format!("`{alias}` is no alias"), LIST_HINT);
    let removed = removed.fetch_optional(tx.conn()).await?.ok_or_else(missing)?;
    commit(db, tx, admin, Action::RemoveRepoAlias, &removed).await?;
    Ok(removed)
}

/// The worker's lock keeps two changes from forming a circle, and a step from missing this one.
async fn begin_change(db: &Db, Admin(admin): &Admin) -> Result<TenantTx> {
    let mut tx = db.begin(admin.org).await?;
    queue::pause_worker(&mut tx).await?;
    Ok(tx)
}

async fn commit(
    db: &Db,
    mut tx: TenantTx,
    Admin(admin): &Admin,
    action: Action,
    RepoAlias { alias, repo }: &RepoAlias,
) -> Result<()> {
    queue::add_name(&mut tx, alias).await?;
    action.by(admin).about(format!("{alias} for {repo}")).commit(tx).await?;
    queue::wait_briefly(db, admin.org).await;
    Ok(())
}

/// Checks all aliases, now that `added` is among them.
fn check(targets: &HashMap<String, String>, added: &str) -> Result<()> {
    let chain = |start: &str| std::iter::successors(targets.get(start), |name| targets.get(*name));
    let refusal = if chain(added).take(MAX_CHAIN).any(|name| name == added) {
        let detail = format!("that would make `{added}` an alias of itself");
        Code::BadRequest.because(detail, LIST_HINT)
    } else if targets.keys().any(|alias| chain(alias.as_str()).nth(MAX_CHAIN / 2).is_some()) {
        let detail = format!("that would make a chain of more than {} aliases", MAX_CHAIN / 2);
        Code::TooLarge.because(detail, "make it an alias of the name at the end of the chain")
    } else if targets.len() > MAX_ALIASES {
        let detail = format!("an organization can have at most {MAX_ALIASES} aliases");
        Code::TooLarge.because(detail, "remove one that is no longer needed")
    } else {
        return Ok(());
    };
    Err(refusal.into())
}

/// A name without its host must be the end of exactly one name that the admin can see.
async fn full_name(tx: &mut TenantTx, Admin(admin): &Admin, given: &str) -> Result<String> {
    let given = given.trim();
    let refuse = |why: &str| {
        Err(Code::BadRequest.because(format!("`{}` {why}", one_line(given, 200)), NAME_HINT).into())
    };
    if given.len() > MAX_NAME_BYTES || given.contains(|c: char| c.is_control() || "*?".contains(c))
    {
        return refuse("is not the name of one repository");
    }
    let folder = given.trim_end_matches(['/', '\\']);
    if directories::is_absolute(folder) {
        return Ok(folder.into());
    }
    let name = repo::identity(given)
        .unwrap_or_else(|| given.trim_matches('/').trim_end_matches(".git").to_lowercase());
    let is_bad_part = |part: &str| matches!(part, "" | "." | "..") || part.contains([' ', ':']);
    if name.split('/').any(is_bad_part) {
        return refuse("is not the name of a repository");
    }
    let has_host = given.contains(':')
        || name
            .split_once('/')
            .is_some_and(|(host, path)| host.contains('.') || path.contains('/'));
    if has_host {
        return Ok(name);
    }
    let known = sqlx::query_scalar!(
        r#"select name as "name!" from (
               select repo as name from sessions s
               where org_id = current_org() and '/' || repo ilike $1
               and (s.visibility = 'organization' or may_see($2, s.visibility, s.trust_group, s.teams))
               union
               select unnest(array[alias, repo]) from repo_aliases where org_id = current_org()
           ) names
           where '/' || name ilike $1 order by name limit 3"#,
        repo_pattern(&name),
        admin.viewer.group.0,
    );
    match known.fetch_all(tx.conn()).await?.as_slice() {
        [only] => Ok(only.clone()),
        [] => refuse("is not a repository that is known here"),
        several => refuse(&format!("could be {}", one_line(&several.join(" or "), 400))),
    }
}
