//! Sums replies from the daily sums in memory. Only a session that was running at the very start or
//! end of the period has its replies read.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rookery_common::error::Result;
use rookery_common::ids::{SessionId, UserId};
use rookery_db::{TenantTx, Time, without_nul};
use rookery_index::SessionSet;
use rookery_protocol::usage::Dimension;
use rookery_sessions::cache::OrgCache;
use rookery_sessions::filters::Period;
use wildmatch::WildMatch;

use super::running::{self, Counts, DailySum, DailySums, Group, RunningTotal};
use super::sums::{self, ModelSum, Selection};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// What one sum of the answer stands for. A field that was not asked for is `None`.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    group: Group,
    owner: Option<UserId>,
    repo: Option<Arc<str>>,
    branch: Option<Arc<str>>,
    session: Option<SessionId>,
}

struct Adder<'a> {
    selection: &'a Selection<'a>,
    period: Range<Timestamp>,
    models: Vec<WildMatch>,
    branches: Vec<WildMatch>,
    sums: HashMap<Key, Counts>,
}

/// The selection must name no repository, and no price may change inside a band of prompt lengths.
pub async fn add_up(
    tx: &mut TenantTx,
    cache: &OrgCache<DailySums>,
    sessions: &SessionSet,
    selection: &Selection<'_>,
) -> Result<Vec<ModelSum>> {
    let globs = |given: &[String], compile: fn(&str) -> WildMatch| {
        given.iter().map(|glob| compile(&without_nul(glob.trim()))).collect()
    };
    let mut adder = Adder {
        selection,
        period: selection.period.map_or(Timestamp::MIN..Timestamp::MAX, Period::range),
        models: globs(selection.models, WildMatch::new_case_insensitive),
        branches: globs(selection.branches, WildMatch::new),
        sums: HashMap::new(),
    };
    let undecided = cache.read(|daily| {
        adder.add_whole_days(daily, &daily.shared, sessions);
        adder.add_whole_days(daily, &daily.restricted, sessions);
        adder.add_partial_days(daily, sessions)
    });
    let mut found = adder.finish(tx).await?;
    for (period, sessions) in undecided {
        let of_day = Selection { period: Some(&period), ..selection.clone() };
        found.extend(sums::from_database(tx, sessions, &of_day).await?);
    }
    Ok(found)
}

