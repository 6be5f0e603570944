//! Counts each model reply's tokens once, though Codex reports them up to three times.

use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::facts::update;
use crate::json::Json;
use crate::{Key, Tokens};

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    /// The running total at the latest reply.
    total: Tokens,
    /// How often the total has fallen, after which it may repeat itself.
    resets: usize,
    /// The usage in the latest `token_usage_record`, which a `token_count` goes on to repeat.
    recorded: Option<Tokens>,
}

impl Usage {
    pub fn record(&mut self, payload: Json, cx: &mut Context) {
        update(&mut cx.session.facts.model, payload.get("model").name());
        self.recorded = tokens(payload.get("usage"));
        self.count(self.recorded, tokens(payload.get("thread_token_usage")), cx);
    }

    pub fn event(&mut self, info: Json, cx: &mut Context) {
        let last = tokens(info.get("last_token_usage"));
        let total = tokens(info.get("total_token_usage"));
        if last.is_some() && last == self.recorded {
            self.total = total.unwrap_or(self.total);
        } else {
            self.count(last, total, cx);
        }
    }

    fn count(&mut self, last: Option<Tokens>, total: Option<Tokens>, cx: &mut Context) {
        let (key, spent) = match (total, last) {
            (Some(total), _) if total != self.total => {
                let fell = total.output < self.total.output || total.input < self.total.input;
                self.resets += usize::from(fell);
                let before = std::mem::replace(&mut self.total, total);
                let counts = [total.input, total.output, total.cache_read, total.cache_write];
                let key = Key::of(&[counts.map(u64::to_le_bytes).as_flattened()]).nth(self.resets);
                // The total alone would not do: a fork's starts from its parent's.
                (
                    key,
                    last.unwrap_or(if fell {
                        total
                    } else {
                        total.combine(before, u64::saturating_sub)
                    }),
                )
            }
            (None, Some(last)) => (cx.key_by_time("usage"), last),
            _ => return,
        };
        if spent != Tokens::default() {
            cx.add_reply(key.part("codex reply").part(&cx.session.id), spent);
        }
    }
}

fn tokens(usage: Json) -> Option<Tokens> {
    let cache_read = usage.get("cached_input_tokens").count();
    let cache_write = usage.get("cache_write_input_tokens").count();
    usage.is_object().then(|| Tokens {
        input: usage.get("input_tokens").count().saturating_sub(cache_read + cache_write),
        output: usage.get("output_tokens").count(),
        cache_read,
        cache_write,
        cache_write_1h: 0,
    })
}
