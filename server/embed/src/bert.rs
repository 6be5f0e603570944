//! The encoder. It takes one text at a time, so nothing is padded.

use rten_simd::SimdUnaryOp;
use rten_vecmath::Gelu;
use serde::Deserialize;

use crate::layers::{LayerNorm, Linear, add, self_attention};
use crate::model_files::{CONFIG, ModelFiles, Weights, invalid_file};
use crate::wordpiece::{Token, WordPiece};
use crate::{ModelError, Result};

const MIN_POSITIONS: usize = 16;

#[derive(Deserialize)]
pub struct Config {
    pub hidden_size: usize,
    pub max_position_embeddings: usize,
    hidden_act: String,
    intermediate_size: usize,
    layer_norm_eps: f32,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    position_embedding_type: Option<String>,
    type_vocab_size: usize,
    vocab_size: usize,
}

impl Config {
    pub fn load(files: &mut ModelFiles) -> Result<Self> {
        let json: serde_json::Value = files.json(CONFIG)?;
        if json["model_type"] != "bert" {
            return Err(ModelError::Unsupported(format!("the type {}", json["model_type"])));
        }
        let config = Self::deserialize(json).map_err(|cause| invalid_file(CONFIG, cause))?;
        if config.hidden_act != "gelu" {
            return Err(ModelError::Unsupported(format!("the activation {}", config.hidden_act)));
        }
        if let Some(kind) =
            config.position_embedding_type.as_ref().filter(|kind| *kind != "absolute")
        {
            return Err(ModelError::Unsupported(format!("{kind} positions")));
        }
        let is_valid = config.hidden_size.min(config.intermediate_size) > 0
            && config.hidden_size.is_multiple_of(config.num_attention_heads)
            && config.type_vocab_size >= 2
            && config.max_position_embeddings >= MIN_POSITIONS;
        is_valid
            .then_some(config)
            .ok_or_else(|| invalid_file(CONFIG, "its sizes do not fit together"))
    }
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    intermediate: Linear,
    output: Linear,
    output_norm: LayerNorm,
}

pub struct Bert {
    pub config: Config,
    tokenizer: WordPiece,
    words: Vec<f32>,
    positions: Vec<f32>,
    segments: Vec<f32>,
    input_norm: LayerNorm,
    layers: Vec<Layer>,
}

impl Bert {
    pub fn load(config: Config, files: &mut ModelFiles, weights: &Weights) -> Result<Self> {
        let width = config.hidden_size;
        let wide = config.intermediate_size;
        let table = |name, rows| {
            weights.get(&format!("embeddings.{name}_embeddings.weight"), &[rows, width])
        };
        let norm = |name: &str| LayerNorm::load(weights, name, width, config.layer_norm_eps);
        let layer = |number| {
            let name = |part| format!("encoder.layer.{number}.{part}");
            let linear =
                |part, inputs, outputs| Linear::load(weights, &name(part), inputs, outputs);
            Ok(Layer {
                query: linear("attention.self.query", width, width)?,
                key: linear("attention.self.key", width, width)?,
                value: linear("attention.self.value", width, width)?,
                attention_output: linear("attention.output.dense", width, width)?,
                attention_norm: norm(&name("attention.output"))?,
                intermediate: linear("intermediate.dense", width, wide)?,
                output: linear("output.dense", wide, width)?,
                output_norm: norm(&name("output"))?,
            })
        };
        Ok(Self {
            tokenizer: WordPiece::load(files, config.vocab_size)?,
            words: table("word", config.vocab_size)?,
            positions: table("position", config.max_position_embeddings)?,
            segments: table("token_type", config.type_vocab_size)?,
            input_norm: norm("embeddings")?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            config,
        })
    }

    /// A row for each token of a text or a pair, cut to `max_tokens` tokens.
    pub fn encode(&self, first: &str, second: Option<&str>, max_tokens: usize) -> Result<Vec<f32>> {
        let WordPiece { classifier_token, separator, .. } = self.tokenizer;
        let max_tokens = max_tokens.clamp(MIN_POSITIONS, self.config.max_position_embeddings);
        let with_separator = |text, budget: usize| {
            self.tokenizer.encode(text, budget - 1).into_iter().chain([separator])
        };
        let budget = if second.is_some() { max_tokens / 2 } else { max_tokens - 1 };
        let mut tokens: Vec<Token> =
            [classifier_token].into_iter().chain(with_separator(first, budget)).collect();
        let boundary = tokens.len();
        tokens.extend(
            second.into_iter().flat_map(|second| with_separator(second, max_tokens - boundary)),
        );

        let width = self.config.hidden_size;
        let mut rows = Vec::with_capacity(tokens.len() * width);
        for (position, token) in tokens.into_iter().enumerate() {
            rows.extend_from_slice(&self.words[token * width..][..width]);
            let segment = usize::from(position >= boundary);
            add(&mut rows[position * width..], &self.segments[segment * width..]);
        }
        let rows = self.input_norm.add_and_normalize(rows, &self.positions);
        self.layers.iter().try_fold(rows, |rows, layer| layer.apply(&rows, &self.config))
    }
}

impl Layer {
    fn apply(&self, rows: &[f32], config: &Config) -> Result<Vec<f32>> {
        let width = config.hidden_size;
        let heads = config.num_attention_heads;
        let queries = self.query.apply(rows)?;
        let keys = self.key.apply(rows)?;
        let mixed =
            self_attention([&queries, &keys, &self.value.apply(rows)?], width, width / heads)?;
        let rows =
            self.attention_norm.add_and_normalize(self.attention_output.apply(&mixed)?, rows);
        let mut wide = self.intermediate.apply(&rows)?;
        Gelu {}.map_mut(&mut wide);
        Ok(self.output_norm.add_and_normalize(self.output.apply(&wide)?, &rows))
    }
}
