//! Model replies and their tokens. A reply that is reported several times counts once.

use std::collections::HashMap;

use postgres_types::Type;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::copy::Rows;
use rookery_db::{TenantTx, storable};
use rookery_transcript::{Key, Reply};

/// Keeps any sum of counts within a `bigint`, whatever a transcript claims.
const MAX_TOKENS: u64 = 1 << 36;

/// Each reply, with the number of its last message.
#[derive(Default)]
pub struct Replies(HashMap<Key, (Reply, u32)>);

impl Replies {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> Vec<i64> {
        self.0.keys().map(|key| key.0.cast_signed()).collect()
    }

    /// Counts grow while a reply streams, so the largest is the true one.
    pub fn add(&mut self, reply: Reply, number: u32) {
        let Some((known, last)) = self.0.get_mut(&reply.key) else {
            self.0.insert(reply.key, (reply, number));
            return;
        };
        let most = &mut known.tokens;
        let new = reply.tokens;
        most.input = most.input.max(new.input);
        most.output = most.output.max(new.output);
        most.cache_read = most.cache_read.max(new.cache_read);
        most.cache_write = most.cache_write.max(new.cache_write);
        *last = number.max(*last);
    }

    pub async fn save(&self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        let mut columns = [const { Type::INT8 }; 8];
        columns[7] = Type::TEXT;
        let mut rows = Rows::new(columns);
        for (key, (reply, number)) in &self.0 {
            let tokens = &reply.tokens;
            let [input, output, cache_read, cache_write] =
                [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write]
                    .map(|count| count.min(MAX_TOKENS).cast_signed());
            let milliseconds = reply.time.map(|time| time.as_millisecond().max(0));
            let model = reply.model.as_deref().map(storable);
            let key = key.0.cast_signed();
            let number = i64::from(*number);
            rows.push([
                &key,
                &number,
                &milliseconds,
                &input,
                &output,
                &cache_read,
                &cache_write,
                &model,
            ])?;
        }
        // Emptied by the statement that reads it: truncating at each commit costs more than the rest.
        let prepare = "create temporary table if not exists new_replies (
            key int8, number int8, milliseconds int8,
            input int8, output int8, cache_read int8, cache_write int8, model text
        )";
        sqlx::query(prepare).execute(tx.conn()).await?;
        rows.send(tx, "copy new_replies from stdin (format binary)").await?;
        let merge = sqlx::query(
            "with new as (delete from new_replies returning *)
             insert into replies as r (session_id, key, message_number, replied_at,
                 input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, model)
             select $1, key, number, to_timestamp(milliseconds / 1000.0),
                 input, output, cache_read, cache_write, model
             from new order by key
             on conflict (session_id, key) do update set
                 message_number = greatest(r.message_number, excluded.message_number),
                 input_tokens = greatest(r.input_tokens, excluded.input_tokens),
                 output_tokens = greatest(r.output_tokens, excluded.output_tokens),
                 cache_read_tokens = greatest(r.cache_read_tokens, excluded.cache_read_tokens),
                 cache_write_tokens = greatest(r.cache_write_tokens, excluded.cache_write_tokens)",
        );
        merge.bind(session).execute(tx.conn()).await?;
        Ok(())
    }
}

pub async fn total(tx: &mut TenantTx, sessions: &[SessionId]) -> Result<()> {
    let total = sqlx::query(
        "with old as (delete from daily_replies where session_id = any($1)),
         days as (
             insert into daily_replies
             select session_id, org_id, date_bin('1 day', replied_at, 'epoch'), model collate \"C\", count(*),
                 sum(input_tokens), sum(output_tokens), sum(cache_read_tokens), sum(cache_write_tokens)
             from replies where session_id = any($1) and not copied group by 1, 2, 3, 4 returning *
         )
         update sessions s set (input_tokens, output_tokens, cache_read_tokens, cache_write_tokens) = (
             select coalesce(sum(r.input_tokens), 0), coalesce(sum(r.output_tokens), 0),
                 coalesce(sum(r.cache_read_tokens), 0), coalesce(sum(r.cache_write_tokens), 0)
             from days r where r.session_id = s.id
         ) where s.id = any($1)",
    );
    total.bind(sessions).execute(tx.conn()).await?;
    Ok(())
}
