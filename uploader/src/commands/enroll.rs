//! `enroll`.

use clap::Args;
use rookery_protocol::Code;
use rookery_protocol::identity::{EnrollRequest, EnrollToken, Enrolled};
use serde_json::json;

use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::{Result, home, terminal};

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
}

impl Enroll {
    pub fn run(self, json: bool) -> Result<()> {
        let token: EnrollToken = self.token.parse()?;
        let client = Client::new(&token.url)?;
        // The token works once, so find out first whether its result can be kept.
        let probe = Enrollment::path()?.with_extension("probe");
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
        if let Ok(old) = Enrollment::load() {
            terminal::note(&format!(
                "This replaces the enrollment in `{}` at {}.",
                old.device.org, old.url
            ));
        }
        let enrollment = Enrollment::new(token.url, device);
        enrollment.save()?;
        let Enrollment { url, device: Enrolled { org, email, device_name, .. }, .. } = &enrollment;
        terminal::report(
            json,
            &json!({ "server": url, "org": org, "user": email, "device": device_name }),
            || {
                format!(
                    "Enrolled `{device_name}` in `{org}` as {email}. Everyone in `{org}` can read what it ships.\nNext: rookery setup"
                )
            },
        )
    }
}

fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().split('.').next().unwrap_or_default().into()
}
