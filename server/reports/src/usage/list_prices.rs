//! The built-in prices: standard tier, short context, and Anthropic's five-minute cache.
//!
//! Checked on the day below against the price list of LiteLLM 1.114.2; the retired Claude models
//! against Anthropic's pricing page. Move the date only after checking every line.

use jiff::civil::{Date, date};
use rookery_protocol::usage::{Price, PriceTable};

const AS_OF: Date = date(2026, 12, 26);

const fn price(input: f64, output: f64, cache_read: f64, cache_write: Option<f64>) -> Price {
    Price { input, output, cache_read: Some(cache_read), cache_write }
}

#[rustfmt::skip]
const PRICES: &[(&[&str], Price)] = &[
    (&["claude-fable-5-2"], price(8.0, 40.0, 0.2, Some(10.0))),
    (&["claude-fable-5-1"], price(10.0, 50.0, 0.25, Some(12.5))),
    (&["claude-fable-5"], price(10.0, 50.0, 1.0, Some(12.5))),
    (&["claude-opus-5-5"], price(4.0, 20.0, 0.2, Some(5.0))),
    (&["claude-opus-5", "claude-opus-4-8", "claude-opus-4-7", "claude-opus-4-6", "claude-opus-4-5"],
        price(5.0, 25.0, 0.5, Some(6.25))),
    (&["claude-opus-4-1", "claude-opus-4"], price(15.0, 75.0, 1.5, Some(18.75))),
    (&["claude-sonnet-5-5"], price(2.0, 10.0, 0.1, Some(2.5))),
    (&["claude-sonnet-5"], price(2.0, 10.0, 0.2, Some(2.5))),
    (&["claude-sonnet-4-6", "claude-sonnet-4-5", "claude-sonnet-4", "claude-3-7-sonnet"],
        price(3.0, 15.0, 0.3, Some(3.75))),
    (&["claude-haiku-4-5"], price(1.0, 5.0, 0.1, Some(1.25))),
    (&["claude-3-5-haiku"], price(0.8, 4.0, 0.08, Some(1.0))),

    (&["gpt-6.2-astra"], price(8.0, 40.0, 0.4, Some(10.0))),
    (&["gpt-6.2-sol", "gpt-6.1-sol"], price(2.0, 10.0, 0.1, Some(2.5))),
    (&["gpt-6.1-terra"], price(1.0, 5.0, 0.05, Some(1.25))),
    (&["gpt-6-astra"], price(10.0, 50.0, 1.0, Some(12.5))),
    (&["gpt-6-sol"], price(2.0, 10.0, 0.2, Some(2.5))),
    (&["gpt-6-luna"], price(0.1, 0.5, 0.01, Some(0.125))),
    (&["gpt-5.6", "gpt-5.6-sol"], price(5.0, 30.0, 0.5, Some(6.25))),
    (&["gpt-5.6-terra"], price(2.0, 12.0, 0.2, Some(2.5))),
    (&["gpt-5.6-luna"], price(0.2, 1.2, 0.02, Some(0.25))),
    (&["gpt-5.5"], price(5.0, 30.0, 0.5, None)),
    (&["gpt-5.4"], price(2.5, 15.0, 0.25, None)),
    (&["gpt-5.4-mini"], price(0.75, 4.5, 0.075, None)),
    (&["gpt-5.4-nano"], price(0.2, 1.25, 0.02, None)),
    (&["gpt-5.3-codex", "gpt-5.2", "gpt-5.2-codex"], price(1.75, 14.0, 0.175, None)),
    (&["gpt-5.1", "gpt-5.1-codex", "gpt-5.1-codex-max", "gpt-5", "gpt-5-codex"],
        price(1.25, 10.0, 0.125, None)),
    (&["gpt-5.1-codex-mini", "gpt-5-mini"], price(0.25, 2.0, 0.025, None)),
    (&["gpt-5-nano"], price(0.05, 0.4, 0.005, None)),
    (&["o3"], price(2.0, 8.0, 0.5, None)),
    (&["o4-mini"], price(1.1, 4.4, 0.275, None)),

    (&["gemini-3.8-flash", "gemini-3.7-flash", "gemini-3.6-flash"], price(0.75, 3.75, 0.075, None)),
    (&["gemini-3.5-flash"], price(1.5, 9.0, 0.15, None)),
    (&["gemini-3.5-flash-lite", "gemini-2.5-flash"], price(0.3, 2.5, 0.03, None)),
    (&["gemini-3.1-pro-preview", "gemini-3.1-pro-preview-customtools"], price(2.0, 12.0, 0.2, None)),
    (&["gemini-3.1-flash-lite", "gemini-3.1-flash-lite-preview"], price(0.25, 1.5, 0.025, None)),
    (&["gemini-3-flash-preview"], price(0.5, 3.0, 0.05, None)),
    (&["gemini-2.5-pro"], price(1.25, 10.0, 0.125, None)),
    (&["gemini-2.5-flash-lite"], price(0.1, 0.4, 0.01, None)),
];

pub fn table() -> PriceTable {
    let models = PRICES.iter().flat_map(|(ids, price)| ids.iter().map(|id| ((*id).into(), *price)));
    PriceTable { as_of: AS_OF, models: models.collect() }
}
