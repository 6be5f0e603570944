//! BERT models on the processor: embeddings, and a cross-encoder's scores. No SQL or HTTP.
//!
//! Work is spread over the threads of the Rayon pool that it is called in.

mod bert;
mod folder;
mod layers;
mod models;
#[cfg(test)]
mod tests;
mod vector;
mod wordpiece;

pub use folder::{OPTIONAL_FILES, REQUIRED_FILES};
pub use models::{CrossEncoder, Embedder};
pub use vector::Vector;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("its {file} is unusable: {cause}")]
    File { file: &'static str, cause: String },
    #[error("it has {0}, which is not supported")]
    Unsupported(String),
    #[error("its arithmetic failed: {0}")]
    Arithmetic(#[from] rten_gemm::GemmError),
    #[error("it gave a result that is not a number")]
    NotANumber,
}

type Result<T> = std::result::Result<T, ModelError>;
