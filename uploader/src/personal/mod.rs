//! The personal server that `rookery local up` runs: started, enrolled with, and kept up.

mod server;
mod throwaway;

use std::fs::File;
use std::path::{Path, PathBuf};

use rookery_protocol::identity::{EnrollRequest, EnrollToken};
use rookery_protocol::{Code, ServerScope};
use serde::de::IgnoredAny;

pub use server::Launch;
pub use throwaway::Throwaway;

use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::{Result, home, io_problem};

const ORG: &str = "personal";
const OWNER: &str = "me@localhost";

/// Holds the server's data, its log and its admin's password.
pub fn folder() -> Result<PathBuf> {
    Ok(home::data_folder()?.join("local"))
}

/// Commands and the daemon start and stop the server in turn.
fn take_turn() -> Result<File> {
    let folder = folder()?;
    home::create_folder(&folder)?;
    let path = folder.join("turn.lock");
    File::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(io_problem("lock", &path))
}

fn check(enrollment: &Enrollment) -> Result<()> {
    enrollment.client()?.get::<IgnoredAny>("/v1/info").map(drop)
}

/// Does whatever is still to do, so it can be run again at any point.
pub fn up() -> Result<Enrollment> {
    let team = Enrollment::load_in(ServerScope::Team)?;
    let _turn = take_turn()?;
    let known = match Enrollment::personal()? {
        Some(own) if own.launch.is_none() => {
            return check(&own).map(|()| own).map_err(|mut problem| {
                problem.hint = "you run this one yourself: start it, or drop it with `rookery unenroll --local` and try again".into();
                problem
            });
        }
        known => known,
    };
    let launch = Launch::find(known.as_ref().and_then(|it| it.launch.as_ref()))?;
    let url = launch.start(&folder()?, known.as_ref().map(|it| it.url.as_str()))?;
    if let Some(mut known) = known {
        settle(&mut known, &launch, &url)?;
        match check(&known) {
            // Its data was deleted, or this device revoked.
            Err(problem) if problem.status == 401 => known.forget()?,
            checked => return checked.map(|()| known),
        }
    }
    let mut enrollment = enroll(&launch, &folder()?, url, team.device.device_name)?;
    (enrollment.scope, enrollment.launch) = (ServerScope::Local, Some(launch));
    enrollment.save().map(|()| enrollment)
}

/// Saves only a change, since the daemon starts again on each.
fn settle(enrollment: &mut Enrollment, launch: &Launch, url: &str) -> Result<()> {
    if enrollment.launch.as_ref() == Some(launch) && enrollment.url == url {
        return Ok(());
    }
    (enrollment.launch, enrollment.url) = (Some(launch.clone()), url.into());
    enrollment.save()
}

fn enroll(launch: &Launch, folder: &Path, url: String, device_name: String) -> Result<Enrollment> {
    let password = password(folder)?;
    let token = invitation(launch, folder, &password)?.to_string();
    let request = EnrollRequest { token, device_name, password: Some(password) };
    let device = Client::in_scope(ServerScope::Local, &url, None)?.post("/v1/enroll", &request)?;
    Ok(Enrollment::new(url, None, device))
}

fn password(folder: &Path) -> Result<String> {
    let path = folder.join("password");
    if !path.exists() {
        home::write_private(&path, uuid::Uuid::new_v4().simple().to_string().as_bytes())?;
    }
    Ok(std::fs::read_to_string(&path).map_err(io_problem("read", &path))?.trim().into())
}

fn invitation(launch: &Launch, folder: &Path, password: &str) -> Result<EnrollToken> {
    let create = ["org", "create", ORG, "--admin", OWNER, "--password-stdin", "--json"];
    let invite = launch
        .run(folder, &["org", "invite", ORG, OWNER, "--json"], "")
        .or_else(|_| launch.run(folder, &create, password))?;
    let invite: serde_json::Value = serde_json::from_slice(&invite).unwrap_or_default();
    invite["enroll_token"].as_str().unwrap_or_default().parse()
}

/// Stops the server, which then stays stopped until [`up`].
pub fn down() -> Result<()> {
    let mut enrollment = Enrollment::load_in(ServerScope::Local)?;
    let Some(launch) = enrollment.launch.clone() else {
        let detail = format!(
            "the personal server at {} was not started by `rookery local up`",
            enrollment.url
        );
        return Err(Code::BadRequest.because(detail, "stop it with `rookery-server down`"));
    };
    let _turn = take_turn()?;
    let url = enrollment.url.clone();
    settle(&mut enrollment, &Launch { is_stopped: true, ..launch.clone() }, &url)?;
    Launch::find(Some(&launch))?.stop(&folder()?)
}

/// Starts the server if it is meant to run and does not, as after a reboot.
pub fn revive() -> Result<()> {
    let _turn = take_turn()?;
    let Some(mut enrollment) = Enrollment::personal()? else { return Ok(()) };
    let Some(known) = enrollment.launch.as_ref().filter(|it| !it.is_stopped) else { return Ok(()) };
    if server::is_running(&folder()?) {
        return Ok(());
    }
    let launch = Launch::find(Some(known))?;
    let url = launch.start(&folder()?, Some(&enrollment.url))?;
    settle(&mut enrollment, &launch, &url)
}
