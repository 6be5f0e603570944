//! Sums the tokens of replies in SQL. Each sum is for one model, so that it can be priced.

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time, without_nul};
use rookery_protocol::Code;
use rookery_protocol::usage::{Dimension, UsageRequest};
use rookery_sessions::filters::{
    MAX_VALUES, Period, like, push_message_filters, push_session_filters,
};
use rookery_sessions::visible::{Sql, select_visible};

const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;

/// A column that was not asked for is null.
#[derive(sqlx::FromRow)]
pub struct ModelSum {
    person: Option<String>,
    repo: Option<String>,
    harness: Option<String>,
    day: Option<Time>,
    pub model: Option<String>,
    pub replies: i64,
    pub input: i64,
    pub output: i64,
    pub cache_read: i64,
    pub cache_write: i64,
}

impl ModelSum {
    pub fn value(&self, dimension: Dimension) -> Option<String> {
        match dimension {
            Dimension::Person => self.person.clone(),
            Dimension::Repo => self.repo.clone(),
            Dimension::Harness => self.harness.clone(),
            Dimension::Model => self.model.clone(),
            Dimension::Day => self.day.map(|day| day.0.strftime("%F").to_string()),
        }
    }
}

pub struct VisibleSums {
    pub sums: Vec<ModelSum>,
    /// Whether any filter but the period applied.
    pub is_narrowed: bool,
}

/// Sums the sessions that the caller may see and that pass the filters.
pub async fn visible(
    tx: &mut TenantTx,
    caller: &Caller,
    request: &UsageRequest,
    by: &[Dimension],
    period: &Period,
) -> Result<VisibleSums> {
    if request.model.len() > MAX_VALUES {
        let hint = format!("give at most {MAX_VALUES}, or use a glob");
        return Err(Code::TooLarge.because("too many models are named", hint).into());
    }
    let mut sql = select_visible("select s.id from sessions s", caller);
    let is_narrowed = push_session_filters(&mut sql, tx, caller, &request.filters).await?
        | push_message_filters(&mut sql, &request.filters)
        | !request.model.is_empty();
    let sessions = sql.build_query_scalar().fetch_all(tx.conn()).await?;
    Ok(VisibleSums { sums: add_up(tx, sessions, by, period, &request.model).await?, is_narrowed })
}

/// Sums the sessions that the caller may not see. Hidden and erased ones count for nobody.
pub async fn private(tx: &mut TenantTx, caller: &Caller, period: &Period) -> Result<Vec<ModelSum>> {
    let sessions = sqlx::query_scalar!(
        "select id from sessions
         where org_id = current_org() and visibility <> 'organization' and visibility <> 'hidden'
           and not may_see($1, visibility, trust_group, teams)",
        caller.viewer.group.0,
    )
    .fetch_all(tx.conn())
    .await?;
    add_up(tx, sessions, &[], period, &[]).await
}

pub async fn of_session(tx: &mut TenantTx, session: SessionId) -> Result<Vec<ModelSum>> {
    add_up(tx, vec![session], &[], &Period { since: None, until: None }, &[]).await
}

/// Replies are summed within each session first, which is by index and leaves few rows to join.
async fn add_up(
    tx: &mut TenantTx,
    sessions: Vec<SessionId>,
    by: &[Dimension],
    period: &Period,
    models: &[String],
) -> Result<Vec<ModelSum>> {
    if sessions.is_empty() {
        return Ok(Vec::new());
    }
    let column = |dimension, asked, unasked| if by.contains(&dimension) { asked } else { unasked };
    let email = "(select email from users where id = s.owner_id)";
    let person = column(Dimension::Person, email, "null::text");
    let repo = column(Dimension::Repo, "coalesce(s.repo, s.cwd)", "null::text");
    let harness = column(Dimension::Harness, "s.agent", "null::text");
    // Unlike `date_trunc`, `date_bin` does not depend on the connection's time zone.
    let day = column(Dimension::Day, "date_bin('1 day', replied_at, 'epoch')", "null::timestamptz");
    let is_whole_days = period
        .since
        .into_iter()
        .chain(period.until)
        .all(|time| time.as_nanosecond() % NANOSECONDS_A_DAY == 0);
    let (count, rows) = if is_whole_days {
        ("sum(replies)", "daily_replies where")
    } else {
        ("count(*)", "replies where not copied and")
    };
    let mut sql = Sql::new(format!(
        "select {person} as person, {repo} as repo, {harness} as harness, r.day, r.model,
             sum(r.replies)::int8 as replies, sum(r.input)::int8 as input, sum(r.output)::int8 as output,
             sum(r.cache_read)::int8 as cache_read, sum(r.cache_write)::int8 as cache_write
         from sessions s cross join lateral (
             select {day} as day, model collate \"C\" as model, {count} as replies,
                 sum(input_tokens) as input, sum(output_tokens) as output,
                 sum(cache_read_tokens) as cache_read, sum(cache_write_tokens) as cache_write
             from {rows} session_id = s.id"
    ));
    if let Some(since) = period.since {
        sql.push(" and replied_at >= ").push_bind(Time(since));
    }
    if let Some(until) = period.until {
        sql.push(" and replied_at < ").push_bind(Time(until));
    }
    sql.push(" group by 1, 2) r where s.id = any(").push_bind(sessions).push(")");
    if !models.is_empty() {
        let patterns: Vec<String> =
            models.iter().map(|model| like(&without_nul(model.trim()))).collect();
        sql.push(" and r.model ilike any(").push_bind(patterns).push(")");
    }
    sql.push(" group by 1, 2, 3, 4, 5");
    Ok(sql.build_query_as().fetch_all(tx.conn()).await?)
}
