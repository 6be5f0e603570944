//! Backups: snapshots of the database, and each object once. `docs/reference/backups.md` has the layout.

pub mod access;
pub mod backup_store;
mod counts;
pub mod encryption;
mod export;
mod make;
pub mod snapshot;
pub mod tables;
mod verify;

use futures_util::{StreamExt, TryStreamExt, stream};
use rookery_common::error::Result;
use rookery_protocol::text::counted;

pub use crate::encryption::{Identities, Recipients};
pub use crate::export::export;
pub use crate::make::Backup;
pub use crate::verify::verify;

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
pub async fn failing<'a, T: 'a>(
    items: impl IntoIterator<Item = &'a T>,
    attempt: impl AsyncFn(&T) -> Result<bool>,
) -> Result<Vec<&'a T>> {
    let attempts = stream::iter(items).map(async |item| Ok((item, attempt(item).await?)));
    let failed =
        attempts.buffered(AT_ONCE).try_filter_map(async |(item, ok)| Ok((!ok).then_some(item)));
    failed.try_collect().await
}
