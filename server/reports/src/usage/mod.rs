//! Reports how many tokens sessions used, and estimates what those cost.

mod from_memory;
mod list_prices;
mod price_lookup;
pub mod prices;
mod rates;
mod refresh;
mod render;
mod running;
mod sums;
mod top_sessions;
mod totals;
mod validate;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::civil::Time;
use jiff::tz::TimeZone;
use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::usage::{Amount, Dimension, UsageReport, UsageRequest, UsageRow};
use rookery_sessions::filters::Period;
use rookery_sessions::{known_values, names};

use self::price_lookup::PriceLookup;
pub use self::render::UsageAnswer;
pub use self::running::UsageCache;
use self::sums::ModelSum;
use self::top_sessions::TopSession;
use self::totals::{Totals, round_together};
use crate::Reports;

pub async fn report(
    reports: &Reports,
    asker: &QueryCaller,
    request: &UsageRequest,
) -> Result<UsageReport> {
    let caller = &asker.caller;
    let by = distinct_dimensions(&request.by);
    let period = Period::of(&request.filters)?;
    let mut tx = reports.db.begin(caller.org).await?;
    // Both sums use this one set, so that no session counts twice if its audience changes meanwhile.
    let seen = reports.bitmaps.visible(&mut tx, caller).await?;
    let daily = reports.usage.current(&mut tx).await?;
    let table = prices::read(&mut tx).await?;
    let prices = PriceLookup::new(&table.models);
    let thresholds = prices.thresholds();
    let visible =
        sums::visible(&mut tx, &daily, seen.clone(), caller, request, &period, &thresholds).await?;
    known_values::check(
        &reports.bitmaps,
        &mut tx,
        caller,
        &request.filters,
        !visible.sums.is_empty(),
    )
    .await?;
    let mut private = if visible.is_narrowed || !is_whole_months(&period) {
        None
    } else {
        let sums = sums::private(&mut tx, &daily, &seen.sessions, &period, &thresholds).await?;
        Some(sums.iter().map(|sum| Totals::of(sum, &prices)).sum::<Totals>())
    };
    let sessions: Vec<SessionId> = visible.sums.iter().filter_map(|sum| sum.session).collect();
    let tops = top_sessions::of(&mut tx, caller, &sessions).await?;
    reports.reads.note(caller, Action::Usage, &[]);

    let mut groups: BTreeMap<Vec<Option<String>>, (Totals, Option<&str>)> = BTreeMap::new();
    let mut unpriced_models = BTreeSet::new();
    for sum in &visible.sums {
        let totals = Totals::of(sum, &prices);
        if totals.has_unpriced() {
            unpriced_models.extend(sum.model.clone());
        }
        let top = sum.session.and_then(|session| tops.get(&session));
        let values = by.iter().map(|dimension| value(*dimension, sum, top)).collect();
        let (group, title) = groups.entry(values).or_default();
        *group += totals;
        *title = top.and_then(|top| top.title.as_deref());
    }
    round_together(groups.values_mut().map(|(totals, _)| totals).chain(&mut private));
    let total: Totals = groups.values().map(|(totals, _)| *totals).chain(private).sum();
    let mut groups = Vec::from_iter(groups);
    let day = by.iter().position(|dimension| *dimension == Dimension::Day);
    groups.sort_by_cached_key(|(values, (totals, _))| {
        (day.map(|at| values[at].clone()), Reverse(totals.sort_key()))
    });
    let row = |(values, (totals, title)): (Vec<_>, (Totals, Option<&str>))| UsageRow {
        group: by.iter().copied().zip(values).collect(),
        title: title.map(str::to_owned),
        amount: totals.into(),
    };
    Ok(UsageReport {
        scope: asker.scope,
        since: period.since,
        until: period.until,
        rows: groups.into_iter().map(row).collect(),
        by,
        private: private.map(Into::into),
        total: total.into(),
        unpriced_models: unpriced_models.into_iter().collect(),
        has_unknown_model: visible.sums.iter().any(|sum| sum.model.is_none()),
        prices_as_of: table.as_of,
    })
}

/// Sums what one session used. Like the `tokens` of its digest, this leaves out subagents.
pub async fn of_session(reports: &Reports, asker: &QueryCaller, name: &str) -> Result<Amount> {
    let mut tx = reports.db.begin(asker.caller.org).await?;
    let session = names::resolve(&mut tx, &asker.caller, name).await?;
    reports.reads.note(&asker.caller, Action::Usage, &[session]);
    of_resolved(&mut tx, session).await
}

/// Does the same as [`of_session`], for a session that the caller is known to see.
pub async fn of_resolved(tx: &mut TenantTx, session: SessionId) -> Result<Amount> {
    let table = prices::read(tx).await?;
    let prices = PriceLookup::new(&table.models);
    let sums = sums::of_session(tx, session, &prices.thresholds()).await?;
    Ok(sums.iter().map(|sum| Totals::of(sum, &prices)).sum::<Totals>().into())
}

fn value(dimension: Dimension, sum: &ModelSum, top: Option<&TopSession>) -> Option<String> {
    match dimension {
        Dimension::Person => sum.person.clone(),
        Dimension::Repo => sum.repo.clone(),
        Dimension::Harness => sum.harness.clone(),
        Dimension::Model => sum.model.clone(),
        Dimension::Day => sum.day.map(|day| day.0.strftime("%F").to_string()),
        Dimension::Branch => sum.branch.clone(),
        Dimension::Session => top.map(|top| top.short_id.clone()),
    }
}

fn distinct_dimensions(asked: &[Dimension]) -> Vec<Dimension> {
    let mut seen = BTreeSet::new();
    let by: Vec<Dimension> =
        asked.iter().copied().filter(|dimension| seen.insert(*dimension)).collect();
    if by.is_empty() { vec![Dimension::Model] } else { by }
}

/// Private sessions count only over whole months. With finer bounds, the difference between two
/// reports would reveal the day on which a private session ran.
fn is_whole_months(period: &Period) -> bool {
    let starts_month = |time: Timestamp| {
        let time = time.to_zoned_datetime(TimeZone::UTC);
        time.day() == 1 && time.time() == Time::midnight()
    };
    period.since.into_iter().chain(period.until).all(starts_month)
}
