//! The `admin users`, `admin teams` and `admin devices` commands.

use std::path::PathBuf;

use clap::Subcommand;
use rookery_protocol::ServerScope;
use rookery_protocol::admin::UserChange;
use rookery_protocol::identity::Role;

use crate::admin::people;
use crate::commands::erase::{self, Confirmation};
use crate::commands::{devices, output, table};
use crate::error::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Users {
    List,
    /// Make someone an admin or a member
    Role {
        email: String,
        role: Role,
    },
    /// End every credential of theirs at once; their shared sessions stay, under their name
    Deactivate {
        email: String,
    },
    /// Let them log in and enroll again
    Activate {
        email: String,
    },
    /// Get a token with which they can set a new password
    Reset {
        email: String,
    },
    /// Withdraw every unused token that would enroll a device under this address
    Uninvite {
        email: String,
    },
    /// Write all that you may read of their sessions to a tar file
    Export {
        email: String,
        file: PathBuf,
    },
    /// Erase all their sessions
    Erase {
        email: String,
        #[command(flatten)]
        confirmation: Confirmation,
    },
}

impl Users {
    pub fn run(self, json: bool) -> Result<()> {
        let change = |email: &str, role, active, said: &str| {
            people::change_user(email, &UserChange { role, active })?;
            output::done(json, said)
        };
        match self {
            Self::List => {
                let columns = ["email", "role", "active", "service", "teams"];
                table::report(json, &people::users()?, "users", &columns)
            }
            Self::Role { email, role } => change(&email, Some(role), None, "Changed."),
            Self::Activate { email } => {
                change(&email, None, Some(true), "Activated. They must enroll their devices anew.")
            }
            Self::Deactivate { email } => {
                let next = "Their sessions stay. `rookery admin users export` saves them, and `rookery admin users erase` erases them.";
                change(&email, None, Some(false), &format!("Deactivated. {next}"))
            }
            Self::Reset { email } => {
                let reset = people::reset_password(&email)?;
                output::report(json, &reset, || {
                    format!(
                        "Within a day, they can run:\n\n  rookery password reset {}",
                        reset.reset_token
                    )
                })
            }
            Self::Uninvite { email } => {
                people::uninvite(&email)?;
                output::done(json, "Withdrawn.")
            }

            Self::Export { email, file } => {
                let is_written = people::export_sessions(&email, &file)?;
                crate::commands::export::report_takeout(json, &file, is_written)
            }
            Self::Erase { email, confirmation } => {
                let erasure = people::erase_sessions(&email, confirmation.options())?;
                erase::report(json, ServerScope::Team, &erasure)
            }
        }
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Teams {
    /// Create a team, or replace its members
    Set {
        name: String,
        members: Vec<String>,
    },
    Delete {
        name: String,
    },
}

impl Teams {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::Set { name, members } => people::set_team(&name, members)?,
            Self::Delete { name } => people::delete_team(&name)?,
        }
        output::done(json, "Done.")
    }
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum AdminDevices {
    List,
    /// End anyone's device, by its id
    Revoke {
        id: String,
    },
}

impl AdminDevices {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::List => table::report(json, &people::devices()?, "devices", devices::COLUMNS),
            Self::Revoke { id } => {
                people::revoke_device(&id)?;
                output::done(json, "Revoked.")
            }
        }
    }
}
