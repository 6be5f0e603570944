//! Parses lengths of time in flags. Every flag takes a unit, and a bare number means milliseconds.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::error::Result;

const MAX_TIMEOUT: Duration = Duration::from_secs(3600);

fn with_unit(given: &str) -> Option<Duration> {
    let span = given.parse::<Span>().ok()?;
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

pub fn milliseconds<const MAX: u64>(given: &str) -> Result<u64, String> {
    let found = given.parse().ok().or_else(|| with_unit(given)?.as_millis().try_into().ok());
    let found = found.filter(|count| (1..=MAX).contains(count));
    found.ok_or(format!("use 1 to {MAX} milliseconds, or a unit as in 500ms or 30s"))
}

pub fn seconds(given: &str) -> Result<u32, &'static str> {
    let found = with_unit(given).and_then(|duration| duration.as_secs().try_into().ok());
    found.ok_or("write a duration such as 90m, 12h or 7d")
}

/// How long another program may take.
pub fn timeout(given: &str) -> Result<Duration, &'static str> {
    let found = with_unit(given).filter(|duration| !duration.is_zero() && *duration <= MAX_TIMEOUT);
    found.ok_or("write a duration of up to an hour, such as 30s or 5m")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_unit_means_the_same_in_every_flag() {
        assert_eq!(["250", "2m"].map(milliseconds::<120_000>), [Ok(250), Ok(120_000)]);
        assert_eq!((seconds("2m"), timeout("2m")), (Ok(120), Ok(Duration::from_secs(120))));
        assert!(["0", "-1s", "3m"].iter().all(|given| milliseconds::<120_000>(given).is_err()));
        assert!(["30", "0s", "2h"].iter().all(|given| timeout(given).is_err()));
    }
}
