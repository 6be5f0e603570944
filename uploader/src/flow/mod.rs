//! The device's part of Flow: the workspace's digest, its diff, and what hooks see of a validation.

mod call;
pub mod call_context;
mod diff;
mod digest;
pub mod oversight;
pub mod tools;
pub mod validation;

use std::path::PathBuf;

use crate::error::Result;
use crate::home;

/// The name that each harness knows the read-only reviewer by.
pub const REVIEWER: &str = "flow-reviewer";

fn folder(name: &str) -> Result<PathBuf> {
    Ok(home::state_folder()?.join("flow").join(name))
}

/// Names a worktree without telling its path.
fn worktree_id(root: &std::path::Path) -> String {
    blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex()[..32].into()
}
