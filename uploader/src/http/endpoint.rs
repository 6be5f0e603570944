//! The server that a client talks to, and how that server's failures are worded.

use std::fmt::Display;

use rookery_protocol::{Code, Problem, ServerScope};

use super::agent::is_loopback;
use crate::home;

#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    pub scope: ServerScope,
}

impl Endpoint {
    /// The scope to name in requests and errors. A device's only server may be a personal one if it
    /// is on loopback, and then only the server can tell.
    pub fn known_scope(&self) -> Option<ServerScope> {
        let has_second_server = || {
            home::config_folder()
                .is_ok_and(|folder| folder.join(home::LOCAL_ENROLLMENT_FILE).exists())
        };
        let is_known = self.scope == ServerScope::Local || !is_loopback(&self.url);
        (is_known || has_second_server()).then_some(self.scope)
    }

    fn with_scope(&self, problem: Problem) -> Problem {
        Problem { scope: problem.scope.or(self.known_scope()), ..problem }
    }

    pub fn unreachable(&self, cause: impl Display) -> Problem {
        let (server, hint) = match self.scope {
            ServerScope::Team | ServerScope::Personal => (
                "server",
                "check that it runs and that this device can connect to it, then try again",
            ),
            ServerScope::Local => (
                "personal server",
                "start it with `rookery local up`, or as you did before if you run it yourself",
            ),
        };
        let detail = format!("cannot reach the {server} at {}: {cause}", self.url);
        self.with_scope(Code::Unreachable.because(detail, hint))
    }

    /// The problem that the body of an error response states, if it is a Rookery server's.
    pub fn stated_problem(&self, body: &[u8]) -> Option<Problem> {
        let mut problem: Problem = serde_json::from_slice(body).ok()?;
        if self.scope == ServerScope::Local && problem.status == 401 {
            problem.hint =
                "enroll again with `rookery local up` or `rookery enroll --local TOKEN`".into();
        }
        Some(self.with_scope(problem))
    }
}
