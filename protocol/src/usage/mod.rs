//! Tokens, what they would cost, and the prices behind that estimate.

pub mod price_list;

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::ServerScope;
use crate::answer::Tokens;
use crate::names::named_enum;
use crate::query::{Filters, names};

named_enum! {
    /// What usage can be grouped by.
    Dimension as "grouping" {
        Person = "person",
        Repo = "repo",
        Harness = "harness",
        Model = "model",
        /// The day of the reply, in UTC.
        Day = "day",
        /// The branch that the reply ran on.
        Branch = "branch",
        /// A session together with its subagents.
        Session = "session",
    }
}

named_enum! {
    /// How quickly a provider served a call, which decides its price.
    ServiceTier as "service tier" {
        Standard = "standard",
        /// Anthropic's fast mode, or OpenAI's priority processing.
        Fast = "fast",
        /// Slower and cheaper.
        Flex = "flex",
        Ultrafast = "ultrafast",
    }
}

impl ServiceTier {
    /// Reads a provider's name for a speed or a service tier.
    pub fn named(name: &str) -> Self {
        if name == "priority" { Self::Fast } else { name.parse().unwrap_or(Self::Standard) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default, deny_unknown_fields)]
pub struct UsageRequest {
    /// `model` by default.
    #[serde(deserialize_with = "names")]
    pub by: Vec<Dimension>,
    /// Only replies of these models: ids or globs.
    #[serde(deserialize_with = "names")]
    pub model: Vec<String>,
    /// `since`, `until`, `repo` and `branch` go by each reply. The calling session always counts.
    pub filters: Filters,
}

/// What some model replies used.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Amount {
    pub replies: u64,
    pub tokens: Tokens,
    /// The estimate for the tokens that have a price; null if there are only unpriced ones.
    pub cost_usd: Option<f64>,
    /// Tokens that the estimate leaves out.
    pub unpriced_tokens: u64,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UsageRow {
    /// A value for each grouping that was asked for; null where the transcript does not say.
    pub group: BTreeMap<Dimension, Option<String>>,
    /// The session's title, in a report by session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct UsageReport {
    pub scope: ServerScope,
    pub by: Vec<Dimension>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// Oldest day first, and then the dearest first.
    pub rows: Vec<UsageRow>,
    /// All sessions that the caller may not see. Null when the filters could tell something about
    /// them, and they are left out.
    pub private: Option<Amount>,
    /// The rows and `private`.
    pub total: Amount,
    /// The models in `rows` that lack a price.
    pub unpriced_models: Vec<String>,
    /// Whether some tokens in `rows` are unpriced because their transcript names no model.
    pub has_unknown_model: bool,
    pub prices_as_of: Date,
}

/// US dollars for a million tokens. Cache tokens with no price count as unpriced.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields, expecting = "an object with the prices of `input` and `output`")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    /// For a write that is kept for an hour. It is 1.6 times `cache_write` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
    /// Other prices, for calls with a long prompt or in another service tier.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tiers: Vec<TierPrice>,
}

/// The price of all tokens of some calls. A cache price that is left out is the model's own, scaled
/// as `input` is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields, expecting = "an object with the prices of `input` and `output`")]
pub struct TierPrice {
    /// `standard` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub service_tier: Option<ServiceTier>,
    /// Only for calls whose prompt has more tokens than this, cached ones included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<u32>,
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
}

impl Price {
    /// The prices of an ordinary call.
    pub fn standard(&self) -> TierPrice {
        let &Self { input, output, cache_read, cache_write, cache_write_1h, .. } = self;
        TierPrice { input, output, cache_read, cache_write, cache_write_1h, ..TierPrice::default() }
    }
}

impl TierPrice {
    /// The calls that this is for: their service tier, and the length that their prompts exceed.
    pub fn condition(&self) -> (ServiceTier, u32) {
        (self.service_tier.unwrap_or(ServiceTier::Standard), self.above.unwrap_or(0))
    }

    /// Each price with the name of its field.
    pub fn rates(&self) -> [(&'static str, Option<f64>); 5] {
        [
            ("input", Some(self.input)),
            ("output", Some(self.output)),
            ("cache_read", self.cache_read),
            ("cache_write", self.cache_write),
            ("cache_write_1h", self.cache_write_1h),
        ]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PriceTable {
    /// The day on which the prices were checked. They apply to all history.
    pub as_of: Date,
    /// By model id.
    pub models: BTreeMap<String, Price>,
}

/// A model's id in the form that is compared, since gateways differ on case and on `4.5` or `4-5`.
pub fn normalize_id(id: &str) -> String {
    id.trim().to_lowercase().replace('.', "-")
}

/// What a refresh did to the price table. Each list has the ids of models.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PriceRefresh {
    pub as_of: Date,
    pub added: Vec<String>,
    pub changed: Vec<String>,
    /// An admin set these prices, so they stay as they are.
    pub kept: Vec<String>,
}
