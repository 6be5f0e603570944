//! `sync`.

use std::time::Duration;

use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rookery_protocol::sync::Backlog;
use rookery_protocol::text::{counted, size};
use rookery_protocol::{Problem, text};
use serde_json::json;

use crate::enrollment::Enrollment;
use crate::sync::{Fate, Syncer};
use crate::{Result, discover, home, terminal};

const MOST_PROBLEMS_SHOWN: usize = 10;

#[derive(Args)]
pub struct Sync {
    /// Return only when all of it is searchable or quarantined
    #[arg(long)]
    wait: bool,
}

impl Sync {
    pub fn run(self, json: bool) -> Result<()> {
        crate::enrollment::rotate_if_due();
        let enrollment = Enrollment::load()?;
        let _alone = take_turn(&enrollment);
        let mut syncer = Syncer::new(&enrollment, enrollment.client()?)?;
        syncer.ask_server()?;
        let discovery = discover::everything()?;
        let due: Vec<_> =
            discovery.found.iter().filter(|found| !syncer.ledger.is_current(found)).collect();
        let bar = progress_bar(
            "Uploading {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}",
        );
        bar.set_length(due.iter().map(|found| found.snapshot.size).sum());
        let fates = syncer.ship(&due, &bar);
        bar.finish_and_clear();
        let Tally { shipped, bytes, unfinished, withheld, problems } = Tally::of(fates?);
        let backlog = self.wait.then(|| wait(&enrollment)).transpose()?;

        let problems: Vec<Problem> = discovery.problems.into_iter().chain(problems).collect();
        let (found, quarantined) = (discovery.found.len(), backlog.map(|it| it.quarantined));
        let data = json!({
            "found": found, "uploaded": shipped, "bytes": bytes, "unfinished": unfinished, "withheld": withheld,
            "quarantined": quarantined, "problems": problems,
        });
        terminal::report(json, &data, || {
            let mut text = match shipped {
                0 if found == 0 => {
                    "Found no history; `rookery status` shows where it was looked for.".into()
                }
                0 => format!("Nothing new in {}.", counted(found as u64, "file")),
                _ => format!("Uploaded {} from {}.", size(bytes), counted(shipped, "file")),
            };
            if unfinished > 0 {
                text +=
                    &format!(" A half-written last line waits in {}.", counted(unfinished, "file"));
            }
            if withheld > 0 {
                text += &format!(" Rules withhold {}.", counted(withheld, "file"));
            }
            match quarantined {
                Some(0) if shipped > 0 && problems.is_empty() => text + " All of it is searchable.",
                Some(count @ 1..) => format!(
                    "{text} In quarantine: {}; see `rookery diagnostics`.",
                    counted(count, "session")
                ),
                _ => text,
            }
        })?;
        summarize(problems)
    }
}

#[derive(Default)]
struct Tally {
    shipped: u64,
    bytes: u64,
    unfinished: u64,
    withheld: u64,
    problems: Vec<Problem>,
}

impl Tally {
    fn of(fates: Vec<Fate>) -> Self {
        let mut tally = Self::default();
        for fate in fates {
            match fate {
                Fate::Shipped { bytes, is_done } => {
                    tally.shipped += u64::from(bytes.is_some());
                    tally.bytes += bytes.unwrap_or(0);
                    tally.unfinished += u64::from(!is_done);
                }
                Fate::Withheld => tally.withheld += 1,
                Fate::Failed(problem) => tally.problems.push(problem),
            }
        }
        tally
    }
}

/// Two at once would be safe but wasteful, so one waits for the other where it can.
fn take_turn(enrollment: &Enrollment) -> Option<std::fs::File> {
    let path = enrollment.state_file("sync.lock").ok()?;
    home::create_folder(path.parent()?).ok()?;
    std::fs::File::create(path).ok().filter(|file| file.lock().is_ok())
}

fn progress_bar(template: &str) -> ProgressBar {
    ProgressBar::new(0)
        .with_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()))
}

fn wait(enrollment: &Enrollment) -> Result<Backlog> {
    let client = enrollment.client()?;
    let bar = progress_bar("Indexing {wide_bar} {pos}/{len} sessions {spinner}");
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
        .take(MOST_PROBLEMS_SHOWN)
        .map(|it| format!("\n  {}", text::one_line(&it.detail, 500)))
        .collect();
    let detail = format!("{} could not be synced:{listed}", counted(problems.len() as u64, "file"));
    problems.into_iter().next().map_or(Ok(()), |first| Err(Problem { detail, ..first }))
}
