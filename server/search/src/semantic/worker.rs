//! The embedding worker. It serves organizations in turn, and their sessions in the order of change.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rookery_common::error::Result;
use rookery_common::ids::{BlockId, ModelId, OrgId, SessionId};
use rookery_common::sync::lock;
use rookery_db::Db;
use rookery_transcript::block::Block;
use tokio::time::{sleep, timeout};

use super::store::{self, PassageLocation};
use super::{Semantic, passages};

const TIME_SLICE: Duration = Duration::from_secs(2);
/// Changes gather for this long.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(250);
const POLL_INTERVAL: Duration = Duration::from_secs(10);
const RETRY_DELAY: Duration = Duration::from_secs(3);
const BATCH_BLOCKS: i64 = 16;
const BATCH_TEXTS: usize = 32;

/// Runs until it is dropped. Its connections are its own, so that no other work waits for it.
pub async fn run_worker(db: Db, semantic: Arc<Semantic>) {
    let semantic = &*semantic;
    let db = db.with_own_pool(2);
    let mut reached = HashMap::new();
    loop {
        match round(&db, semantic, &mut reached).await {
            Ok(true) => {}
            Ok(false) => {
                let is_failing = !lock(&semantic.failures).is_empty();
                if !is_failing {
                    let _ = timeout(POLL_INTERVAL, semantic.wakeup.notified()).await;
                }
                sleep(if is_failing { RETRY_DELAY } else { BETWEEN_ROUNDS }).await;
            }
            Err(error) => {
                tracing::warn!(%error, "looking for text to embed failed");
                sleep(RETRY_DELAY).await;
            }
        }
    }
}

/// Works for a while on each organization that is behind. Returns true if one has more to do at once.
async fn round(db: &Db, semantic: &Semantic, reached: &mut HashMap<OrgId, i64>) -> Result<bool> {
    let heads = sqlx::query!("select id, counter, purge_counter from orgs")
        .fetch_all(db.outside_tenants())
        .await?;
    let mut has_more = false;
    for head in heads {
        let org = head.id;
        semantic.caches.evict_if_stale(org, head.purge_counter);
        if reached.get(&org).unwrap_or(&0) == &head.counter {
            continue;
        }
        let batch = Batch {
            db,
            semantic,
            org,
            model: semantic.models.id,
            deadline: Instant::now() + TIME_SLICE,
        };
        match batch.run().await {
            Ok(end) => {
                lock(&semantic.failures).remove(&org);
                has_more |= end == BatchEnd::Interrupted;
                reached.extend((end == BatchEnd::CaughtUp).then_some((org, head.counter)));
            }
            Err(error) => {
                let cause = super::cause(&error);
                if lock(&semantic.failures).insert(org, cause.clone()) != Some(cause) {
                    tracing::warn!(%org, %error, "embedding failed, and will be tried again");
                }
            }
        }
    }
    Ok(has_more)
}

#[derive(PartialEq)]
enum BatchEnd {
    CaughtUp,
    Interrupted,
    /// Another server holds the lock, or a parse is replacing the current block.
    Blocked,
}

/// One time slice of work for one organization.
struct Batch<'a> {
    db: &'a Db,
    semantic: &'a Semantic,
    org: OrgId,
    model: ModelId,
    deadline: Instant,
}

