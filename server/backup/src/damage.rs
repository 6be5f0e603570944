//! Finds and describes files that are missing or cannot be read.

use futures_util::{StreamExt, TryStreamExt, stream};
use rookery_common::error::Result;
use rookery_protocol::text::pluralize;

const CONCURRENCY: usize = 8;
const MAX_LISTED_FILES: usize = 10;

/// The names of files that are missing or cannot be read.
pub type DamagedFiles = Vec<String>;

pub fn describe_damage(damaged: &DamagedFiles, store: &str) -> String {
    let named = damaged[..damaged.len().min(MAX_LISTED_FILES)].join(", ");
    let more = if damaged.len() > MAX_LISTED_FILES { ", ..." } else { "" };
    format!(
        "{store} has {} missing or damaged: {named}{more}",
        pluralize(damaged.len() as u64, "file")
    )
}

/// Runs `attempt` on a few items at once, and returns the items for which it returned false.
pub async fn find_failures<'a, T: 'a>(
    items: impl IntoIterator<Item = &'a T>,
    attempt: impl AsyncFn(&T) -> Result<bool>,
) -> Result<Vec<&'a T>> {
    let attempts = stream::iter(items).map(async |item| Ok((item, attempt(item).await?)));
    let failed =
        attempts.buffered(CONCURRENCY).try_filter_map(async |(item, ok)| Ok((!ok).then_some(item)));
    failed.try_collect().await
}
