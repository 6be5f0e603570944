//! `enroll`.

use std::collections::BTreeMap;

use clap::Args;
use rookery_protocol::identity::{EnrollRequest, EnrollToken, Enrolled};
use rookery_protocol::{Code, ServerScope};
use serde_json::json;

use super::policy::audience;
use crate::client::Client;
use crate::enrollment::Enrollment;
use crate::gate::{Judge, rules};
use crate::{Result, discover, home, terminal};
use rookery_protocol::SourceRole;
use rookery_protocol::rules::Rule;
use rookery_protocol::text::{counted, one_line};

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
        // Before it is saved, since a daemon that is already running would start shipping at once.
        if scope == ServerScope::Team
            && terminal::is_attended()
            && let Err(problem) = review(&enrollment)
        {
            home::write_private(&rules::pause_path()?, b"")?;
            terminal::note(&format!(
                "{}\nUploads are paused until `rookery unpause`.",
                problem.to_text()
            ));
        }
        enrollment.save()?;
        let Enrollment { url, device: Enrolled { org, email, device_name, .. }, .. } = &enrollment;
        terminal::report(
            json,
            &json!({ "scope": scope, "server": url, "org": org, "user": email, "device": device_name }),
            || match scope {
                ServerScope::Local => format!(
                    "The personal server is {url}. It alone gets `local` sessions; ask it with `--local`."
                ),
                ServerScope::Team => format!(
                    "Enrolled `{device_name}` in `{org}` as {email}. Unless a rule says otherwise, everyone in `{org}` can read what it ships.\nNext: rookery setup"
                ),
            },
        )
    }
}

/// Lists each repository with who will see it, and denies those that the person picks.
fn review(enrollment: &Enrollment) -> Result<()> {
    let (mut judge, mut found) = (Judge::new(enrollment)?, BTreeMap::new());
    for source in
        discover::everything()?.found.iter().filter(|it| it.source.role == SourceRole::Transcript)
    {
        let Some(place) = judge.places_of(source).unwrap_or_default().into_iter().next() else {
            continue;
        };
        let mode = judge.verdict(std::slice::from_ref(&place)).mode;
        let pattern = place
            .remote
            .map(|it| format!("repo:{it}"))
            .or(place.checkout)
            .unwrap_or(place.directory);
        *found.entry((pattern, mode)).or_insert(0) += 1;
    }
    for (((pattern, mode), count), number) in found.iter().zip(1..) {
        terminal::note(&format!(
            "{number:>3}  {}: {}, seen by {}",
            one_line(pattern, 200),
            counted(*count, "session"),
            audience(*mode)
        ));
    }
    let patterns: Vec<&String> = found.keys().map(|(pattern, _)| pattern).collect();
    while !patterns.is_empty() {
        let answer = terminal::ask("Numbers of those to keep on this device, or Enter for none:");
        let pick = |word: &str| patterns.get(word.parse::<usize>().ok()?.checked_sub(1)?);
        if let Some(picked) = answer
            .split([' ', ','])
            .filter(|it| !it.is_empty())
            .map(pick)
            .collect::<Option<Vec<_>>>()
        {
            // A wildcard stands in for whatever would end the rule early.
            let mut denials = picked.iter().filter_map(|it| {
                Rule::parse(&format!("deny {}", it.replace(['\n', '#'], "?")), "").ok()?
            });
            return denials.try_for_each(|rule| rules::add(&rule));
        }
    }
    Ok(())
}

fn host_name() -> String {
    let system = rustix::system::uname();
    system.nodename().to_string_lossy().split('.').next().unwrap_or_default().into()
}
