//! Finds a model's price. Only what cannot change the model is dropped from its id: a near miss
//! such as `gpt-5.4-mini` for `gpt-5.4` would be a wrong price that looks right.

use std::collections::{BTreeSet, HashMap};

use rookery_protocol::usage::{Price, normalize_id};

/// `#` stands for any digit. They are removed in this order.
#[rustfmt::skip]
const SUFFIXES: &[&str] = &[
    // The size of the context and the effort, which some harnesses add.
    "-internal", "-1m", ":1m", "-thinking", "-minimal", "-low", "-medium", "-high", "-xhigh",
    // Bedrock's revision, and then a release.
    "-v#:#", "-v1", "-latest", "@latest", "@default", "-20######", "@20######", "-20##-##-##",
];

pub struct PriceLookup<'a>(HashMap<String, &'a Price>);

impl<'a> PriceLookup<'a> {
    pub fn new(models: impl IntoIterator<Item = (&'a String, &'a Price)>) -> Self {
        Self(models.into_iter().map(|(id, price)| (normalize_id(id), price)).collect())
    }

    /// Every length of prompt past which some price changes, in rising order.
    pub fn thresholds(&self) -> Vec<i64> {
        let tiers = self.0.values().flat_map(|price| &price.tiers);
        let lengths = tiers.filter_map(|tier| tier.above).map(i64::from);
        BTreeSet::from_iter(lengths).into_iter().collect()
    }

    /// The fullest form that the table has wins, so one release or provider can have its own price.
    pub fn find(&self, model: &str) -> Option<&'a Price> {
        let id = normalize_id(model);
        let without_gateway = id.rsplit('/').next().unwrap_or(&id);
        // Bedrock writes `us.anthropic.claude-…`.
        let bare =
            without_gateway.split_once("anthropic-").map_or(without_gateway, |(_, name)| name);
        [&id, without_gateway, bare].into_iter().find_map(|id| self.find_release(id))
    }

    fn find_release(&self, id: &str) -> Option<&'a Price> {
        // Claude Code marks the size of the context, as in `[1m]`.
        let unmarked = id.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
        let unmarked = unmarked.map_or(id, |(name, _)| name);
        let shorter = SUFFIXES.iter().scan(unmarked, |id, suffix| {
            *id = without_suffix(id, suffix);
            Some(*id)
        });
        [id, unmarked].into_iter().chain(shorter).find_map(|id| self.0.get(id).copied())
    }
}

fn without_suffix<'a>(id: &'a str, suffix: &str) -> &'a str {
    let fits = |(byte, wanted): (u8, u8)| {
        if wanted == b'#' { byte.is_ascii_digit() } else { byte == wanted }
    };
    match id.split_at_checked(id.len().saturating_sub(suffix.len())) {
        Some((name, end)) if !name.is_empty() && end.bytes().zip(suffix.bytes()).all(fits) => name,
        _ => id,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input_price(model: &str) -> Option<f64> {
        let ids =
            ["claude-opus-4", "claude-opus-4-5", "gpt-5.4", "gpt-5.4-2026-01-01", "azure/gpt-5.4"];
        let price = |input| Price { input, ..Price::default() };
        let models = ids.into_iter().zip(1..).map(|(id, at)| (id.into(), price(f64::from(at))));
        let models: HashMap<String, Price> = models.collect();
        PriceLookup::new(&models).find(model).map(|price| price.input)
    }

    #[test]
    fn a_release_or_a_provider_finds_its_model() {
        for (model, expected) in [
            ("claude-opus-4-20250514", 1.0),
            ("claude-opus-4-5-20251101[1m]", 2.0),
            ("us.anthropic.claude-opus-4-5-20251101-v1:0", 2.0),
            ("claude-opus-4-5@20251101", 2.0),
            ("openrouter/anthropic/Claude-Opus-4.5", 2.0),
            ("claude-opus-4.5-1m-internal", 2.0),
            ("gpt-5-4-high", 3.0),
            ("gpt-5.4-2026-03-05", 3.0),
            ("gpt-5.4-2026-01-01", 4.0),
            ("azure/gpt-5.4-latest", 5.0),
        ] {
            assert_eq!(input_price(model), Some(expected), "{model}");
        }
    }

    #[test]
    fn a_relative_is_not_guessed() {
        for model in
            ["claude-opus-4-9", "gpt-5.4-mini", "gpt-5.4:free", "gpt-5", "opus", "", "模型模型模型"]
        {
            assert_eq!(input_price(model), None, "{model}");
        }
    }
}
