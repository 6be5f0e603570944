//! The user's own devices, and opening their private sessions to a new one.

use rookery_protocol::admin::{Invite, Named};
use rookery_protocol::identity::{ConfirmRequest, UnlockCode, UnlockPassword, UnlockTarget};
use rookery_protocol::text::one_line;
use serde_json::Value;

use super::{device_client, login, person_client};
use crate::error::Result;
use crate::http::{Method, segment};
use crate::terminal;

/// Returns a token with which the user's next device can enroll.
pub fn invite() -> Result<Invite> {
    login::client()?.post("/v1/devices", &())
}

pub fn list() -> Result<Value> {
    device_client()?.get("/v1/devices")
}

pub fn rename(device: &str, name: String) -> Result<()> {
    device_client()?.execute(Method::PATCH, &route(device), &Named { name })
}

pub fn revoke(device: &str) -> Result<()> {
    login::client()?.execute(Method::DELETE, &route(device), &())
}

fn route(device: &str) -> String {
    format!("/v1/devices/{}", segment(device))
}

pub fn unused_tokens() -> Result<Value> {
    device_client()?.get("/v1/device-tokens")
}

pub fn withdraw_token(id: &str) -> Result<()> {
    login::client()?.execute(Method::DELETE, &format!("/v1/device-tokens/{}", segment(id)), &())
}

/// Returns a code for the user to confirm on a device that they enrolled earlier.
pub fn unlock_code() -> Result<UnlockCode> {
    person_client()?.post("/v1/unlock/code", &())
}

pub fn unlock_by_password(is_piped: bool) -> Result<()> {
    let client = person_client()?;
    let password = match is_piped {
        true => terminal::read_piped_password()?,
        false => terminal::ask_password("Your password from before the invite or reset: ")?,
    };
    client.execute(Method::POST, "/v1/unlock/password", &UnlockPassword { password })
}

/// Shows who is asking, and unlocks that device or browser once the user agrees.
pub fn confirm_unlock(code: String, yes: bool) -> Result<UnlockTarget> {
    const ROUTE: &str = "/v1/unlock/confirm";
    let client = person_client()?;
    let preview = ConfirmRequest { code, dry_run: true };
    let name = one_line(&client.post::<UnlockTarget>(ROUTE, &preview)?.to_text(), 200);
    let question = format!(
        "Open your private sessions to {name}? Do so only if you read the code there yourself."
    );
    terminal::confirm(&question, yes)?;
    client.post(ROUTE, &ConfirmRequest { dry_run: false, ..preview })
}
