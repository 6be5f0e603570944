//! Chooses the line that shows why a message was found.

use std::ops::Range;

use super::clauses::Query;
use crate::excerpt::line_at;
use crate::text::tokenizer::Tokenizer;
use crate::text::words::{normalize, stem};

/// As many as have a bit in a `u64`.
const MAX_HIGHLIGHT_TERMS: usize = 64;

struct HighlightTerm<'a> {
    term: &'a str,
    /// Every word with this stem begins so, which spares stemming the others.
    prefix: &'a [u8],
    idf_weight: f32,
}

pub struct Snippets<'a> {
    terms: Vec<HighlightTerm<'a>>,
    /// Each quoted phrase, as indexes into `terms`.
    phrases: Vec<Vec<usize>>,
}

#[derive(Default)]
pub struct Snippet {
    pub line: Range<usize>,
    pub matches: Vec<Range<usize>>,
}

impl<'a> Snippets<'a> {
    pub fn new(query: &'a Query, idf_weights: &[f32]) -> Self {
        let single =
            query.clauses.iter().zip(idf_weights).filter(|(clause, _)| clause.terms.len() == 1);
        let mut terms: Vec<_> =
            single.map(|(clause, &idf_weight)| (clause.terms[0].as_str(), idf_weight)).collect();
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        terms.truncate(MAX_HIGHLIGHT_TERMS);
        let ordinal = |term: &'a String, terms: &mut Vec<_>| {
            terms.iter().position(|&(known, _)| known == term).or_else(|| {
                (terms.len() < MAX_HIGHLIGHT_TERMS).then(|| {
                    terms.push((term.as_str(), 0.0));
                    terms.len() - 1
                })
            })
        };
        let phrases = (query.phrases.iter())
            .filter_map(|phrase| {
                phrase.terms.iter().map(|term| ordinal(term, &mut terms)).collect()
            })
            .collect();
        let marked = |(term, idf_weight): (&'a str, f32)| {
            let prefix = &term.as_bytes()[..term.len().saturating_sub(2).max(1)];
            HighlightTerm { term, prefix, idf_weight }
        };
        Self { terms: terms.into_iter().map(marked).collect(), phrases }
    }

    /// The first line with the most quoted phrases, and then the best cover of rare terms.
    pub fn choose(&self, text: &str) -> Snippet {
        let mut best = Snippet::default();
        let mut best_quality = None;
        let mut buffers = LineBuffers::default();
        let mut from = 0;
        while from < text.len() {
            let line = line_at(text, from);
            from = line.next;
            let quality = Some(self.read(text, line.range.clone(), &mut buffers));
            if quality > best_quality {
                best_quality = quality;
                best = Snippet { line: line.range, matches: std::mem::take(&mut buffers.matches) };
            }
        }
        Snippet { matches: merge(best.matches), ..best }
    }

    fn read(&self, text: &str, line: Range<usize>, buffers: &mut LineBuffers) -> (usize, f32) {
        let LineBuffers { normalized, matches, phrase_tokens } = buffers;
        matches.clear();
        phrase_tokens.clear();
        let start = line.start;
        let line = &text[line];
        let mut covered = 0_u64;
        for token in Tokenizer::new(line) {
            normalize(&line[token.range.clone()], normalized);
            let Some(ordinal) = self.ordinal_of(normalized) else { continue };
            let range = start + token.range.start..start + token.range.end;
            covered |= 1 << ordinal;
            if self.terms[ordinal].idf_weight > 0.0 {
                matches.push(range.clone());
            }
            if token.kind.has_own_position() && !self.phrases.is_empty() {
                phrase_tokens.push(PhraseToken { ordinal, position: token.position, range });
            }
        }
        let mut phrases = 0;
        for phrase in &self.phrases {
            let spells_phrase = |run: &&[PhraseToken]| {
                let expected = phrase.iter().copied().zip(run[0].position..);
                run.iter().map(|token| (token.ordinal, token.position)).eq(expected)
            };
            if let Some(run) = phrase_tokens.windows(phrase.len()).find(spells_phrase) {
                phrases += 1;
                matches.push(run[0].range.start..run[run.len() - 1].range.end);
            }
        }
        let terms =
            self.terms.iter().enumerate().filter(|(ordinal, _)| covered & 1 << ordinal != 0);
        (phrases, terms.map(|(_, term)| term.idf_weight).sum())
    }

    fn ordinal_of(&self, normalized: &str) -> Option<usize> {
        let bytes = normalized.as_bytes();
        let near = |marked: &HighlightTerm| {
            bytes.first() == marked.prefix.first() && bytes.starts_with(marked.prefix)
        };
        if !self.terms.iter().any(near) {
            return None;
        }
        let stem = stem(normalized);
        self.terms.iter().position(|marked| marked.term == stem)
    }
}

/// Buffers that serve line after line.
#[derive(Default)]
struct LineBuffers {
    normalized: String,
    matches: Vec<Range<usize>>,
    phrase_tokens: Vec<PhraseToken>,
}

struct PhraseToken {
    ordinal: usize,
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
