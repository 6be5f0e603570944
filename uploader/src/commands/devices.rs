//! `devices` and `unenroll`.

use std::time::Duration;

use clap::Subcommand;
use rookery_protocol::admin::{Invite, Named};
use ureq::http::Method;

use super::{login, table};
use crate::client::segment;
use crate::enrollment::Enrollment;
use crate::{Result, check, home, io_problem, setup, terminal};

pub const COLUMNS: &[&str] = &["name", "user", "id", "last_upload_at", "expires_at", "revoked"];

#[derive(Subcommand)]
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
    terminal::report(json, invite, || {
        let day = invite.expires_at.strftime("%F");
        format!(
            "To enroll one device, run this on it before {day}:\n\n  rookery enroll {}",
            invite.enroll_token
        )
    })
}

/// The person's rules file stays, since they wrote it.
pub fn unenroll(yes: bool, json: bool) -> Result<()> {
    terminal::confirm("Remove the daemon, the plugins and this device's enrollment?", yes)?;
    let plan = setup::Plan::new(Vec::new(), false, Duration::from_secs(setup::PATIENCE_SECONDS))?;
    let mut findings = plan.remove();
    crate::daemon::stop();
    let _ = login::end();
    let revoked = Enrollment::load().and_then(|it| {
        it.client()?.change(Method::DELETE, &format!("/v1/devices/{}", it.device.device_id), &())
    });
    findings.push(match revoked {
        Err(problem) if problem.status != 401 => {
            check::Check::warning("credential", problem.detail, "revoke this device from another")
        }
        _ => check::Check::ok("credential", "ended; what it shipped stays on the server"),
    });
    let state = Enrollment::load().and_then(|it| it.state_file("")).ok();
    state
        .filter(|it| it.exists())
        .map_or(Ok(()), |it| std::fs::remove_dir_all(&it).map_err(io_problem("remove", &it)))?;
    home::remove(&Enrollment::path()?)?;
    check::report(&findings, json)
}
