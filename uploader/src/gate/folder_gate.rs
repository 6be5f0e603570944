//! The gate for requests about a folder, such as Flow's and `trace`'s. They go only to the server
//! that the folder's rules allow.

use std::path::Path;

use rookery_protocol::presence::CallingSession;
use rookery_protocol::rules::Mode;
use rookery_protocol::sync::WorkingDirectory;
use rookery_protocol::{Code, ServerScope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::Call;
use super::caller_id::disclosable_caller;
use super::evaluator::RuleEvaluator;
use super::names::redact_directory;
use super::{destination, org_policy, rules};
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::http::Client;

pub struct FolderGate {
    evaluator: RuleEvaluator,
    mode: Mode,
    scope: ServerScope,
}

impl FolderGate {
    /// The calling session must belong to the same server as the folder.
    pub fn open(caller: Option<&CallingSession>, directory: &Path) -> Result<Self> {
        rules::require_unpaused()?;
        org_policy::refresh(org_policy::TIMEOUT);
        let folder_gate = Self::for_query(directory)?;
        let is_disclosable =
            caller.is_none() || disclosable_caller(caller.cloned(), folder_gate.scope).is_some();
        is_disclosable.then_some(folder_gate).ok_or_else(withheld)
    }

    /// For a request that the server answers and does not store. The saved copy of the policy is
    /// enough for that.
    pub fn for_query(directory: &Path) -> Result<Self> {
        let mut evaluator = RuleEvaluator::from_saved_policy()?;
        let place = evaluator.working_directory(directory.to_string_lossy().into_owned());
        let mode = evaluator.verdict(&[place]).mode;
        Ok(Self { scope: destination(mode).ok_or_else(withheld)?, mode, evaluator })
    }

    pub fn scope(&self) -> ServerScope {
        self.scope
    }

    pub fn client(&self) -> Result<Client> {
        Enrollment::load_in(self.scope)?.client()
    }

    /// Whether this file may be mentioned, which it may unless its rules are stricter than the
    /// folder's.
    pub fn allows(&mut self, file: &Path) -> bool {
        self.evaluator.allows_all() || {
            let folder = self
                .evaluator
                .working_directory(file.parent().unwrap_or(file).to_string_lossy().into_owned());
            let own = WorkingDirectory {
                directory: file.to_string_lossy().into_owned(),
                ..folder.clone()
            };
            self.evaluator.verdict(&[folder, own]).mode <= self.mode
        }
    }

    pub fn require(&mut self, file: &Path) -> Result<()> {
        self.allows(file).then_some(()).ok_or_else(withheld)
    }

    /// Refuses a command that names a path which the rules keep from this folder's server.
    pub fn require_command(&mut self, directory: &Path, command: &str) -> Result<()> {
        let cwd = Some(directory.to_string_lossy().into_owned());
        let findings = Call::Command(command).inspect(&mut self.evaluator.inspector, cwd);
        let mode = self.evaluator.decide_on_findings(None, &findings).verdict.mode;
        (destination(mode) == Some(self.scope)).then_some(()).ok_or_else(withheld)
    }

    /// Returns the redacted directory, and whether it is kept private.
    pub fn working_directory(&mut self, directory: &Path) -> (WorkingDirectory, bool) {
        let place = self.evaluator.working_directory(directory.to_string_lossy().into_owned());
        let is_private = self.evaluator.is_kept_private(std::slice::from_ref(&place));
        (redact_directory(&self.evaluator.redactor, place), is_private)
    }

    pub fn redact(&self, text: &str) -> String {
        self.evaluator.redactor.redact_text(text)
    }

    /// Redacts every string in a request.
    pub fn redact_all<T: Serialize + DeserializeOwned>(&self, request: &T) -> Result<T> {
        rookery_protocol::text::rewrite_strings(request, &|text| *text = self.redact(text))
    }
}

fn withheld() -> rookery_protocol::Problem {
    let detail =
        "a rule keeps this folder or this session from the server, so nothing of it was sent";
    Code::Withheld.because(detail, "`rookery policy explain .` names the rule")
}
