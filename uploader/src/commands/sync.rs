//! `sync`.

use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rookery_protocol::sharing::PrivateSessions;
use rookery_protocol::sync::Backlog;
use rookery_protocol::text::{counted, size};
use rookery_protocol::{Code, Problem, ServerScope, text};
use serde::Serialize;
use serde_json::json;

use super::share;
use crate::enrollment::Enrollment;
use crate::gate::org_policy;
use crate::sync::{Fate, Syncer};
use crate::{Result, discover, home, terminal};

const MAX_PROBLEMS_SHOWN: usize = 10;

#[derive(Args)]
pub struct Sync {
    /// Return only when all of it is searchable or quarantined
    #[arg(long)]
    wait: bool,
}

impl Sync {
    pub fn run(self, json: bool) -> Result<()> {
        ServerScope::ALL.iter().for_each(|scope| crate::enrollment::rotate_if_due(*scope));
        let team = Enrollment::load()?;
        let personal = Enrollment::personal().transpose();
        // Side by side, so that neither waits for the other's server.
        let (team, local) = std::thread::scope(|threads| {
            let local = personal.map(|it| threads.spawn(|| self.pass(&it?)));
            let team = self.pass(&team);
            let lost = |_| Err(Code::Internal.because("shipping failed", "run the sync again"));
            (team, local.map(|thread| thread.join().unwrap_or_else(lost)))
        });
        let Some(local) = local else {
            let team = team?;
            terminal::report(json, &team, || team.to_text())?;
            return summarize(team.problems);
        };
        let team = team.map(|team| Tally {
            withheld: team.withheld - team.lack_personal_server,
            lack_personal_server: 0,
            ..team
        });
        let local = local.map_err(|problem| problem.within(ServerScope::Local));
        let data = |pass: &Result<Tally>| {
            pass.as_ref().map_or_else(|error| json!({ "error": error }), |it| json!(it))
        };
        let mut both = data(&team);
        both["local"] = data(&local);
        let text = |pass: &Result<Tally>| {
            pass.as_ref()
                .map_or_else(|it| format!("Failed: {}", text::visible(&it.detail)), Tally::to_text)
        };
        terminal::report(json, &both, || {
            format!("team: {}\nlocal: {}", text(&team), text(&local))
        })?;
        let mut problems = team?.problems;
        let more = local?.problems;
        problems.extend(more.into_iter().filter(|it| !problems.contains(it)).collect::<Vec<_>>());
        summarize(problems)
    }

    /// Ships what belongs to this enrollment's scope.
    fn pass(&self, enrollment: &Enrollment) -> Result<Tally> {
        let _alone = take_turn(enrollment);
        let scope = enrollment.scope;
        if scope == ServerScope::Local {
            org_policy::catch_up(org_policy::TIMEOUT);
        }
        let mut syncer = Syncer::new(enrollment, enrollment.client()?)?;
        syncer.ask_server()?;
        let discovery = discover::everything()?;
        let due: Vec<_> =
            discovery.found.iter().filter(|found| !syncer.ledger.is_current(found)).collect();
        let bar = progress_bar(
            scope,
            "Uploading {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}",
        );
        bar.set_length(due.iter().map(|found| found.snapshot.size).sum());
        let fates = syncer.ship(&due, &bar);
        bar.finish_and_clear();
        let mut tally = Tally {
            found: discovery.found.len() as u64,
            problems: discovery.problems,
            ..Tally::default()
        };
        fates?.into_iter().for_each(|fate| tally.count(fate, scope));
        if scope == ServerScope::Local {
            syncer.gate.remember();
        }
        tally.quarantined =
            self.wait.then(|| wait(enrollment)).transpose()?.map(|it| it.quarantined);
        tally.private =
            (scope == ServerScope::Team).then(|| share::private_sessions(enrollment)).flatten();
        Ok(tally)
    }
}

/// Counts of files, for one scope.
#[derive(Default, Serialize)]
struct Tally {
    found: u64,
    uploaded: u64,
    bytes: u64,
    unfinished: u64,
    withheld: u64,
    /// Those of the withheld that a personal server would take.
    lack_personal_server: u64,
    /// The server kept less than all of these, because their sessions had been erased.
    discarded: u64,
    discarded_bytes: u64,
    /// Those of them whose sessions a person deleted.
    deleted: u64,
    /// The person's sessions, from any device. Null for a credential that may only upload.
    private: Option<PrivateSessions>,
    /// Sessions. Known only after waiting.
    quarantined: Option<u64>,
    problems: Vec<Problem>,
}

