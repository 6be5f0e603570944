//! The `share` command.

use clap::Args;
use rookery_protocol::sharing::PrivateSessions;
use rookery_protocol::text::{one_line, pluralize};
use serde_json::json;

use super::{output, table};
use crate::error::Result;
use crate::policy::sharing;

#[derive(Args)]
pub struct Share {
    /// `owner/name`, a glob such as `acme/*`, or a folder such as `.`; without it, list what is private
    #[arg(long)]
    repo: Option<String>,
    /// Do not ask
    #[arg(long, requires = "repo")]
    yes: bool,
}

impl Share {
    pub fn run(self, json: bool) -> Result<()> {
        let Some(repo) = self.repo else { return list(&sharing::private_sessions()?, json) };
        let (outcome, repo) = sharing::share_repo(&repo, self.yes)?;
        output::report(json, &outcome, || {
            let done = match outcome.shared + outcome.kept_by_choice {
                0 => format!(
                    "You have no private sessions in `{}`; `rookery share` lists those that you have.",
                    one_line(&repo, 200)
                ),
                _ => format!("Shared {}.", pluralize(outcome.shared, "session")),
            };
            [done].into_iter().chain(outcome.exceptions()).collect::<Vec<_>>().join("\n")
        })
    }
}

fn list(private: &PrivateSessions, json: bool) -> Result<()> {
    output::report(json, private, || match private.sessions {
        0 if private.locked.is_none() => "None of your sessions is private.".into(),
        _ => {
            let repos = table::render(&json!(private.repos), &["repo", "sessions", "status"]);
            format!("{repos}\n\n{}", private.advice().join("\n"))
        }
    })
}
