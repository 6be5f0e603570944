//! The organization's policy, and the device's copy of it. The local scope goes by the copy, so
//! that it neither waits for the team's server nor tells it when a `local` session is written.

use std::path::PathBuf;
use std::time::Duration;

use rookery_protocol::policy::{CurrentPolicy, Policy};

use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::files;
use crate::http::Client;

/// How long other work waits for the team's server to state its policy.
pub const TIMEOUT: Duration = Duration::from_secs(2);

fn path(team: &Enrollment) -> Result<PathBuf> {
    team.state_file("policy.json")
}

fn saved(team: &Enrollment) -> Option<Policy> {
    files::read_json(&path(team).ok()?, "").ok()?
}

/// Failure is ignored, because a sandbox may have nowhere to write.
pub fn save(team: &Enrollment, policy: &Policy) {
    if saved(team).as_ref() != Some(policy) {
        let json = serde_json::to_vec(policy).unwrap_or_default();
        let _ = path(team).and_then(|path| files::write_private(&path, &json));
    }
}

pub(super) fn ask(client: &Client) -> Result<Policy> {
    client.get("/v1/policy").map(|CurrentPolicy { policy, .. }| policy)
}

pub(super) fn fetch(team: &Enrollment, client: &Client) -> Result<Policy> {
    ask(client).inspect(|policy| save(team, policy))
}

fn fetch_within(team: &Enrollment, timeout: Duration) -> Result<Policy> {
    fetch(team, &team.client()?.with_timeout(timeout))
}

/// Brings the copy up to date if the team's server answers in time.
pub fn refresh(timeout: Duration) {
    let _ = Enrollment::load().and_then(|team| fetch_within(&team, timeout));
}

/// Returns the saved copy. The server is asked only when there is none.
pub fn last_known() -> Result<Policy> {
    let team = Enrollment::load()?;
    saved(&team).map_or_else(|| fetch_within(&team, TIMEOUT), Ok)
}
