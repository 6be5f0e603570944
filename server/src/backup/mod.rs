//! Backups: snapshots of the database, and each object once. `docs/runbook.md` has the layout.

mod counts;
mod encryption;
mod export;
mod make;
mod restore;
mod shelf;
mod snapshot;
mod tables;
mod verify;

use futures_util::{StreamExt, TryStreamExt, stream};
use rookery_protocol::text::counted;

pub use encryption::{Identities, Recipients};
pub use export::export;
pub use make::Backup;
pub use restore::{Restore, Restored, finish_if_restored};
pub use verify::verify;

use crate::error::Result;

const AT_ONCE: usize = 8;
const MAX_NAMED: usize = 10;

/// The names of files that are missing or do not read.
pub type Damage = Vec<String>;

pub fn describe(damaged: &Damage, holder: &str) -> String {
    let named = damaged[..damaged.len().min(MAX_NAMED)].join(", ");
    let more = if damaged.len() > MAX_NAMED { ", ..." } else { "" };
    format!(
        "{holder} has {} missing or damaged: {named}{more}",
        counted(damaged.len() as u64, "file")
    )
}

/// Tries a few at once, and returns those for which `attempt` said no.
async fn failing<'a, T: 'a>(
    items: impl IntoIterator<Item = &'a T>,
    attempt: impl AsyncFn(&T) -> Result<bool>,
) -> Result<Vec<&'a T>> {
    let attempts = stream::iter(items).map(async |item| Ok((item, attempt(item).await?)));
    let failed =
        attempts.buffered(AT_ONCE).try_filter_map(async |(item, ok)| Ok((!ok).then_some(item)));
    failed.try_collect().await
}
