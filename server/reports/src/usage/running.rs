//! Keeps every session's daily sums in memory, with running totals of them.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, UserId};
use rookery_db::{TenantTx, Time};
use rookery_history::replies::PROMPT_BANDS;
use rookery_index::SessionSet;
use rookery_protocol::Agent;
use rookery_protocol::usage::ServiceTier;
use rookery_sessions::cache::{Derived, SessionCache};

/// The daily sums of every organization on this server.
pub type UsageCache = SessionCache<DailySums>;

/// Replies, input, output, cache read, cache write, and the part of that which is kept for an hour.
pub type Counts = [i64; 6];

/// What running totals keep apart. The replies of one group all have the same prices.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Group {
    pub day: Option<Timestamp>,
    pub harness: Option<Agent>,
    pub model: Option<Arc<str>>,
    pub service_tier: ServiceTier,
    /// The longest prompt that has these prices.
    pub prompt_tokens: i64,
}

pub struct DailySum {
    pub group: Group,
    pub owner: UserId,
    pub repo: Option<Arc<str>>,
    pub branch: Option<Arc<str>>,
    /// It repeats the replies of a subagent that has not been uploaded.
    pub is_relayed: bool,
    /// From the first reply to the last, if that is known.
    pub times: Option<RangeInclusive<Timestamp>>,
    pub counts: Counts,
}

/// Some sessions, and the sum of all their replies.
#[derive(Default)]
pub struct RunningTotal {
    pub sessions: SessionSet,
    pub groups: HashMap<Group, Counts>,
}

#[derive(Default)]
pub struct DailySums {
    /// Hidden and erased sessions are in neither total.
    pub shared: RunningTotal,
    pub restricted: RunningTotal,
    /// The sessions that have a reply on each day.
    pub by_day: BTreeMap<Timestamp, SessionSet>,
    by_session: HashMap<SessionId, Vec<DailySum>>,
    names: HashSet<Arc<str>>,
}

pub struct Row {
    session_id: SessionId,
    is_shared: bool,
    owner_id: UserId,
    agent: Agent,
    day: Option<Time>,
    first_at: Option<Time>,
    last_at: Option<Time>,
    model: Option<String>,
    service_tier: ServiceTier,
    prompt_tokens: i64,
    repo: Option<String>,
    branch: Option<String>,
    is_relayed: bool,
    counts: Vec<i64>,
}

pub fn add(sums: &mut Counts, counts: &Counts, sign: i64) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.wrapping_add(sign * count));
}

impl RunningTotal {
    fn add(&mut self, sum: &DailySum, sign: i64) {
        let counts = self.groups.entry(sum.group.clone()).or_default();
        add(counts, &sum.counts, sign);
        if counts[0] == 0 {
            self.groups.remove(&sum.group);
        }
    }
}

impl Derived for DailySums {
    /// With the parents that repeat these sessions' replies, whose sums change with them.
    type Rows = (Vec<SessionId>, Vec<Row>);

    async fn load(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<Self::Rows> {
        let parents = sqlx::query_scalar!(
            r#"select distinct d.session_id as "id!: SessionId" from sessions s cross join lateral (
                   select session_id from daily_replies
                   where subagent collate "C" = s.native_id and subagent is not null offset 0
               ) d
               where s.id = any($1) and d.session_id <> all($1)"#,
            sessions as _,
        );
        let parents = parents.fetch_all(tx.conn()).await?;
        let rows = sqlx::query_as!(
            Row,
            r#"select s.id as "session_id!", s.visibility = 'organization' as "is_shared!",
                   s.owner_id as "owner_id!", s.agent as "agent!", r.replied_at as day, r.first_at, r.last_at, r.model,
                   r.service_tier as "service_tier!: ServiceTier", r.prompt_tokens as "prompt_tokens!",
                   coalesce(
                       (select repo from places where session_id = s.id and directory = r.directory and not is_named),
                       s.repo, s.cwd) as "repo?",
                   nullif(coalesce(r.branch, case when cardinality(s.branches) = 1 then s.branches[1] end), '')
                       as "branch?",
                   r.subagent is not null as "is_relayed!",
                   array[r.replies, r.input_tokens, r.output_tokens, r.cache_read_tokens, r.cache_write_tokens,
                       r.cache_write_1h_tokens] as "counts!"
               from sessions s cross join lateral (select * from daily_replies where session_id = s.id offset 0) r
               where s.id = any($1) and s.visibility <> 'hidden'
               and (r.subagent is null or not exists (
                   select from sessions own
                   where own.native_id = r.subagent collate "C" and own.owner_id = s.owner_id and own.agent = s.agent
                   and (own.input_tokens + own.output_tokens > 0 or own.erased_at is not null) offset 0
               ))"#,
            [sessions, &parents].concat() as _,
        );
        Ok((parents, rows.fetch_all(tx.conn()).await?))
    }

    fn replace(&mut self, sessions: &[SessionId], (parents, rows): Self::Rows) {
        let old = Vec::from_iter(sessions.iter().chain(&parents).flat_map(|id| self.remove(*id)));
        rows.into_iter().for_each(|row| self.insert(row));
        for DailySum { group, repo, branch, .. } in old {
            for name in [group.model, repo, branch].into_iter().flatten() {
                // The other reference is the set's own.
                if Arc::strong_count(&name) == 2 {
                    self.names.remove(&name);
                }
            }
        }
    }
}

impl DailySums {
    pub fn of(&self, session: SessionId) -> &[DailySum] {
        self.by_session.get(&session).map_or(&[], Vec::as_slice)
    }

    fn remove(&mut self, session: SessionId) -> Vec<DailySum> {
        let sums = self.by_session.remove(&session).unwrap_or_default();
        for total in [&mut self.shared, &mut self.restricted] {
            if total.sessions.remove(session) {
                sums.iter().for_each(|sum| total.add(sum, -1));
            }
        }
        for day in sums.iter().filter_map(|sum| sum.group.day) {
            self.by_day.entry(day).or_default().remove(session);
        }
        sums
    }

    fn insert(&mut self, row: Row) {
        let mut intern = |name: Option<String>| {
            let name = name?;
            let shared = self.names.get(&*name).cloned().unwrap_or_else(|| name.into());
            self.names.insert(shared.clone());
            Some(shared)
        };
        let band = PROMPT_BANDS.iter().find(|longest| **longest >= row.prompt_tokens);
        let sum = DailySum {
            group: Group {
                day: row.day.map(|day| day.0),
                harness: Some(row.agent),
                model: intern(row.model),
                service_tier: row.service_tier,
                prompt_tokens: band.copied().unwrap_or(i64::MAX),
            },
            owner: row.owner_id,
            repo: intern(row.repo),
            branch: intern(row.branch),
            is_relayed: row.is_relayed,
            times: row.first_at.zip(row.last_at).map(|(first, last)| first.0..=last.0),
            counts: row.counts.try_into().unwrap_or_default(),
        };
        let total = if row.is_shared { &mut self.shared } else { &mut self.restricted };
        total.sessions.insert(row.session_id);
        total.add(&sum, 1);
        if let Some(day) = sum.group.day {
            self.by_day.entry(day).or_default().insert(row.session_id);
        }
        self.by_session.entry(row.session_id).or_insert_with(|| Vec::with_capacity(1)).push(sum);
    }
}
