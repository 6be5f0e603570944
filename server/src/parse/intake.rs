//! Takes what parsers emit into a session: numbers it, stores it and digests it.

use std::collections::HashSet;

use rookery_transcript::block::{Entry, Origin};
use rookery_transcript::{Facts, Message, Parsed, Parser};

use super::blocks::BlockWriter;
use super::numbers::Numbers;
use super::outputs::Output;
use super::replies::Replies;
use super::sources::Source;
use super::{Session, Summary};
use crate::app::App;
use crate::archive::Reader;
use crate::db::TenantTx;
use crate::error::Result;

pub struct Intake {
    pub summary: Summary,
    pub blocks: BlockWriter,
    numbers: Numbers,
    replies: Replies,
    copied_through: u32,
    rebuild: Option<Rebuild>,
}

/// A rebuild meets old keys anew, so it cannot tell a first sight by a new number.
#[derive(Default)]
struct Rebuild {
    seen: HashSet<u32>,
    in_file_order: Vec<u32>,
}

/// All that is left to write once the messages are in place.
pub struct Taken {
    pub summary: Summary,
    pub replies: Replies,
    pub last_number: u32,
    /// Set by a rebuild. Empty unless a newer parser found messages between numbered ones.
    pub reading_order: Option<Vec<u32>>,
}

impl Intake {
    pub async fn resume(tx: &mut TenantTx, session: &Session, summary: Summary) -> Result<Self> {
        Ok(Self {
            summary,
            blocks: BlockWriter::load(tx, session.id).await?,
            numbers: Numbers::load(tx, session.id).await?,
            replies: Replies::default(),
            copied_through: session.copied_through.cast_unsigned(),
            rebuild: None,
        })
    }

    pub async fn start_over(tx: &mut TenantTx, session: &Session) -> Result<Self> {
        sqlx::query("delete from blocks where session_id = $1")
            .bind(session.id)
            .execute(tx.conn())
            .await?;
        let empty = Self::resume(tx, session, Summary::default()).await?;
        Ok(Self { rebuild: Some(Rebuild::default()), ..empty })
    }

    pub fn is_rebuild(&self) -> bool {
        self.rebuild.is_some()
    }

    pub async fn read(
        &mut self,
        app: &App,
        tx: &mut TenantTx,
        source: &Source,
        mut reader: Reader,
        parser: &mut Parser,
    ) -> Result<()> {
        loop {
            let mut parsed = Parsed::default();
            let bytes = reader.next(tx, &app.objects).await?;
            let is_end = bytes.is_none();
            match bytes {
                Some(bytes) => parser.feed(&bytes, &mut parsed),
                None => parser.finish(&mut parsed),
            }
            for message in parsed.messages {
                let time = message.time.or(self.summary.last_time).or(parser.facts().born_at);
                self.summary.last_time = time;
                let time = time.unwrap_or(source.modified_at.0).as_millisecond();
                let (entry, text) = self.take(message, time, source, reader.generation);
                self.blocks.put(tx, entry, text).await?;
            }
            for reply in parsed.replies {
                let number = reply.after.and_then(|key| self.numbers.get(key)).unwrap_or(0);
                self.replies.add(reply, number);
            }
            if is_end {
                return Ok(());
            }
        }
    }

    fn take(
        &mut self,
        mut message: Message,
        time: i64,
        source: &Source,
        generation: i32,
    ) -> (Entry, String) {
        let known = self.numbers.last();
        let number = self.numbers.assign(message.key);
        message.copied |= number <= self.copied_through;
        let is_first_sight = match &mut self.rebuild {
            Some(rebuild) => rebuild.meet(number),
            None => number > known,
        };
        if is_first_sight {
            self.summary.observe(&message);
        } else {
            self.summary.digest.revise(&message);
            self.summary.outputs.retain(|output| output.number != number);
        }
        self.summary.outputs.extend(message.spill.map(|name| Output::awaited(name, number)));
        let entry = Entry {
            number,
            kind: message.kind,
            time,
            tool: message.tool,
            call: message.call.and_then(|call| self.numbers.get(call)),
            outcome: message.outcome,
            effects: message.effects,
            copied: message.copied,
            superseded: generation != source.generation,
            origin: Origin {
                source: source.id.0,
                generation: generation.cast_unsigned(),
                record: message.record,
            },
        };
        (entry, message.text)
    }

    pub async fn finish(mut self, tx: &mut TenantTx, facts: Facts) -> Result<Taken> {
        self.blocks.save(tx).await?;
        self.numbers.save(tx).await?;
        let order = self.rebuild.map(|rebuild| rebuild.in_file_order);
        Ok(Taken {
            summary: Summary { facts, ..self.summary },
            replies: self.replies,
            last_number: self.numbers.last(),
            reading_order: order.map(|order| if order.is_sorted() { Vec::new() } else { order }),
        })
    }
}

impl Rebuild {
    fn meet(&mut self, number: u32) -> bool {
        let is_first_sight = self.seen.insert(number);
        self.in_file_order.extend(is_first_sight.then_some(number));
        is_first_sight
    }
}
