//! Message numbers. A message keeps its number for ever, which is what makes addresses stable.

use std::collections::HashMap;

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_transcript::Key;

/// An append rewrites only the last page.
const KEYS_PER_PAGE: usize = 512;

pub struct MessageNumbers {
    session: SessionId,
    keys: Vec<Key>,
    by_key: HashMap<Key, u32>,
    saved: usize,
}

impl MessageNumbers {
    pub async fn load(tx: &mut TenantTx, session: SessionId) -> Result<Self> {
        let query = sqlx::query_scalar!(
            "select keys from message_keys where session_id = $1 order by page",
            session.0
        );
        let pages = query.fetch_all(tx.conn()).await?;
        let encoded = pages.iter().flat_map(|page| page.as_chunks().0);
        let keys: Vec<Key> = encoded.map(|bytes| Key(u64::from_le_bytes(*bytes))).collect();
        let by_key = keys.iter().copied().zip(1..).collect();
        Ok(Self { session, saved: keys.len(), keys, by_key })
    }

    pub fn last(&self) -> u32 {
        self.keys.len() as u32
    }

    /// The numbers of the different messages that have come under this key, oldest first.
    pub fn for_key(&self, key: Key) -> Vec<u32> {
        (0..).map_while(|index| self.by_key.get(&nth_key(key, index)).copied()).collect()
    }

    /// A new number for one more message under this key.
    pub fn assign(&mut self, key: Key) -> u32 {
        let key = nth_key(key, self.for_key(key).len() as u64);
        self.keys.push(key);
        self.by_key.insert(key, self.last());
        self.last()
    }

    pub fn key(&self, number: u32) -> Option<Key> {
        self.keys.get((number as usize).checked_sub(1)?).copied()
    }

    /// Numbers all the messages of another session after this one's, in their order.
    pub fn append(&mut self, other: Self) {
        other.keys.into_iter().for_each(|key| _ = self.assign(key));
    }

    /// Gives a message's number to another key, under which a richer copy has the same message.
    /// Nothing changes if that key has a number, or if several messages have the old key.
    pub fn transfer(&mut self, from: Key, to: Key) {
        if let (&[number], []) = (&self.for_key(from)[..], &self.for_key(to)[..]) {
            let index = number as usize - 1;
            self.by_key.remove(&from);
            self.by_key.insert(to, number);
            self.keys[index] = to;
            self.saved = self.saved.min(index);
        }
    }

    pub async fn save(&self, tx: &mut TenantTx) -> Result<()> {
        if self.saved == self.keys.len() {
            return Ok(());
        }
        let changed = self.keys.chunks(KEYS_PER_PAGE).zip(0..).skip(self.saved / KEYS_PER_PAGE);
        let (keys, pages): (Vec<Vec<u8>>, Vec<i32>) = changed
            .map(|(keys, page)| (keys.iter().flat_map(|key| key.0.to_le_bytes()).collect(), page))
            .unzip();
        let save = sqlx::query!(
            "insert into message_keys (session_id, page, keys)
             select $1, * from unnest($2::integer[], $3::bytea[])
             on conflict (session_id, page) do update set keys = excluded.keys",
            self.session.0,
            &pages,
            &keys,
        );
        save.execute(tx.conn()).await?;
        Ok(())
    }
}

/// The key under which the message with this index among those of one key is stored.
fn nth_key(key: Key, index: u64) -> Key {
    match index {
        0 => key,
        _ => Key::of(&[b"namesake", &key.0.to_le_bytes(), &index.to_le_bytes()]),
    }
}
