//! `status`: each stage apart, so that a gap shows where it is.

mod stages;

use std::collections::BTreeMap;
use std::path::PathBuf;

use rookery_protocol::answer::Coverage;
use rookery_protocol::bus::control::Settings;
use rookery_protocol::rules::Mode;
use rookery_protocol::sharing::PrivateSessions;
use rookery_protocol::text::{counted, size, visible};
use rookery_protocol::{Agent, Problem, ServerScope};
use serde::Serialize;

use self::stages::{Holdings, Stages};
use crate::discover::{self, Found, Reach};
use crate::enrollment::Enrollment;
use crate::gate::{Judge, destination, rules};
use crate::{Result, daemon, terminal};

/// The team's scope, then the rest.
#[derive(Serialize)]
struct Status<'a> {
    server: &'a str,
    org: &'a str,
    user: &'a str,
    device: &'a str,
    harnesses: Vec<Harness>,
    files: Stages,
    /// Why the team's server could not be asked, or the rules not be read.
    error: Option<Problem>,
    /// Null unless the team's server has semantic search.
    semantic: Option<Coverage>,
    /// How many files each rule keeps from every server.
    withheld_by: BTreeMap<String, usize>,
    /// Those of them that a personal server would take.
    lack_personal_server: usize,
    /// The person's sessions, from any device.
    private: Option<PrivateSessions>,
    local: Option<Personal>,
    /// Messages that await approval. An agent is not told.
    held_messages: Option<u64>,
    paused: bool,
    daemon: Option<daemon::Status>,
    problems: Vec<Problem>,
}

#[derive(Serialize)]
struct Personal {
    server: Option<String>,
    files: Stages,
    error: Option<Problem>,
}

#[derive(Serialize)]
struct Harness {
    agent: Agent,
    folder: PathBuf,
    files: usize,
    bytes: u64,
}

/// Prints what the device knows even when a server is away, and then fails.
pub fn run(json: bool) -> Result<()> {
    let enrollment = Enrollment::load()?;
    let personal = Enrollment::personal();
    let team = Holdings::of(&enrollment)?;
    let discovery = discover::everything()?;
    let usable = personal.as_ref().ok().and_then(Option::as_ref);
    let local = usable.map(Holdings::of).transpose()?;
    let mut judge = match team.error() {
        None => Judge::new(&enrollment),
        Some(_) => Judge::by_last_known_policy(),
    };
    let harness = |&agent| {
        let own = || discovery.found.iter().filter(|found| found.source.agent == agent);
        let bytes = own().map(|found| found.snapshot.size).sum();
        Ok(Harness { agent, folder: discover::root(agent)?, files: own().count(), bytes })
    };
    let is_shown = |agent: &&Agent| {
        **agent <= Agent::Gemini || discovery.found.iter().any(|it| it.source.agent == **agent)
    };
    let mut status = Status {
        server: &enrollment.url,
        org: &enrollment.device.org,
        user: &enrollment.device.email,
        device: &enrollment.device.device_name,
        harnesses: discover::agents()
            .iter()
            .filter(is_shown)
            .map(harness)
            .collect::<Result<_>>()?,
        files: team.stages(),
        error: team.error().or(judge.as_ref().err().cloned()),
        semantic: team.error().is_none().then(|| coverage(&enrollment)).flatten(),
        withheld_by: BTreeMap::new(),
        lack_personal_server: 0,
        private: team
            .error()
            .is_none()
            .then(|| super::share::private_sessions(&enrollment))
            .flatten(),
        local: personal.as_ref().map_or(true, Option::is_some).then(|| Personal {
            server: usable.map(|it| it.url.clone()),
            files: local.as_ref().map(Holdings::stages).unwrap_or_default(),
            error: personal.as_ref().err().cloned().or(local.as_ref().and_then(Holdings::error)),
        }),
        held_messages: team.error().is_none().then(held_messages).flatten(),
        paused: rules::pause_path()?.exists(),
        daemon: daemon::ask_status(),
        problems: discovery.problems.clone(),
    };
    if let (Ok(judge), Some(personal)) = (&mut judge, usable) {
        judge.recall(personal);
    }
    for found in &discovery.found {
        status.count(found, judge.as_mut().ok(), &team, local.as_ref());
    }
    terminal::report(json, &status, || visible(&status.to_text()).into())?;
    status.error.or(status.local.and_then(|local| local.error)).map_or(Ok(()), Err)
}

fn coverage(enrollment: &Enrollment) -> Option<Coverage> {
    let coverage: Coverage = enrollment.client().ok()?.get("/v1/semantic").ok()?;
    coverage.model.is_some().then_some(coverage)
}

