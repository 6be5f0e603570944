//! A model's files, as Hugging Face lays them out.

use std::path::Path;

use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;

use crate::{ModelError, Result};

pub const CONFIG: &str = "config.json";
pub const VOCABULARY: &str = "vocab.txt";
pub const WEIGHTS: &str = "model.safetensors";
pub const TOKENIZER: &str = "tokenizer_config.json";
pub const POOLING: &str = "1_Pooling/config.json";
pub const SENTENCE_CONFIG: &str = "sentence_bert_config.json";

pub const REQUIRED_FILES: [&str; 3] = [CONFIG, VOCABULARY, WEIGHTS];
pub const OPTIONAL_FILES: [&str; 3] = [TOKENIZER, POOLING, SENTENCE_CONFIG];

pub fn invalid_file(file: &'static str, cause: impl ToString) -> ModelError {
    ModelError::File { file, cause: cause.to_string() }
}

pub struct ModelFiles<'a> {
    path: &'a Path,
    hasher: blake3::Hasher,
}

impl<'a> ModelFiles<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, hasher: blake3::Hasher::new() }
    }

    pub fn bytes(&mut self, file: &'static str) -> Result<Vec<u8>> {
        let bytes =
            std::fs::read(self.path.join(file)).map_err(|cause| invalid_file(file, cause))?;
        self.hasher.update(&bytes);
        Ok(bytes)
    }

    pub fn json<T: DeserializeOwned>(&mut self, file: &'static str) -> Result<T> {
        serde_json::from_slice(&self.bytes(file)?).map_err(|cause| invalid_file(file, cause))
    }

    pub fn optional_json<T: DeserializeOwned>(&mut self, file: &'static str) -> Result<Option<T>> {
        self.path.join(file).exists().then(|| self.json(file)).transpose()
    }

    pub fn fingerprint(&self) -> [u8; 32] {
        self.hasher.finalize().into()
    }
}

pub struct Weights<'a>(SafeTensors<'a>);

impl<'a> Weights<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Self> {
        SafeTensors::deserialize(bytes).map(Self).map_err(|cause| invalid_file(WEIGHTS, cause))
    }

    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        // A model with a head keeps its encoder under this prefix.
        let tensor = self.0.tensor(name).or_else(|_| self.0.tensor(&format!("bert.{name}")));
        let tensor = tensor.map_err(|_| invalid_file(WEIGHTS, format!("it lacks `{name}`")))?;
        if tensor.dtype() != Dtype::F32 {
            return Err(ModelError::Unsupported(format!("{:?} weights", tensor.dtype())));
        }
        if tensor.shape() != shape {
            let cause = format!("`{name}` has the shape {:?}, not {shape:?}", tensor.shape());
            return Err(invalid_file(WEIGHTS, cause));
        }
        Ok(tensor.data().as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect())
    }
}
