//! Makes one Flow request from this device, with the present state of the workspace, through the
//! gate.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rookery_protocol::Code;
use rookery_protocol::flow::calls::{
    Change, ChangeRequest, FlowReport, Observation, StatusRequest, View, Workspace,
};
use rookery_protocol::presence::CallingSession;

use super::call_context::CallContext;
use super::{diff, digest, validation};
use crate::error::Result;
use crate::gate::FolderGate;
use crate::git::Git;
use crate::http::{Client, Method};
use crate::{files, ipc, messages};

/// How long a call waits for a validation's output to be archived.
const ARCHIVE_TIMEOUT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct FlowCall {
    caller: Option<CallingSession>,
    context: CallContext,
    git: Option<Git>,
    folder_gate: FolderGate,
    client: Client,
    workspace: Option<Workspace>,
}

impl FlowCall {
    pub fn begin(caller: Option<CallingSession>, context: CallContext) -> Result<Self> {
        let git = Git::around(&context.directory);
        let mut folder_gate = FolderGate::open(caller.as_ref(), &context.directory)?;
        if let Some(git) = &git {
            // The request describes the whole worktree, so the rules for its root apply too.
            folder_gate = FolderGate::for_query(&git.root)?;
        }
        let workspace = git.as_ref().map(|git| {
            let digest = digest::of(git);
            let (place, private) = folder_gate.working_directory(&git.root);
            let failure = digest.as_ref().err().map(|problem| folder_gate.redact(&problem.detail));
            Workspace {
                id: super::worktree_id(&git.root),
                place,
                folder: folder_gate.redact(&git.relative(&context.directory).unwrap_or_default()),
                private,
                digest: digest.ok(),
                failure,
                head: git.head(),
            }
        });
        let client = folder_gate.client()?.with_caller(caller.clone());
        Ok(Self { caller, context, git, folder_gate, client, workspace })
    }

    pub fn status(&self, request: StatusRequest) -> Result<FlowReport> {
        let warning = self
            .report_validations()
            .err()
            .map(|problem| format!("warning: {}; {}\n", problem.detail, problem.hint));
        let request = StatusRequest { workspace: self.workspace.clone(), ..request };
        let report: FlowReport = self.client.post("/v1/flows/status", &request)?;
        Ok(FlowReport { text: warning.unwrap_or_default() + &report.text, ..report })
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
        if command.is_some_and(|command| self.folder_gate.redact(command) != *command) {
            let hint = "read it from a file or an environment variable instead";
            return Err(Code::BadRequest
                .because("the command holds a secret, which cannot be stored", hint));
        }
        // Only a review needs the validations to be reported. Other changes must work even if that
        // fails.
        let reported = self.report_validations();
        let diff = matches!(change, Change::ReviewStart { .. })
            .then(|| reported.and_then(|()| self.diff()))
            .transpose()?;
        let request = ChangeRequest {
            operation_id,
            expected_revision,
            change: self.folder_gate.redact_all(&change)?,
            workspace: self.workspace,
            diff: diff.flatten(),
            is_reviewer: self.context.is_reviewer,
        };
        let report: FlowReport =
            messages::retry_until_registered(|| self.client.post("/v1/flows/change", &request))?;
        if let (Change::ValidationStart { command }, Some(id), Some(caller), Some(git)) =
            (&change, &report.armed, &self.caller, &self.git)
            && id.ends_with(&format!("-v{}", expected_revision + 1))
        {
            validation::arm(caller, id, command, &self.context.directory, git)?;
        }
        Ok(report)
    }

    fn diff(&mut self) -> Result<Option<String>> {
        let brief = self
            .status(StatusRequest { view: Some(View::Execution), ..StatusRequest::default() })?
            .brief;
        let (Some(git), Some(brief)) = (&self.git, brief) else { return Ok(None) };
        let diff =
            diff::since(git, brief.base.as_deref(), &mut |file| self.folder_gate.allows(file))?;
        if Some(digest::of(git)?)
            != self.workspace.as_ref().and_then(|workspace| workspace.digest.clone())
        {
            let hint = "stop whatever writes to it, and validate again";
            return Err(
                Code::NotValidated.because("the workspace changed while its diff was taken", hint)
            );
        }
        Ok(Some(self.folder_gate.redact(&diff)))
    }

    /// Reports what hooks have seen in this worktree.
    fn report_validations(&self) -> Result<()> {
        for (path, capture) in self.git.iter().flat_map(validation::all_in) {
            let Some(mut seen) = capture.into_observation() else { continue };
            seen.digest = seen.digest.or_else(|| self.workspace.as_ref()?.digest.clone());
            match self.report(seen) {
                Err(problem) if problem.code != Code::NotFound => return Err(problem),
                _ => files::remove(&path)?,
            }
        }
        Ok(())
    }

    fn report(&self, mut seen: Observation) -> Result<()> {
        let started = Instant::now();
        loop {
            seen.is_last_try = started.elapsed() > ARCHIVE_TIMEOUT;
            match self.client.execute(Method::POST, "/v1/flows/observe", &seen) {
                Err(problem) if problem.code == Code::Conflict && !seen.is_last_try => {
                    std::thread::sleep(POLL_INTERVAL)
                }
                reported => return reported,
            }
            if !ipc::is_daemon_running() {
                let sync = |program| {
                    Command::new(program).args(["sync", "--wait"]).stdin(Stdio::null()).output()
                };
                let _ = std::env::current_exe().and_then(sync);
            }
        }
    }
}
