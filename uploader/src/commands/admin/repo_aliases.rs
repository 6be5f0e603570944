//! The `admin repo-aliases` commands.

use clap::Subcommand;
use rookery_protocol::text::one_line;

use crate::admin::repo_aliases;
use crate::commands::{output, table};
use crate::error::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum RepoAliases {
    /// List them
    List,
    /// Count ALIAS as REPO in lists, filters and reports; it changes nobody's access
    Add {
        /// The fork or the former name: a remote's URL, HOST/OWNER/NAME or a folder
        alias: String,
        /// The repository that it counts as
        repo: String,
    },
    /// Give the sessions of ALIAS their own name back
    Remove { alias: String },
}

impl RepoAliases {
    pub fn run(self, json: bool) -> Result<()> {
        let (changed, verb) = match self {
            Self::List => {
                return table::report(json, &repo_aliases::list()?, "aliases", &["alias", "repo"]);
            }
            Self::Add { alias, repo } => (repo_aliases::add(&alias, &repo)?, "now counts"),
            Self::Remove { alias } => (repo_aliases::remove(&alias)?, "no longer counts"),
        };
        output::report(json, &changed, || {
            format!("{} {verb} as {}.", one_line(&changed.alias, 500), one_line(&changed.repo, 500))
        })
    }
}
