//! Checks a price table, and names every wrong field at once.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::civil::Date;
use rookery_protocol::text::one_line;
use rookery_protocol::usage::{Price, PriceTable, TierPrice, normalize_id};
use rookery_protocol::{Code, FieldError, Problem};
use serde_json::{Map, Value};

pub const MAX_MODELS: usize = 2_000;
const MAX_TIERS: usize = 32;
const MAX_ID_BYTES: usize = 200;
const MAX_ERRORS: usize = 20;
/// A lower price would round to nothing, and was most likely meant for one token, not a million.
const PRICE_RANGE: std::ops::RangeInclusive<f64> = 0.000_1..=100_000.0;

pub fn validate(mut document: Map<String, Value>) -> Result<PriceTable, Problem> {
    let mut errors = Vec::new();
    let mut wrong = |field: &str, message: &str| {
        errors.push(FieldError { field: one_line(field, 100), message: one_line(message, 200) });
    };
    let as_of = document.remove("as_of");
    let as_of = as_of.and_then(|value| Date::strptime("%Y-%m-%d", value.as_str()?.trim()).ok());
    let as_of = as_of.filter(|date| date.year() >= 2000);
    if as_of.is_none() {
        wrong("as_of", "it must be a date such as 2026-03-01");
    }
    let given = match document.remove("models") {
        Some(Value::Object(given)) if given.len() <= MAX_MODELS => given,
        _ => {
            wrong("models", &format!("it must be an object of at most {MAX_MODELS} model ids"));
            Map::new()
        }
    };
    document.keys().for_each(|field| wrong(field, "there is no such field"));

    let mut models = BTreeMap::new();
    let mut normalized_ids = HashMap::new();
    for (id, value) in given {
        let field = format!("models.{id}");
        let id = id.trim().to_owned();
        if id.is_empty()
            || id.len() > MAX_ID_BYTES
            || id.contains(|character: char| character.is_control() || character == '*')
        {
            wrong(&field, &format!("an id is one line of 1 to {MAX_ID_BYTES} bytes, and no glob"));
        } else if let Some(duplicate) = normalized_ids.insert(normalize_id(&id), id.clone()) {
            wrong(&field, &format!("it is the same model as `{duplicate}`"));
        }
        match price(value) {
            Ok(price) => drop(models.insert(id, price)),
            Err(message) => wrong(&field, &message),
        }
    }
    match as_of {
        Some(as_of) if errors.is_empty() => Ok(PriceTable { as_of, models }),
        _ => Err(refusal(errors)),
    }
}

fn price(value: Value) -> Result<Price, String> {
    let price: Price = serde_json::from_value(value).map_err(|error| error.to_string())?;
    if price.tiers.len() > MAX_TIERS {
        return Err(format!("it may have at most {MAX_TIERS} `tiers`"));
    }
    let tiers = Vec::from_iter(price.tiers.iter().copied().chain([price.standard()]));
    if BTreeSet::from_iter(tiers.iter().map(TierPrice::condition)).len() < tiers.len() {
        return Err(
            "each of `tiers` needs a `service_tier` or an `above` that sets it apart".into()
        );
    }
    let mut rates = tiers.iter().flat_map(TierPrice::rates);
    let is_wrong = |rate: f64| rate != 0.0 && !PRICE_RANGE.contains(&rate);
    let min = PRICE_RANGE.start();
    let max = PRICE_RANGE.end();
    match rates.find(|(_, rate)| rate.is_some_and(is_wrong)) {
        Some((name, _)) => {
            Err(format!("`{name}` must be 0, or {min} to {max} dollars for a million tokens"))
        }
        None => Ok(price),
    }
}

fn refusal(mut errors: Vec<FieldError>) -> Problem {
    let more = errors.len().saturating_sub(MAX_ERRORS);
    errors.truncate(MAX_ERRORS);
    let listed: String =
        errors.iter().map(|error| format!("\n  {}: {}", error.field, error.message)).collect();
    let more = if more > 0 { format!("\n  and {more} more") } else { String::new() };
    let detail = format!("the price table is unusable:{listed}{more}");
    let hint = "`rookery admin prices get` prints a table to start from";
    Problem { errors, ..Code::BadRequest.because(detail, hint) }
}
