//! Chooses the line that shows why a message was found.

use std::ops::Range;

use super::clauses::Query;
use crate::excerpt::line_at;
use crate::text::pieces::Pieces;
use crate::text::words::{spell, stem};

/// As many as have a bit in a `u64`.
const MAX_MARKED_TERMS: usize = 64;

struct Marked<'a> {
    term: &'a str,
    /// Every word with this stem begins so, which spares stemming the others.
    prefix: &'a [u8],
    worth: f32,
}

pub struct Snippets<'a> {
    terms: Vec<Marked<'a>>,
    /// Each quoted phrase, as places in `terms`.
    phrases: Vec<Vec<usize>>,
}

#[derive(Default)]
pub struct Snippet {
    pub line: Range<usize>,
    pub matches: Vec<Range<usize>>,
}

impl<'a> Snippets<'a> {
    pub fn new(query: &'a Query, worth: &[f32]) -> Self {
        let single = query.clauses.iter().zip(worth).filter(|(it, _)| it.terms.len() == 1);
        let mut terms: Vec<_> = single.map(|(it, &worth)| (it.terms[0].as_str(), worth)).collect();
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        terms.truncate(MAX_MARKED_TERMS);
        let place = |term: &'a String, terms: &mut Vec<_>| {
            terms.iter().position(|&(known, _)| known == term).or_else(|| {
                (terms.len() < MAX_MARKED_TERMS).then(|| {
                    terms.push((term.as_str(), 0.0));
                    terms.len() - 1
                })
            })
        };
        let phrases = (query.phrases.iter())
            .filter_map(|phrase| phrase.terms.iter().map(|term| place(term, &mut terms)).collect())
            .collect();
        let marked = |(term, worth): (&'a str, f32)| {
            let prefix = &term.as_bytes()[..term.len().saturating_sub(2).max(1)];
            Marked { term, prefix, worth }
        };
        Self { terms: terms.into_iter().map(marked).collect(), phrases }
    }

    /// The first line with the most quoted phrases, and then the best cover of rare terms.
    pub fn choose(&self, text: &str) -> Snippet {
        let mut best = Snippet::default();
        let mut best_merit = None;
        let mut reading = Reading::default();
        let mut from = 0;
        while from < text.len() {
            let line = line_at(text, from);
            from = line.next;
            let merit = Some(self.read(text, line.range.clone(), &mut reading));
            if merit > best_merit {
                best_merit = merit;
                best = Snippet { line: line.range, matches: std::mem::take(&mut reading.matches) };
            }
        }
        Snippet { matches: merge(best.matches), ..best }
    }

    fn read(&self, text: &str, line: Range<usize>, reading: &mut Reading) -> (usize, f32) {
        let Reading { spelling, matches, steps } = reading;
        matches.clear();
        steps.clear();
        let start = line.start;
        let line = &text[line];
        let mut covered = 0_u64;
        for piece in Pieces::new(line) {
            spell(&line[piece.range.clone()], spelling);
            let Some(place) = self.place_of(spelling) else { continue };
            let range = start + piece.range.start..start + piece.range.end;
            covered |= 1 << place;
            if self.terms[place].worth > 0.0 {
                matches.push(range.clone());
            }
            if piece.role.is_step() && !self.phrases.is_empty() {
                steps.push(Step { place, position: piece.position, range });
            }
        }
        let mut phrases = 0;
        for phrase in &self.phrases {
            let spells_phrase = |run: &&[Step]| {
                let expected = phrase.iter().copied().zip(run[0].position..);
                run.iter().map(|step| (step.place, step.position)).eq(expected)
            };
            if let Some(run) = steps.windows(phrase.len()).find(spells_phrase) {
                phrases += 1;
                matches.push(run[0].range.start..run[run.len() - 1].range.end);
            }
        }
        let terms = self.terms.iter().enumerate().filter(|(place, _)| covered & 1 << place != 0);
        (phrases, terms.map(|(_, term)| term.worth).sum())
    }

    fn place_of(&self, spelling: &str) -> Option<usize> {
        let bytes = spelling.as_bytes();
        let near = |it: &Marked| bytes.first() == it.prefix.first() && bytes.starts_with(it.prefix);
        if !self.terms.iter().any(near) {
            return None;
        }
        let stem = stem(spelling);
        self.terms.iter().position(|it| it.term == stem)
    }
}

/// Buffers that serve line after line.
#[derive(Default)]
struct Reading {
    spelling: String,
    matches: Vec<Range<usize>>,
    steps: Vec<Step>,
}

struct Step {
    place: usize,
    position: usize,
    range: Range<usize>,
}

fn merge(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_by_key(|range| range.start);
    ranges.dedup_by(|later, kept| {
        let touches = later.start <= kept.end;
        if touches {
            kept.end = kept.end.max(later.end);
        }
        touches
    });
    ranges
}
