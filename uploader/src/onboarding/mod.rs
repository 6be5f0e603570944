//! Joins this device to a server, and takes it off again.

mod review;
mod unenroll;

use rookery_protocol::identity::{EnrollRequest, EnrollToken, Enrolled};
use rookery_protocol::{Code, ServerScope};
pub use unenroll::{leave_local, leave_team};

use crate::enrollment::{Enrollment, address};
use crate::error::Result;
use crate::gate::{RuleEvaluator, rules};
use crate::http::Client;
use crate::{files, platform, terminal};

/// The server that a device has just joined, and who will see what it ships.
pub struct Joined {
    pub url: String,
    pub device: Enrolled,
    pub shares_by_default: bool,
    /// Patterns for the owners of this device's repositories that no rule names.
    pub unshared_owners: Vec<String>,
}

/// With `password_stdin`, a new member's password is read from standard input.
pub fn enroll(
    token: &str,
    scope: ServerScope,
    device_name: Option<String>,
    password_stdin: bool,
) -> Result<Joined> {
    let token: EnrollToken = token.parse()?;
    let device = redeem(&token, scope, device_name, password_stdin)?;
    if let Ok(old) = Enrollment::load_in(scope) {
        terminal::note(&format!(
            "This replaces the enrollment in `{}` at {}.",
            old.device.org, old.url
        ));
    }
    let mut enrollment = Enrollment::new(token.url, token.pin, device);
    enrollment.scope = scope;
    if scope == ServerScope::Team && terminal::is_interactive() {
        save_and_review(&enrollment)?;
    } else {
        enrollment.save()?;
    }
    let evaluator =
        (scope == ServerScope::Team).then(|| RuleEvaluator::new(&enrollment).ok()).flatten();
    let shares_by_default = evaluator.as_ref().is_some_and(RuleEvaluator::shares_by_default);
    let owners = evaluator.and_then(|mut evaluator| review::unlisted_owners(&mut evaluator).ok());
    Ok(Joined {
        url: enrollment.url,
        device: enrollment.device,
        shares_by_default,
        unshared_owners: owners.unwrap_or_default(),
    })
}

/// Exchanges the single-use token for this device's credential.
fn redeem(
    token: &EnrollToken,
    scope: ServerScope,
    device_name: Option<String>,
    password_stdin: bool,
) -> Result<Enrolled> {
    let other = match scope {
        ServerScope::Local => Some(Enrollment::load()?),
        ServerScope::Team | ServerScope::Personal => Enrollment::personal().ok().flatten(),
    };
    let client = Client::in_scope(scope, &token.url, token.pin.as_deref())?;
    let both = || {
        let detail = format!("{} cannot be both the team's server and the personal one", token.url);
        Err(Code::Conflict.because(detail, "use a token of another server"))
    };
    if other.as_ref().is_some_and(|other| other.url == token.url) {
        return both();
    }
    // The token works once, so find out first whether its result can be kept.
    let probe = Enrollment::path(scope)?.with_extension("probe");
    files::write_private(&probe, b"")?;
    let _ = std::fs::remove_file(probe);

    let mut request = EnrollRequest {
        token: token.to_string(),
        device_name: device_name.unwrap_or_else(platform::host_name),
        password: password_stdin.then(terminal::read_piped_password).transpose()?,
    };
    let device: Enrolled = match client.post("/v1/enroll", &request) {
        Err(problem) if problem.code == Code::PasswordRequired && terminal::is_interactive() => {
            request.password = Some(terminal::ask_new_password()?);
            client.post("/v1/enroll", &request)?
        }
        enrolled => enrolled?,
    };
    if other.is_some_and(|other| other.device.instance == device.instance) {
        return both();
    }
    Ok(device)
}

/// Uploads are paused during the review, because a running daemon would ship at once and the user
/// may break off.
fn save_and_review(enrollment: &Enrollment) -> Result<()> {
    let was_paused = rules::is_paused()?;
    if !was_paused {
        rules::pause()?;
    }
    enrollment.save()?;
    match review::run(enrollment) {
        Err(problem) => terminal::note(&format!(
            "{}\nUploads are paused until `rookery unpause`.",
            problem.to_text()
        )),
        Ok(()) if !was_paused => rules::unpause()?,
        Ok(()) => {}
    }
    Ok(())
}

/// Reaches the team's server at another URL from now on.
pub fn relocate(url: &str, server_key: Option<&str>) -> Result<()> {
    address::relocate(url, server_key)
}
