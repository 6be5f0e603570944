//! The error type of this program. Every error has a cause and a hint on what to do next.

use std::path::Path;

use rookery_protocol::{Code, Problem};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// For `map_err`: says what was being done to which file.
pub fn io_problem<E: std::fmt::Display>(doing: &str, path: &Path) -> impl FnOnce(E) -> Problem {
    move |cause| {
        let detail = format!("cannot {doing} {}: {cause}", path.display());
        Code::Io.because(
            detail,
            "check that the file is whole and accessible, and that the disk has room",
        )
    }
}
