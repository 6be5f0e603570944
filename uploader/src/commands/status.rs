//! `status`: each stage apart, so that a gap shows where it is.

use std::collections::HashMap;
use std::path::PathBuf;

use rookery_protocol::Agent;
use rookery_protocol::sync::{HeldSource, HeldSources, Stage};
use rookery_protocol::text::{counted, size, visible};
use serde::Serialize;

use crate::discover::{self, Content, Found};
use crate::enrollment::Enrollment;
use crate::sync::Ledger;
use crate::{Result, terminal};

#[derive(Serialize)]
struct Status<'a> {
    server: &'a str,
    org: &'a str,
    user: &'a str,
    device: &'a str,
    harnesses: Vec<Harness>,
    files: Stages,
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
    let ledger = Ledger::open(&enrollment)?;
    let held: HashMap<&str, &HeldSource> = sources.iter().map(|it| (it.key.as_str(), it)).collect();
    let is_waiting = |found: &&Found| {
        let position = held.get(found.source.key.as_str()).map(|it| &it.position);
        match found.content {
            Content::Zstd(_) => position.is_none(),
            _ => {
                !ledger.is_current(found, position)
                    && position.map_or(0, |it| it.length) != found.snapshot.size
            }
        }
    };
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
            waiting: discovery.found.iter().filter(is_waiting).count(),
            uploaded: sources.len(),
            parsed: at(&[Stage::Parsed, Stage::Searchable]),
            quarantined: at(&[Stage::Quarantined]),
            searchable: at(&[Stage::Searchable]),
        },
        problems: discovery.problems.iter().map(|problem| problem.detail.clone()).collect(),
    };
    terminal::report(json, &status, || visible(&status.to_text()).into())
}

impl Status<'_> {
    fn to_text(&self) -> String {
        let Self { server, org, user, device, .. } = self;
        let Stages { found, empty, waiting, uploaded, parsed, quarantined, searchable } =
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
        let stages = [
            ("found", found, ""),
            ("empty", empty, ""),
            ("waiting", waiting, advice(waiting, "  run `rookery sync`")),
            ("uploaded", uploaded, ""),
            ("parsed", parsed, ""),
            ("quarantined", quarantined, advice(quarantined, "  see `rookery diagnostics`")),
            ("searchable", searchable, ""),
        ];
        lines.extend(stages.map(|(stage, count, advice)| format!("{stage:<12} {count}{advice}")));
        lines.extend(self.problems.iter().map(|problem| format!("warning: {problem}")));
        lines.join("\n")
    }
}
