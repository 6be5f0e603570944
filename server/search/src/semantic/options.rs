//! The command-line settings of semantic search, and the loading of the models that they name.

use std::path::{Path, PathBuf};

use clap::Args;
use rookery_common::error::Result;
use rookery_embed::{CrossEncoder, Embedder, ModelError};
use rookery_protocol::Code;

use super::endpoint::Endpoint;
use super::model::{Engine, Models};
use super::{Semantic, download};

#[derive(Args, Clone)]
#[group(id = "semantic")]
#[command(next_help_heading = "Semantic search")]
pub struct Options {
    /// Turns it on: a model's name on Hugging Face, its folder, or its name at --embedding-url
    #[arg(long, env = "ROOKERY_EMBEDDING_MODEL", value_name = "MODEL")]
    embedding_model: Option<String>,
    /// An OpenAI-compatible API, such as http://localhost:11434/v1. All prose is sent there, with
    /// the key in ROOKERY_EMBEDDING_KEY.
    #[arg(long, env = "ROOKERY_EMBEDDING_URL", value_name = "URL", requires = "embedding_model")]
    embedding_url: Option<String>,
    /// Threads that embed in the background
    #[arg(long, env = "ROOKERY_EMBEDDING_THREADS", value_name = "N", default_value = "1",
        value_parser = clap::value_parser!(u8).range(1..))]
    embedding_threads: u8,
    /// What the model expects before a question, such as "query: "
    #[arg(long, env = "ROOKERY_QUERY_PREFIX", value_name = "TEXT", requires = "embedding_model")]
    query_prefix: Option<String>,
    /// What the model expects before a passage, such as "passage: "
    #[arg(long, env = "ROOKERY_PASSAGE_PREFIX", value_name = "TEXT", requires = "embedding_model")]
    passage_prefix: Option<String>,
    /// A cross-encoder that reorders the best hits: its name on Hugging Face, or its folder
    #[arg(long, env = "ROOKERY_RERANK_MODEL", value_name = "MODEL", requires = "embedding_model")]
    rerank_model: Option<String>,
}

impl Options {
    /// Loads the models, downloading into `downloads` those that are not there yet. This blocks.
    pub fn open(self, downloads: &Path) -> Result<Option<Semantic>> {
        let Some(name) = self.embedding_model else { return Ok(None) };
        let engine = match &self.embedding_url {
            Some(url) => Engine::Remote(Endpoint::new(url, &name)?),
            None => Engine::Local(load(&name, downloads, Embedder::load)?.into()),
        };
        let reranker = self.rerank_model.map(|name| load(&name, downloads, CrossEncoder::load));
        let prefixes = [self.query_prefix, self.passage_prefix].map(Option::unwrap_or_default);
        let threads = self.embedding_threads.into();
        Ok(Some(Semantic {
            models: Models::new(name, engine, reranker.transpose()?, prefixes, threads)?,
            caches: Default::default(),
            wakeup: Default::default(),
            failures: Default::default(),
        }))
    }
}

fn load<T>(name: &str, downloads: &Path, read: fn(&Path) -> Result<T, ModelError>) -> Result<T> {
    let given = PathBuf::from(name);
    let folder = if given.is_dir() { given } else { download::fetch(name, downloads)? };
    read(&folder).map_err(|cause| {
        let detail = format!("the model in {} cannot be used: {cause}", folder.display());
        let hint =
            "choose a BERT model with 32-bit safetensors, or serve this one at `--embedding-url`";
        Code::BadConfiguration.because(detail, hint).into()
    })
}
