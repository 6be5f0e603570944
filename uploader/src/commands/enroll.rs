//! The `enroll` command.

use clap::Args;
use rookery_protocol::ServerScope;
use rookery_protocol::identity::Enrolled;
use rookery_protocol::sharing::allow_command;
use serde_json::json;

use super::output;
use crate::error::Result;
use crate::onboarding::{self, Joined};
use crate::query;

const MAX_OWNERS_SHOWN: usize = 5;

#[derive(Args)]
pub struct Enroll {
    /// From an admin, or from `rookery-server org create`
    token: String,
    /// What to call this device [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// Read a new member's password from standard input
    #[arg(long)]
    password_stdin: bool,
    /// Enroll with a personal server that runs on loopback, beside the team's
    #[arg(long)]
    local: bool,
}

impl Enroll {
    pub fn run(self, json: bool) -> Result<()> {
        let scope = if self.local { ServerScope::Local } else { ServerScope::Team };
        let Joined { url, device, shares_by_default, unshared_owners: owners } =
            onboarding::enroll(&self.token, scope, self.name, self.password_stdin)?;
        let Enrolled { org, email, device_name, .. } = &device;
        output::report(
            json,
            &json!({ "scope": query::scope_name(scope), "server": url, "org": org, "user": email, "device": device_name, "unshared_owners": owners }),
            || match scope {
                ServerScope::Local => format!(
                    "The personal server is {url}. It alone gets `local` sessions; ask it with `--local`."
                ),
                ServerScope::Team | ServerScope::Personal => format!(
                    "Enrolled `{device_name}` in `{org}` as {email}. {}\nNext: rookery setup",
                    describe_audience(org, shares_by_default, &owners)
                ),
            },
        )
    }
}

fn describe_audience(org: &str, shares_by_default: bool, owners: &[String]) -> String {
    if shares_by_default {
        return format!(
            "Unless a rule says otherwise, everyone in `{org}` can read what it ships."
        );
    }
    let mut text = "Only the sessions of repositories that the policy names are shared.".to_owned();
    if !owners.is_empty() {
        text += " It does not name these owners yet. An admin can share their repositories:";
        text.extend(
            owners
                .iter()
                .take(MAX_OWNERS_SHOWN)
                .map(|owner| format!("\n  {}", allow_command(owner))),
        );
    }
    text
}
