//! A session's messages in reading order, fetched a block at a time.

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::answer::MessageFacts;
use rookery_transcript::block::{Block, Entry};

pub struct Messages {
    session: SessionId,
    /// Every number ever given. One that a newer parser no longer uses has no message.
    pub order: Vec<u32>,
    block: Block,
}

impl Messages {
    pub async fn of(tx: &mut TenantTx, session: SessionId) -> Result<Self> {
        let query = sqlx::query!(
            "select reading_order, last_number from digests where session_id = $1",
            session.0,
        );
        let digest = query.fetch_optional(tx.conn()).await?;
        let (listed, last) =
            digest.map(|digest| (digest.reading_order, digest.last_number)).unwrap_or_default();
        let rest = listed.iter().max().map_or(1, |highest| highest + 1)..=last;
        let order = listed.into_iter().chain(rest).map(i32::cast_unsigned).collect();
        Ok(Self { session, order, block: Block::default() })
    }

    pub fn position(&self, number: u32) -> Option<usize> {
        self.order.iter().position(|listed| *listed == number)
    }

    /// For reading single messages by their numbers, which needs no order.
    pub fn unordered(session: SessionId) -> Self {
        Self { session, order: Vec::new(), block: Block::default() }
    }

    pub async fn at(
        &mut self,
        tx: &mut TenantTx,
        position: usize,
    ) -> Result<Option<(&Entry, &str)>> {
        let Some(&number) = self.order.get(position) else { return Ok(None) };
        self.get(tx, number).await
    }

    pub async fn get(&mut self, tx: &mut TenantTx, number: u32) -> Result<Option<(&Entry, &str)>> {
        if self.block.get(number).is_none() {
            let query = sqlx::query_scalar!(
                "select body from blocks where session_id = $1 and first_number <= $2
                 order by first_number desc limit 1",
                self.session.0,
                number.cast_signed(),
            );
            let Some(body) = query.fetch_optional(tx.conn()).await? else {
                return Ok(None);
            };
            self.block = Block::decode(&body)?;
        }
        Ok(self.block.get(number))
    }
}

pub fn message_address(session: &str, number: u32) -> String {
    format!("{session}/{number}")
}

pub fn message_facts(session: &str, entry: &Entry) -> MessageFacts {
    MessageFacts {
        kind: entry.kind,
        time: jiff::Timestamp::from_millisecond(entry.time).unwrap_or_default(),
        tool: entry.tool.clone(),
        call: entry.call.map(|call| message_address(session, call)),
        exit_code: entry.outcome.exit_code,
        failed: entry.outcome.failed,
        declined: entry.outcome.declined,
        copied: entry.copied,
        superseded: entry.superseded,
    }
}
