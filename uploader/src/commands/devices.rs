//! The `devices` commands.

use clap::Subcommand;
use rookery_protocol::admin::Invite;
use rookery_protocol::text;

use super::{output, table};
use crate::account::devices;
use crate::error::Result;

pub const COLUMNS: &[&str] =
    &["name", "user", "id", "version", "last_upload_at", "expires_at", "revoked"];

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Devices {
    /// Get a token for your next device; needs a login
    Add,
    List,
    Rename {
        device: String,
        name: String,
    },
    /// End a device's credential at once; needs a login
    Revoke {
        device: String,
    },
    /// List the unused tokens that would enroll a device of yours
    Tokens,
    /// Withdraw one of those tokens; needs a login
    Withdraw {
        id: String,
    },
    /// Open your private sessions to this device, after an invite or a reset
    Unlock {
        /// Use the password that you had before, in place of a code for an earlier device
        #[arg(long)]
        password: bool,
        /// Read that password from standard input
        #[arg(long)]
        password_stdin: bool,
    },
    /// Open the private sessions that this device sees to the device or browser that shows CODE
    Confirm {
        code: String,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
}

impl Devices {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::Add => report_invite(json, &devices::invite()?),
            Self::List => {
                table::report(json, &devices::list()?, "devices", &[COLUMNS, &["locked"]].concat())
            }
            Self::Tokens => {
                let columns = ["id", "from_admin", "created_at", "expires_at"];
                table::report(json, &devices::unused_tokens()?, "tokens", &columns)
            }
            Self::Withdraw { id } => {
                devices::withdraw_token(&id)?;
                output::done(json, "Withdrawn.")
            }
            Self::Unlock { password: false, password_stdin: false } => show_code(json),
            Self::Unlock { password_stdin, .. } => {
                devices::unlock_by_password(password_stdin)?;
                output::done(json, "This device is unlocked.")
            }
            Self::Confirm { code, yes } => {
                let unlocked = devices::confirm_unlock(code, yes)?;
                let name = text::one_line(&unlocked.to_text(), 200);
                output::report(json, &unlocked, || {
                    format!("Your private sessions are open to {name}.")
                })
            }
            Self::Rename { device, name } => {
                devices::rename(&device, name)?;
                output::done(json, "Renamed.")
            }
            Self::Revoke { device } => {
                devices::revoke(&device)?;
                output::done(json, "Revoked. What it shipped stays.")
            }
        }
    }
}

fn show_code(json: bool) -> Result<()> {
    let shown = devices::unlock_code()?;
    output::report(json, &shown, || {
        format!(
            "Within 10 minutes, run this on a device that you enrolled earlier. Give the code to nobody else.\n\n  \
             rookery devices confirm {}\n\nIf you have no such device, run `rookery devices unlock --password` here.",
            text::visible(&shown.code)
        )
    })
}

pub fn report_invite(json: bool, invite: &Invite) -> Result<()> {
    output::report(json, invite, || invite.to_text())
}
