//! Chooses among a model's prices for one kind of call.

use rookery_protocol::usage::{Price, ServiceTier, TierPrice};

/// Anthropic charges 2 times the input's price for an hour, and 1.25 times for five minutes.
const ONE_HOUR_FACTOR: f64 = 1.6;

/// The prices of input, output, cache reads, short cache writes and one-hour cache writes.
///
/// A service tier that the model has no price for costs the same as the standard one, since a
/// provider serves such a call as an ordinary one.
pub fn rates(price: &Price, service_tier: ServiceTier, prompt_tokens: u64) -> [Option<f64>; 5] {
    let best = |wanted: ServiceTier| {
        let applies = |tier: &&TierPrice| {
            tier.condition().0 == wanted
                && tier.above.is_none_or(|above| prompt_tokens > u64::from(above))
        };
        price.tiers.iter().filter(applies).max_by_key(|tier| tier.above).copied()
    };
    let standard = price.standard();
    let tier = best(service_tier).or_else(|| best(ServiceTier::Standard)).unwrap_or(standard);
    let scale = if standard.input > 0.0 { tier.input / standard.input } else { 1.0 };
    let scaled = |rate: Option<f64>| rate.map(|rate| rate * scale);
    let cache_write = tier.cache_write.or(scaled(standard.cache_write));
    let cache_write_1h = tier.cache_write_1h.or(scaled(standard.cache_write_1h));
    [
        Some(tier.input),
        Some(tier.output),
        tier.cache_read.or(scaled(standard.cache_read)),
        cache_write,
        cache_write_1h.or(cache_write.map(|rate| rate * ONE_HOUR_FACTOR)),
    ]
}
