//! Finds the messages that are nearest in meaning to a question.

use std::time::{Duration, Instant};

use rookery_common::error::{Error, Result};
use rookery_common::ids::ModelId;
use rookery_db::TenantTx;
use rookery_index::SessionSet;
use rookery_protocol::text::{pluralize, prefix};
use tokio::runtime::Handle;

use super::Search;
use crate::semantic::vectors::Nearest;
use crate::semantic::{Semantic, queue};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_QUESTION_BYTES: usize = 800;
/// No more sessions are counted for the warning.
const MAX_UNEMBEDDED: i64 = 1_000;
/// A larger scope is not sent to PostgreSQL, but applied to what comes back.
const MAX_LISTED: u64 = 2_000;

pub struct Meaning {
    pub nearest: Nearest,
    /// It is there while sessions in scope have no vectors.
    pub warning: Option<String>,
}

/// This blocks.
pub fn search(
    Search { searcher, caller, scope, paging, .. }: &Search,
    semantic: &Semantic,
    question: &str,
    runtime: &Handle,
) -> Result<Meaning> {
    let org = caller.org;
    let model = semantic.models.id;
    let patience = scope.deadline.saturating_duration_since(Instant::now()) / 2;
    let cache = semantic.caches.of(org);
    // A task of its own, so that a long loading goes on after this question has given up.
    let loading = runtime.spawn({
        let (cache, db) = (cache.clone(), searcher.db.clone());
        async move {
            // Mostly nothing waits at all.
            let untouched =
                queue::untouched(&mut db.begin(org).await?, model, None, MAX_UNEMBEDDED).await?;
            cache.catch_up(db, org, model).await.map(|()| untouched.is_empty())
        }
    });
    let question = prefix(question, MAX_QUESTION_BYTES);
    let vector = semantic.models.embed_question(question, ENDPOINT_TIMEOUT.min(patience))?;
    let loaded = runtime.block_on(async { tokio::time::timeout(patience, loading).await });
    let is_all_embedded =
        loaded.map_err(|_| Error::internal("the vectors are still being loaded"))???;
    let nearest = cache.read().search(&vector, scope, paging.fold)?;
    let count = async { warning(&mut searcher.db.begin(org).await?, model, &scope.sessions).await };
    let warning = if is_all_embedded { None } else { runtime.block_on(count)? };
    Ok(Meaning { nearest, warning })
}

async fn warning(tx: &mut TenantTx, model: ModelId, scope: &SessionSet) -> Result<Option<String>> {
    let listed = (scope.len() <= MAX_LISTED).then(|| Vec::from_iter(scope.iter()));
    let untouched = queue::untouched(tx, model, listed.as_deref(), MAX_UNEMBEDDED).await?;
    let count = untouched.iter().filter(|session| scope.contains(**session)).count() as u64;
    let bound = if untouched.len() as i64 >= MAX_UNEMBEDDED { "at least " } else { "" };
    let sessions = pluralize(count, "session");
    Ok((count > 0)
        .then(|| format!("{bound}{sessions} not embedded yet, and searched by words only")))
}
