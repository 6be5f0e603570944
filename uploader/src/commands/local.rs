//! `local`, and the `--local` flag.

use clap::{Args, Subcommand};
use rookery_protocol::ServerScope;
use serde_json::json;

use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::{Result, caller, gate, personal, terminal};

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Local {
    /// Start it, and enroll this device with it; safe to repeat
    Up,
    /// Stop it until the next `up`; its data stays
    Down,
}

impl Local {
    pub fn run(self, json: bool) -> Result<()> {
        let scope = ServerScope::Local;
        match self {
            Self::Up => {
                let Enrollment { url, launch, .. } =
                    personal::up().map_err(|it| it.within(scope))?;
                let data = launch.map(|_| personal::folder()).transpose()?;
                terminal::report(
                    json,
                    &json!({ "scope": scope, "server": url, "data": data }),
                    || {
                        let kept =
                            data.as_ref().map(|it| format!(", with its data in {}", it.display()));
                        format!(
                            "The personal server runs at {url}{}.\nIt alone gets `local` sessions; ask it with `--local`.",
                            kept.unwrap_or_default()
                        )
                    },
                )
            }
            Self::Down => {
                personal::down().map_err(|it| it.within(scope))?;
                terminal::done(json, "Stopped. `local` sessions wait for `rookery local up`.")
            }
        }
    }
}

#[derive(Args, Clone, Copy)]
pub struct ScopeFlag {
    /// Use this device's personal server instead of the team's
    #[arg(long, help_heading = "Scope")]
    local: bool,
}

impl ScopeFlag {
    pub fn get(self) -> ServerScope {
        if self.local { ServerScope::Local } else { ServerScope::Team }
    }

    /// Names the calling session, if that server may know of it.
    pub fn client(self) -> Result<Client> {
        let client = Enrollment::load_in(self.get())?.client()?;
        Ok(client.called_by(gate::nameable(caller::of_shell(), self.get())))
    }
}

/// What a suggested command needs to stay in this scope.
pub fn flag(scope: ServerScope) -> &'static str {
    if scope == ServerScope::Local { " --local" } else { "" }
}

/// Prints a result with the scope that it comes from.
pub fn report(
    json: bool,
    scope: ServerScope,
    data: &impl serde::Serialize,
    text: String,
) -> Result<()> {
    let mut data = json!(data);
    data["scope"] = json!(scope);
    terminal::report(json, &data, || format!("{text}\nscope: {scope}"))
}
