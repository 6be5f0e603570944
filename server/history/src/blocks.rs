//! Writes messages into a session's blocks, replacing only the blocks that they touch.

use std::collections::{BTreeMap, BTreeSet};

use rookery_common::error::Result;
use rookery_common::ids::{BlockId, SessionId};
use rookery_db::TenantTx;
use rookery_transcript::block::{Block, Entry, TARGET_TEXT_BYTES};

const MAX_UNSAVED_BYTES: usize = 4 * 1024 * 1024;

struct StoredBlock {
    id: BlockId,
    first_number: i32,
    last_number: i32,
    is_full: bool,
}

pub struct BlockWriter {
    session: SessionId,
    /// By first number.
    stored: BTreeMap<u32, StoredBlock>,
    unsaved: BTreeMap<u32, (Entry, String)>,
    unsaved_bytes: usize,
    last_read: Option<(BlockId, Block)>,
}

impl BlockWriter {
    /// Deletes all the session's blocks, so that it can be written again from its first message.
    pub async fn start_over(tx: &mut TenantTx, session: SessionId) -> Result<Self> {
        sqlx::query!("delete from blocks where session_id = $1", session.0)
            .execute(tx.conn())
            .await?;
        Ok(Self::empty(session))
    }

    pub async fn load(tx: &mut TenantTx, session: SessionId) -> Result<Self> {
        let query = sqlx::query_as!(
            StoredBlock,
            "select id, first_number, last_number, is_full from blocks where session_id = $1",
            session.0,
        );
        let mut writer = Self::empty(session);
        writer.remember(query.fetch_all(tx.conn()).await?);
        Ok(writer)
    }

    fn empty(session: SessionId) -> Self {
        Self {
            session,
            stored: BTreeMap::new(),
            unsaved: BTreeMap::new(),
            unsaved_bytes: 0,
            last_read: None,
        }
    }

    fn remember(&mut self, blocks: Vec<StoredBlock>) {
        self.stored
            .extend(blocks.into_iter().map(|block| (block.first_number.cast_unsigned(), block)));
    }

    /// Adds the message, or replaces the one with its number.
    pub async fn put(&mut self, tx: &mut TenantTx, entry: Entry, text: String) -> Result<()> {
        self.unsaved_bytes += text.len() + size_of::<Entry>();
        self.unsaved.insert(entry.number, (entry, text));
        if self.unsaved_bytes > MAX_UNSAVED_BYTES {
            self.save(tx).await?;
        }
        Ok(())
    }

    pub async fn get(&mut self, tx: &mut TenantTx, number: u32) -> Result<Option<(&Entry, &str)>> {
        if let Some(wanted) = self.block_for(number).map(|block| block.id)
            && !self.unsaved.contains_key(&number)
            && self.last_read.as_ref().is_none_or(|(id, _)| *id != wanted)
        {
            let query = sqlx::query_scalar!("select body from blocks where id = $1", wanted.0);
            let body = query.fetch_one(tx.conn()).await?;
            self.last_read = Some((wanted, Block::decode(&body)?));
        }
        let unsaved = self.unsaved.get(&number).map(|(entry, text)| (entry, text.as_str()));
        Ok(unsaved.or_else(|| self.last_read.as_ref()?.1.get(number)))
    }

    /// The stored block that holds this number, or has room for it at its end.
    fn block_for(&self, number: u32) -> Option<&StoredBlock> {
        let (_, before) = self.stored.range(..=number).next_back()?;
        (number <= before.last_number.cast_unsigned() || !before.is_full).then_some(before)
    }

    pub async fn save(&mut self, tx: &mut TenantTx) -> Result<()> {
        if self.unsaved.is_empty() {
            return Ok(());
        }
        self.reopen_touched(tx).await?;
        let mut firsts = vec![];
        let mut lasts = vec![];
        let mut fulls = vec![];
        let mut bodies = vec![];
        let mut messages = std::mem::take(&mut self.unsaved).into_iter().peekable();
        while let Some(&(first, _)) = messages.peek() {
            let next_stored = self.stored.range(first..).next().map_or(u32::MAX, |(at, _)| *at);
            let mut block = Block::default();
            let mut last = first;
            while let Some((number, (entry, text))) = messages.next_if(|(number, (_, text))| {
                // A giant text stands alone, so that reading its neighbours stays cheap.
                let fits = block.is_empty() || text.len() < 4 * TARGET_TEXT_BYTES;
                fits && !block.is_full() && *number < next_stored
            }) {
                block.push(entry, &text);
                last = number;
            }
            firsts.push(first.cast_signed());
            lasts.push(last.cast_signed());
            fulls.push(block.is_full());
            bodies.push(block.encode()?);
        }
        self.unsaved_bytes = 0;
        let insert = sqlx::query_as!(
            StoredBlock,
            "insert into blocks (session_id, first_number, last_number, is_full, body)
             select $1, * from unnest($2::integer[], $3::integer[], $4::boolean[], $5::bytea[])
             returning id, first_number, last_number, is_full",
            self.session.0,
            &firsts,
            &lasts,
            &fulls,
            &bodies,
        );
        self.remember(insert.fetch_all(tx.conn()).await?);
        Ok(())
    }

    /// Deletes the blocks in which unsaved messages belong. Their other messages become unsaved too.
    async fn reopen_touched(&mut self, tx: &mut TenantTx) -> Result<()> {
        let blocks = self.unsaved.keys().filter_map(|number| self.block_for(*number));
        let touched: BTreeSet<u32> =
            blocks.map(|block| block.first_number.cast_unsigned()).collect();
        let ids: Vec<BlockId> = touched
            .iter()
            .filter_map(|first| self.stored.remove(first))
            .map(|block| block.id)
            .collect();
        if ids.is_empty() {
            return Ok(());
        }
        let delete =
            sqlx::query_scalar!("delete from blocks where id = any($1) returning body", ids as _);
        let bodies = delete.fetch_all(tx.conn()).await?;
        for body in bodies {
            for (entry, text) in Block::decode(&body)?.messages() {
                self.unsaved.entry(entry.number).or_insert_with(|| (entry.clone(), text.into()));
            }
        }
        Ok(())
    }
}
