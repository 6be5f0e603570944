//! Text to terms: trigrams for grep, words for ranked search.

pub mod case;
pub mod tokenizer;
pub mod trigrams;
pub mod words;
