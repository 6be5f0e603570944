//! BERT's tokenizer. Text never yields a control token: `[SEP]` in it is three words.
//!
//! The `tokenizers` crate would add over twenty dependencies for this one file, and it lowers some
//! letters differently, so new vectors would not match stored ones.

use std::collections::HashMap;

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::Result;
use crate::model_files::{ModelFiles, TOKENIZER, VOCABULARY, invalid_file};

/// A longer word becomes the unknown token.
const MAX_WORD_CHARACTERS: usize = 100;

pub type Token = usize;

#[derive(Default, Deserialize)]
struct Options {
    do_lower_case: Option<bool>,
    strip_accents: Option<bool>,
}

pub struct WordPiece {
    tokens: HashMap<String, Token>,
    lowers_case: bool,
    strips_accents: bool,
    unknown: Token,
    pub classifier_token: Token,
    pub separator: Token,
}

impl WordPiece {
    /// Every token that it gives is below `size`.
    pub fn load(files: &mut ModelFiles, size: usize) -> Result<Self> {
        let options: Options = files.optional_json(TOKENIZER)?.unwrap_or_default();
        let listed = files.bytes(VOCABULARY)?;
        let tokens: HashMap<_, _> =
            String::from_utf8_lossy(&listed).lines().map(String::from).zip(0..size).collect();
        let special = |name: &str| {
            tokens
                .get(name)
                .copied()
                .ok_or_else(|| invalid_file(VOCABULARY, format!("it lacks {name}")))
        };
        let lowers_case = options.do_lower_case.unwrap_or(true);
        Ok(Self {
            lowers_case,
            strips_accents: options.strip_accents.unwrap_or(lowers_case),
            unknown: special("[UNK]")?,
            classifier_token: special("[CLS]")?,
            separator: special("[SEP]")?,
            tokens,
        })
    }

    pub fn encode(&self, text: &str, max_tokens: usize) -> Vec<Token> {
        let mut tokens = Vec::new();
        for word in self.normalize(text).split_whitespace() {
            if tokens.len() >= max_tokens {
                break;
            }
            tokens.extend(self.pieces(word).unwrap_or_else(|| vec![self.unknown]));
        }
        tokens.truncate(max_tokens);
        tokens
    }

    /// The normalized text, with spaces around each character that is a word of its own.
    fn normalize(&self, text: &str) -> String {
        let mut text = if self.lowers_case { text.to_lowercase() } else { text.to_owned() };
        if self.strips_accents && !text.is_ascii() {
            let is_accent =
                |character: &char| character.general_category() == GeneralCategory::NonspacingMark;
            text = text.nfd().filter(|character| !is_accent(character)).collect();
        }
        let mut normalized = String::with_capacity(text.len() * 2);
        for character in text.chars().filter(|character| *character != char::REPLACEMENT_CHARACTER)
        {
            match character.general_category_group() {
                GeneralCategoryGroup::Other if !matches!(character, '\t' | '\n' | '\r') => {}
                GeneralCategoryGroup::Punctuation => normalized.extend([' ', character, ' ']),
                _ if character.is_ascii_punctuation() || is_ideograph(character) => {
                    normalized.extend([' ', character, ' ']);
                }
                _ => normalized.push(character),
            }
        }
        normalized
    }

    /// Splits a word by taking the longest known piece each time.
    fn pieces(&self, word: &str) -> Option<Vec<Token>> {
        if word.chars().count() > MAX_WORD_CHARACTERS {
            return None;
        }
        let mut pieces = Vec::new();
        let mut rest = word;
        while !rest.is_empty() {
            let mark = if pieces.is_empty() { "" } else { "##" };
            let mut piece = format!("{mark}{rest}");
            while !self.tokens.contains_key(&piece) {
                piece.pop().filter(|_| piece.len() > mark.len())?;
            }
            pieces.push(*self.tokens.get(&piece)?);
            rest = &rest[piece.len() - mark.len()..];
        }
        Some(pieces)
    }
}

fn is_ideograph(character: char) -> bool {
    matches!(
        u32::from(character),
        0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2ceaf | 0x2f800..=0x2fa1f
    )
}
