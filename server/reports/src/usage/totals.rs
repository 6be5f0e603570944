//! Adds up tokens and money. Money is an integer here, so a total does not depend on its grouping.

use std::cmp::Reverse;
use std::ops::AddAssign;

use rookery_protocol::answer::Tokens;
use rookery_protocol::usage::Amount;

use super::price_lookup::PriceLookup;
use super::rates::rates;
use super::sums::ModelSum;

/// Costs are reported in millionths of a dollar, each of which is this many picodollars.
const REPORTED_UNIT: u128 = 1_000_000;

#[derive(Clone, Copy, Default)]
pub struct Totals {
    replies: u64,
    /// Input, output, cache read and cache write.
    tokens: [u64; 4],
    unpriced: u64,
    picodollars: u128,
}

impl Totals {
    pub fn of(sum: &ModelSum, prices: &PriceLookup) -> Self {
        let tokens =
            [sum.input, sum.output, sum.cache_read, sum.cache_write].map(i64::unsigned_abs);
        let price = sum.model.as_deref().and_then(|model| prices.find(model));
        let prompt_tokens = sum.prompt_tokens.unsigned_abs();
        let rates = price.map_or([None; 5], |price| rates(price, sum.service_tier, prompt_tokens));
        let [input, output, cache_read, cache_write] = tokens;
        let one_hour = sum.cache_write_1h.unsigned_abs().min(cache_write);
        let counts = [input, output, cache_read, cache_write - one_hour, one_hour];
        let mut totals = Self { replies: sum.replies.unsigned_abs(), tokens, ..Self::default() };
        for (count, rate) in counts.into_iter().zip(rates) {
            match rate {
                // A dollar for a million tokens is a million picodollars for one.
                Some(rate) => {
                    totals.picodollars += u128::from(count) * (rate * 1e6).round() as u128
                }
                None => totals.unpriced = totals.unpriced.saturating_add(count),
            }
        }
        totals
    }

    pub fn has_unpriced(&self) -> bool {
        self.unpriced > 0
    }

    /// Orders by cost, and then by tokens.
    pub fn sort_key(&self) -> (u128, u64) {
        (self.picodollars, self.all_tokens())
    }

    fn all_tokens(&self) -> u64 {
        self.tokens.into_iter().fold(0, u64::saturating_add)
    }
}

/// Rounds each cost up or down to what is reported, so that they add up to their rounded total.
/// Those that are nearest to the next unit go up.
pub fn round_together<'a>(parts: impl Iterator<Item = &'a mut Totals>) {
    let mut parts = Vec::from_iter(parts);
    let remainder = |totals: &Totals| totals.picodollars % REPORTED_UNIT;
    parts.sort_by_key(|totals| Reverse(remainder(totals)));
    let left_over: u128 = parts.iter().map(|totals| remainder(totals)).sum();
    let rounded_up = (left_over + REPORTED_UNIT / 2) / REPORTED_UNIT;
    for (at, totals) in (0..).zip(parts) {
        totals.picodollars -= remainder(totals);
        totals.picodollars += if at < rounded_up { REPORTED_UNIT } else { 0 };
    }
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.replies = self.replies.saturating_add(other.replies);
        self.tokens = std::array::from_fn(|at| self.tokens[at].saturating_add(other.tokens[at]));
        self.unpriced = self.unpriced.saturating_add(other.unpriced);
        self.picodollars = self.picodollars.saturating_add(other.picodollars);
    }
}

impl std::iter::Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|totals| total += totals);
        total
    }
}

impl From<Totals> for Amount {
    fn from(totals: Totals) -> Self {
        let [input, output, cache_read, cache_write] = totals.tokens;
        let is_unpriced = totals.has_unpriced() && totals.unpriced == totals.all_tokens();
        Self {
            replies: totals.replies,
            tokens: Tokens { input, output, cache_read, cache_write },
            cost_usd: (!is_unpriced).then(|| (totals.picodollars as f64 / 1e6).round() / 1e6),
            unpriced_tokens: totals.unpriced,
        }
    }
}
