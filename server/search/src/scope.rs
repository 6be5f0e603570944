//! Turns a query's filters into the sessions, kinds and times that the index may look in.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use rookery_common::error::Result;
use rookery_index::{MAX_SCORED, ScanBudget, Scope, SessionSet};
use rookery_protocol::Kind;
use rookery_protocol::query::Filters;
use rookery_sessions::filters::Period;

pub fn scope(sessions: SessionSet, filters: &Filters, deadline: Instant) -> Result<Scope> {
    let period = Period::of(filters)?;
    let by_default = |kind: &&Kind| filters.kind.is_empty() && **kind != Kind::Injected;
    let asked = |kind: &&Kind| {
        filters.kind.contains(kind) || (filters.include_injected && **kind == Kind::Injected)
    };
    let bound = |time: Option<Timestamp>, open| time.map_or(open, Timestamp::as_millisecond);
    Ok(Scope {
        sessions: Arc::new(sessions),
        kinds: Kind::ALL.iter().filter(|kind| by_default(kind) || asked(kind)).copied().collect(),
        tools: filters.tool.clone(),
        only_failed: false,
        time: bound(period.since, i64::MIN)..bound(period.until, i64::MAX),
        deadline,
        cores: ScanBudget::default(),
        max_scored: MAX_SCORED,
    })
}
