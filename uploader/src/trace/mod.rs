//! Reads git, and describes commits for the server to match. Lines leave only as prints.

mod blame;
mod describe;
pub mod hooked;
mod target;

use std::path::Path;

use rookery_protocol::trace::{Described, TraceRequest};
use rookery_protocol::{Code, ServerScope, text};

use crate::Result;
use crate::gate::Passage;
use crate::git::Git;

/// With `lines`, the target is a file to blame. Also gives the server that may be asked.
pub fn describe(
    directory: &Path,
    target: &str,
    lines: Option<&str>,
) -> Result<(Described, ServerScope)> {
    let mut passage = Passage::for_query(directory)?;
    let described = match (Git::around(directory), lines) {
        (Some(git), Some(lines)) => {
            Described::Blame(blame::request(&git, &mut passage, &directory.join(target), lines)?)
        }
        (Some(git), None) => {
            Described::Trace(target::request(&git, &mut passage, directory, target.trim())?)
        }
        (None, None) => Described::Trace(TraceRequest::without_git(&passage.redact(target))),
        (None, Some(_)) => {
            let detail =
                format!("{} is in no git worktree", text::visible(&directory.to_string_lossy()));
            return Err(Code::BadRequest.because(detail, "run this inside a clone"));
        }
    };
    Ok((described, passage.scope()))
}
