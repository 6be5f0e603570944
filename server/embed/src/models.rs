//! What is made of the encoder's rows: a text's vector, or a pair's score.

use std::path::Path;

use rayon::prelude::*;
use serde::Deserialize;

use crate::bert::{Bert, Config};
use crate::folder::{Folder, POOLING, SENTENCES, WEIGHTS, Weights};
use crate::layers::{Linear, add};
use crate::{ModelError, Result, Vector};

/// Of a question and a passage together.
const PAIR_TOKENS: usize = 256;

#[derive(Deserialize)]
struct Pooling {
    pooling_mode_cls_token: bool,
    pooling_mode_mean_tokens: bool,
}

#[derive(Deserialize)]
struct Sentences {
    max_seq_length: usize,
}

pub struct Embedder {
    bert: Bert,
    /// How many leading tokens are averaged.
    pooled: usize,
    most_tokens: usize,
    /// Of its files. Vectors can be compared only where this is the same.
    pub fingerprint: [u8; 32],
}

impl Embedder {
    pub fn load(path: &Path) -> Result<Self> {
        let mut folder = Folder::new(path);
        let config = Config::load(&mut folder)?;
        let pooled = match folder.optional_json(POOLING)? {
            None | Some(Pooling { pooling_mode_mean_tokens: true, .. }) => usize::MAX,
            Some(Pooling { pooling_mode_cls_token: true, .. }) => 1,
            Some(_) => return Err(ModelError::Unsupported("a rare kind of pooling".into())),
        };
        let sentences: Option<Sentences> = folder.optional_json(SENTENCES)?;
        let most_tokens = sentences.map_or(usize::MAX, |it| it.max_seq_length);
        let bytes = folder.bytes(WEIGHTS)?;
        let bert = Bert::load(config, &mut folder, &Weights::new(&bytes)?)?;
        Ok(Self { bert, pooled, most_tokens, fingerprint: folder.fingerprint() })
    }

    pub fn embed(&self, texts: &[String]) -> Result<Vec<Vector>> {
        let width = self.bert.config.hidden_size;
        let embed = |text: &String| {
            let rows = self.bert.encode(text, None, self.most_tokens)?;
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
        let mut folder = Folder::new(path);
        let config = Config::load(&mut folder)?;
        let bytes = folder.bytes(WEIGHTS)?;
        let weights = Weights::new(&bytes)?;
        let width = config.hidden_size;
        Ok(Self {
            classifier: Linear::load(&weights, "classifier", width, 1)?,
            pooler: Linear::load(&weights, "pooler.dense", width, width)?,
            bert: Bert::load(config, &mut folder, &weights)?,
        })
    }

    /// For each passage, the log odds that it answers the question.
    pub fn score(&self, question: &str, passages: &[String]) -> Result<Vec<f32>> {
        let score = |passage: &String| {
            let rows = self.bert.encode(question, Some(passage), PAIR_TOKENS)?;
            let mut pooled = self.pooler.apply(&rows[..self.bert.config.hidden_size])?;
            pooled.iter_mut().for_each(|value| *value = value.tanh());
            let score = self.classifier.apply(&pooled)?.pop();
            score.filter(|it| it.is_finite()).ok_or(ModelError::NotANumber)
        };
        passages.par_iter().map(score).collect()
    }
}
