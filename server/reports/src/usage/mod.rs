//! Reports how many tokens sessions used, and estimates what those cost.

mod list_prices;
mod price_lookup;
pub mod prices;
mod render;
mod sums;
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
use rookery_sessions::names;

use self::price_lookup::PriceLookup;
pub use self::render::UsageAnswer;
use self::totals::Totals;
use crate::Reports;

pub async fn report(
    reports: &Reports,
    asker: &QueryCaller,
    request: &UsageRequest,
) -> Result<UsageReport> {
    let caller = &asker.caller;
    let by = distinct_dimensions(&request.by);
    let period = Period::of(&request.filters)?;
    // One snapshot, so that a session whose audience changes meanwhile counts exactly once.
    let mut tx = reports.db.snapshot(caller.org).await?;
    let table = prices::read(&mut tx).await?;
    let prices = PriceLookup::new(&table);
    let visible = sums::visible(&mut tx, caller, request, &by, &period).await?;
    let private = if visible.is_narrowed || !is_whole_months(&period) {
        None
    } else {
        let sums = sums::private(&mut tx, caller, &period).await?;
        Some(sums.iter().map(|sum| Totals::of(sum, &prices)).sum::<Totals>())
    };
    reports.reads.note(caller, Action::Usage, &[]);

    let mut groups: BTreeMap<Vec<Option<String>>, Totals> = BTreeMap::new();
    let mut unpriced_models = BTreeSet::new();
    for sum in &visible.sums {
        let totals = Totals::of(sum, &prices);
        if totals.has_unpriced() {
            unpriced_models.extend(sum.model.clone());
        }
        *groups.entry(by.iter().map(|dimension| sum.value(*dimension)).collect()).or_default() +=
            totals;
    }
    let total: Totals = groups.values().copied().chain(private).sum();
    let mut groups = Vec::from_iter(groups);
    let day = by.iter().position(|dimension| *dimension == Dimension::Day);
    groups.sort_by_cached_key(|(values, totals)| {
        (day.map(|at| values[at].clone()), Reverse(totals.sort_key()))
    });
    let row = |(values, totals): (Vec<_>, Totals)| UsageRow {
        group: by.iter().copied().zip(values).collect(),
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
    let prices = PriceLookup::new(&prices::read(tx).await?);
    let sums = sums::of_session(tx, session).await?;
    Ok(sums.iter().map(|sum| Totals::of(sum, &prices)).sum::<Totals>().into())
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
