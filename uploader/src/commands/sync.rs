//! The `sync` command.

use clap::Args;
use rookery_protocol::Problem;
use rookery_protocol::sharing::PrivateSessions;
use rookery_protocol::text::{self, pluralize, size};
use serde_json::json;

use super::output;
use crate::error::Result;
use crate::sync::{self, SyncReport, SyncStats};

const MAX_PROBLEMS_SHOWN: usize = 10;

#[derive(Args)]
pub struct Sync {
    /// Return only when all of it is searchable or quarantined
    #[arg(long)]
    wait: bool,
}

impl Sync {
    pub fn run(self, json: bool) -> Result<()> {
        let SyncReport { team, local } = sync::sync_once(self.wait)?;
        let Some(local) = local else {
            let team = team?;
            output::report(json, &team, || describe(&team))?;
            return summarize(team.problems);
        };
        let data = |result: &Result<SyncStats>| {
            result.as_ref().map_or_else(|error| json!({ "error": error }), |stats| json!(stats))
        };
        let mut both = data(&team);
        both["local"] = data(&local);
        let text = |result: &Result<SyncStats>| {
            result.as_ref().map_or_else(
                |problem| format!("Failed: {}", text::visible(&problem.detail)),
                describe,
            )
        };
        output::report(json, &both, || format!("team: {}\nlocal: {}", text(&team), text(&local)))?;
        let mut problems = team?.problems;
        let more = local?.problems;
        problems.extend(
            more.into_iter().filter(|problem| !problems.contains(problem)).collect::<Vec<_>>(),
        );
        summarize(problems)
    }
}

fn describe(stats: &SyncStats) -> String {
    let SyncStats { found, uploaded, bytes, unfinished, withheld, lack_personal_server, .. } =
        *stats;
    let mut text = match uploaded {
        0 if found == 0 => {
            "Found no history; `rookery status` shows where it was looked for.".into()
        }
        0 => format!("Nothing new in {}.", pluralize(found, "file")),
        _ => format!("Uploaded {} from {}.", size(bytes), pluralize(uploaded, "file")),
    };
    if unfinished > 0 {
        text += &format!(" A half-written last line waits in {}.", pluralize(unfinished, "file"));
    }
    if withheld > 0 {
        text += &format!(" Rules withhold {}.", pluralize(withheld, "file"));
    }
    if lack_personal_server > 0 {
        text +=
            &format!(" A personal server would take {lack_personal_server}: `rookery local up`.");
    }
    if stats.discarded > 0 {
        let bytes = size(stats.discarded_bytes);
        let files = pluralize(stats.discarded, "file");
        text += &format!(
            " The server discarded {bytes} of {files}, because what was erased stays erased."
        );
    }
    if stats.deleted > 0 {
        text += " Nothing more is kept of a deleted session; start a new one to be recorded again.";
    }
    match stats.quarantined {
        Some(0) if uploaded > 0 && stats.discarded == 0 && stats.problems.is_empty() => {
            text += " All of it is searchable.";
        }
        Some(count @ 1..) => {
            text += &format!(
                " In quarantine: {}; see `rookery diagnostics`.",
                pluralize(count, "session")
            );
        }
        _ => {}
    }
    [text]
        .into_iter()
        .chain(stats.private.iter().flat_map(PrivateSessions::advice))
        .collect::<Vec<_>>()
        .join("\n")
}

/// The other files were shipped, but the command still fails.
fn summarize(problems: Vec<Problem>) -> Result<()> {
    let listed: String = problems
        .iter()
        .take(MAX_PROBLEMS_SHOWN)
        .map(|problem| format!("\n  {}", text::one_line(&problem.detail, 500)))
        .collect();
    let detail =
        format!("{} could not be synced:{listed}", pluralize(problems.len() as u64, "file"));
    problems.into_iter().next().map_or(Ok(()), |first| Err(Problem { detail, ..first }))
}
