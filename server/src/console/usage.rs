//! Tokens and estimated cost, as charts.

use axum::extract::State;
use jiff::civil::Date;
use maud::{Markup, html};
use rookery_protocol::usage::{Amount, Dimension, UsageReport, UsageRequest, UsageRow};
use rookery_reports::{Reports, usage};

use super::Page;
use super::parts::{self, compact, dollars, repo_name};
use super::visit::Visit;

const MAX_BARS: usize = 8;
const MAX_DAYS: usize = 400;

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Cost,
    Tokens,
}

impl Measure {
    fn of(self, amount: &Amount) -> f64 {
        let tokens = &amount.tokens;
        match self {
            Self::Cost => amount.cost_usd.unwrap_or(0.0),
            Self::Tokens => {
                (tokens.input + tokens.output + tokens.cache_read + tokens.cache_write) as f64
            }
        }
    }

    fn show(self, value: f64) -> String {
        match self {
            Self::Cost => dollars(Some(value).filter(|cost| *cost > 0.0)),
            Self::Tokens => compact(value as u64),
        }
    }

    /// By one grouping, in the order of its values.
    fn sums(self, rows: &[UsageRow], by: Dimension) -> Vec<(&str, f64)> {
        let mut sums = std::collections::BTreeMap::new();
        for row in rows {
            *sums
                .entry(row.group.get(&by).and_then(Option::as_deref).unwrap_or("unknown"))
                .or_default() += self.of(&row.amount);
        }
        sums.into_iter().collect()
    }
}

pub async fn page(State(reports): State<Reports>, visit: Visit) -> Page {
    let query = &visit.query;
    let request = UsageRequest {
        by: Dimension::ALL.into(),
        model: query.all("model"),
        filters: query.filters()?,
    };
    let report = usage::report(&reports, &visit.asker(), &request).await?;
    let UsageReport { total, rows, .. } = &report;
    let measure = if query.text("measure") == "tokens" || total.cost_usd.is_none() {
        Measure::Tokens
    } else {
        Measure::Cost
    };
    let tab = |name, value: &str, label, is_current: bool| html! { a href=(query.with(name, value)) aria-current=[is_current.then_some("true")] { (label) } };
    visit.page("Usage", html! {
        .heading {
            h1 { "Usage" }
            .actions {
                nav.switch aria-label="Period" { @for (since, label) in [("7d", "Week"), ("30d", "Month"), ("90d", "Quarter"), ("", "All")] { (tab("since", since, label, query.text("since") == since)) } }
                nav.switch aria-label="Measure" { (tab("measure", "cost", "Cost", measure == Measure::Cost)) (tab("measure", "tokens", "Tokens", measure == Measure::Tokens)) }
            }
        }
        form.query { (parts::filters(query, false)) }
        dl.tiles {
            div { dt { "Estimated cost" } dd { (dollars(total.cost_usd)) } }
            div { dt { "Input tokens" } dd { (compact(total.tokens.input)) } }
            div { dt { "Output tokens" } dd { (compact(total.tokens.output)) } }
            div { dt { "Cache tokens" } dd { (compact(total.tokens.cache_read + total.tokens.cache_write)) } }
        }
        @if rows.is_empty() { (parts::empty("No usage in this period", html! { "Try a longer one." })) } @else {
            section.card.padded { h2 { "By day" } (days(&measure.sums(rows, Dimension::Day), measure)) }
            .columns { @for by in [Dimension::Person, Dimension::Repo, Dimension::Branch, Dimension::Session, Dimension::Model, Dimension::Harness] {
                section.card.padded { h2 { "By " (by) } (bars(rows, by, measure)) }
            } }
        }
        p.hint {
            "Days are in UTC. Prices are as of " (report.prices_as_of) ". "
            @if let Some(private) = report.private.as_ref().filter(|amount| amount.replies > 0) { "The totals include " (measure.show(measure.of(private))) " of sessions that you may not see. " }
            @if total.unpriced_tokens > 0 { (compact(total.unpriced_tokens)) " tokens have no price" @if !report.unpriced_models.is_empty() { ": " (report.unpriced_models.join(", ")) } "." }
        }
    })
}

fn days(sums: &[(&str, f64)], measure: Measure) -> Markup {
    let sums: Vec<(Date, f64)> =
        sums.iter().filter_map(|(day, sum)| Some((day.parse().ok()?, *sum))).collect();
    let Some(&(last, _)) = sums.last() else { return html! {} };
    let age = |day: Date| day.duration_until(last).as_hours() as usize / 24;
    let sums: Vec<_> = sums.iter().filter(|(day, _)| age(*day) < MAX_DAYS).collect();
    let first = sums[0].0;
    let most = sums.iter().map(|sum| sum.1).fold(f64::MIN_POSITIVE, f64::max);
    let width = (age(first) + 1).max(14);
    let margin = (width - age(first) - 1) as i64;
    let start = first.saturating_sub(jiff::Span::new().days(margin));
    html! {
        p.hint { "Highest: " (measure.show(most)) }
        svg.days viewBox={ "0 0 " (width) " 100" } preserveAspectRatio="none" role="img" aria-label={ "Usage by day, up to " (measure.show(most)) } {
            @for (day, sum) in sums {
                @let height = (sum / most * 100.0).max(1.0);
                rect x=(format!("{}.1", width - 1 - age(*day))) y=(format!("{:.1}", 100.0 - height)) width="0.8" height=(format!("{height:.1}")) { title { (day) ": " (measure.show(*sum)) } }
            }
        }
        .axis { span { (start.strftime("%-d %b %Y")) } span { (last.strftime("%-d %b %Y")) } }
    }
}

fn bars(rows: &[UsageRow], by: Dimension, measure: Measure) -> Markup {
    let mut sums = measure.sums(rows, by);
    sums.sort_by(|a, b| b.1.total_cmp(&a.1));
    let others: f64 = sums.iter().skip(MAX_BARS).map(|sum| sum.1).sum();
    sums.truncate(MAX_BARS);
    sums.extend((others > 0.0).then_some(("others", others)));
    let most = sums.iter().map(|sum| sum.1).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        ul.bars { @for (name, sum) in sums { li {
            span title=(name) { (label(rows, by, name)) }
            svg aria-hidden="true" { rect width=(format!("{:.1}%", sum / most * 100.0)) height="100%" rx="2" {} }
            span.number { (measure.show(sum)) }
        } } }
    }
}

fn label(rows: &[UsageRow], by: Dimension, name: &str) -> Markup {
    let is_named = |row: &&UsageRow| row.group.get(&by).and_then(Option::as_deref) == Some(name);
    match (by, rows.iter().find(is_named)) {
        (Dimension::Repo, _) => html! { (repo_name(name)) },
        (Dimension::Session, Some(row)) => {
            html! { a href=(parts::address_url(name)) { (row.title.as_deref().unwrap_or(name)) } }
        }
        _ => html! { (name) },
    }
}
