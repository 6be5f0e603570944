//! `resume`, `handoff` and `export`. The real harnesses resume in `real/resume.rs`.

mod export;
mod handoff;
mod resume;
