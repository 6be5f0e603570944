//! Gets embeddings from an OpenAI-compatible API.

use std::time::Duration;

use axum::http::Uri;
use rookery_common::error::{Error, Result};
use rookery_common::http::{agent, authorized, setting};
use rookery_embed::Vector;
use rookery_protocol::Code;
use serde::Deserialize;

pub struct Endpoint {
    agent: ureq::Agent,
    url: Uri,
    key: Option<String>,
    model: String,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Endpoint {
    pub fn new(base: &str, model: &str) -> Result<Self> {
        let (path, query) = base.split_at(base.find('?').unwrap_or(base.len()));
        let path = path.trim_end_matches('/').trim_end_matches("/embeddings");
        let url = format!("{path}/embeddings{query}").parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or_else(|| {
            Code::BadConfiguration.because(
                "`--embedding-url` is not an HTTP URL",
                "give the API's base, such as http://localhost:11434/v1",
            )
        })?;
        Ok(Self {
            agent: agent(&url)?,
            url,
            key: setting("ROOKERY_EMBEDDING_KEY"),
            model: model.into(),
        })
    }

    /// Its errors quote nothing of a reply, which may repeat the texts.
    pub fn embed(&self, texts: &[String], timeout: Duration) -> Result<Vec<Vector>> {
        let failed = |cause: &str| Error::internal(format!("the embedding endpoint {cause}"));
        let request = self.agent.post(&self.url).config().timeout_global(Some(timeout)).build();
        let reply = authorized(request, self.key.as_deref())
            .content_type("application/json")
            .send(serde_json::json!({ "model": self.model, "input": texts }).to_string())
            .and_then(|mut response| response.body_mut().read_to_vec())
            .map_err(|cause| match cause {
                ureq::Error::StatusCode(status) => {
                    failed(&format!("answered with status {status}"))
                }
                ureq::Error::Timeout(_) => failed("took too long"),
                cause => failed(&format!("cannot be reached: {cause}")),
            })?;
        let vectors = serde_json::from_slice(&reply).ok().and_then(|Reply { mut data }| {
            data.sort_by_key(|item| item.index);
            data.iter().map(|item| Vector::new(&item.embedding)).collect::<Option<Vec<_>>>()
        });
        vectors
            .filter(|vectors| vectors.len() == texts.len())
            .ok_or_else(|| failed("did not answer with one vector for each text"))
    }
}
