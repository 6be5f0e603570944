//! The `admin policy` commands.

use std::path::PathBuf;

use clap::Subcommand;
use rookery_protocol::ServerScope;
use rookery_protocol::policy::DryRun;
use rookery_protocol::rules::Rule;

use crate::commands::erase::{self, Confirmation};
use crate::commands::{output, table};
use crate::error::Result;
use crate::{admin, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum AdminPolicy {
    /// Print it as JSON, and its version on standard error
    Get,
    /// Replace it with a JSON file, or with standard input for `-`
    Set {
        file: PathBuf,
        /// List what it would affect, and change nothing
        #[arg(long)]
        dry_run: bool,
        /// Only if the policy is still at this version
        #[arg(long, value_name = "VERSION")]
        if_match: Option<u64>,
    },
    /// Share the new sessions of these repositories, such as `github.com/acme/*`, or of this folder
    Share {
        #[arg(required = true, value_name = "PATTERN", value_parser = Rule::sharing)]
        patterns: Vec<Rule>,
    },
    /// Erase what it hides, without waiting seven days
    Purge {
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

impl AdminPolicy {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::Get => {
                let current = admin::policy::current()?;
                terminal::note(&format!("version {}", current["version"]));
                terminal::print_line(&format!("{:#}", current["policy"]))
            }
            Self::Set { file, dry_run, if_match } => {
                let answer = admin::policy::replace(&file, if_match, dry_run)?;
                if !dry_run {
                    return output::report(json, &answer, || "The policy is set.".into());
                }
                let summary =
                    serde_json::from_value(answer.clone()).map(|run: DryRun| run.to_text());
                let listed =
                    table::render(&answer["affected"], &["address", "user", "place", "from", "to"]);
                output::report(json, &answer, || {
                    format!("{listed}\n{}", summary.unwrap_or_default())
                })
            }
            Self::Share { patterns } => {
                let policy = admin::policy::share(&patterns)?;
                output::report(json, &policy, || {
                    "New sessions there are shared. Each person shares their earlier ones with `rookery share --repo REPO`.".into()
                })
            }
            Self::Purge { confirmation } => erase::report(
                json,
                ServerScope::Team,
                &admin::policy::purge(confirmation.options())?,
            ),
        }
    }
}