impl Tally {
    fn count(&mut self, fate: Fate, scope: ServerScope) {
        match fate {
            Fate::Shipped { bytes, is_done, discarded } => {
                if let Some(discarded) = discarded {
                    self.discarded += 1;
                    self.discarded_bytes += discarded.bytes;
                    self.deleted += u64::from(discarded.is_deleted);
                }
                self.uploaded += u64::from(bytes.is_some());
                self.bytes += bytes.unwrap_or(0);
                self.unfinished += u64::from(!is_done);
            }
            // The team's pass counts them.
            Fate::Withheld(_) if scope == ServerScope::Local => {}
            Fate::Withheld(other) => {
                self.withheld += 1;
                self.lack_personal_server += u64::from(other == Some(ServerScope::Local));
            }
            Fate::Failed(problem) => self.problems.push(problem),
        }
    }

    fn to_text(&self) -> String {
        let Self { found, uploaded, bytes, unfinished, withheld, lack_personal_server, .. } = *self;
        let mut text = match uploaded {
            0 if found == 0 => {
                "Found no history; `rookery status` shows where it was looked for.".into()
            }
            0 => format!("Nothing new in {}.", counted(found, "file")),
            _ => format!("Uploaded {} from {}.", size(bytes), counted(uploaded, "file")),
        };
        if unfinished > 0 {
            text += &format!(" A half-written last line waits in {}.", counted(unfinished, "file"));
        }
        if withheld > 0 {
            text += &format!(" Rules withhold {}.", counted(withheld, "file"));
        }
        if lack_personal_server > 0 {
            text += &format!(
                " A personal server would take {lack_personal_server}: `rookery local up`."
            );
        }
        if self.discarded > 0 {
            let bytes = size(self.discarded_bytes);
            let files = counted(self.discarded, "file");
            text += &format!(
                " The server discarded {bytes} of {files}, because what was erased stays erased."
            );
        }
        if self.deleted > 0 {
            text +=
                " Nothing more is kept of a deleted session; start a new one to be recorded again.";
        }
        match self.quarantined {
            Some(0) if uploaded > 0 && self.discarded == 0 && self.problems.is_empty() => {
                text += " All of it is searchable.";
            }
            Some(count @ 1..) => {
                text += &format!(
                    " In quarantine: {}; see `rookery diagnostics`.",
                    counted(count, "session")
                );
            }
            _ => {}
        }
        [text]
            .into_iter()
            .chain(self.private.iter().flat_map(PrivateSessions::advice))
            .collect::<Vec<_>>()
            .join("\n")
    }
}

/// Two at once would be safe but wasteful, so one waits for the other where it can.
fn take_turn(enrollment: &Enrollment) -> Option<std::fs::File> {
    let path = enrollment.state_file("sync.lock").ok()?;
    home::create_folder(path.parent()?).ok()?;
    std::fs::File::create(path).ok().filter(|file| file.lock().is_ok())
}

/// Two would draw over each other, so only the team's shows.
fn progress_bar(scope: ServerScope, template: &str) -> ProgressBar {
    if scope == ServerScope::Local {
        return ProgressBar::hidden();
    }
    ProgressBar::new(0)
        .with_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()))
}

pub fn wait(enrollment: &Enrollment) -> Result<Backlog> {
    let client = enrollment.client()?;
    let bar = progress_bar(enrollment.scope, "Indexing {wide_bar} {pos}/{len} sessions {spinner}");
    bar.enable_steady_tick(Duration::from_millis(200));
    let settled = loop {
        match client.get::<Backlog>("/v1/sync/backlog?wait_ms=500") {
            Ok(Backlog { settled: false, pending, .. }) => {
                let total = bar.length().unwrap_or(0).max(pending);
                bar.set_length(total);
                bar.set_position(total - pending);
            }
            settled => break settled,
        }
    };
    bar.finish_and_clear();
    let settled = settled?;
    enrollment.remember_reached(settled.counter);
    Ok(settled)
}

/// The other files were shipped, but the command still fails.
fn summarize(problems: Vec<Problem>) -> Result<()> {
    let listed: String = problems
        .iter()
        .take(MAX_PROBLEMS_SHOWN)
        .map(|it| format!("\n  {}", text::one_line(&it.detail, 500)))
        .collect();
    let detail = format!("{} could not be synced:{listed}", counted(problems.len() as u64, "file"));
    problems.into_iter().next().map_or(Ok(()), |first| Err(Problem { detail, ..first }))
}
