//! Turns the values of a `repo` filter into a condition on resolved names.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_db::{TenantTx, without_nul};
use rookery_protocol::directories;

use super::folders;
use super::names::{Names, Reader};
use crate::filters::{like, repo_glob};
use crate::visible::Sql;

const MAX_FORMER_NAMES: i64 = 200;

/// A repository matches if any of the three lists does.
#[derive(Clone, Default)]
pub struct RepoFilter {
    /// Globs for a name with a slash before it.
    pub(crate) globs: Vec<String>,
    /// The names that aliases, renames and paths lead to.
    pub(crate) names: Vec<String>,
    /// Globs for a directory with a slash after it.
    pub(crate) folders: Vec<String>,
}

impl RepoFilter {
    /// Each value is a name, the end of one, a glob, a remote's URL or an absolute path.
    pub async fn resolve(tx: &mut TenantTx, caller: &Caller, values: &[String]) -> Result<Self> {
        let mut filter = Self::default();
        let mut names = Names::new(Reader::Caller(caller.viewer.group));
        for value in values {
            let given = without_nul(value.trim());
            if directories::is_absolute(&given) {
                let repos = repos_at(tx, caller, &given).await?;
                if repos.iter().all(|repo| directories::is_absolute(repo)) {
                    let folder = given.replace('\\', "/");
                    filter.folders.push(format!("{}/*", folder.trim_end_matches('/')));
                }
                filter.names.extend(repos);
            } else {
                let glob = repo_glob(&given);
                for former in former_names(tx, caller, &like(&glob)).await? {
                    filter.names.push(names.resolve(tx, &former).await?);
                }
                filter.globs.push(glob);
            }
        }
        Ok(filter)
    }

    pub fn is_empty(&self) -> bool {
        self.globs.is_empty() && self.names.is_empty() && self.folders.is_empty()
    }

    /// Keeps the rows that belong to one of the repositories. The arguments are SQL expressions for
    /// a row's resolved name and for its directory.
    pub fn push_name(&self, sql: &mut Sql, name: &str, directory: &str) {
        if self.is_empty() {
            return;
        }
        sql.push(" and (");
        self.push_is_named(sql, name);
        for path in [name, directory].into_iter().filter(|_| !self.folders.is_empty()) {
            sql.push(" or ");
            self.push_is_in_folder(sql, path);
        }
        sql.push(")");
    }

    fn push_is_named(&self, sql: &mut Sql, name: &str) {
        sql.push(format_args!("({name} = any(")).push_bind(&self.names);
        sql.push(format_args!(r") or '/' || replace({name}, '\', '/') ilike any("));
        sql.push_bind(patterns(&self.globs)).push("))");
    }

    fn push_is_in_folder(&self, sql: &mut Sql, path: &str) {
        sql.push(format_args!(r"replace({path}, '\', '/') || '/' ilike any("));
        sql.push_bind(patterns(&self.folders)).push(")");
    }
}

fn patterns(globs: &[String]) -> Vec<String> {
    globs.iter().map(|glob| like(glob)).collect()
}

/// The repository of the latest session that ran in this folder, or else in the nearest one above.
/// The same path may be another repository on another person's machine, so the caller's own come first.
async fn repos_at(tx: &mut TenantTx, caller: &Caller, path: &str) -> Result<Vec<String>> {
    let slashed = path.replace('\\', "/");
    let parents = folders::self_and_parents(slashed.trim_end_matches('/'));
    let paths: Vec<&str> = parents.map(|parent| &path[..parent.len()]).collect();
    let query = sqlx::query_scalar!(
        r#"select coalesce(p.repo, case when s.cwd = p.directory and s.recorded_repo is null then s.repo end)
               as "repo?"
           from unnest($1::text[]) with ordinality given (directory, depth)
           cross join lateral (
               select * from places where directory = given.directory and not is_named offset 0
           ) p
           cross join lateral (select * from sessions where id = p.session_id offset 0) s
           where (s.visibility = 'organization' or may_see($2, s.visibility, s.trust_group, s.teams))
           and (given.depth = 1 or p.repo is not null and p.repo <> p.directory and s.owner_id = $3)
           order by given.depth, s.owner_id = $3 desc, p.repo is null, s.last_activity_at desc nulls last, s.id
           limit 1"#,
        &paths as _,
        caller.viewer.group.0,
        caller.user.0,
    );
    Ok(query.fetch_optional(tx.conn()).await?.flatten().into_iter().collect())
}

/// The names that match the pattern and lead on to another.
async fn former_names(tx: &mut TenantTx, caller: &Caller, pattern: &str) -> Result<Vec<String>> {
    let query = sqlx::query_scalar!(
        r#"select name as "name!" from (
               select alias as name from repo_aliases where org_id = current_org()
               union
               select former_name from repo_claims
               where org_id = current_org() and former_name is not null
               and (holder is null or may_see($2, 'teams', holder, teams))
           ) names
           where '/' || name ilike $1 order by name limit $3"#,
        pattern,
        caller.viewer.group.0,
        MAX_FORMER_NAMES,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}
