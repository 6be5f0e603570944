//! Gives all clones, worktrees and subfolders of a repository one name.
//!
//! Parsing collects each session's [`evidence`]. A worker then takes the session from the [`queue`]
//! and applies the `rules`, which use the `claims` of other sessions and make claims in turn. When a
//! claim changes, the sessions that looked it up are queued again.
//!
//! The result is `sessions.repo` and `places.repo`. It may be a guess, so it only labels, groups and
//! filters. Whatever grants access uses `sessions.recorded_repo` or `places.remote`.

pub mod aliases;
pub(crate) mod claims;
pub mod evidence;
mod filter;
mod folders;
mod git_call;
mod key;
mod names;
mod new_claims;
pub mod queue;
mod resolve;
mod rules;
mod subject;

pub use filter::RepoFilter;
