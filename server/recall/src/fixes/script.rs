//! Compares the scripts of two commands by their words.

use std::collections::BTreeSet;

use rookery_protocol::{command, text};

const MAX_COMPARED_BYTES: usize = 4_000;
/// The share of its words that a corrected command keeps, in percent.
const MIN_LIKENESS: usize = 50;
/// A command that is longer by more than this factor only happens to hold the same words.
const MAX_GROWTH: usize = 6;

pub type Words = BTreeSet<String>;

/// The pipelines of a script. It is split even inside quotes, which only makes a part shorter.
pub fn parts(script: &str) -> impl Iterator<Item = &str> {
    let lines = text::prefix(script, MAX_COMPARED_BYTES).split([';', '\n']);
    let parts = lines.flat_map(|line| line.split("&&")).flat_map(|part| part.split("||"));
    parts.map(str::trim).filter(|part| !part.is_empty() && !part.starts_with("workdir:"))
}

/// The script without what only trims its output.
pub fn spelling(script: &str) -> Vec<String> {
    let is_trimming = |word: &&str| {
        let is_count = word.trim_start_matches('-').parse::<u8>().is_ok();
        is_count || ["|", "2>&1", "-n", "head", "tail"].contains(word)
    };
    let words = text::prefix(script, MAX_COMPARED_BYTES).split_whitespace();
    words.filter(|word| !is_trimming(word)).map(Into::into).collect()
}

/// Its words without quotes and folders.
pub fn words(script: &str) -> Words {
    let is_separator = |character| "\"'`;|&(),:\\".contains(character);
    let spelled = spelling(script);
    let words = spelled.iter().flat_map(|word| word.split(is_separator));
    let names = words.filter_map(|word| word.rsplit('/').find(|name| !name.is_empty()));
    names.map(str::to_lowercase).collect()
}

/// The part of a script that an error's line speaks of, or else the whole script.
pub fn failed_part<'a>(script: &'a str, error_line: &str) -> &'a str {
    let named = words(error_line);
    let mentions = |part: &&str| words(part).intersection(&named).count();
    let parts: Vec<&str> = parts(script).collect();
    parts.into_iter().rev().max_by_key(mentions).filter(|part| mentions(part) > 0).unwrap_or(script)
}

/// Whether the script runs a program of the failed part so that no failure would show.
pub fn hides_failure(failed: &Words, script: &str) -> bool {
    let script = text::prefix(script, MAX_COMPARED_BYTES).trim();
    let hides_status = script.contains(['|', ';', '\n']);
    let mut commands = script.split([';', '\n']).flat_map(|line| line.split("&&"));
    commands.any(|part| {
        let is_hidden = ["|| true", "|| :", " & "].iter().any(|mark| part.contains(mark))
            || part.trim_end().ends_with(" &")
            || hides_status
                && ["2>/dev/null", "2> /dev/null"].iter().any(|mark| part.contains(mark));
        let is_failed = |step: &command::Step| {
            failed.contains(step.program()) && words(step.action()).is_subset(failed)
        };
        is_hidden && command::read(part).0.iter().any(is_failed)
    })
}

/// The part of a later script that does most of what the failed part did.
pub fn counterpart<'a>(failed: &Words, script: &'a str) -> Option<&'a str> {
    let shared = |part: &str| {
        let own = words(part);
        let shared = own.intersection(failed).count();
        let is_alike =
            100 * shared >= MIN_LIKENESS * failed.len() && own.len() <= MAX_GROWTH * shared;
        is_alike.then_some(shared)
    };
    let candidates = [script].into_iter().chain(parts(script));
    let alike = candidates.filter_map(|part| Some((shared(part)?, part)));
    alike.max_by_key(|(shared, _)| *shared).map(|(_, part)| part)
}
