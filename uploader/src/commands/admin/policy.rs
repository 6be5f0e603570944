//! `admin policy` and `admin audit`.

use std::io::Read;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use rookery_protocol::admin::AuditRequest;
use rookery_protocol::limits::{MAX_PAGE, MAX_REQUEST_BYTES};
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
                            &["session", "user", "place", "from", "to"]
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

#[derive(Args)]
pub struct Audit {
    /// Whose actions, by e-mail address
    #[arg(long)]
    user: Option<String>,
    /// An action such as policy.set, or a family such as read
    #[arg(long)]
    action: Option<String>,
    /// A session's whole id
    #[arg(long)]
    session: Option<String>,
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    #[arg(long)]
    cursor: Option<String>,
    /// Print every matching record, as JSON lines
    #[arg(long, conflicts_with = "limit")]
    export: bool,
}

impl Audit {
    pub fn run(self, client: &Client, json: bool) -> Result<()> {
        let Self { user, action, session, since, until, limit, cursor, export } = self;
        let mut request = AuditRequest {
            user,
            action,
            session,
            since,
            until,
            limit: limit.or(export.then_some(MAX_PAGE)),
            cursor,
        };
        loop {
            let page: Value = client.post("/v1/admin/audit", &request)?;
            if !export {
                return table::report(
                    json,
                    &page,
                    "records",
                    &["at", "user", "device", "action", "sessions", "detail"],
                );
            }
            page["records"]
                .as_array()
                .into_iter()
                .flatten()
                .try_for_each(|record| terminal::print_line(&record.to_string()))?;
            request.cursor = page["next_cursor"].as_str().map(Into::into);
            if request.cursor.is_none() {
                return Ok(());
            }
        }
    }
}
