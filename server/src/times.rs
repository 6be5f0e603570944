//! The ways that people write `since` and `until`.

use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use jiff::{SpanRelativeTo, Timestamp};
use rookery_protocol::{Code, Problem, text};

/// Formats that cannot be misread. `01/02/2026` can, and is refused.
const DATES: &[&str] =
    &["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"];

pub fn parse(
    name: &str,
    given: Option<&str>,
    now: Timestamp,
) -> Result<Option<Timestamp>, Problem> {
    let Some(given) = given.map(str::trim).filter(|given| !given.is_empty()) else {
        return Ok(None);
    };
    let found = given.parse().ok().or_else(|| civil(given, now)).or_else(|| age(given, now));
    found.map(Some).ok_or_else(|| {
        Code::BadRequest.because(
            format!("`{name}` is `{}`, which is no time or can be read two ways", text::one_line(given, 60)),
            "write an age such as 90m, 12h, 7d or 2w, a date such as 2026-03-01, or an RFC 3339 time",
        )
    })
}

fn civil(given: &str, now: Timestamp) -> Option<Timestamp> {
    let today = now.to_zoned_datetime(TimeZone::UTC).date();
    let lower = given.to_lowercase().replace(',', "");
    let time: DateTime = match lower.trim_end_matches("utc").trim_end() {
        "today" => today.into(),
        "yesterday" => today.yesterday().ok()?.into(),
        text => text.replace('/', "-").parse().ok().or_else(|| {
            let month = || Date::strptime("%Y-%m-%d", format!("{text}-1")).ok();
            let dates = DATES.iter().filter_map(|format| Date::strptime(format, text).ok());
            dates.chain(month()).find(|date| date.year() >= 1970).map(DateTime::from)
        })?,
    };
    Some(time.to_zoned_datetime(TimeZone::UTC).ok()?.timestamp())
}

fn age(given: &str, now: Timestamp) -> Option<Timestamp> {
    let span: jiff::Span = given.to_lowercase().parse().ok()?;
    let now = now.to_zoned_datetime(TimeZone::UTC);
    now.timestamp()
        .checked_add(span.abs().negate().to_duration(SpanRelativeTo::from(&now)).ok()?)
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(given: &str) -> Option<String> {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        Some(parse("since", Some(given), now).ok()??.to_string())
    }

    #[test]
    fn the_usual_spellings_of_one_day_agree() {
        for given in [
            "2026-03-09",
            " 2026/3/9 ",
            "2026.03.09",
            "20260309",
            "9 Mar 2026",
            "March 9, 2026",
            "Yesterday",
            "2026-03-09 00:00",
            "2026-03-09T01:00:00+01:00",
            "2026-03-09 00:00:00 UTC",
            "36h",
            "1d 12h",
            "36 hours ago",
            "36H",
        ] {
            assert_eq!(read(given).as_deref(), Some("2026-03-09T00:00:00Z"), "{given}");
        }
        assert_eq!(read("2w").as_deref(), Some("2026-02-24T12:00:00Z"));
        assert_eq!(read("2026-02").as_deref(), Some("2026-02-01T00:00:00Z"));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for given in ["01/02/2026", "01/02/03", "7", "soon", "2026-13-01", "99999999999d"] {
            assert_eq!(read(given), None, "{given}");
        }
    }
}
