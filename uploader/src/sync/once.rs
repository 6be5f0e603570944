//! One complete sync of everything that is new, as `rookery sync` runs it.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rookery_protocol::sharing::PrivateSessions;
use rookery_protocol::sync::Backlog;
use rookery_protocol::{Code, Problem, ServerScope};
use serde::Serialize;

use super::{SourceOutcome, Syncer};
use crate::enrollment::{self, Enrollment};
use crate::error::Result;
use crate::gate::org_policy;
use crate::policy::sharing;
use crate::{discover, files};

/// What a sync did for each server. One may fail while the other succeeds.
pub struct SyncReport {
    pub team: Result<SyncStats>,
    /// `None` if this device has no personal server.
    pub local: Option<Result<SyncStats>>,
}

/// With `wait`, it returns only when all that was shipped is searchable or quarantined.
pub fn sync_once(wait: bool) -> Result<SyncReport> {
    ServerScope::ENROLLMENTS.iter().for_each(|scope| enrollment::rotate_if_due(*scope));
    let team = Enrollment::load()?;
    let personal = Enrollment::personal().transpose();
    // Side by side, so that neither waits for the other's server.
    let mut report = std::thread::scope(|threads| {
        let local = personal.map(|personal| threads.spawn(|| sync_to(&personal?, wait)));
        let team = sync_to(&team, wait);
        let panicked = |_| Err(Code::Internal.because("shipping failed", "run the sync again"));
        SyncReport { team, local: local.map(|thread| thread.join().unwrap_or_else(panicked)) }
    });
    if let (Ok(team), Some(_)) = (&mut report.team, &report.local) {
        team.withheld -= std::mem::take(&mut team.lack_personal_server);
    }
    report.local =
        report.local.map(|local| local.map_err(|problem| problem.within(ServerScope::Local)));
    Ok(report)
}

/// Ships what belongs to this enrollment's scope.
fn sync_to(enrollment: &Enrollment, wait: bool) -> Result<SyncStats> {
    let _lock = lock_sync(enrollment);
    let scope = enrollment.scope;
    if scope == ServerScope::Local {
        org_policy::refresh(org_policy::TIMEOUT);
    }
    let mut syncer = Syncer::new(enrollment, enrollment.client()?)?;
    syncer.reconcile_with_server()?;
    let discovery = discover::everything()?;
    let due: Vec<_> =
        discovery.found.iter().filter(|found| !syncer.ledger.is_current(found)).collect();
    let bar = progress_bar(
        scope,
        "Uploading {wide_bar} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}",
    );
    bar.set_length(due.iter().map(|found| found.snapshot.size).sum());
    let outcomes = syncer.ship(&due, &bar);
    bar.finish_and_clear();
    let mut stats = SyncStats {
        found: discovery.found.len() as u64,
        problems: discovery.problems,
        ..SyncStats::default()
    };
    outcomes?.into_iter().for_each(|outcome| stats.count(outcome, scope));
    if scope == ServerScope::Local {
        syncer.gate.save_scan_cache();
    }
    stats.quarantined = wait
        .then(|| wait_until_searchable(enrollment))
        .transpose()?
        .map(|backlog| backlog.quarantined);
    stats.private =
        (scope == ServerScope::Team).then(|| sharing::private_sessions().ok()).flatten();
    Ok(stats)
}

/// Counts of files, for one scope.
#[derive(Default, Serialize)]
pub struct SyncStats {
    pub found: u64,
    pub uploaded: u64,
    pub bytes: u64,
    pub unfinished: u64,
    pub withheld: u64,
    /// Those of the withheld that a personal server would take.
    pub lack_personal_server: u64,
    /// The server kept less than all of these, because their sessions had been erased.
    pub discarded: u64,
    pub discarded_bytes: u64,
    /// Those of them whose sessions a person deleted.
    pub deleted: u64,
    /// The person's sessions, from any device. Null for a credential that may only upload.
    pub private: Option<PrivateSessions>,
    /// A count of sessions, which is known only after waiting.
    pub quarantined: Option<u64>,
    pub problems: Vec<Problem>,
}

impl SyncStats {
    fn count(&mut self, outcome: SourceOutcome, scope: ServerScope) {
        match outcome {
            SourceOutcome::Shipped { bytes, is_done, discarded } => {
                if let Some(discarded) = discarded {
                    self.discarded += 1;
                    self.discarded_bytes += discarded.bytes;
                    self.deleted += u64::from(discarded.is_deleted);
                }
                self.uploaded += u64::from(bytes.is_some());
                self.bytes += bytes.unwrap_or(0);
                self.unfinished += u64::from(!is_done);
            }
            // The sync to the team's server counts these.
            SourceOutcome::Withheld(_) if scope == ServerScope::Local => {}
            SourceOutcome::Withheld(other) => {
                self.withheld += 1;
                self.lack_personal_server += u64::from(other == Some(ServerScope::Local));
            }
            SourceOutcome::Failed(problem) => self.problems.push(problem),
        }
    }
}

/// Two syncs at once would be safe but wasteful, so one waits for the other where it can.
fn lock_sync(enrollment: &Enrollment) -> Option<std::fs::File> {
    let path = enrollment.state_file("sync.lock").ok()?;
    files::create_folder(path.parent()?).ok()?;
    std::fs::File::create(path).ok().filter(|file| file.lock().is_ok())
}

/// Two bars would draw over each other, so only the team's is shown.
fn progress_bar(scope: ServerScope, template: &str) -> ProgressBar {
    if scope == ServerScope::Local {
        return ProgressBar::hidden();
    }
    ProgressBar::new(0)
        .with_style(ProgressStyle::with_template(template).unwrap_or(ProgressStyle::default_bar()))
}

/// Waits until the server has parsed and indexed all that this device has sent.
pub fn wait_until_searchable(enrollment: &Enrollment) -> Result<Backlog> {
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
    enrollment.save_reached_counter(settled.counter);
    Ok(settled)
}
