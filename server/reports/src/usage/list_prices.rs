//! The built-in prices. `server/reports/prices/generate` makes them from LiteLLM's price list.

use rookery_common::error::{Error, Result};
use rookery_protocol::usage::PriceTable;

pub fn table() -> Result<PriceTable> {
    serde_json::from_str(include_str!("../../prices/list.json")).map_err(Error::internal)
}
