//! The organization's users, teams and devices.

use std::path::Path;

use rookery_protocol::admin::{Members, Named, ResetToken, UserChange};
use rookery_protocol::policy::Erasure;
use serde_json::Value;

use crate::account::{self, login};
use crate::enrollment::Enrollment;
use crate::erasure::{self, EraseOptions};
use crate::error::Result;
use crate::http::{Method, segment};

fn user_route(email: &str, rest: &str) -> String {
    format!("/v1/admin/users/{}{rest}", segment(email))
}

fn team_route(name: &str) -> String {
    format!("/v1/admin/teams/{}", segment(name))
}

pub fn users() -> Result<Value> {
    login::client()?.get("/v1/admin/users")
}

pub fn change_user(email: &str, change: &UserChange) -> Result<()> {
    login::client()?.execute(Method::PATCH, &user_route(email, ""), change)
}

pub fn reset_password(email: &str) -> Result<ResetToken> {
    login::client()?.post(&user_route(email, "/reset"), &())
}

pub fn uninvite(email: &str) -> Result<()> {
    login::client()?.execute(Method::DELETE, &user_route(email, "/invites"), &())
}

pub fn export_sessions(email: &str, path: &Path) -> Result<bool> {
    account::download_sessions(&login::client()?, email, path)
}

pub fn erase_sessions(email: &str, options: EraseOptions) -> Result<Erasure> {
    let client = login::client()?;
    let start = || client.request(Method::DELETE, &user_route(email, "/sessions"), &());
    erasure::confirm_and_run(&format!("every session of {email}"), options, &client, start)
}

/// Returns an upload-only value for `ROOKERY_TOKEN`, and creates the account if it is new.
pub fn service_account_token(name: String) -> Result<String> {
    let device = login::client()?.post("/v1/admin/service-accounts", &Named { name })?;
    let own = Enrollment::load()?;
    Ok(Enrollment::new(own.url, own.pin, device).to_token())
}

pub fn set_team(name: &str, members: Vec<String>) -> Result<()> {
    login::client()?.execute(Method::PUT, &team_route(name), &Members { members })
}

pub fn delete_team(name: &str) -> Result<()> {
    login::client()?.execute(Method::DELETE, &team_route(name), &())
}

pub fn devices() -> Result<Value> {
    login::client()?.get("/v1/admin/devices")
}

pub fn revoke_device(id: &str) -> Result<()> {
    login::client()?.execute(Method::DELETE, &format!("/v1/admin/devices/{}", segment(id)), &())
}
