//! How a user governs which messages reach their agents. Allowing more takes their password.

use rookery_protocol::Code;
use rookery_protocol::bus::control::{
    Acceptance, Approval, Denial, Restart, Revocation, Settings, SettingsChange,
};
use rookery_protocol::bus::{Changed, InboxRequest};

use crate::account::{self, PasswordSource, device_client};
use crate::error::Result;
use crate::http::{Client, Method};
use crate::query::{self, Answer};
use crate::{caller, gate};

const SETTINGS: &str = "/v1/bus/settings";

pub fn pending(request: &InboxRequest, json: bool) -> Result<Answer> {
    query::rendered(&person_client()?, "/v1/bus/pending", request, json)
}

pub fn approve(ids: Vec<String>, always: bool, source: PasswordSource) -> Result<Changed> {
    let device = device_client()?;
    device.post("/v1/bus/approve", &Approval { ids, always, password: Some(source.read(&device)?) })
}

pub fn deny(ids: Vec<String>) -> Result<Changed> {
    person_client()?.post("/v1/bus/deny", &Denial { ids })
}

/// Lets another user's agents message this user's.
pub fn accept(
    user: String,
    repo: Option<&str>,
    ttl_seconds: Option<u32>,
    source: PasswordSource,
) -> Result<Changed> {
    let device = device_client()?;
    let repo = repo.map(gate::recorded_repo_name);
    let password = Some(source.read(&device)?);
    device.post("/v1/bus/accept", &Acceptance { user, repo, ttl_seconds, password })
}

pub fn revoke(user: String) -> Result<Changed> {
    person_client()?.post("/v1/bus/revoke", &Revocation { user })
}

pub fn restart(id: String, source: PasswordSource) -> Result<Changed> {
    let device = device_client()?;
    device.post("/v1/bus/restart", &Restart { id, password: Some(source.read(&device)?) })
}

/// Applies the change, if it has any, and returns the settings. The password is read only if the
/// server asks for it.
pub fn update_settings(mut change: SettingsChange, source: PasswordSource) -> Result<Settings> {
    let device = device_client()?;
    let patch = |change: &SettingsChange| device.request(Method::PATCH, SETTINGS, change);
    let has_change = change.approve_messages.is_some() || change.wake.or(change.cloud).is_some();
    let first_answer = if has_change { patch(&change) } else { device.get(SETTINGS) };
    let mut settings: Settings = match first_answer {
        Err(problem) if problem.code == Code::PasswordRequired => {
            change.password = Some(source.read(&device)?);
            patch(&change)?
        }
        answer => answer?,
    };
    if caller::is_agent() {
        settings.held = 0;
    }
    Ok(settings)
}

/// How many messages await approval. An agent is not told.
pub fn held_count() -> Option<u64> {
    Some(person_client().ok()?.get::<Settings>(SETTINGS).ok()?.held)
}

/// A missing enrollment is reported first, as it is for every other approval command.
fn person_client() -> Result<Client> {
    device_client()?;
    account::person_client()
}
