//! `unenroll`.

use std::time::Duration;

use rookery_protocol::ServerScope;
use ureq::http::Method;

use super::login;
use crate::check::Check;
use crate::enrollment::Enrollment;
use crate::{Result, check, home, personal, setup, terminal};

/// The person's rules file stays, since they wrote it.
pub fn team(yes: bool, json: bool) -> Result<()> {
    terminal::confirm("Remove the daemon, the plugins and this device's enrollment?", yes)?;
    let plan = setup::Plan::new(Vec::new(), false, Duration::from_secs(setup::TIMEOUT_SECONDS))?;
    let mut findings = plan.remove();
    crate::daemon::stop();
    let _ = login::end();
    findings.push(revoke("credential", Enrollment::load()));
    findings.extend(leave_personal_server()?);
    Enrollment::load().ok().map(|it| it.forget()).transpose()?;
    home::remove(&Enrollment::path(ServerScope::Team)?)?;
    check::report(&findings, json)
}

pub fn local(yes: bool, json: bool) -> Result<()> {
    if !Enrollment::path(ServerScope::Local)?.exists() {
        return Enrollment::load_in(ServerScope::Local).map(drop);
    }
    terminal::confirm("Stop using the personal server? Its data stays.", yes)?;
    check::report(&leave_personal_server()?, json)
}

fn revoke(name: &str, enrollment: Result<Enrollment>) -> Check {
    let revoked = enrollment.and_then(|it| {
        it.client()?.change(Method::DELETE, &format!("/v1/devices/{}", it.device.device_id), &())
    });
    match revoked {
        Err(problem) if problem.status != 401 => {
            Check::warning(name, problem.detail, "revoke this device from another")
        }
        _ => Check::ok(name, "ended; what it shipped stays on the server"),
    }
}

/// Its data is never deleted here: it may be the only copy of those sessions.
fn leave_personal_server() -> Result<Vec<Check>> {
    const NAME: &str = "personal server";
    let Some(enrollment) = Enrollment::personal().transpose() else { return Ok(Vec::new()) };
    let finding = match &enrollment {
        Ok(Enrollment { launch: Some(_), .. }) => match personal::down() {
            Ok(()) => {
                let folder = personal::folder()?;
                Check::ok(
                    NAME,
                    format!(
                        "stopped; its data stays in {} until you delete that",
                        folder.display()
                    ),
                )
            }
            Err(problem) => Check::warning(NAME, problem.detail, problem.hint),
        },
        _ => revoke(NAME, enrollment.clone()),
    };
    enrollment
        .map_or_else(|_| home::remove(&Enrollment::path(ServerScope::Local)?), |it| it.forget())?;
    Ok(vec![finding])
}
