//! Tokens, what they would cost, and the prices behind that estimate.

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
    /// `since` and `until` go by each reply's time. The calling session always counts.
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
    pub prices_as_of: Date,
}

/// US dollars for a million tokens. Cache tokens with no price count as unpriced.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields, expecting = "an object with the prices of `input` and `output`")]
pub struct Price {
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PriceTable {
    /// The day on which the prices were checked. They apply to all history.
    pub as_of: Date,
    /// By model id.
    pub models: BTreeMap<String, Price>,
}
