//! Runs BERT models on the CPU, for embeddings and for a cross-encoder's scores. No SQL or HTTP.
//!
//! Work is spread over the threads of the Rayon pool that it is called in.

mod bert;
mod layers;
mod model_files;
mod models;
#[cfg(test)]
mod tests;
mod vector;
mod wordpiece;

pub use model_files::{OPTIONAL_FILES, REQUIRED_FILES};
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