impl Adder<'_> {
    fn is_unbounded(&self) -> bool {
        self.period == (Timestamp::MIN..Timestamp::MAX)
    }

    fn is_whole(&self, day: Option<Timestamp>) -> bool {
        let is_inside = |day| day >= self.period.start && end_of(day) <= self.period.end;
        day.map_or(self.is_unbounded(), is_inside)
    }

    /// Where most of a running total's sessions are wanted, the rest are taken away from it.
    fn add_whole_days(&mut self, daily: &DailySums, total: &RunningTotal, wanted: &SessionSet) {
        let Selection { by, no_subagents, .. } = self.selection;
        let is_kept = |by| matches!(by, &Dimension::Model | &Dimension::Day | &Dimension::Harness);
        let mut sessions = &total.sessions & wanted;
        let mut sign = 1;
        if by.iter().all(is_kept)
            && self.branches.is_empty()
            && !no_subagents
            && 2 * sessions.len() > total.sessions.len()
        {
            for (group, counts) in &total.groups {
                if self.is_whole(group.day) {
                    self.add(group, None, counts, 1);
                }
            }
            sessions = &total.sessions - wanted;
            sign = -1;
        }
        if !self.is_unbounded() {
            let mut active = SessionSet::default();
            let days = daily.by_day.iter().filter(|(day, _)| self.is_whole(Some(**day)));
            days.for_each(|(_, of_day)| active |= &(of_day & &sessions));
            sessions = active;
        }
        for session in sessions.iter() {
            for sum in daily.of(session) {
                if self.is_whole(sum.group.day) {
                    self.add(&sum.group, Some((session, sum)), &sum.counts, sign);
                }
            }
        }
    }

    /// Returns, for each day that the period cuts, the sessions that have replies on both sides.
    fn add_partial_days(
        &mut self,
        daily: &DailySums,
        wanted: &SessionSet,
    ) -> Vec<(Period, Vec<SessionId>)> {
        let mut undecided = Vec::new();
        for (&day, of_day) in &daily.by_day {
            let part = day.max(self.period.start)..end_of(day).min(self.period.end);
            if part.is_empty() || self.is_whole(Some(day)) {
                continue;
            }
            let is_inside = |sum: &DailySum| {
                let times = sum.times.as_ref()?;
                let is_outside = *times.end() < part.start || *times.start() >= part.end;
                let is_inside = part.contains(times.start()) && part.contains(times.end());
                (is_inside || is_outside).then_some(is_inside)
            };
            let mut sessions = Vec::new();
            for session in (of_day & wanted).iter() {
                let sums = daily.of(session).iter().filter(|sum| sum.group.day == Some(day));
                if sums.clone().any(|sum| is_inside(sum).is_none()) {
                    sessions.push(session);
                    continue;
                }
                for sum in sums.filter(|sum| is_inside(sum) == Some(true)) {
                    self.add(&sum.group, Some((session, sum)), &sum.counts, 1);
                }
            }
            undecided.push((Period { since: Some(part.start), until: Some(part.end) }, sessions));
        }
        undecided
    }

    fn add(
        &mut self,
        group: &Group,
        source: Option<(SessionId, &DailySum)>,
        counts: &Counts,
        sign: i64,
    ) {
        let passes = |globs: &[WildMatch], name: &Option<Arc<str>>| {
            let matches = |name| globs.iter().any(|glob| glob.matches(name));
            globs.is_empty() || name.as_deref().is_some_and(matches)
        };
        let is_left_out = |(_, sum): (_, &DailySum)| {
            sum.is_relayed && self.selection.no_subagents || !passes(&self.branches, &sum.branch)
        };
        if !passes(&self.models, &group.model) || source.is_some_and(is_left_out) {
            return;
        }
        let is_asked = |dimension| self.selection.by.contains(&dimension);
        let asked = |dimension| source.filter(|_| is_asked(dimension));
        let key = Key {
            group: Group {
                day: group.day.filter(|_| is_asked(Dimension::Day)),
                harness: group.harness.filter(|_| is_asked(Dimension::Harness)),
                ..group.clone()
            },
            owner: asked(Dimension::Person).map(|(_, sum)| sum.owner),
            repo: asked(Dimension::Repo).and_then(|(_, sum)| sum.repo.clone()),
            branch: asked(Dimension::Branch).and_then(|(_, sum)| sum.branch.clone()),
            session: asked(Dimension::Session).map(|(session, _)| session),
        };
        running::add(self.sums.entry(key).or_default(), counts, sign);
    }

    async fn finish(self, tx: &mut TenantTx) -> Result<Vec<ModelSum>> {
        let mut emails = HashMap::new();
        if self.selection.by.contains(&Dimension::Person) {
            let query = sqlx::query!("select id, email from users where org_id = current_org()");
            emails.extend(
                query.fetch_all(tx.conn()).await?.into_iter().map(|row| (row.id, row.email)),
            );
        }
        let text = |name: Option<Arc<str>>| name.as_deref().map(str::to_owned);
        let sums = self.sums.into_iter().filter(|(_, counts)| counts[0] != 0);
        let sums =
            sums.map(|(key, [replies, input, output, cache_read, cache_write, cache_write_1h])| {
                ModelSum {
                    person: key.owner.and_then(|owner| emails.get(&owner).cloned()),
                    repo: text(key.repo),
                    harness: key.group.harness.map(|agent| agent.as_str().into()),
                    branch: text(key.branch),
                    session: key.session,
                    day: key.group.day.map(Time),
                    model: text(key.group.model),
                    service_tier: key.group.service_tier,
                    prompt_tokens: key.group.prompt_tokens,
                    replies,
                    input,
                    output,
                    cache_read,
                    cache_write,
                    cache_write_1h,
                }
            });
        Ok(sums.collect())
    }
}

fn end_of(day: Timestamp) -> Timestamp {
    day.saturating_add(DAY).unwrap_or(Timestamp::MAX)
}
