//! `bench-grow FROM TO NUMBER` copies a home folder as if someone else had written it.
//!
//! Every id is new, and a third of the words are respelled, so that the copy neither joins the
//! original's sessions nor folds into its texts. The change is the same throughout one copy, so
//! mirrored records and links between files still agree.

use std::error::Error;
use std::fs;
use std::path::Path;

const MIN_ID: usize = 12;
const MIN_WORD: usize = 4;

fn mix(seed: u64, bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| {
        (hash ^ u64::from(*byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
    };
    bytes.iter().fold(seed.wrapping_mul(0xff51_afd7_ed55_8ccd), step)
}

fn vary(bytes: &mut [u8], seed: u64) {
    let mut start = 0;
    while start < bytes.len() {
        let length = bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let before = bytes[start.saturating_sub(1)];
        let after = bytes.get(start + length).copied();
        let run = &mut bytes[start..start + length];
        start += length + 1;
        // Between two spaces a word is no key, path or name that a parser needs.
        if length >= MIN_WORD
            && (before, after) == (b' ', Some(b' '))
            && run.iter().all(u8::is_ascii_lowercase)
        {
            let hash = mix(seed, run);
            if hash.is_multiple_of(3) {
                run[1] = b'a' + (run[1] - b'a' + 1 + (hash >> 8) as u8 % 25) % 26;
            }
        } else if length >= MIN_ID
            && before != b'\\'
            && before != b'.'
            && (before == b'-' || run.iter().any(u8::is_ascii_alphabetic))
        {
            let hash = mix(seed, run);
            let digits = run.iter_mut().filter(|byte| byte.is_ascii_digit());
            digits.zip((0..60).step_by(4).cycle()).for_each(|(digit, shift)| {
                *digit = b'0' + (*digit - b'0' + (hash >> shift) as u8 % 10) % 10
            });
        }
    }
}

fn copy(from: &Path, to: &Path, seed: u64) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let mut name = entry.file_name().into_encoded_bytes();
        vary(&mut name, seed);
        let target = to.join(String::from_utf8(name)?);
        if entry.file_type()?.is_dir() {
            copy(&entry.path(), &target, seed)?;
        } else {
            let mut bytes = fs::read(entry.path())?;
            vary(&mut bytes, seed);
            fs::write(target, bytes)?;
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let [_, from, to, number] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: bench-grow FROM TO NUMBER".into());
    };
    let folders = [".claude/projects", ".codex/sessions"]
        .map(|folder| (Path::new(from).join(folder), Path::new(to).join(folder)));
    folders
        .iter()
        .filter(|(from, _)| from.is_dir())
        .try_for_each(|(from, to)| copy(from, to, number.parse()?))
}
