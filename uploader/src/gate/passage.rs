//! The way out for what is said about a folder: to the one server that its rules allow.

use std::path::Path;

use rookery_protocol::presence::CallingSession;
use rookery_protocol::sync::Place;
use rookery_protocol::{Code, ServerScope};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Judge, destination, nameable, org_policy, redacted_place, rules};
use crate::Result;
use crate::client::Client;
use crate::enrollment::Enrollment;

pub struct Passage {
    judge: Judge,
    scope: ServerScope,
}

impl Passage {
    /// The calling session must belong to the same server as the folder.
    pub fn open(caller: Option<&CallingSession>, directory: &Path) -> Result<Self> {
        rules::require_unpaused()?;
        org_policy::catch_up(org_policy::PATIENCE);
        let mut judge =
            Judge::by_last_known_policy().or_else(|_| Judge::new(&Enrollment::load()?))?;
        let place = judge.place(directory.to_string_lossy().into_owned());
        let scope = destination(judge.verdict(&[place]).mode);
        let scope =
            scope.filter(|scope| caller.is_none() || nameable(caller.cloned(), *scope).is_some());
        let withheld = || {
            let detail = "a rule keeps this folder or this session from the server, so nothing of it was sent";
            Code::Withheld.because(detail, "`rookery policy explain .` names the rule")
        };
        Ok(Self { judge, scope: scope.ok_or_else(withheld)? })
    }

    pub fn client(&self) -> Result<Client> {
        Enrollment::load_in(self.scope)?.client()
    }

    /// Whether a folder below the first may go the same way.
    pub fn admits(&mut self, folder: &Path) -> bool {
        self.judge.allows_all() || {
            let place = self.judge.place(folder.to_string_lossy().into_owned());
            destination(self.judge.verdict(&[place]).mode) == Some(self.scope)
        }
    }

    /// As it may be told, and whether it is kept private.
    pub fn place(&mut self, directory: &Path) -> (Place, bool) {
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