impl Batch<'_> {
    async fn run(&self) -> Result<BatchEnd> {
        let mut lock_tx = self.db.begin(self.org).await?;
        let is_locked = sqlx::query_scalar!(
            r#"select pg_try_advisory_xact_lock(6, hashtext(current_org()::text || $1::bigint::text))
                   as "is_locked!""#,
            self.model.0,
        )
        .fetch_one(lock_tx.conn())
        .await?;
        if !is_locked {
            return Ok(BatchEnd::Blocked);
        }
        let mut reached = store::reached(&mut lock_tx, self.model).await?;
        let mut finished = None;
        loop {
            let mut tx = self.db.begin(self.org).await?;
            store::drop_orphans(&mut tx, finished.as_slice()).await?;
            store::advance(&mut tx, self.model, reached).await?;
            let next = sqlx::query!(
                "select id, stamp from sessions
                 where org_id = current_org() and stamp > $1
                 order by stamp
                 limit 1",
                reached,
            )
            .fetch_optional(tx.conn())
            .await?;
            tx.commit().await?;
            let Some(session) = next else { return Ok(BatchEnd::CaughtUp) };
            if Instant::now() > self.deadline {
                return Ok(BatchEnd::Interrupted);
            }
            match self.embed_session(session.id).await? {
                BatchEnd::CaughtUp => {
                    reached = session.stamp;
                    finished = Some(session.id);
                }
                end => return Ok(end),
            }
        }
    }

    /// A session's blocks get rising ids, so the highest with a vector says where to continue.
    async fn embed_session(&self, session: SessionId) -> Result<BatchEnd> {
        let mut after = BlockId(0);
        loop {
            let mut tx = self.db.begin(self.org).await?;
            let blocks = sqlx::query!(
                "select id, body from blocks
                 where id = any(array(
                     select id from blocks
                     where session_id = $1 and id + 0 > greatest($3, (
                         select max(block_id) from passages where session_id = $1 and model = $2
                     ))
                     order by id + 0
                     limit $4
                 ))
                 order by id",
                session.0,
                self.model.0,
                after.0,
                BATCH_BLOCKS,
            )
            .fetch_all(tx.conn())
            .await?;
            drop(tx);
            let Some(last) = blocks.last() else { return Ok(BatchEnd::CaughtUp) };
            after = last.id;
            let read = move || {
                blocks
                    .iter()
                    .map(|block| Ok((block.id, passages_of_block(session, &block.body)?)))
                    .collect()
            };
            let read: Result<Vec<_>> = tokio::task::spawn_blocking(read).await?;
            let mut blocks = read?;
            blocks.retain(|(_, passages)| !passages.is_empty());
            if !self.embed_blocks(&blocks).await? {
                return Ok(BatchEnd::Blocked);
            }
            // Only a saved vector records progress.
            if !blocks.is_empty() && Instant::now() > self.deadline {
                return Ok(BatchEnd::Interrupted);
            }
        }
    }

    async fn embed_blocks(
        &self,
        blocks: &[(BlockId, Vec<(PassageLocation, String)>)],
    ) -> Result<bool> {
        let all = blocks.iter().flat_map(|(_, passages)| passages);
        let texts: HashMap<_, _> =
            all.map(|(location, text)| (location.fingerprint, text.as_str())).collect();
        let fingerprints = texts.keys().copied().collect();
        let mut vectors =
            store::known(&mut self.db.begin(self.org).await?, self.model, fingerprints).await?;
        let new: Vec<_> = texts
            .into_iter()
            .filter(|(fingerprint, _)| !vectors.contains_key(fingerprint))
            .collect();
        for batch in new.chunks(BATCH_TEXTS) {
            let (fingerprints, texts): (Vec<_>, Vec<_>) = batch.iter().copied().unzip();
            vectors.extend(
                fingerprints
                    .into_iter()
                    .zip(self.semantic.models.embed_passages(texts.into_iter()).await?),
            );
        }
        for (block, passages) in blocks {
            let rows = passages
                .iter()
                .filter_map(|(location, _)| Some((location, vectors.get(&location.fingerprint)?)));
            let rows: Vec<_> = rows.collect();
            if !store::save(self.db.begin(self.org).await?, self.model, *block, &rows).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn passages_of_block(session_id: SessionId, body: &[u8]) -> Result<Vec<(PassageLocation, String)>> {
    let mut found = Vec::new();
    for (entry, text) in Block::decode(body)?.messages() {
        let mut message_fingerprint = None;
        for range in passages::of(entry, text) {
            let location = PassageLocation {
                session_id,
                number: entry.number.cast_signed(),
                start: range.start as i32,
                kind: entry.kind,
                time: entry.time,
                copy_rank: 2 * i16::from(entry.copied) + i16::from(entry.superseded),
                message_fingerprint: *message_fingerprint
                    .get_or_insert_with(|| passages::fingerprint(text)),
                fingerprint: passages::fingerprint(&text[range.clone()]),
            };
            found.push((location, text[range].to_owned()));
        }
    }
    Ok(found)
}
