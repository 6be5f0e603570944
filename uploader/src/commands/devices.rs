//! `devices`.

use clap::Subcommand;
use rookery_protocol::admin::{Invite, Named};
use ureq::http::Method;

use super::{login, table};
use crate::client::segment;
use crate::enrollment::Enrollment;
use crate::{Result, terminal};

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
}

impl Devices {
    pub fn run(self, json: bool) -> Result<()> {
        let own = || Enrollment::load()?.client();
        match self {
            Self::Add => report_invite(json, &login::client()?.post("/v1/devices", &())?),
            Self::List => table::report(json, &own()?.get("/v1/devices")?, "devices", COLUMNS),
            Self::Rename { device, name } => {
                own()?.change(
                    Method::PATCH,
                    &format!("/v1/devices/{}", segment(&device)),
                    &Named { name },
                )?;
                terminal::done(json, "Renamed.")
            }
            Self::Revoke { device } => {
                login::client()?.change(
                    Method::DELETE,
                    &format!("/v1/devices/{}", segment(&device)),
                    &(),
                )?;
                terminal::done(json, "Revoked. What it shipped stays.")
            }
        }
    }
}

pub fn report_invite(json: bool, invite: &Invite) -> Result<()> {
    terminal::report(json, invite, || invite.to_text())
}
