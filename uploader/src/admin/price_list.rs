//! Reads LiteLLM's public price list from a file or a URL.

use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use rookery_protocol::usage::{PriceTable, price_list};
use rookery_protocol::{Code, json_document};
use serde_json::{Map, Value};

use super::read_input;
use crate::error::Result;
use crate::http;

const MAX_MIB: u64 = 64;
const MAX_BYTES: u64 = MAX_MIB << 20;

/// `source` is a URL, a path, or `-` for standard input. The table is dated today.
pub fn read(source: &str) -> Result<PriceTable> {
    let is_url = source.starts_with("https://") || source.starts_with("http://");
    let bytes = if is_url {
        http::download(source, MAX_BYTES)?
    } else {
        read_input(Path::new(source), MAX_BYTES)?
    };
    let name = if source == "-" { "standard input" } else { source };
    let hint = "give LiteLLM's model_prices_and_context_window.json, or use `rookery admin prices set` \
                for a table of your own";
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Code::TooLarge.because(format!("{name} is larger than {MAX_MIB} MiB"), hint));
    }
    let list: Map<String, Value> =
        json_document::parse(&bytes).map_err(|error| error.into_problem(name, hint))?;
    let models = price_list::models(&list);
    if models.is_empty() {
        return Err(
            Code::BadRequest.because(format!("{name} has no list price of any model"), hint)
        );
    }
    Ok(PriceTable { as_of: TimeZone::UTC.to_datetime(Timestamp::now()).date(), models })
}
