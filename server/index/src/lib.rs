//! Regex and ranked search over one organization's messages. No SQL or HTTP.

mod query;

pub use query::*;
