//! Erases sessions from a server for good, and follows the erasure while it runs.

use std::time::{Duration, Instant};

use rookery_protocol::ServerScope;
use rookery_protocol::policy::{Erasure, ErasureState};

use crate::account::login;
use crate::error::Result;
use crate::http::{Client, Method, segment};
use crate::{query, terminal};

const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct EraseOptions {
    /// The user has agreed already, so they are not asked.
    pub yes: bool,
    /// Whether to wait until the archive and the index are clean too.
    pub wait: bool,
}

/// Asks the user about `what`, calls `start`, and follows the erasure that it returns.
pub fn confirm_and_run(
    what: &str,
    options: EraseOptions,
    client: &Client,
    start: impl FnOnce() -> Result<Erasure>,
) -> Result<Erasure> {
    terminal::confirm(&format!("Erase {what} for good?"), options.yes)?;
    let mut erasure = start()?;
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while options.wait && erasure.state != ErasureState::Done && Instant::now() < deadline {
        std::thread::sleep(POLL_INTERVAL);
        erasure = client.get(&format!("/v1/erasures/{}", erasure.id))?;
    }
    Ok(erasure)
}

pub fn delete_session(
    session: &str,
    scope: ServerScope,
    as_admin: bool,
    options: EraseOptions,
) -> Result<Erasure> {
    let client = if as_admin { login::client()? } else { query::client(scope)? };
    let route = if as_admin { "/v1/admin/sessions" } else { "/v1/sessions" };
    let start = || client.request(Method::DELETE, &format!("{route}/{}", segment(session)), &());
    confirm_and_run("this session and its subagents", options, &client, start)
}

/// If this device may not see the erasure, an admin's login is tried.
pub fn progress(id: &str, scope: ServerScope) -> Result<Erasure> {
    let path = format!("/v1/erasures/{}", segment(id));
    query::client(scope)?.get(&path).or_else(|problem| match scope {
        ServerScope::Team | ServerScope::Personal => {
            login::client().and_then(|admin| admin.get(&path)).map_err(|_| problem)
        }
        ServerScope::Local => Err(problem),
    })
}
