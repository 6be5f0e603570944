//! Reads a query. Quotes are its only syntax, and one without a partner is ignored.

use std::ops::Range;

use crate::text::pieces::{Piece, Pieces, Role};
use crate::text::words::term;

/// Further words of a pasted text are ignored.
const MAX_CLAUSES: usize = 256;
/// Matching words in a row costs by their number, so a longer quote is required in parts.
const MAX_PHRASE_STEPS: usize = 32;
const MAX_PATHS: usize = 8;
const MAX_PATH_STEPS: usize = 8;

/// Words that say nothing of a question's subject. They count only where a query has no others.
const STOP_WORDS: &str = "a about after also am an and any are aren as at be because been before \
    being but by can could couldn d did didn do does doesn don for from had has have he her him his \
    how i if in into is isn it its ll m may me might my no not of on once or our re s shall she \
    should so some such t than that the their them then there these they this those to us ve was \
    wasn we were what when where whether which while who whom whose why will with would you your";

/// Something that raises a message's score: one term, or several in a row.
#[derive(Debug)]
pub struct Clause {
    pub terms: Vec<String>,
    pub weight: f32,
}

/// Quoted text that every hit must hold.
#[derive(Debug)]
pub struct Phrase<'a> {
    pub typed: &'a str,
    pub terms: Vec<String>,
}

/// A word as it was typed, with the places of the clauses by which it can match.
#[derive(Debug)]
pub struct Word {
    pub typed: Range<usize>,
    pub clauses: Vec<usize>,
}

#[derive(Debug, Default)]
pub struct Query<'a> {
    pub clauses: Vec<Clause>,
    pub phrases: Vec<Phrase<'a>>,
    pub words: Vec<Word>,
}

impl<'a> Query<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut query = Self::default();
        let mut between_quotes = text.split(['"', '“', '”']).skip(1);
        while let (Some(typed), Some(_)) = (between_quotes.next(), between_quotes.next()) {
            for terms in steps(typed).chunks(MAX_PHRASE_STEPS) {
                if query.phrases.iter().all(|known| known.terms != terms) {
                    query.phrases.push(Phrase { typed, terms: terms.to_vec() });
                }
            }
        }

        let pieces: Vec<_> = Pieces::new(text).collect();
        let telling = |piece: &&Piece| !is_stop_word(&text[piece.range.clone()]);
        let only_stop_words = !pieces.iter().any(|piece| telling(&piece));
        for piece in pieces.iter().filter(|piece| only_stop_words || telling(piece)) {
            query.add_piece(text, piece, &pieces);
        }
        // A path or a qualified name ranks higher where its parts stand together.
        let paths = text.split_whitespace().filter(|chunk| is_path(chunk)).map(steps);
        for terms in paths.filter(|terms| terms.len() > 1).take(MAX_PATHS) {
            query.add(terms[terms.len().saturating_sub(MAX_PATH_STEPS)..].to_vec(), 1.0);
        }
        query
    }

    fn add_piece(&mut self, text: &str, piece: &Piece, all: &[Piece]) {
        let within = |inner: &Range<usize>, outer: &Range<usize>| {
            outer.start <= inner.start && inner.end <= outer.end
        };
        let is_part =
            all.iter().any(|it| it.range != piece.range && within(&piece.range, &it.range));
        let weight = match piece.role {
            Role::Character if is_part => 0.2,
            _ if is_part => 0.6,
            _ => 1.0,
        };
        let Some(clause) = self.add(vec![term(&text[piece.range.clone()])], weight) else { return };
        if piece.role.is_step() {
            match self.words.last_mut() {
                // Unspaced characters are reported as the run that they form.
                Some(run)
                    if is_part
                        && piece.role == Role::Character
                        && run.typed.end == piece.range.start =>
                {
                    run.typed.end = piece.range.end;
                }
                _ => self.words.push(Word { typed: piece.range.clone(), clauses: Vec::new() }),
            }
        }
        let touched = self.words.iter_mut().rev().take_while(|it| it.typed.end > piece.range.start);
        touched.for_each(|word| word.clauses.push(clause));
    }

    pub fn add(&mut self, terms: Vec<String>, weight: f32) -> Option<usize> {
        if let Some(place) = self.clauses.iter().position(|known| known.terms == terms) {
            self.clauses[place].weight = self.clauses[place].weight.max(weight);
            return Some(place);
        }
        (self.clauses.len() < MAX_CLAUSES).then(|| {
            self.clauses.push(Clause { terms, weight });
            self.clauses.len() - 1
        })
    }
}

fn is_path(chunk: &str) -> bool {
    chunk.trim_end_matches(['.', ':']).contains(['/', '\\', '.', ':'])
}

fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|stop| stop.eq_ignore_ascii_case(word))
}

/// The terms that a text has at consecutive positions.
fn steps(text: &str) -> Vec<String> {
    let steps = Pieces::new(text).filter(|piece| piece.role.is_step());
    steps.map(|piece| term(&text[piece.range])).collect()
}
