//! Refuses a filter that names nothing known, which would otherwise pass for an empty answer.
//!
//! Only the sessions that the caller may see make a name known, or are suggested. The exception is
//! that a person is known without any, since every member can learn who else is one.

use jiff::Timestamp;
use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_db::{TenantTx, without_nul};
use rookery_protocol::query::Filters;
use rookery_protocol::text::one_line;
use rookery_protocol::{Code, repo, suggest};

use crate::bitmaps::SessionBitmaps;
use crate::filters::email_pattern;
use crate::visible::select_visible;

/// Suggestions come from this many of the latest sessions.
const SUGGESTING_SESSIONS: usize = 5_000;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Repo,
    Branch,
    User,
    Device,
    Tool,
}

/// Call it once the query has run. An answer with results proves that each filter with a single
/// value names something, so the usual query needs no further look-up.
pub async fn check(
    bitmaps: &SessionBitmaps,
    tx: &mut TenantTx,
    caller: &Caller,
    filters: &Filters,
    has_results: bool,
) -> Result<()> {
    for (field, value) in doubtful(filters, has_results) {
        if !field.is_known(bitmaps, tx, caller, value).await? {
            let known = field.latest_names(bitmaps, tx, caller).await?;
            let as_named = repo::identity(value).filter(|_| field == Field::Repo);
            let hint = suggest::hint(as_named.as_deref().unwrap_or(value), &known);
            return Err(Code::NotFound.because(field.describe_unknown(value), hint).into());
        }
    }
    Ok(())
}

/// Whether [`check`] has anything to look up, and so needs a transaction.
pub fn needs_check(filters: &Filters, has_results: bool) -> bool {
    doubtful(filters, has_results).next().is_some()
}

fn doubtful(filters: &Filters, has_results: bool) -> impl Iterator<Item = (Field, &str)> {
    let lists = [
        (Field::Repo, &filters.repo),
        (Field::Branch, &filters.branch),
        (Field::User, &filters.user),
        (Field::Device, &filters.device),
        (Field::Tool, &filters.tool),
    ];
    let mut doubtful = Vec::new();
    for (field, values) in lists {
        if !has_results || values.len() > 1 {
            doubtful.extend(values.iter().map(|value| (field, value.trim())));
        }
    }
    doubtful.into_iter()
}

impl Field {
    async fn is_known(
        self,
        bitmaps: &SessionBitmaps,
        tx: &mut TenantTx,
        caller: &Caller,
        value: &str,
    ) -> Result<bool> {
        let values = vec![value.to_owned()];
        let alone = match self {
            Self::User => return is_person(tx, value).await,
            Self::Repo => Filters { repo: values, ..Filters::default() },
            Self::Branch => Filters { branch: values, ..Filters::default() },
            Self::Device => Filters { device: values, ..Filters::default() },
            Self::Tool => Filters { tool: values, ..Filters::default() },
        };
        let mut selection = bitmaps.select(tx, caller, &alone).await?;
        selection.filter_by_messages(&alone);
        Ok(!selection.sessions.is_empty())
    }

    async fn latest_names(
        self,
        bitmaps: &SessionBitmaps,
        tx: &mut TenantTx,
        caller: &Caller,
    ) -> Result<Vec<String>> {
        let names = match self {
            Self::Repo => "array[coalesce(s.repo, s.cwd)]",
            Self::Branch => "s.branches",
            Self::User => "array(select email from users where id = s.owner_id)",
            Self::Device => "array(select name from devices where id = s.device_id)",
            Self::Tool => "s.tools",
        };
        let select = format!("select distinct name from (select {names} as names from sessions s");
        let mut sql = select_visible(&select, caller);
        let always = Timestamp::MIN..Timestamp::MAX;
        let latest = bitmaps.visible(tx, caller).await?.latest(&always, None, SUGGESTING_SESSIONS);
        let latest = Vec::from_iter(latest.into_iter().map(|(_, session)| session));
        sql.push("and s.id = any(").push_bind(latest).push(")");
        sql.push(") latest, unnest(latest.names) name where name is not null");
        Ok(sql.build_query_scalar().fetch_all(tx.conn()).await?)
    }

    fn describe_unknown(self, value: &str) -> String {
        let value = one_line(value, 200);
        let relation = match self {
            Self::User => return format!("no person here is called `{value}`"),
            Self::Repo => "is in the repository",
            Self::Branch => "is on the branch",
            Self::Device => "is from the device",
            Self::Tool => "has called the tool",
        };
        format!("no session that you can see {relation} `{value}`")
    }
}

async fn is_person(tx: &mut TenantTx, given: &str) -> Result<bool> {
    if given.eq_ignore_ascii_case("me") {
        return Ok(true);
    }
    let query = sqlx::query_scalar!(
        r#"select exists (select from users where org_id = current_org() and email like $1) as "exists!""#,
        email_pattern(&without_nul(given)),
    );
    Ok(query.fetch_one(tx.conn()).await?)
}
