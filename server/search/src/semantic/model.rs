//! Runs the models: passages on threads that yield to everything else, questions on their own.

use std::sync::Arc;
use std::time::Duration;

use rayon::{ThreadPool, ThreadPoolBuilder};
use rookery_common::error::{Error, Result};
use rookery_common::ids::ModelId;
use rookery_embed::{CrossEncoder, Embedder, Vector};
use rookery_limits::threads::{LOWEST_PRIORITY, lower_priority};

use super::endpoint::Endpoint;
use super::passages;

const BATCH_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_QUESTION_THREADS: usize = 4;

pub enum Engine {
    Local(Box<Embedder>),
    Remote(Endpoint),
}

pub struct Models {
    pub name: String,
    pub id: ModelId,
    engine: Arc<Engine>,
    reranker: Option<CrossEncoder>,
    query_prefix: String,
    passage_prefix: String,
    background: Arc<ThreadPool>,
    foreground: ThreadPool,
}

impl Engine {
    fn embed(&self, texts: &[String], pool: &ThreadPool, timeout: Duration) -> Result<Vec<Vector>> {
        match self {
            Self::Local(model) => pool.install(|| model.embed(texts)).map_err(failed),
            Self::Remote(endpoint) => endpoint.embed(texts, timeout),
        }
    }
}

impl Models {
    pub fn new(
        name: String,
        engine: Engine,
        reranker: Option<CrossEncoder>,
        [query_prefix, passage_prefix]: [String; 2],
        threads: usize,
    ) -> Result<Self> {
        let identity = match &engine {
            Engine::Local(model) => &model.fingerprint,
            Engine::Remote(_) => name.as_bytes(),
        };
        let id = passages::fingerprint(
            [&[passages::VERSION], identity, passage_prefix.as_bytes()].concat(),
        );
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let background = ThreadPoolBuilder::new()
            .num_threads(threads)
            .start_handler(|_| lower_priority(LOWEST_PRIORITY));
        let foreground = ThreadPoolBuilder::new().num_threads(cores.min(MAX_QUESTION_THREADS));
        Ok(Self {
            name,
            id: ModelId(id.0),
            engine: engine.into(),
            reranker,
            query_prefix,
            passage_prefix,
            background: background.build().map_err(Error::internal)?.into(),
            foreground: foreground.build().map_err(Error::internal)?,
        })
    }

    pub async fn embed_passages(&self, texts: impl Iterator<Item = &str>) -> Result<Vec<Vector>> {
        let texts: Vec<_> = texts.map(|text| format!("{}{text}", self.passage_prefix)).collect();
        let engine = self.engine.clone();
        let pool = self.background.clone();
        tokio::task::spawn_blocking(move || engine.embed(&texts, &pool, BATCH_TIMEOUT)).await?
    }

    /// This blocks.
    pub fn embed_question(&self, question: &str, timeout: Duration) -> Result<Vector> {
        let texts = [format!("{}{question}", self.query_prefix)];
        let vector = self.engine.embed(&texts, &self.foreground, timeout)?.pop();
        vector.ok_or_else(|| Error::internal("the model gave no vector"))
    }

    /// This blocks. Without a cross-encoder there are no scores.
    pub fn rerank(&self, question: &str, passages: &[String]) -> Result<Vec<f32>> {
        let Some(model) = &self.reranker else { return Ok(Vec::new()) };
        self.foreground.install(|| model.score(question, passages)).map_err(failed)
    }
}

fn failed(cause: rookery_embed::ModelError) -> Error {
    Error::internal(format!("the model failed: {cause}"))
}
