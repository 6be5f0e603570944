//! `rookery cloud`.

use std::path::PathBuf;

use clap::Subcommand;
use rookery_protocol::Code;
use serde_json::json;

use super::table;
use crate::cloud::{self, CloudId, Session, added};
use crate::{Result, terminal};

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
                let row = |Session { id, presence, directory }: &Session| {
                    let agent = id.agent();
                    json!({ "session_id": id, "agent": agent, "presence": presence, "directory": directory })
                };
                let listed = json!({ "sessions": sessions.iter().map(row).collect::<Vec<_>>() });
                let columns = ["session_id", "agent", "presence", "directory"];
                table::report(json, &listed, "sessions", &columns)?;
                problems.into_iter().next().map_or(Ok(()), |(_, problem)| Err(problem))
            }
            Self::Add { session, repo } => {
                let folder =
                    repo.canonicalize().ok().filter(|it| it.is_dir()).ok_or_else(|| {
                        let hint = "name a clone of the session's repository on this device";
                        Code::BadRequest.because(format!("{} is no folder", repo.display()), hint)
                    })?;
                added::add(session, folder.to_string_lossy().into())?;
                terminal::done(
                    json,
                    "Added. It gets messages while `rookery settings` has cloud on.",
                )
            }
            Self::Remove { session } => {
                added::remove(&session).and_then(|()| terminal::done(json, "Removed."))
            }
        }
    }
}
