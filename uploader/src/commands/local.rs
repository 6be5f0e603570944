//! The `local` command.

use clap::Subcommand;
use rookery_protocol::ServerScope;
use serde_json::json;

use super::output;
use crate::error::Result;
use crate::personal::{self, Running};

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
                let Running { url, data_folder: data } = personal::up()?;
                output::report(
                    json,
                    &json!({ "scope": scope, "server": url, "data": data }),
                    || {
                        let kept = data
                            .as_ref()
                            .map(|folder| format!(", with its data in {}", folder.display()));
                        format!(
                            "The personal server runs at {url}{}.\nIt alone gets `local` sessions; ask it with `--local`.",
                            kept.unwrap_or_default()
                        )
                    },
                )
            }
            Self::Down => {
                personal::down().map_err(|problem| problem.within(scope))?;
                output::done(json, "Stopped. `local` sessions wait for `rookery local up`.")
            }
        }
    }
}
