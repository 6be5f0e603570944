//! `enroll`.

use clap::Args;
use rookery_protocol::identity::{EnrollRequest, EnrollToken, Enrolled};
use rookery_protocol::sharing::allow_command;
use rookery_protocol::{Code, ServerScope};
use serde_json::json;

use super::review;
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::gate::{Judge, rules};
use crate::{Result, home, terminal};

const MAX_OWNERS_SHOWN: usize = 5;

#[derive(Args)]
pub struct Enroll {
    /// From an admin, or from `rookery-server org create`
    token: String,
    /// What to call this device [default: its host name]
    #[arg(long)]
    name: Option<String>,
    /// Read a new member's password from standard input
    #[arg(long)]
    password_stdin: bool,
    /// Enroll with a personal server that runs on loopback, beside the team's
    #[arg(long)]
    local: bool,
}

impl Enroll {
    pub fn run(self, json: bool) -> Result<()> {
        let token: EnrollToken = self.token.parse()?;
        let (scope, other) = match self.local {
            true => (ServerScope::Local, Some(Enrollment::load()?)),
            false => (ServerScope::Team, Enrollment::personal().ok().flatten()),
        };
        let client = Client::in_scope(scope, &token.url, token.pin.as_deref())?;
        let both = || {
            let detail =
                format!("{} cannot be both the team's server and the personal one", token.url);
            Err(Code::Conflict.because(detail, "use a token of another server"))
        };
        if other.as_ref().is_some_and(|other| other.url == token.url) {
            return both();
        }
        // The token works once, so find out first whether its result can be kept.
        let probe = Enrollment::path(scope)?.with_extension("probe");
        home::write_private(&probe, b"")?;
        let _ = std::fs::remove_file(probe);

        let mut request = EnrollRequest {
            token: token.to_string(),
            device_name: self.name.unwrap_or_else(host_name),
            password: self.password_stdin.then(terminal::piped_in_password).transpose()?,
        };
        let device: Enrolled = match client.post("/v1/enroll", &request) {
            Err(problem) if problem.code == Code::PasswordRequired && terminal::is_attended() => {
                request.password = Some(terminal::ask_new_password()?);
                client.post("/v1/enroll", &request)?
            }
            enrolled => enrolled?,
        };
        if other.is_some_and(|other| other.device.instance == device.instance) {
            return both();
        }
        if let Ok(old) = Enrollment::load_in(scope) {
            terminal::note(&format!(
                "This replaces the enrollment in `{}` at {}.",
                old.device.org, old.url
            ));
        }
        let mut enrollment = Enrollment::new(token.url, token.pin, device);
        enrollment.scope = scope;
        // Paused first: a running daemon would ship at once, and the person may break off.
        let is_reviewed = scope == ServerScope::Team && terminal::is_attended();
        let pause = rules::pause_path()?;
        let pauses = is_reviewed && !pause.exists();
        if pauses {
            home::write_private(&pause, b"")?;
        }
        enrollment.save()?;
        match is_reviewed.then(|| review::run(&enrollment)) {
            Some(Err(problem)) => terminal::note(&format!(
                "{}\nUploads are paused until `rookery unpause`.",
                problem.to_text()
            )),
            _ if pauses => home::remove(&pause)?,
            _ => {}
        }
        let judge = (scope == ServerScope::Team).then(|| Judge::new(&enrollment).ok()).flatten();
        let shares_by_default = judge.as_ref().is_some_and(Judge::shares_by_default);
        let owners = judge
            .and_then(|mut judge| review::unlisted_owners(&mut judge).ok())
            .unwrap_or_default();
        let Enrollment { url, device: Enrolled { org, email, device_name, .. }, .. } = &enrollment;
        terminal::report(
            json,
            &json!({ "scope": scope, "server": url, "org": org, "user": email, "device": device_name, "unshared_owners": owners }),
            || match scope {
                ServerScope::Local => format!(
                    "The personal server is {url}. It alone gets `local` sessions; ask it with `--local`."
                ),
                ServerScope::Team => format!(
                    "Enrolled `{device_name}` in `{org}` as {email}. {}\nNext: rookery setup",
                    describe_audience(org, shares_by_default, &owners)
                ),
            },
        )
    }
}

fn describe_audience(org: &str, shares_by_default: bool, owners: &[String]) -> String {
    if shares_by_default {
        return format!(
            "Unless a rule says otherwise, everyone in `{org}` can read what it ships."
        );
    }
    let mut text = "Only the sessions of repositories that the policy names are shared.".to_owned();
    if !owners.is_empty() {
        text += " It does not name these owners yet. An admin can share their repositories:";
        text.extend(
            owners
                .iter()
                .take(MAX_OWNERS_SHOWN)
                .map(|owner| format!("\n  {}", allow_command(owner))),
        );
    }
    text
}

fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().split('.').next().unwrap_or_default().into()
}
