//! Sums the tokens of replies. The replies in each sum all have the same prices.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time, without_nul};
use rookery_history::replies::PROMPT_BANDS;
use rookery_index::SessionSet;
use rookery_protocol::Code;
use rookery_protocol::query::Filters;
use rookery_protocol::usage::{Dimension, ServiceTier, UsageRequest};
use rookery_sessions::bitmaps;
use rookery_sessions::cache::OrgCache;
use rookery_sessions::filters::{MAX_VALUES, Period, like};
use rookery_sessions::repos::RepoFilter;
use rookery_sessions::visible::Sql;

use super::from_memory;
use super::running::DailySums;

const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;

/// A reply in a folder outside any repository counts for its session's repository.
const REPO: &str = "coalesce(p.repo, s.repo, s.cwd)";
/// Some harnesses name only the branch of the whole session.
const BRANCH: &str =
    "nullif(coalesce(r.branch, case when cardinality(s.branches) = 1 then s.branches[1] end), '')";

/// A column that was not asked for is null.
#[derive(sqlx::FromRow)]
pub struct ModelSum {
    pub person: Option<String>,
    pub repo: Option<String>,
    pub harness: Option<String>,
    pub branch: Option<String>,
    pub session: Option<SessionId>,
    pub day: Option<Time>,
    pub model: Option<String>,
    pub service_tier: ServiceTier,
    /// The longest prompt. No price changes between this length and the shortest.
    pub prompt_tokens: i64,
    pub replies: i64,
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
    pub cache_write_1h: i64,
}

/// Which replies of some sessions to sum, and which to keep apart.
#[derive(Clone, Default)]
pub struct Selection<'a> {
    pub by: &'a [Dimension],
    pub period: Option<&'a Period>,
    pub models: &'a [String],
    pub branches: &'a [String],
    pub repos: RepoFilter,
    pub no_subagents: bool,
    /// The lengths of prompt past which a price changes.
    pub thresholds: &'a [i64],
}

impl Selection<'_> {
    /// Whether daily sums keep apart all the replies that have different prices.
    fn has_whole_bands(&self) -> bool {
        self.thresholds.iter().all(|length| PROMPT_BANDS.contains(length))
    }
}

pub struct VisibleSums {
    pub sums: Vec<ModelSum>,
    /// Whether any filter but the period applied.
    pub is_narrowed: bool,
}

/// Sums those of the caller's visible sessions that pass the filters.
pub async fn visible(
    tx: &mut TenantTx,
    daily: &OrgCache<DailySums>,
    mut selected: bitmaps::Selection,
    caller: &Caller,
    request: &UsageRequest,
    period: &Period,
    thresholds: &[i64],
) -> Result<VisibleSums> {
    let by = &super::distinct_dimensions(&request.by);
    let UsageRequest { model: models, filters, .. } = request;
    let branches = &filters.branch;
    if models.len().max(branches.len()) > MAX_VALUES {
        let hint = format!("give at most {MAX_VALUES}, or use a glob");
        return Err(Code::TooLarge.because("too many models or branches are named", hint).into());
    }
    // A session lists only its first branches, so the replies alone decide.
    let of_sessions = Filters { branch: Vec::new(), ..filters.clone() };
    selected.filter(tx, caller, &of_sessions).await?;
    selected.filter_by_messages(filters);
    let is_narrowed = selected.is_narrowed || !(models.is_empty() && branches.is_empty());
    let selection = Selection {
        by,
        period: Some(period),
        models,
        branches,
        repos: RepoFilter::resolve(tx, caller, &filters.repo).await?,
        no_subagents: filters.no_subagents,
        thresholds,
    };
    Ok(VisibleSums { sums: add_up(tx, daily, &selected.sessions, &selection).await?, is_narrowed })
}

/// Sums the sessions that the caller may not see. Hidden and erased ones count for nobody.
pub async fn private(
    tx: &mut TenantTx,
    daily: &OrgCache<DailySums>,
    visible: &SessionSet,
    period: &Period,
    thresholds: &[i64],
) -> Result<Vec<ModelSum>> {
    let sessions = daily.read(|daily| &daily.restricted.sessions - visible);
    let selection = Selection { period: Some(period), thresholds, ..Selection::default() };
    add_up(tx, daily, &sessions, &selection).await
}

pub async fn of_session(
    tx: &mut TenantTx,
    session: SessionId,
    thresholds: &[i64],
) -> Result<Vec<ModelSum>> {
    let selection = Selection { no_subagents: true, thresholds, ..Selection::default() };
    from_database(tx, vec![session], &selection).await
}

