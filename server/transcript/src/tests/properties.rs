use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::Facts;

const DAMAGE: &[&[u8]] = &[
    b"",
    b"\n",
    b"\r\n",
    b"\"",
    b"\\",
    b"{",
    b"}",
    b"[",
    b"<",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"\\ud800",
    b"\xe7\xaa\xaf",
    b"99999999999999999999",
];

/// A fixture in which a few bytes were replaced, and perhaps some line breaks lost.
fn damaged_fixture() -> impl Strategy<Value = (Agent, Vec<u8>)> {
    let edits = vec((any::<Index>(), select(DAMAGE)), 0..12);
    (select(fixtures()), edits, 0..3_usize).prop_map(|((agent, text), edits, glued)| {
        let mut bytes = text.replacen('\n', "", glued).into_bytes();
        for (at, damage) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..=at, damage.iter().copied());
        }
        (agent, bytes)
    })
}

fn outcome((parser, parsed): (Parser, Parsed)) -> impl PartialEq + std::fmt::Debug {
    (parsed, parser.facts().clone(), parser.diagnostics(), parser.offset())
}

#[test]
fn appends_of_one_byte_parse_as_the_whole() {
    for (agent, text) in [(Agent::Claude, prompt("窯")), (Agent::Codex, CODEX_LEGACY.into())] {
        let bytes = format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes();
        let lengths: Vec<_> = (0..bytes.len()).collect();
        let [split, whole] =
            [&lengths[..], &[]].map(|appends| outcome(parse_appends(agent, &bytes, appends)));
        assert_eq!(split, whole);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_split_parses_as_the_whole(
        (agent, bytes) in damaged_fixture(),
        cuts in vec(any::<Index>(), 1..24),
    ) {
        let whole = outcome(parse_appends(agent, &bytes, &[]));
        let mut lengths: Vec<_> = cuts.iter().map(|cut| cut.index(bytes.len())).collect();
        lengths.sort();
        prop_assert_eq!(&outcome(parse_appends(agent, &bytes, &lengths)), &whole);

        let mut parser = Parser::new(agent, "s");
        let mut parsed = Parsed::default();
        bytes.chunks(lengths[0] + 1).for_each(|chunk| parser.feed(chunk, &mut parsed));
        parser.finish(&mut parsed);
        prop_assert_eq!(&outcome((parser, parsed)), &whole);
    }

    #[test]
    fn arbitrary_bytes_never_panic(bytes in vec(any::<u8>(), 0..512), (_, near) in damaged_fixture()) {
        for &agent in Agent::ALL {
            for bytes in [&bytes, &near] {
                parse(agent, bytes);
                Facts::of_metadata(agent, bytes);
            }
        }
        let _ = Parser::resume(&[&[crate::VERSION as u8], &bytes[..]].concat());
    }

    #[test]
    fn any_reply_is_kept_verbatim(text in "x(?s:.){0,40}") {
        let record = json!({"type": "assistant", "message": {"content": text}}).to_string();
        let escape = |unit: u16| match u8::try_from(unit) {
            Ok(byte @ ..0x80) => char::from(byte).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        for record in [record.encode_utf16().map(escape).collect(), record] {
            let stored = parse(Agent::Claude, record);
            prop_assert_eq!(stored.texts(Kind::Assistant), [&text]);
        }
    }
}
