//! Turns a query's filters into SQL conditions on the sessions `s`.

use jiff::Timestamp;
use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::times;
use rookery_db::{TenantTx, without_nul};
use rookery_protocol::query::Filters;
use rookery_protocol::{Code, Problem, repo};

use crate::names;
use crate::repos::RepoFilter;
use crate::visible::Sql;

pub const MAX_VALUES: usize = 100;

pub struct Period {
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Period {
    pub fn of(filters: &Filters) -> Result<Self, Problem> {
        let now = Timestamp::now();
        Ok(Self {
            since: times::parse("since", filters.since.as_deref(), now)?,
            until: times::parse("until", filters.until.as_deref(), now)?,
        })
    }
}

/// Adds the filters that concern whole sessions. Returns whether there were any.
pub async fn push_session_filters(
    sql: &mut Sql,
    tx: &mut TenantTx,
    caller: &Caller,
    filters: &Filters,
) -> Result<bool> {
    let Filters { agent, repo, branch, user, device, session, tool, no_subagents, live, .. } =
        filters;
    if [repo, branch, user, device, session, tool].iter().any(|values| values.len() > MAX_VALUES) {
        let hint = format!("give each filter at most {MAX_VALUES} values");
        return Err(Code::TooLarge.because("a filter has too many values", hint).into());
    }
    if !agent.is_empty() {
        sql.push(" and s.agent = any(").push_bind(agent);
        sql.push(")");
    }
    RepoFilter::resolve(tx, caller, repo).await?.push_sessions(sql);
    any_of(sql, branch, |sql, branch| {
        sql.push("exists (select from unnest(s.branches) b where b like ")
            .push_bind(like(branch))
            .push(")");
    });
    any_of(sql, user, |sql, user| {
        if user.eq_ignore_ascii_case("me") {
            sql.push("s.owner_id = ").push_bind(caller.user);
        } else {
            sql.push("s.owner_id in (select id from users where email like ")
                .push_bind(email_pattern(user))
                .push(")");
        }
    });
    any_of(sql, device, |sql, device| {
        sql.push(
            "s.id in (select f.session_id from devices d join sources f on f.device_id = d.id",
        );
        sql.push(" where d.name ilike ").push_bind(like(device));
        sql.push(" union select session_id from presences p join devices d on d.id = p.device_id");
        sql.push(" where d.name ilike ").push_bind(like(device)).push(")");
    });
    if !session.is_empty() {
        let mut named = Vec::new();
        for name in session {
            named.push(names::resolve(tx, caller, name).await?);
        }
        sql.push(" and s.id = any((select session_tree(").push_bind(named).push("))::bigint[])");
    }
    if *live {
        sql.push(" and s.id in (select session_id from presences where org_id = current_org()");
        sql.push(" and presence <> 'ended' and expires_at > now())");
    }
    if *no_subagents {
        sql.push(" and s.parent_native_id is null");
    }
    let lists = [repo, branch, user, device, session];
    Ok(*no_subagents || *live || !agent.is_empty() || lists.iter().any(|values| !values.is_empty()))
}

/// Keeps the sessions that have a message of the kinds and tools asked for. Returns whether any were.
pub fn push_message_filters(sql: &mut Sql, filters: &Filters) -> bool {
    if !filters.kind.is_empty() {
        sql.push(" and s.kinds && ").push_bind(&filters.kind);
    }
    if !filters.tool.is_empty() {
        let tools: Vec<String> =
            filters.tool.iter().map(|tool| without_nul(tool).to_lowercase()).collect();
        sql.push(" and s.tools && ").push_bind(tools);
    }
    !filters.kind.is_empty() || !filters.tool.is_empty()
}

/// A `like` pattern for an e-mail address, from all of it or its part before the `@`.
pub(crate) fn email_pattern(given: &str) -> String {
    like(&given.to_lowercase()) + if given.contains('@') { "" } else { "@%" }
}

fn any_of(sql: &mut Sql, values: &[String], push_condition: impl Fn(&mut Sql, &str)) {
    if values.is_empty() {
        return;
    }
    sql.push(" and (false");
    for value in values {
        sql.push(" or ");
        push_condition(sql, &without_nul(value.trim()));
    }
    sql.push(")");
}

/// A `like` pattern for a repository's name with a slash before it.
pub fn repo_pattern(given: &str) -> String {
    let name = repo::identity(given).unwrap_or_else(|| given.replace('\\', "/"));
    let name = like(name.trim_matches('/'));
    format!("%/{}", name.strip_suffix(".git").unwrap_or(&name))
}

/// A glob as a `like` pattern.
pub fn like(glob: &str) -> String {
    let mut pattern = String::with_capacity(glob.len());
    for character in glob.chars() {
        match character {
            '*' => pattern.push('%'),
            '?' => pattern.push('_'),
            '%' | '_' | '\\' => pattern.extend(['\\', character]),
            _ => pattern.push(character),
        }
    }
    pattern
}
