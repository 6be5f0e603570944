//! One call of Flow from this device: through the gate, with the workspace as it is now.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rookery_protocol::Code;
use rookery_protocol::flow::calls::{
    Change, ChangeRequest, FlowReport, Observation, StatusRequest, View, Workspace,
};
use rookery_protocol::presence::CallingSession;
use ureq::http::Method;

use super::whereabouts::Whereabouts;
use super::{capture, diff, digest};
use crate::client::Client;
use crate::gate::Passage;
use crate::git::Git;
use crate::{Result, daemon, home, sending};

/// How long a call waits for a validation's output to be archived.
const ARCHIVING: Duration = Duration::from_secs(20);
const PAUSE: Duration = Duration::from_millis(100);

pub struct Visit {
    caller: Option<CallingSession>,
    at: Whereabouts,
    git: Option<Git>,
    passage: Passage,
    client: Client,
    workspace: Option<Workspace>,
}

impl Visit {
    pub fn begin(caller: Option<CallingSession>, at: Whereabouts) -> Result<Self> {
        let git = Git::around(&at.directory);
        let mut passage = Passage::open(caller.as_ref(), &at.directory)?;
        if let Some(git) = &git {
            // What is sent is about the whole worktree, and is shown to whoever may see that.
            passage = Passage::for_query(&git.root)?;
        }
        let workspace = git.as_ref().map(|git| {
            let digest = digest::of(git);
            let (place, private) = passage.place(&git.root);
            let failure = digest.as_ref().err().map(|it| passage.redact(&it.detail));
            Workspace {
                id: super::worktree_id(&git.root),
                place,
                folder: passage.redact(&git.relative(&at.directory).unwrap_or_default()),
                private,
                digest: digest.ok(),
                failure,
                head: git.head(),
            }
        });
        let client = passage.client()?.called_by(caller.clone());
        Ok(Self { caller, at, git, passage, client, workspace })
    }

    pub fn status(&self, request: StatusRequest) -> Result<FlowReport> {
        let unsettled =
            self.settle().err().map(|it| format!("warning: {}; {}\n", it.detail, it.hint));
        let request = StatusRequest { workspace: self.workspace.clone(), ..request };
        let report: FlowReport = self.client.post("/v1/flows/status", &request)?;
        Ok(FlowReport { text: unsettled.unwrap_or_default() + &report.text, ..report })
    }

    pub fn change(
        mut self,
        operation_id: String,
        expected_revision: u32,
        change: Change,
    ) -> Result<FlowReport> {
        let command = match &change {
            Change::PlanSave { plan, .. } => Some(&plan.gate),
            Change::ValidationStart { command } => Some(command),
            _ => None,
        };
        if command.is_some_and(|it| self.passage.redact(it) != *it) {
            let hint = "read it from a file or an environment variable instead";
            return Err(Code::BadRequest
                .because("the command holds a secret, which cannot be stored", hint));
        }
        // Any other change is sound whatever became of the command, and must stay possible.
        let settled = self.settle();
        let diff = matches!(change, Change::ReviewStart { .. })
            .then(|| settled.and_then(|()| self.diff()))
            .transpose()?;
        let request = ChangeRequest {
            operation_id,
            expected_revision,
            change: self.passage.redact_all(&change)?,
            workspace: self.workspace,
            diff: diff.flatten(),
            is_reviewer: self.at.is_reviewer,
        };
        let report: FlowReport =
            sending::once_registered(|| self.client.post("/v1/flows/change", &request))?;
        if let (Change::ValidationStart { command }, Some(id), Some(caller), Some(git)) =
            (&change, &report.armed, &self.caller, &self.git)
            && id.ends_with(&format!("-v{}", expected_revision + 1))
        {
            capture::arm(caller, id, command, &self.at.directory, git)?;
        }
        Ok(report)
    }

    fn diff(&mut self) -> Result<Option<String>> {
        let brief = self
            .status(StatusRequest { view: Some(View::Execution), ..StatusRequest::default() })?
            .brief;
        let (Some(git), Some(brief)) = (&self.git, brief) else { return Ok(None) };
        let diff = diff::since(git, brief.base.as_deref(), &mut |file| self.passage.admits(file))?;
        if Some(digest::of(git)?) != self.workspace.as_ref().and_then(|it| it.digest.clone()) {
            let hint = "stop whatever writes to it, and validate again";
            return Err(
                Code::NotValidated.because("the workspace changed while its diff was taken", hint)
            );
        }
        Ok(Some(self.passage.redact(&diff)))
    }

    /// Reports what hooks have seen in this worktree.
    fn settle(&self) -> Result<()> {
        for (path, capture) in self.git.iter().flat_map(capture::all_in) {
            let Some(mut seen) = capture.into_observation() else { continue };
            seen.digest = seen.digest.or_else(|| self.workspace.as_ref()?.digest.clone());
            match self.report(seen) {
                Err(problem) if problem.code != Code::NotFound => return Err(problem),
                _ => home::remove(&path)?,
            }
        }
        Ok(())
    }

    fn report(&self, mut seen: Observation) -> Result<()> {
        let started = Instant::now();
        loop {
            seen.is_last_try = started.elapsed() > ARCHIVING;
            match self.client.change(Method::POST, "/v1/flows/observe", &seen) {
                Err(problem) if problem.code == Code::Conflict && !seen.is_last_try => {
                    std::thread::sleep(PAUSE)
                }
                reported => return reported,
            }
            if !daemon::is_running() {
                let sync = |program| {
                    Command::new(program).args(["sync", "--wait"]).stdin(Stdio::null()).output()
                };
                let _ = std::env::current_exe().and_then(sync);
            }
        }
    }
}
