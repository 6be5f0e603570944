//! Starts, enrolls with and stops the personal server that `rookery local up` runs.

mod server;
mod temporary;

use std::fs::File;
use std::path::{Path, PathBuf};

use rookery_protocol::identity::{EnrollRequest, EnrollToken};
use rookery_protocol::{Code, ServerScope};
use serde::de::IgnoredAny;

pub use temporary::TemporaryServer;

use crate::enrollment::{Enrollment, LaunchSettings};
use crate::error::{Result, io_problem};
use crate::http::Client;
use crate::{files, home};

const ORG: &str = "personal";
const OWNER: &str = "me@localhost";

/// Holds the server's data, its log and its admin's password.
pub fn folder() -> Result<PathBuf> {
    Ok(home::data_folder()?.join("local"))
}

/// Keeps commands and the daemon from starting or stopping the server at the same time.
fn lock_server() -> Result<File> {
    let folder = folder()?;
    files::create_folder(&folder)?;
    let path = folder.join("turn.lock");
    File::create(&path)
        .and_then(|file| file.lock().map(|()| file))
        .map_err(io_problem("lock", &path))
}

fn check(enrollment: &Enrollment) -> Result<()> {
    enrollment.client()?.get::<IgnoredAny>("/v1/info").map(drop)
}

pub struct Running {
    pub url: String,
    /// `None` for a server that the user runs themselves.
    pub data_folder: Option<PathBuf>,
}

/// Starts the server and enrolls with it. It does only what is still to do, so it is safe to
/// repeat.
pub fn up() -> Result<Running> {
    let Enrollment { url, launch, .. } =
        start_and_enroll().map_err(|problem| problem.within(ServerScope::Local))?;
    Ok(Running { url, data_folder: launch.map(|_| folder()).transpose()? })
}

fn start_and_enroll() -> Result<Enrollment> {
    let team = Enrollment::load_in(ServerScope::Team)?;
    let _turn = lock_server()?;
    let known = match Enrollment::personal()? {
        Some(own) if own.launch.is_none() => {
            return check(&own).map(|()| own).map_err(|mut problem| {
                problem.hint = "you run this one yourself: start it, or drop it with `rookery unenroll --local` and try again".into();
                problem
            });
        }
        known => known,
    };
    let launch =
        LaunchSettings::find(known.as_ref().and_then(|enrollment| enrollment.launch.as_ref()))?;
    let url = launch.start(&folder()?, known.as_ref().map(|enrollment| enrollment.url.as_str()))?;
    if let Some(mut known) = known {
        save_if_changed(&mut known, &launch, &url)?;
        match check(&known) {
            // Its data was deleted, or this device revoked.
            Err(problem) if problem.status == 401 => known.forget()?,
            checked => return checked.map(|()| known),
        }
    }
    let mut enrollment = enroll(&launch, &folder()?, url, team.device.device_name)?;
    enrollment.scope = ServerScope::Local;
    enrollment.launch = Some(launch);
    enrollment.save().map(|()| enrollment)
}

/// The file is written only if something changed, because every write restarts the daemon.
fn save_if_changed(enrollment: &mut Enrollment, launch: &LaunchSettings, url: &str) -> Result<()> {
    if enrollment.launch.as_ref() == Some(launch) && enrollment.url == url {
        return Ok(());
    }
    enrollment.launch = Some(launch.clone());
    enrollment.url = url.into();
    enrollment.save()
}

fn enroll(
    launch: &LaunchSettings,
    folder: &Path,
    url: String,
    device_name: String,
) -> Result<Enrollment> {
    let password = password(folder)?;
    let token = invitation(launch, folder, &password)?.to_string();
    let request = EnrollRequest { token, device_name, password: Some(password) };
    let device = Client::in_scope(ServerScope::Local, &url, None)?.post("/v1/enroll", &request)?;
    Ok(Enrollment::new(url, None, device))
}

fn password(folder: &Path) -> Result<String> {
    let path = folder.join("password");
    if !path.exists() {
        files::write_private(&path, uuid::Uuid::new_v4().simple().to_string().as_bytes())?;
    }
    Ok(std::fs::read_to_string(&path).map_err(io_problem("read", &path))?.trim().into())
}

fn invitation(launch: &LaunchSettings, folder: &Path, password: &str) -> Result<EnrollToken> {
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
    let _turn = lock_server()?;
    let url = enrollment.url.clone();
    save_if_changed(&mut enrollment, &LaunchSettings { is_stopped: true, ..launch.clone() }, &url)?;
    LaunchSettings::find(Some(&launch))?.stop(&folder()?)
}

/// Starts the server if it is meant to run and does not, as after a reboot.
pub fn restart_if_down() -> Result<()> {
    let _turn = lock_server()?;
    let Some(mut enrollment) = Enrollment::personal()? else { return Ok(()) };
    let Some(known) = enrollment.launch.as_ref().filter(|launch| !launch.is_stopped) else {
        return Ok(());
    };
    if server::is_running(&folder()?) {
        return Ok(());
    }
    let launch = LaunchSettings::find(Some(known))?;
    let url = launch.start(&folder()?, Some(&enrollment.url))?;
    save_if_changed(&mut enrollment, &launch, &url)
}