async fn add_up(
    tx: &mut TenantTx,
    daily: &OrgCache<DailySums>,
    sessions: &SessionSet,
    selection: &Selection<'_>,
) -> Result<Vec<ModelSum>> {
    if selection.repos.is_empty() && selection.has_whole_bands() {
        return from_memory::add_up(tx, daily, sessions, selection).await;
    }
    from_database(tx, sessions.iter().collect(), selection).await
}

pub async fn from_database(
    tx: &mut TenantTx,
    sessions: Vec<SessionId>,
    selection: &Selection<'_>,
) -> Result<Vec<ModelSum>> {
    if sessions.is_empty() {
        return Ok(Vec::new());
    }
    let by = selection.by;
    let column = |dimension, asked, unasked| if by.contains(&dimension) { asked } else { unasked };
    let email = "(select email from users where id = s.owner_id)";
    let person = column(Dimension::Person, email, "null::text");
    let repo = column(Dimension::Repo, REPO, "null::text");
    let harness = column(Dimension::Harness, "s.agent", "null::text");
    let branch = column(Dimension::Branch, BRANCH, "null::text");
    let session = column(Dimension::Session, "s.id", "null::bigint");
    let mut sql = Sql::new(format!(
        "select {person} as person, {repo} as repo, {harness} as harness, {branch} as branch,
             {session} as session, r.day, r.model, r.service_tier, max(r.prompt_tokens) as prompt_tokens,
             sum(r.replies)::int8 as replies, sum(r.input)::int8 as input, sum(r.output)::int8 as output,
             sum(r.cache_read)::int8 as cache_read, sum(r.cache_write)::int8 as cache_write,
             sum(r.cache_write_1h)::int8 as cache_write_1h
         from sessions s cross join lateral ("
    ));
    push_sums_of_session(&mut sql, selection);
    // PostgreSQL drops this join when nothing uses it.
    sql.push(") r left join places p on p.session_id = s.id and p.directory = r.directory and not p.is_named");
    sql.push(" where s.id = any(").push_bind(sessions).push(")");
    let patterns = |globs: &[String]| -> Vec<String> {
        globs.iter().map(|glob| like(&without_nul(glob.trim()))).collect()
    };
    if !selection.models.is_empty() {
        sql.push(" and r.model ilike any(").push_bind(patterns(selection.models)).push(")");
    }
    if !selection.branches.is_empty() {
        sql.push(format_args!(" and {BRANCH} like any("));
        sql.push_bind(patterns(selection.branches)).push(")");
    }
    selection.repos.push_name(&mut sql, REPO, "coalesce(r.directory, s.cwd)");
    sql.push(" group by 1, 2, 3, 4, 5, 6, 7, 8, r.band");
    Ok(sql.build_query_as().fetch_all(tx.conn()).await?)
}

/// Replies are summed within each session first, which is by index and leaves few rows to join.
fn push_sums_of_session(sql: &mut Sql, selection: &Selection) {
    let since = selection.period.and_then(|period| period.since);
    let until = selection.period.and_then(|period| period.until);
    let is_whole_days =
        since.into_iter().chain(until).all(|time| time.as_nanosecond() % NANOSECONDS_A_DAY == 0);
    let (count, rows) = if is_whole_days && selection.has_whole_bands() {
        ("sum(replies)", "daily_replies d where")
    } else {
        ("count(*)", "replies d where not copied and")
    };
    // Unlike `date_trunc`, `date_bin` does not depend on the connection's time zone.
    let day = match selection.by.contains(&Dimension::Day) {
        true => "date_bin('1 day', replied_at, 'epoch')",
        false => "null::timestamptz",
    };
    sql.push("select width_bucket(prompt_tokens - 1, ").push_bind(selection.thresholds);
    sql.push(format_args!(
        r#") as band, {day} as day, model collate "C" as model, service_tier collate "C" as service_tier,
             branch collate "C" as branch, directory, {count} as replies, max(prompt_tokens) as prompt_tokens,
             sum(input_tokens) as input, sum(output_tokens) as output, sum(cache_read_tokens) as cache_read,
             sum(cache_write_tokens) as cache_write, sum(cache_write_1h_tokens) as cache_write_1h
         from {rows} session_id = s.id and (subagent is null"#
    ));
    if !selection.no_subagents {
        // What a parent repeats of a subagent counts only for want of the subagent's own replies.
        sql.push(
            r#" or not exists (
                select from sessions own
                where own.native_id = d.subagent collate "C" and own.owner_id = s.owner_id and own.agent = s.agent
                and (own.input_tokens + own.output_tokens > 0 or own.erased_at is not null)
            )"#,
        );
    }
    sql.push(")");
    if let Some(since) = since {
        sql.push(" and replied_at >= ").push_bind(Time(since));
    }
    if let Some(until) = until {
        sql.push(" and replied_at < ").push_bind(Time(until));
    }
    sql.push(" group by 1, 2, 3, 4, 5, 6");
}
