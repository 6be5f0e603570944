//! Writes messages into a session's blocks, replacing only the blocks that they touch.

use std::collections::{BTreeMap, BTreeSet};

use rookery_common::error::Result;
use rookery_common::ids::{BlockId, SessionId};
use rookery_db::TenantTx;
use rookery_transcript::block::{Block, Entry, TARGET_TEXT_BYTES};

const MAX_UNSAVED_BYTES: usize = 4 * 1024 * 1024;

#[derive(sqlx::FromRow)]
struct Stored {
    id: BlockId,
    first_number: i32,
    last_number: i32,
    is_full: bool,
}

pub struct BlockWriter {
    session: SessionId,
    /// By first number.
    stored: BTreeMap<u32, Stored>,
    unsaved: BTreeMap<u32, (Entry, String)>,
    unsaved_bytes: usize,
    last_read: Option<(BlockId, Block)>,
}

impl BlockWriter {
    pub async fn load(tx: &mut TenantTx, session: SessionId) -> Result<Self> {
        let query = sqlx::query_as(
            "select id, first_number, last_number, is_full from blocks where session_id = $1",
        );
        let mut writer = Self {
            session,
            stored: BTreeMap::new(),
            unsaved: BTreeMap::new(),
            unsaved_bytes: 0,
            last_read: None,
        };
        writer.remember(query.bind(session).fetch_all(tx.conn()).await?);
        Ok(writer)
    }

    fn remember(&mut self, blocks: Vec<Stored>) {
        self.stored.extend(blocks.into_iter().map(|it| (it.first_number.cast_unsigned(), it)));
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
        if let Some(home) = self.home(number).map(|home| home.id)
            && !self.unsaved.contains_key(&number)
            && self.last_read.as_ref().is_none_or(|(id, _)| *id != home)
        {
            let query = sqlx::query_scalar("select body from blocks where id = $1");
            let body: Vec<u8> = query.bind(home).fetch_one(tx.conn()).await?;
            self.last_read = Some((home, Block::decode(&body)?));
        }
        let unsaved = self.unsaved.get(&number).map(|(entry, text)| (entry, text.as_str()));
        Ok(unsaved.or_else(|| self.last_read.as_ref()?.1.get(number)))
    }

    /// The stored block that holds this number, or has room for it at its end.
    fn home(&self, number: u32) -> Option<&Stored> {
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
        let insert = sqlx::query_as(
            "insert into blocks (session_id, first_number, last_number, is_full, body)
             select $1, * from unnest($2, $3, $4, $5)
             returning id, first_number, last_number, is_full",
        );
        let insert = insert.bind(self.session).bind(firsts).bind(lasts).bind(fulls).bind(bodies);
        self.remember(insert.fetch_all(tx.conn()).await?);
        Ok(())
    }

    /// Takes the blocks that unsaved messages belong in out of the table, keeping their other messages.
    async fn reopen_touched(&mut self, tx: &mut TenantTx) -> Result<()> {
        let homes = self.unsaved.keys().filter_map(|number| self.home(*number));
        let touched: BTreeSet<u32> = homes.map(|home| home.first_number.cast_unsigned()).collect();
        let ids: Vec<BlockId> =
            touched.iter().filter_map(|it| self.stored.remove(it)).map(|it| it.id).collect();
        if ids.is_empty() {
            return Ok(());
        }
        let delete = sqlx::query_scalar("delete from blocks where id = any($1) returning body");
        let bodies: Vec<Vec<u8>> = delete.bind(ids).fetch_all(tx.conn()).await?;
        for body in bodies {
            for (entry, text) in Block::decode(&body)?.messages() {
                self.unsaved.entry(entry.number).or_insert_with(|| (entry.clone(), text.into()));
            }
        }
        Ok(())
    }
}
