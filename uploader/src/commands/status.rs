//! `status`: each stage apart, so that a gap shows where it is.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use rookery_protocol::Agent;
use rookery_protocol::sync::{HeldSource, HeldSources, Stage};
use rookery_protocol::text::{counted, size, visible};
use serde::Serialize;

use crate::discover::{self, Content};
use crate::enrollment::Enrollment;
use crate::gate::{Judge, rules};
use crate::sync::Ledger;
use crate::{Result, daemon, terminal};
use rookery_protocol::rules::Mode;

#[derive(Serialize)]
struct Status<'a> {
    server: &'a str,
    org: &'a str,
    user: &'a str,
    device: &'a str,
    harnesses: Vec<Harness>,
    files: Stages,
    /// How many files each rule keeps on the device.
    withheld_by: BTreeMap<String, usize>,
    paused: bool,
    daemon: Option<daemon::Status>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Harness {
    agent: Agent,
    folder: PathBuf,
    files: usize,
    bytes: u64,
}

/// Counts of files. The server's counts include files that the harness has since deleted.
#[derive(Serialize)]
struct Stages {
    found: usize,
    empty: usize,
    withheld: usize,
    /// Found with bytes that the server lacks.
    waiting: usize,
    uploaded: usize,
    parsed: usize,
    quarantined: usize,
    searchable: usize,
}

pub fn run(json: bool) -> Result<()> {
    let enrollment = Enrollment::load()?;
    let HeldSources { sources } = enrollment.client()?.get("/v1/sync/sources")?;
    let discovery = discover::everything()?;
    let (ledger, mut judge) = (Ledger::open(&enrollment)?, Judge::new(&enrollment.client()?)?);
    let held: HashMap<&str, &HeldSource> = sources.iter().map(|it| (it.key.as_str(), it)).collect();
    let (mut waiting, mut withheld_by) = (0, BTreeMap::new());
    for found in &discovery.found {
        let length = held.get(found.source.key.as_str()).map(|it| it.position.length);
        let is_shipped = match found.content {
            Content::File(_) | Content::Extract { .. } => {
                length.unwrap_or(0) == found.snapshot.size
            }
            Content::Zstd(_) => length.is_some(),
            Content::Rows(_) => {
                length.is_some() && (ledger.is_current(found) || !found.snapshot.is_settled)
            }
        };
        if !is_shipped {
            let places = (!judge.allows_all()).then(|| judge.places_of(found).ok()).flatten();
            match places
                .map(|places| judge.verdict(&places))
                .filter(|verdict| verdict.mode > Mode::Private)
            {
                Some(verdict) => *withheld_by.entry(verdict.rule).or_default() += 1,
                None => waiting += 1,
            }
        }
    }
    let at = |stages: &[Stage]| sources.iter().filter(|it| stages.contains(&it.stage)).count();
    let harness = |&agent| {
        let own = || discovery.found.iter().filter(|found| found.source.agent == agent);
        let bytes = own().map(|found| found.snapshot.size).sum();
        Ok(Harness { agent, folder: discover::root(agent)?, files: own().count(), bytes })
    };
    let status = Status {
        server: &enrollment.url,
        org: &enrollment.device.org,
        user: &enrollment.device.email,
        device: &enrollment.device.device_name,
        harnesses: Agent::ALL.iter().map(harness).collect::<Result<_>>()?,
        files: Stages {
            found: discovery.found.len(),
            empty: discovery.found.iter().filter(|found| found.snapshot.size == 0).count(),
            withheld: withheld_by.values().sum(),
            waiting,
            uploaded: sources.len() - at(&[Stage::Erased]),
            parsed: at(&[Stage::Parsed, Stage::Searchable]),
            quarantined: at(&[Stage::Quarantined]),
            searchable: at(&[Stage::Searchable]),
        },
        withheld_by,
        paused: rules::pause_path()?.exists(),
        daemon: daemon::ask_status(),
        problems: discovery.problems.iter().map(|problem| problem.detail.clone()).collect(),
    };
    terminal::report(json, &status, || visible(&status.to_text()).into())
}

impl Status<'_> {
    fn to_text(&self) -> String {
        let Self { server, org, user, device, .. } = self;
        let Stages { found, empty, withheld, waiting, uploaded, parsed, quarantined, searchable } =
            self.files;
        let mut lines = vec![format!("{user} on {device}, in `{org}` at {server}"), String::new()];
        lines.extend(self.harnesses.iter().map(|Harness { agent, folder, files, bytes }| {
            format!(
                "{agent:<12} {}, {}, in {}",
                counted(*files as u64, "file"),
                size(*bytes),
                folder.display()
            )
        }));
        lines.push(String::new());
        let advice = |count, advice| if count > 0 { advice } else { "" };
        let rules: String = self
            .withheld_by
            .iter()
            .map(|(rule, count)| format!("\n  {count} by `{rule}`"))
            .collect();
        let stages = [
            ("found", found, ""),
            ("empty", empty, ""),
            ("withheld", withheld, rules.as_str()),
            ("waiting", waiting, advice(waiting, "  run `rookery sync`")),
            ("uploaded", uploaded, ""),
            ("parsed", parsed, ""),
            ("quarantined", quarantined, advice(quarantined, "  see `rookery diagnostics`")),
            ("searchable", searchable, ""),
        ];
        lines.extend(stages.map(|(stage, count, advice)| format!("{stage:<12} {count}{advice}")));
        lines.push(match &self.daemon {
            _ if self.paused => "\nUploads are paused; `rookery unpause` resumes them.".into(),
            None => "\nThe daemon is not running; `rookery setup` starts it.".into(),
            Some(daemon::Status { stalled: Some(why), .. }) => {
                format!("\nThe daemon is stalled: {why}")
            }
            Some(_) => "\nThe daemon is running.".into(),
        });
        let failing = self.daemon.iter().flat_map(|daemon| daemon.failing.values());
        lines.extend(
            self.problems.iter().chain(failing).map(|problem| format!("warning: {problem}")),
        );
        lines.join("\n")
    }
}
