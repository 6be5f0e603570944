//! The server that a client talks to, and how that server's failures are worded.

use std::fmt::Display;

use rookery_protocol::{Code, Problem, ServerScope};

#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    pub scope: ServerScope,
}

impl Endpoint {
    pub fn unreachable(&self, cause: impl Display) -> Problem {
        let (server, hint) = match self.scope {
            ServerScope::Team => (
                "server",
                "check that it runs and that this device can connect to it, then try again",
            ),
            ServerScope::Local => (
                "personal server",
                "start it with `rookery local up`, or as you did before if you run it yourself",
            ),
        };
        let detail = format!("cannot reach the {server} at {}: {cause}", self.url);
        Code::Unreachable.because(detail, hint).within(self.scope)
    }

    /// The problem that the body of an error response states, if it is a Rookery server's.
    pub fn stated_problem(&self, body: &[u8]) -> Option<Problem> {
        let mut problem: Problem = serde_json::from_slice(body).ok()?;
        if self.scope == ServerScope::Local && problem.status == 401 {
            problem.hint =
                "enroll again with `rookery local up` or `rookery enroll --local TOKEN`".into();
        }
        Some(problem.within(self.scope))
    }
}
