//! Finds what was probably meant by a word that matches nothing.

use std::collections::BTreeMap;

use super::postings;
use crate::error::Result;
use crate::scoped::ScopedIndex;
use crate::storage::schema::FIELDS;
use crate::text::words::term;

/// Shorter words have too many neighbours, and longer ones are data.
const LENGTHS: std::ops::RangeInclusive<usize> = 5..=24;

/// Older segments are not looked at once a spelling is this common.
const ENOUGH_MATCHES: usize = 10_000;

/// Of the words one edit away, the one that most messages in scope have.
pub fn correction(index: &ScopedIndex, typed: &str) -> Result<Option<String>> {
    if !LENGTHS.contains(&typed.len()) || !typed.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        return Ok(None);
    }
    // Stemmed after the repair, since a typo can hide a word's ending.
    let mut by_term = BTreeMap::new();
    for spelling in neighbours(&typed.to_ascii_lowercase()) {
        by_term.entry(term(&spelling)).or_insert((0, spelling));
    }
    for scoped in &index.segments {
        if by_term.values().any(|(doc_freq, _)| *doc_freq > ENOUGH_MATCHES) {
            break;
        }
        let words = scoped.segment.reader.inverted_index(FIELDS.words)?;
        for (term, (doc_freq, _)) in &mut by_term {
            if words.terms().get(term)?.is_some() {
                postings::for_each_match(scoped, std::slice::from_ref(term), |_, _, _| {
                    *doc_freq += 1
                })?;
            }
        }
    }
    Ok(by_term
        .into_values()
        .filter(|(doc_freq, _)| *doc_freq > 0)
        .max()
        .map(|(_, spelling)| spelling))
}

/// With two letters swapped, or one left out, added or changed.
fn neighbours(word: &str) -> Vec<String> {
    let mut found = Vec::new();
    for (head, tail) in (0..=word.len()).map(|at| word.split_at(at)) {
        let rest = tail.get(1..);
        found.extend(tail.get(2..).map(|end| [head, &tail[1..2], &tail[..1], end].concat()));
        found.extend(rest.map(|rest| [head, rest].concat()));
        for letter in 'a'..='z' {
            found.extend(
                [Some(tail), rest].into_iter().flatten().map(|end| format!("{head}{letter}{end}")),
            );
        }
    }
    found
}
