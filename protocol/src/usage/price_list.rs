//! Converts LiteLLM's public price list, `model_prices_and_context_window.json`, into prices.
//!
//! The list has each model once for every host that resells it. Only the maker's own price is
//! taken, under the model's bare name.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value};

use super::{Price, ServiceTier, TierPrice, normalize_id};

pub const URL: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// Providers, each with the start of the names to take from it. The first to have a model wins. The
/// clouds at the end still list the models that their makers have retired.
const SOURCES: &[(&str, &str)] = &[
    ("anthropic", ""),
    ("openai", ""),
    ("gemini", ""),
    ("xai", ""),
    ("deepseek", ""),
    ("moonshot", ""),
    ("zai", ""),
    ("minimax", ""),
    ("mistral", ""),
    ("meta", ""),
    ("dashscope", "qw"),
    ("", ""),
    ("vertex_ai", "gemini-"),
    ("vertex_ai-language-models", "gemini-"),
    ("bedrock_converse", "anthropic."),
    ("bedrock", "anthropic."),
];

/// What fast mode multiplied the prices of these models by, which the list no longer says.
const FORMER_FAST_MODES: &[(&str, f64)] =
    &[("claude-opus-4-6", 6.0), ("claude-opus-4-7", 6.0), ("claude-opus-4-8", 2.0)];

/// Models that took prompts above 200,000 tokens for a time, at twice the price for input and one
/// and a half times for output. The list no longer says so.
const FORMER_LONG_CONTEXTS: &[&str] = &["claude-sonnet-4-5"];

/// How the list's fields end for each service tier.
const TIER_SUFFIXES: &[(Option<ServiceTier>, &str)] = &[
    (None, ""),
    (Some(ServiceTier::Fast), "_priority"),
    (Some(ServiceTier::Flex), "_flex"),
    (Some(ServiceTier::Ultrafast), "_ultrafast"),
];

/// The prices of the list's language models, by model id.
pub fn models(list: &Map<String, Value>) -> BTreeMap<String, Price> {
    let mut models = BTreeMap::new();
    let mut seen = BTreeSet::new();
    for (provider, start) in SOURCES {
        // Of two releases that share a name, the later one wins.
        let entries = BTreeMap::from_iter(list).into_iter().rev();
        for (id, entry) in entries.filter(|(_, entry)| is_language_model_of(provider, entry)) {
            let priced = name(id, start).and_then(|name| Some((price(&name, entry)?, name)));
            if let Some((price, name)) = priced.filter(|(_, name)| seen.insert(normalize_id(name)))
            {
                models.insert(name, price);
            }
        }
    }
    // A release finds its model's price anyway, and would hide an admin's own price for that model.
    let all = models.clone();
    models.retain(|name, price| undated(name).and_then(|name| all.get(name)) != Some(price));
    models
}

fn is_language_model_of(provider: &str, entry: &Value) -> bool {
    entry["litellm_provider"].as_str().unwrap_or("") == provider
        && matches!(entry["mode"].as_str(), None | Some("chat" | "responses"))
}

fn name(id: &str, start: &str) -> Option<String> {
    let name = id.split_once('/').map_or(id, |(_, name)| name).to_lowercase();
    if !name.starts_with(start) || name.contains('/') || name.starts_with("ft:") {
        return None;
    }
    // Bedrock writes `anthropic.claude-opus-4-20250514-v1:0`.
    let Some(name) = name.strip_prefix("anthropic.") else { return Some(name) };
    let release = name.rsplit_once("-v")?.0;
    Some(undated(release)?.to_owned())
}

