//! Embeds one session, a few blocks at a time.

use std::collections::HashMap;

use rookery_common::error::Result;
use rookery_common::ids::{BlockId, Fingerprint, OrgId, SessionId};
use rookery_db::{Db, TenantTx};
use rookery_embed::Vector;
use rookery_history::summary::Summary;
use rookery_protocol::Kind;
use rookery_transcript::block::Block;

use super::model::Models;
use super::passages;
use super::queue::{self, Waiting};
use super::store::{self, CARD, NewPassage, PassageLocation};

const STEP_BLOCKS: i64 = 16;

pub enum Step {
    More,
    Done,
    /// A parse is changing the session.
    Blocked,
}

/// Vectors whose block an append replaced before they could be saved. The next attempt needs them.
pub type Unsaved = HashMap<(OrgId, Fingerprint), Vector>;

pub struct SessionEmbedder<'a> {
    pub db: &'a Db,
    pub models: &'a Models,
    pub org: OrgId,
    pub unsaved: &'a mut Unsaved,
}

impl SessionEmbedder<'_> {
    pub async fn step(&mut self, waiting: &mut Waiting) -> Result<Step> {
        let session = waiting.session_id;
        let mut tx = self.db.snapshot(self.org).await?;
        let blocks = sqlx::query!(
            "select id, body from blocks
             where id = any(array(
                 select id from blocks where session_id = $1 and id + 0 > $2 order by id + 0 limit $3
             ))
             order by id",
            session.0,
            waiting.last_block.0,
            STEP_BLOCKS,
        );
        let blocks = blocks.fetch_all(tx.conn()).await?;
        let (stamp, card) = read_card(&mut tx, session).await?;
        drop(tx);
        let is_last = (blocks.len() as i64) < STEP_BLOCKS;
        let last_block = blocks.last().map_or(waiting.last_block, |block| block.id);
        let read = move || {
            let each = blocks.iter().map(|block| read_passages(session, block.id, &block.body));
            each.collect::<Result<Vec<_>>>()
        };
        let blocks = tokio::task::spawn_blocking(read).await??;
        let card = card.filter(|_| is_last);
        let card_print = card.as_ref().map(|card| card.location.fingerprint);
        if !self.embed(session, stamp, blocks.into_iter().flatten().chain(card).collect()).await? {
            return Ok(Step::Blocked);
        }

        waiting.last_block = last_block;
        let mut tx = self.db.begin(self.org).await?;
        if is_last {
            store::drop_replaced(&mut tx, self.models.id, session, card_print).await?;
        }
        queue::advance(&mut tx, self.models.id, waiting, is_last).await?;
        tx.commit_without_flush().await?;
        Ok(if is_last { Step::Done } else { Step::More })
    }

    /// Saves each batch before it asks for the next, so that no failure makes a text be paid for twice.
    /// Returns false if some passage could not be saved.
    async fn embed(
        &mut self,
        session: SessionId,
        stamp: i64,
        mut left: Vec<NewPassage>,
    ) -> Result<bool> {
        let model = self.models.id;
        let mut tx = self.db.begin(self.org).await?;
        // Version 0.1.0 cut passages differently. A message keeps its vector when it is parsed again.
        let earlier = store::first_passages(&mut tx, model, session).await?;
        for NewPassage { location, .. } in left.iter_mut().filter(|new| new.block != CARD) {
            let print = earlier.get(&location.message_fingerprint);
            location.fingerprint = print.copied().unwrap_or(location.fingerprint);
        }
        let prints = left.iter().map(|passage| passage.location.fingerprint).collect();
        let known = store::known(&mut tx, model, prints).await?;
        drop(tx);
        let mut vectors: HashMap<Fingerprint, Option<Vector>> =
            known.into_iter().map(|(print, vector)| (print, Some(vector))).collect();
        for print in left.iter().map(|passage| passage.location.fingerprint) {
            vectors.extend(self.unsaved.remove(&(self.org, print)).map(|kept| (print, Some(kept))));
        }
        loop {
            let is_ready = |new: &mut NewPassage| vectors.contains_key(&new.location.fingerprint);
            let ready = Vec::from_iter(left.extract_if(.., is_ready));
            let with_vector = |new| Some((new, vector_of(&vectors, new)?));
            let rows = Vec::from_iter(ready.iter().filter_map(with_vector));
            if !rows.is_empty() {
                let mut tx = self.db.begin(self.org).await?;
                let is_saved = store::save(&mut tx, model, session, stamp, &rows).await?;
                tx.commit_without_flush().await?;
                if !is_saved {
                    let keep = |(new, vector): (&NewPassage, &Vector)| {
                        ((self.org, new.location.fingerprint), vector.clone())
                    };
                    self.unsaved.extend(Vec::from_iter(rows.into_iter().map(keep)));
                    return Ok(false);
                }
            }
            if left.is_empty() {
                return Ok(true);
            }
            let distinct = left.iter().map(|new| (new.location.fingerprint, new.text.as_str()));
            let (prints, texts): (Vec<_>, Vec<_>) =
                HashMap::<_, _>::from_iter(distinct).into_iter().unzip();
            vectors.extend(prints.into_iter().zip(self.models.embed_some(&texts).await?));
        }
    }
}

fn vector_of<'a>(
    vectors: &'a HashMap<Fingerprint, Option<Vector>>,
    passage: &NewPassage,
) -> Option<&'a Vector> {
    vectors.get(&passage.location.fingerprint)?.as_ref()
}

/// Also returns the stamp that the session has as it is read.
async fn read_card(tx: &mut TenantTx, session_id: SessionId) -> Result<(i64, Option<NewPassage>)> {
    let query = sqlx::query!(
        "select stamp, title, last_activity_at, (select summary from digests where session_id = $1)
         from sessions where id = $1",
        session_id.0,
    );
    let Some(row) = query.fetch_optional(tx.conn()).await? else { return Ok((0, None)) };
    let summary = row.summary.as_deref().and_then(Summary::decode);
    let text = summary.and_then(|summary| passages::card(row.title.as_deref(), &summary.digest));
    let card = text.map(|text| {
        let fingerprint = passages::fingerprint(&text);
        let location = PassageLocation {
            session_id,
            number: 0,
            start: 0,
            kind: Kind::User,
            time: row.last_activity_at.map_or(0, |time| time.0.as_millisecond()),
            copy_rank: 0,
            message_fingerprint: fingerprint,
            fingerprint,
        };
        NewPassage { block: CARD, location, text }
    });
    Ok((row.stamp, card))
}

fn read_passages(session_id: SessionId, block: BlockId, body: &[u8]) -> Result<Vec<NewPassage>> {
    let decoded = Block::decode(body)?;
    let passages = passages::chosen(&decoded).map(|(entry, whole)| {
        let text = passages::first(whole.trim_start());
        let location = PassageLocation {
            session_id,
            number: entry.number.cast_signed(),
            start: (whole.len() - whole.trim_start().len()) as i32,
            kind: entry.kind,
            time: entry.time,
            copy_rank: 2 * i16::from(entry.copied) + i16::from(entry.superseded),
            message_fingerprint: passages::fingerprint(whole),
            fingerprint: passages::fingerprint(text),
        };
        NewPassage { block, location, text: text.to_owned() }
    });
    Ok(passages.collect())
}
