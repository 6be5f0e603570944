//! `admin policy`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::Subcommand;
use rookery_protocol::limits::MAX_REQUEST_BYTES;
use serde_json::Value;
use ureq::http::Method;

use crate::client::Client;
use crate::commands::erase::Confirmation;
use crate::commands::table;
use crate::{Result, io_problem, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Policy {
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
    /// Erase what it hides, without waiting seven days
    Purge {
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

impl Policy {
    pub fn run(self, client: &Client, json: bool) -> Result<()> {
        match self {
            Self::Get => {
                let current: Value = client.get("/v1/policy")?;
                terminal::note(&format!("version {}", current["version"]));
                terminal::print_line(&format!("{:#}", current["policy"]))
            }
            Self::Set { file, dry_run, if_match } => {
                let document = read_document(&file)?;
                let tag = if_match.map_or("*".into(), |version| format!("\"{version}\""));
                let (method, route) = if dry_run {
                    (Method::POST, "/v1/admin/policy/dry-run")
                } else {
                    (Method::PUT, "/v1/admin/policy")
                };
                let answer: Value = client.parse(client.checked(client.send(
                    method,
                    route,
                    &[("if-match", &tag)],
                    &document[..],
                )?)?)?;
                terminal::report(json, &answer, || match dry_run {
                    false => "The policy is set.".into(),
                    true => format!(
                        "{}\nSessions with a new audience: {}. Past the retention age: {}.",
                        table::render(
                            &answer["affected"],
                            &["address", "user", "place", "from", "to"]
                        ),
                        answer["affected_count"],
                        answer["past_retention"],
                    ),
                })
            }
            Self::Purge { confirmation } => {
                confirmation.erase("all that the policy hides", json, client, || {
                    client.post("/v1/admin/policy/purge", &())
                })
            }
        }
    }
}

/// A file, or standard input for `-`.
pub fn read_document(file: &Path) -> Result<Vec<u8>> {
    let input: std::io::Result<Box<dyn Read>> = match file.to_str() {
        Some("-") => Ok(Box::new(std::io::stdin())),
        _ => std::fs::File::open(file).map(|it| Box::new(it) as _),
    };
    let mut document = Vec::new();
    input
        .and_then(|it| it.take(MAX_REQUEST_BYTES as u64 + 1).read_to_end(&mut document))
        .map_err(io_problem("read", file))?;
    Ok(document)
}
