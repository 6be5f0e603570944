//! Reads the `usage` of Anthropic's API, which may cover several calls of several models.

use crate::json::Json;
use crate::text::label;
use crate::{Reply, ServiceTier, Tokens};

pub fn tokens(usage: Json) -> Tokens {
    let names =
        ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
    let tokens = Tokens::read(usage, names);
    let written = usage.get("cache_creation");
    let cache_write_1h = written.get("ephemeral_1h_input_tokens").count();
    let itemized = written.get("ephemeral_5m_input_tokens").count().saturating_add(cache_write_1h);
    Tokens { cache_write: tokens.cache_write.max(itemized), cache_write_1h, ..tokens }
}

/// Gives `reply` with what `usage` says of it, followed by the calls that were made on its behalf.
///
/// The counts at the top cover only the model that answered. An advisor, a compaction and a model
/// that declined are billed too, but appear only in `iterations`.
pub fn replies(usage: Json, reply: Reply) -> Vec<Reply> {
    // Anthropic's priority `service_tier` is prepaid capacity, with no list price of its own.
    let reply = Reply { tier: ServiceTier::named(usage.get("speed").name()), ..reply };
    let iterations = usage.get("iterations");
    let fallback = iterations.items().find(|item| item.get("type").name() == "fallback_message");
    let mut own = Vec::new();
    let mut others = Vec::new();
    for (index, iteration) in iterations.items().enumerate() {
        let kind = iteration.get("type").name();
        let model = iteration.get("model").name();
        let tokens = tokens(iteration);
        let has_declined =
            kind == "message" && fallback.is_some_and(|last| last.get("model").name() != model);
        if matches!(kind, "" | "message" | "fallback_message") && !has_declined {
            own.push(tokens);
        } else if !has_declined || tokens.output > 0 {
            // A refusal that comes before any output is free.
            others.push(Reply {
                key: reply.key.part("iteration").nth(index),
                model: label(model).or_else(|| reply.model.clone()),
                tier: if kind == "advisor_message" { ServiceTier::Standard } else { reply.tier },
                tokens,
                ..reply.clone()
            });
        }
    }
    // In some versions of the API, the input at the top is only that of the first iteration.
    let sum =
        own.iter().fold(Tokens::default(), |sum, next| sum.combine(*next, u64::saturating_add));
    let reply = Reply {
        tokens: tokens(usage).combine(sum, u64::max),
        is_sum: own.len() > 1,
        longest_prompt: own.iter().map(|tokens| tokens.prompt()).max(),
        // Earlier records of this reply may have the name and counts of the model that declined.
        revises: fallback.is_some(),
        ..reply
    };
    [reply].into_iter().chain(others).collect()
}
