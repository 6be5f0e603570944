//! An organization's own patterns, and its allowlist.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::redact::{Redactor, Syntax};

fn redactor(patterns: &[&str], allowlist: &[&str]) -> Result<Redactor, String> {
    let owned = |texts: &[&str]| texts.iter().map(|text| text.to_string()).collect::<Vec<_>>();
    Redactor::new(&owned(patterns), &owned(allowlist))
}

#[test]
fn a_pattern_masks_its_match_or_its_named_group() {
    let redactor = redactor(&[r"acme_\w{8}", r"pin (?<secret>\d{4})\b"], &[]).unwrap();
    assert_eq!(redactor.redact_text("acme_12345678, pin 4711"), "[REDACTED]***, pin ****");
}

#[test]
fn the_allowlist_spares_whole_matches_of_any_rule() {
    let redactor = redactor(&[r"acme_\w{8}"], &["acme_0+", "acme_1", "hunter2.*"]).unwrap();
    assert_eq!(
        redactor.redact_text("acme_00000000 acme_12345678 DB_PASSWORD=hunter2again"),
        "acme_00000000 [REDACTED]*** DB_PASSWORD=hunter2again"
    );
}

#[test]
fn a_pattern_that_would_wreck_transcripts_is_refused() {
    for pattern in ["", "[a-z]+", r"\d{10}", "[A-Z]{8}", "[0-9a-f-]{36}", "(", "a{9999}{999}"] {
        assert!(redactor(&[pattern], &[]).is_err(), "{pattern}");
    }
}

#[test]
fn a_number_stays_a_number() {
    let mut line = br#"{"card":4000056655665556}"#.to_vec();
    assert_eq!(redactor(&[r"\d{16}"], &[]).unwrap().redact(&mut line, Syntax::Json), 1);
    assert_eq!(line, br#"{"card":1111111111111111}"#);
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_match_is_masked_at_any_depth_and_the_json_stays_valid(
        around in prop::array::uniform2("[ \"\\\\\né😀{n]{0,6}"),
        secret in "[\"\\\\/<é😀a-z]{4}",
        depth in 0..4,
        is_ascii: bool,
    ) {
        let nest = |text: String, _| json!({ "inner": text }).to_string();
        let mut line = (0..=depth).fold(format!("{} «{secret}» {}", around[0], around[1]), nest);
        if is_ascii {
            line = super::ascii_only(&line);
        }
        let redactor = redactor(&["«.{4}»"], &[]).unwrap();
        let mut bytes = line.into_bytes();
        prop_assert_eq!(redactor.redact(&mut bytes, Syntax::Json), 1);
        prop_assert_eq!(redactor.redact(&mut bytes, Syntax::Json), 0);
        let unnest = |text: String, _| serde_json::from_str::<Value>(&text).unwrap()["inner"].as_str().unwrap().into();
        let text: String = (0..=depth).fold(String::from_utf8(bytes).unwrap(), unnest);
        prop_assert!(text.starts_with(&around[0]) && text.ends_with(&around[1]) && !text.contains(['«', '»']), "{text}");
    }

    #[test]
    fn any_bytes_keep_their_length(mut bytes in prop::collection::vec(prop::sample::select(b"\"\\{[:u0d8\n\xe2\x80x1".to_vec()), 0..60)) {
        let redactor = redactor(&["(?-u)x1.{1,3}"], &[]).unwrap();
        let length = bytes.len();
        redactor.redact(&mut bytes, Syntax::Json);
        redactor.redact(&mut bytes, Syntax::Text);
        prop_assert_eq!(bytes.len(), length);
    }
}