fn held_messages() -> Option<u64> {
    let settings: Settings = super::approvals::human().ok()?.get("/v1/bus/settings").ok()?;
    Some(settings.held)
}

impl Status<'_> {
    fn count(
        &mut self,
        found: &Found,
        judge: Option<&mut Judge>,
        team: &Holdings,
        local: Option<&Holdings>,
    ) {
        self.files.found += 1;
        self.files.empty += usize::from(found.snapshot.size == 0);
        let is_shipped = team.has(found);
        // A new rule can make `local` what the team's server already has.
        let matters = |judge: &&mut Judge| {
            (!judge.allows_all() || found.reach == Reach::Unknown)
                && (!is_shipped || (local.is_some() && judge.can_give(Mode::Local)))
        };
        let verdict =
            judge.filter(matters).and_then(|judge| Some(judge.ruling_on(found).ok()?.verdict));
        let scope = verdict.as_ref().map_or(Some(ServerScope::Team), |it| destination(it.mode));
        match (scope, local.zip(self.local.as_mut())) {
            (Some(ServerScope::Local), Some((held, Personal { files, .. }))) => {
                files.found += 1;
                files.empty += usize::from(found.snapshot.size == 0);
                files.waiting += usize::from(!held.has(found));
            }
            _ if is_shipped => {}
            (Some(ServerScope::Team), _) => self.files.waiting += 1,
            _ => {
                self.files.withheld += 1;
                self.lack_personal_server += usize::from(scope.is_some());
                *self
                    .withheld_by
                    .entry(verdict.map(|it| it.rule).unwrap_or_default())
                    .or_default() += 1;
            }
        }
    }

    fn to_text(&self) -> String {
        let Self { server, org, user, device, files, .. } = self;
        let mut lines = vec![format!("{user} on {device}, in `{org}`"), String::new()];
        lines.extend(self.harnesses.iter().map(|Harness { agent, folder, files, bytes }| {
            format!(
                "{agent:<12} {}, {}, in {}",
                counted(*files as u64, "file"),
                size(*bytes),
                folder.display()
            )
        }));
        lines.push(String::new());
        let own = [("found", files.found), ("empty", files.empty), ("withheld", files.withheld)];
        lines.extend(own.map(|(stage, count)| format!("{stage:<12} {count}")));
        lines.extend(self.withheld_by.iter().map(|(rule, count)| format!("  {count} by `{rule}`")));
        let failure =
            |error: &Option<Problem>| error.as_ref().map(|it| format!("warning: {}", it.detail));
        lines.push(format!("\nteam scope: {server}"));
        lines.extend(failure(&self.error).into_iter().chain(files.lines("")));
        if let Some(Coverage { model: Some(model), sessions, embedded, failure }) = &self.semantic {
            let sessions = counted(*sessions, "session");
            lines.push(format!("{:<12} {embedded} of {sessions}, by {model}", "embedded"));
            lines.extend(failure.iter().map(|why| format!("warning: embedding is held up: {why}")));
        }
        lines.extend(self.private.iter().flat_map(PrivateSessions::advice));
        match &self.local {
            Some(Personal { server, files, error }) => {
                lines.push(format!("\nlocal scope: {}", server.as_deref().unwrap_or("unknown")));
                lines.extend(failure(error).into_iter().chain(files.lines(" --local")));
            }
            None if self.lack_personal_server > 0 => lines.push(format!(
                "\nlocal scope: {} withheld for lack of a personal server; `rookery local up` sets one up",
                counted(self.lack_personal_server as u64, "file")
            )),
            None => lines.push("\nlocal scope: no personal server".into()),
        }
        lines.push(match &self.daemon {
            _ if self.paused => "\nUploads are paused; `rookery unpause` resumes them.".into(),
            None => "\nThe daemon is not running; `rookery setup` starts it.".into(),
            Some(
                daemon::Status { stalled: Some(why), .. }
                | daemon::Status { local_stalled: Some(why), .. },
            ) => {
                format!("\nThe daemon is stalled: {why}")
            }
            Some(_) => "\nThe daemon is running.".into(),
        });
        lines.extend(self.held_messages.filter(|held| *held > 0).map(|held| {
            format!("Held for your approval: {}; see `rookery pending`.", counted(held, "message"))
        }));
        let failing = self.daemon.iter().flat_map(|daemon| daemon.failing.values());
        lines.extend(
            self.problems
                .iter()
                .map(|it| &it.detail)
                .chain(failing)
                .map(|problem| format!("warning: {problem}")),
        );
        lines.join("\n")
    }
}