/// The name without a date such as `-20260205` or `-2026-02-05` at its end, if it has one.
fn undated(name: &str) -> Option<&str> {
    let (model, date) = name.split_at(name.rfind("-202")?);
    let digits = date.replace('-', "");
    (digits.len() == 8 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(model)
}

fn price(name: &str, entry: &Value) -> Option<Price> {
    let mut tiers = Vec::new();
    for range in entry["tiered_pricing"].as_array().into_iter().flatten() {
        let above = range["range"][0].as_f64().map(|start| start as u32).filter(|start| *start > 0);
        tiers.extend(rates(range, "", 1.0).map(|rates| TierPrice { above, ..rates }));
    }
    let thresholds: BTreeSet<u32> =
        entry.as_object()?.keys().filter_map(|field| threshold(field)).collect();
    let former =
        FORMER_FAST_MODES.iter().find(|(model, _)| *model == undated(name).unwrap_or(name));
    let fast =
        entry["provider_specific_entry"]["fast"].as_f64().or(former.map(|(_, factor)| *factor));
    for &(service_tier, suffix) in TIER_SUFFIXES {
        for above in [None].into_iter().chain(thresholds.iter().copied().map(Some)) {
            let length =
                above.map_or(String::new(), |above| format!("_above_{}k_tokens", above / 1000));
            let multiplied =
                || rates(entry, &length, fast.filter(|_| service_tier == Some(ServiceTier::Fast))?);
            let found = rates(entry, &format!("{length}{suffix}"), 1.0).or_else(multiplied);
            tiers.extend(found.map(|rates| TierPrice { service_tier, above, ..rates }));
        }
    }
    if FORMER_LONG_CONTEXTS.contains(&undated(name).unwrap_or(name)) {
        let long = rates(entry, "", 2.0).zip(rates(entry, "", 1.5));
        tiers.extend(long.map(|(input, TierPrice { output, .. })| TierPrice {
            above: Some(200_000),
            output,
            ..input
        }));
    }
    tiers.sort_by_key(TierPrice::condition);
    tiers.dedup_by_key(|tier| tier.condition());
    let (standard, others) = tiers.split_first()?;
    let &TierPrice { input, output, cache_read, cache_write, cache_write_1h, .. } = standard;
    let price =
        Price { input, output, cache_read, cache_write, cache_write_1h, tiers: others.to_vec() };
    (standard.condition() == (ServiceTier::Standard, 0)).then_some(price)
}

fn threshold(field: &str) -> Option<u32> {
    let thousands = field.strip_prefix("input_cost_per_token_above_")?.split_once("k_tokens")?.0;
    thousands.parse::<u32>().ok()?.checked_mul(1000)
}

/// Reads the fields that end in `suffix`, whose prices are for one token.
fn rates(entry: &Value, suffix: &str, factor: f64) -> Option<TierPrice> {
    let rate = |field: &str| {
        let dollars = entry[format!("{field}{suffix}")].as_f64()?;
        Some((dollars * factor * 1e12).round() / 1e6)
    };
    Some(TierPrice {
        input: rate("input_cost_per_token")?,
        output: rate("output_cost_per_token")?,
        cache_read: rate("cache_read_input_token_cost"),
        cache_write: rate("cache_creation_input_token_cost"),
        cache_write_1h: rate("cache_creation_input_token_cost_above_1hr"),
        ..TierPrice::default()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_makers_prices_are_taken_with_their_tiers() {
        let entry = |provider: &str, input: f64, more: Value| {
            let mut entry = json!({
                "litellm_provider": provider, "input_cost_per_token": input, "output_cost_per_token": 1e-5,
            });
            entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            entry
        };
        let tiered = json!({
            "cache_creation_input_token_cost_above_1hr": 4e-6,
            "input_cost_per_token_above_90k_tokens": 3e-6,
            "output_cost_per_token_above_90k_tokens": 2e-5,
            "provider_specific_entry": { "fast": 2 },
        });
        let list = json!({
            "wren": entry("anthropic", 2e-6, tiered.clone()),
            "wren-20260101": entry("anthropic", 2e-6, tiered),
            "anthropic.wren-20260101-v1:0": entry("bedrock", 9e-6, json!({})),
            "anthropic.dodo-20240101-v2:0": entry("bedrock", 7e-6, json!({})),
            "zai/lark-1.5": entry("zai", 1e-6, json!({})),
            "mistral/lark-1-5": entry("mistral", 2e-6, json!({})),
            "reseller/finch": entry("reseller", 1e-6, json!({})),
            "painter": entry("openai", 1e-6, json!({ "mode": "image_generation" })),
            "unpriced": { "litellm_provider": "openai" },
            "note": "text",
        });
        let tiers = json!([
            { "above": 90_000, "input": 3.0, "output": 20.0 },
            { "service_tier": "fast", "input": 4.0, "output": 20.0, "cache_write_1h": 8.0 },
            { "service_tier": "fast", "above": 90_000, "input": 6.0, "output": 40.0 },
        ]);
        let expected = json!({
            "dodo": { "input": 7.0, "output": 10.0 },
            "lark-1.5": { "input": 1.0, "output": 10.0 },
            "wren": { "input": 2.0, "output": 10.0, "cache_write_1h": 4.0, "tiers": tiers },
        });
        assert_eq!(json!(models(list.as_object().unwrap())), expected);
    }
}
