//! The way out for what is said about a folder: to the one server that its rules allow.

use std::path::Path;

use rookery_protocol::presence::CallingSession;
use rookery_protocol::rules::Mode;
use rookery_protocol::sync::WorkingDirectory;
use rookery_protocol::{Code, ServerScope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Judge, destination, nameable, org_policy, redacted_place, rules};
use crate::Result;
use crate::client::Client;
use crate::enrollment::Enrollment;

pub struct Passage {
    judge: Judge,
    mode: Mode,
    scope: ServerScope,
}

impl Passage {
    /// The calling session must belong to the same server as the folder.
    pub fn open(caller: Option<&CallingSession>, directory: &Path) -> Result<Self> {
        rules::require_unpaused()?;
        org_policy::catch_up(org_policy::TIMEOUT);
        let passage = Self::for_query(directory)?;
        let is_nameable = caller.is_none() || nameable(caller.cloned(), passage.scope).is_some();
        is_nameable.then_some(passage).ok_or_else(withheld)
    }

    /// For what the server answers and does not keep. The device's copy of the policy will do.
    pub fn for_query(directory: &Path) -> Result<Self> {
        let mut judge = Judge::by_last_known_policy()?;
        let place = judge.place(directory.to_string_lossy().into_owned());
        let mode = judge.verdict(&[place]).mode;
        Ok(Self { scope: destination(mode).ok_or_else(withheld)?, mode, judge })
    }

    pub fn scope(&self) -> ServerScope {
        self.scope
    }

    pub fn client(&self) -> Result<Client> {
        Enrollment::load_in(self.scope)?.client()
    }

    /// Whether no rule is stricter about this file than about the first folder.
    pub fn admits(&mut self, file: &Path) -> bool {
        self.judge.allows_all() || {
            let folder =
                self.judge.place(file.parent().unwrap_or(file).to_string_lossy().into_owned());
            let own = WorkingDirectory {
                directory: file.to_string_lossy().into_owned(),
                ..folder.clone()
            };
            self.judge.verdict(&[folder, own]).mode <= self.mode
        }
    }

    pub fn require(&mut self, file: &Path) -> Result<()> {
        self.admits(file).then_some(()).ok_or_else(withheld)
    }

    /// As it may be told, and whether it is kept private.
    pub fn place(&mut self, directory: &Path) -> (WorkingDirectory, bool) {
        let place = self.judge.place(directory.to_string_lossy().into_owned());
        let is_private = self.judge.is_kept_private(std::slice::from_ref(&place));
        (redacted_place(&self.judge.redactor, place), is_private)
    }

    pub fn redact(&self, text: &str) -> String {
        self.judge.redactor.redact_text(text)
    }

    /// With each of its texts redacted.
    pub fn redact_all<T: Serialize + DeserializeOwned>(&self, request: &T) -> Result<T> {
        rookery_protocol::text::rewrite_all(request, &|text| *text = self.redact(text))
    }
}

fn withheld() -> rookery_protocol::Problem {
    let detail =
        "a rule keeps this folder or this session from the server, so nothing of it was sent";
    Code::Withheld.because(detail, "`rookery policy explain .` names the rule")
}
