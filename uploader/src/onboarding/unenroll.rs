//! Takes this device off its servers, and removes what `setup` installed.

use std::time::Duration;

use rookery_protocol::ServerScope;

use crate::account::login;
use crate::check::Check;
use crate::enrollment::Enrollment;
use crate::error::Result;
use crate::http::Method;
use crate::{files, ipc, personal, setup, terminal};

/// The person's rules file stays, since they wrote it.
pub fn leave_team(yes: bool) -> Result<Vec<Check>> {
    terminal::confirm("Remove the daemon, the plugins and this device's enrollment?", yes)?;
    let plan =
        setup::SetupPlan::new(Vec::new(), false, Duration::from_secs(setup::TIMEOUT_SECONDS))?;
    let mut findings = plan.remove();
    ipc::stop_daemon();
    let _ = login::end();
    findings.push(revoke("credential", Enrollment::load()));
    findings.extend(leave_personal_server()?);
    Enrollment::load().ok().map(|enrollment| enrollment.forget()).transpose()?;
    files::remove(&Enrollment::path(ServerScope::Team)?)?;
    Ok(findings)
}

pub fn leave_local(yes: bool) -> Result<Vec<Check>> {
    if !Enrollment::path(ServerScope::Local)?.exists() {
        return Enrollment::load_in(ServerScope::Local).map(|_| Vec::new());
    }
    terminal::confirm("Stop using the personal server? Its data stays.", yes)?;
    leave_personal_server()
}

fn revoke(name: &str, enrollment: Result<Enrollment>) -> Check {
    let revoked = enrollment.and_then(|enrollment| {
        enrollment.client()?.execute(
            Method::DELETE,
            &format!("/v1/devices/{}", enrollment.device.device_id),
            &(),
        )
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
    enrollment.map_or_else(
        |_| files::remove(&Enrollment::path(ServerScope::Local)?),
        |enrollment| enrollment.forget(),
    )?;
    Ok(vec![finding])
}
