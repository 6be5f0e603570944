//! The fuzz target. The variable `TARGET` names a harness's parser, or `upload` for the upload
//! decoder. Built without the fuzzer, it replays the files that it is given.

#![cfg_attr(fuzzing, no_main)]

use rookery_protocol::redact::{Syntax, redact};
use rookery_protocol::sync::decode_upload;
use rookery_protocol::{Agent, directories};
use rookery_transcript::{Digest, Facts, Parsed, Parser};

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| fuzz_one(bytes));

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    std::env::args_os()
        .skip(1)
        .try_for_each(|path| std::fs::read(path).map(|bytes| fuzz_one(&bytes)))
}

fn fuzz_one(bytes: &[u8]) {
    match std::env::var("TARGET").unwrap_or_default().parse() {
        Ok(agent) => parse(agent, bytes),
        Err(_) => decode_and_redact(bytes),
    }
}

fn parse(agent: Agent, bytes: &[u8]) {
    let in_appends = |lengths: &[usize]| {
        let mut parser = Parser::new(agent, "s");
        let mut parsed = Parsed::default();
        for &length in lengths {
            parser.feed(&bytes[parser.offset() as usize..length], &mut parsed);
            parser.finish(&mut parsed);
            parser = Parser::resume(&parser.save()).expect("saved state resumes");
        }
        (parsed, parser.facts().clone())
    };
    let whole = in_appends(&[bytes.len()]);
    assert!(whole == in_appends(&[bytes.len() / 3, bytes.len() / 2, bytes.len()]));
    let mut digest = Digest::default();
    whole.0.messages.iter().for_each(|message| digest.observe(message));
    Facts::of_metadata(agent, bytes);
}

/// The framing, and what the server does with the bytes inside a frame.
fn decode_and_redact(bytes: &[u8]) {
    decode_upload(bytes).iter().flatten().for_each(|(append, _)| _ = append.range());
    directories::named_in(bytes);
    for syntax in [Syntax::Json, Syntax::Text] {
        redact(&mut bytes.to_vec(), syntax);
    }
}
