//! The `cloud` commands.

use std::path::PathBuf;

use clap::Subcommand;
use serde_json::json;

use super::{output, table};
use crate::cloud::{self, CloudId, CloudSession};
use crate::error::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Cloud {
    /// List the added sessions of Claude's, and your own of Devin's
    List,
    /// Add a session of Claude's, or give one of Devin's a repository
    Add {
        /// Its id or its link
        session: CloudId,
        /// A clone of the repository that it works in
        #[arg(long, value_name = "FOLDER", default_value = ".")]
        repo: PathBuf,
    },
    /// Take back an `add`
    Remove { session: CloudId },
}

impl Cloud {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::List => {
                let (sessions, problems) = cloud::sessions()?;
                let row = |CloudSession { id, presence, directory }: &CloudSession| {
                    let agent = id.agent();
                    json!({ "session_id": id, "agent": agent, "presence": presence, "directory": directory })
                };
                let listed = json!({ "sessions": sessions.iter().map(row).collect::<Vec<_>>() });
                let columns = ["session_id", "agent", "presence", "directory"];
                table::report(json, &listed, "sessions", &columns)?;
                problems.into_iter().next().map_or(Ok(()), |(_, problem)| Err(problem))
            }
            Self::Add { session, repo } => {
                cloud::add(session, &repo)?;
                output::done(json, "Added. It gets messages while `rookery settings` has cloud on.")
            }
            Self::Remove { session } => {
                cloud::remove(&session).and_then(|()| output::done(json, "Removed."))
            }
        }
    }
}
