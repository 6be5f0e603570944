//! The two uses of the encoder: embedding a text, and scoring a passage against a question.

use std::path::Path;

use rayon::prelude::*;
use serde::Deserialize;

use crate::bert::{Bert, Config};
use crate::layers::{Linear, add};
use crate::model_files::{ModelFiles, POOLING, SENTENCE_CONFIG, WEIGHTS, Weights};
use crate::{ModelError, Result, Vector};

/// The limit for a question and a passage together.
const MAX_PAIR_TOKENS: usize = 256;

#[derive(Deserialize)]
struct Pooling {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

#[derive(Deserialize)]
struct SentenceConfig {
    max_seq_length: usize,
}

pub struct Embedder {
    bert: Bert,
    /// How many leading tokens are averaged.
    pooled: usize,
    max_tokens: usize,
    /// A hash of the model's files. Vectors can be compared only where this is the same.
    pub fingerprint: [u8; 32],
}

impl Embedder {
    pub fn load(path: &Path) -> Result<Self> {
        let mut files = ModelFiles::new(path);
        let config = Config::load(&mut files)?;
        let pooled = match files.optional_json(POOLING)? {
            None | Some(Pooling { pooling_mode_mean_tokens: true, .. }) => usize::MAX,
            Some(Pooling { pooling_mode_cls_token: true, .. }) => 1,
            Some(_) => return Err(ModelError::Unsupported("a rare kind of pooling".into())),
        };
        let sentences: Option<SentenceConfig> = files.optional_json(SENTENCE_CONFIG)?;
        let max_tokens = sentences.map_or(usize::MAX, |settings| settings.max_seq_length);
        let bytes = files.bytes(WEIGHTS)?;
        let bert = Bert::load(config, &mut files, &Weights::new(&bytes)?)?;
        Ok(Self { bert, pooled, max_tokens, fingerprint: files.fingerprint() })
    }

    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vector>> {
        let width = self.bert.config.hidden_size;
        let embed = |text: &String| {
            let rows = self.bert.encode(text, None, self.max_tokens)?;
            let mut sums = vec![0.0; width];
            rows.chunks_exact(width).take(self.pooled).for_each(|row| add(&mut sums, row));
            Vector::new(&sums).ok_or(ModelError::NotANumber)
        };
        texts.par_iter().map(embed).collect()
    }
}

pub struct CrossEncoder {
    bert: Bert,
    pooler: Linear,
    classifier: Linear,
}

impl CrossEncoder {
    pub fn load(path: &Path) -> Result<Self> {
        let mut files = ModelFiles::new(path);
        let config = Config::load(&mut files)?;
        let bytes = files.bytes(WEIGHTS)?;
        let weights = Weights::new(&bytes)?;
        let width = config.hidden_size;
        Ok(Self {
            classifier: Linear::load(&weights, "classifier", width, 1)?,
            pooler: Linear::load(&weights, "pooler.dense", width, width)?,
            bert: Bert::load(config, &mut files, &weights)?,
        })
    }

    /// For each passage, the log odds that it answers the question.
    pub fn score(&self, question: &str, passages: &[String]) -> Result<Vec<f32>> {
        let score = |passage: &String| {
            let rows = self.bert.encode(question, Some(passage), MAX_PAIR_TOKENS)?;
            let mut pooled = self.pooler.apply(&rows[..self.bert.config.hidden_size])?;
            pooled.iter_mut().for_each(|value| *value = value.tanh());
            let score = self.classifier.apply(&pooled)?.pop();
            score.filter(|score| score.is_finite()).ok_or(ModelError::NotANumber)
        };
        passages.par_iter().map(score).collect()
    }
}
