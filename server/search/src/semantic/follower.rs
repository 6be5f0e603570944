//! Embeds sessions in the order of their stamps, and organizations in turn.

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

const TURN: Duration = Duration::from_secs(2);
/// Changes gather for this long.
const BETWEEN_ROUNDS: Duration = Duration::from_millis(250);
const POLL: Duration = Duration::from_secs(10);
const AFTER_FAILURE: Duration = Duration::from_secs(3);
const BATCH_BLOCKS: i64 = 16;
const BATCH_TEXTS: usize = 32;

/// Runs until it is dropped. Its connections are its own, so that no other work waits for it.
pub async fn follow(db: Db, semantic: Arc<Semantic>) {
    let semantic = &*semantic;
    let db = db.with_own_pool(2);
    let mut reached = HashMap::new();
    loop {
        match round(&db, semantic, &mut reached).await {
            Ok(true) => {}
            Ok(false) => {
                let is_failing = !lock(&semantic.failures).is_empty();
                if !is_failing {
                    let _ = timeout(POLL, semantic.nudged.notified()).await;
                }
                sleep(if is_failing { AFTER_FAILURE } else { BETWEEN_ROUNDS }).await;
            }
            Err(error) => {
                tracing::warn!(%error, "looking for text to embed failed");
                sleep(AFTER_FAILURE).await;
            }
        }
    }
}

/// Gives a turn to each organization that is behind. True if one has more to do at once.
async fn round(db: &Db, semantic: &Semantic, reached: &mut HashMap<OrgId, i64>) -> Result<bool> {
    let heads = sqlx::query_as("select id, counter, purge_counter from orgs");
    let heads: Vec<(OrgId, i64, i64)> = heads.fetch_all(db.outside_tenants()).await?;
    let mut has_more = false;
    for (org, counter, purges) in heads {
        semantic.shelves.tend(org, purges);
        if reached.get(&org).unwrap_or(&0) == &counter {
            continue;
        }
        let turn =
            Turn { db, semantic, org, model: semantic.models.id, ends: Instant::now() + TURN };
        match turn.take().await {
            Ok(end) => {
                lock(&semantic.failures).remove(&org);
                has_more |= end == End::Interrupted;
                reached.extend((end == End::CaughtUp).then_some((org, counter)));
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
enum End {
    CaughtUp,
    Interrupted,
    /// Another server is at it, or a parse is replacing the block in hand.
    Blocked,
}

struct Turn<'a> {
    db: &'a Db,
    semantic: &'a Semantic,
    org: OrgId,
    model: ModelId,
    ends: Instant,
}

impl Turn<'_> {
    async fn take(&self) -> Result<End> {
        let mut held = self.db.begin(self.org).await?;
        let claim = sqlx::query_scalar(
            "select pg_try_advisory_xact_lock(6, hashtext(current_org()::text || $1::text))",
        );
        if !claim.bind(self.model).fetch_one(held.conn()).await? {
            return Ok(End::Blocked);
        }
        let mut reached = store::reached(&mut held, self.model).await?;
        let mut finished = None;
        loop {
            let mut tx = self.db.begin(self.org).await?;
            store::drop_orphans(&mut tx, finished.as_slice()).await?;
            store::advance(&mut tx, self.model, reached).await?;
            let next = sqlx::query_as(
                "select id, stamp from sessions where org_id = current_org() and stamp > $1 order by stamp limit 1",
            );
            let next = next.bind(reached).fetch_optional(tx.conn()).await?;
            tx.commit().await?;
            let Some((session, stamp)) = next else { return Ok(End::CaughtUp) };
            if Instant::now() > self.ends {
                return Ok(End::Interrupted);
            }
            match self.embed_session(session).await? {
                End::CaughtUp => (reached, finished) = (stamp, Some(session)),
                end => return Ok(end),
            }
        }
    }

    /// A session's blocks get rising ids, so the highest with a vector says where to go on.
    async fn embed_session(&self, session: SessionId) -> Result<End> {
        let mut after = BlockId(0);
        loop {
            let mut tx = self.db.begin(self.org).await?;
            let next = sqlx::query_as(
                "select id, body from blocks where id = any(array(
                     select id from blocks where session_id = $1
                     and id + 0 > greatest($3, (select max(block_id) from passages where session_id = $1 and model = $2))
                     order by id + 0 limit $4
                 )) order by id",
            );
            let next = next.bind(session).bind(self.model).bind(after).bind(BATCH_BLOCKS);
            let blocks: Vec<(BlockId, Vec<u8>)> = next.fetch_all(tx.conn()).await?;
            drop(tx);
            let Some((last, _)) = blocks.last() else { return Ok(End::CaughtUp) };
            after = *last;
            let read =
                move || blocks.iter().map(|(id, body)| Ok((*id, cut(session, body)?))).collect();
            let read: Result<Vec<_>> = tokio::task::spawn_blocking(read).await?;
            let mut blocks = read?;
            blocks.retain(|(_, passages)| !passages.is_empty());
            if !self.embed_blocks(&blocks).await? {
                return Ok(End::Blocked);
            }
            // Only a saved vector records progress.
            if !blocks.is_empty() && Instant::now() > self.ends {
                return Ok(End::Interrupted);
            }
        }
    }

    async fn embed_blocks(
        &self,
        blocks: &[(BlockId, Vec<(PassageLocation, String)>)],
    ) -> Result<bool> {
        let all = blocks.iter().flat_map(|(_, passages)| passages);
        let texts: HashMap<_, _> = all.map(|(place, text)| (place.print, text.as_str())).collect();
        let prints = texts.keys().copied().collect();
        let mut vectors =
            store::known(&mut self.db.begin(self.org).await?, self.model, prints).await?;
        let new: Vec<_> =
            texts.into_iter().filter(|(print, _)| !vectors.contains_key(print)).collect();
        for batch in new.chunks(BATCH_TEXTS) {
            let (prints, texts): (Vec<_>, Vec<_>) = batch.iter().copied().unzip();
            vectors.extend(
                prints
                    .into_iter()
                    .zip(self.semantic.models.embed_passages(texts.into_iter()).await?),
            );
        }
        for (block, passages) in blocks {
            let rows = passages
                .iter()
                .filter_map(|(location, _)| Some((location, vectors.get(&location.print)?)));
            let rows: Vec<_> = rows.collect();
            if !store::save(self.db.begin(self.org).await?, self.model, *block, &rows).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn cut(session_id: SessionId, body: &[u8]) -> Result<Vec<(PassageLocation, String)>> {
    let mut found = Vec::new();
    for (entry, text) in Block::decode(body)?.messages() {
        let mut message_print = None;
        for range in passages::of(entry, text) {
            let place = PassageLocation {
                session_id,
                number: entry.number.cast_signed(),
                start: range.start as i32,
                kind: entry.kind,
                time: entry.time,
                remoteness: 2 * i16::from(entry.copied) + i16::from(entry.superseded),
                message_print: *message_print.get_or_insert_with(|| passages::print(text)),
                print: passages::print(&text[range.clone()]),
            };
            found.push((place, text[range].to_owned()));
        }
    }
    Ok(found)
}
