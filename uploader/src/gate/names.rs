//! Redacts the paths and repository names that are sent to a server.

use rookery_protocol::limits::MAX_PATH_BYTES;
use rookery_protocol::redact::Redactor;
use rookery_protocol::sync::WorkingDirectory;
use rookery_protocol::text;

use crate::{git, home};

pub fn redact_directory(redactor: &Redactor, place: WorkingDirectory) -> WorkingDirectory {
    let optional = |name: Option<String>| name.map(|name| redacted(redactor, &name));
    WorkingDirectory {
        directory: redacted(redactor, &place.directory),
        resolved: optional(place.resolved),
        worktree: optional(place.worktree),
        checkout: optional(place.checkout),
        remote: optional(place.remote),
    }
}

/// Redacts before it cuts, since half a secret is not recognized.
pub fn redacted(redactor: &Redactor, name: &str) -> String {
    text::prefix(&redactor.redact_text(name), MAX_PATH_BYTES).into()
}

/// Turns a `--repo` value into what may be sent. A local folder becomes its repository's name.
pub fn repo_name(given: &str) -> String {
    let redacted = |name: &str| redacted(&Redactor::default(), name);
    let expanded =
        given.strip_prefix("~/").and_then(|rest| Some(home::variable("HOME")?.join(rest)));
    let path = expanded.unwrap_or_else(|| given.into());
    let is_path = path.is_absolute() || path.starts_with(".") || path.starts_with("..");
    let Some(folder) = is_path.then(|| path.canonicalize().ok()).flatten() else {
        return redacted(&path.to_string_lossy());
    };
    let WorkingDirectory { directory, checkout, remote, .. } =
        git::working_directory(&folder.to_string_lossy());
    redacted(&remote.or(checkout).unwrap_or(directory))
}
