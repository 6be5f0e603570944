//! `upgrade`.

use std::path::PathBuf;

use clap::Args;
use rookery_protocol::Code;
use rookery_protocol::releases::Releases;
use semver::Version;
use serde_json::json;

use crate::enrollment::Enrollment;
use crate::upgrade::{self, Daemon, Key};
use crate::{Result, home, terminal};

const OWN: &str = env!("CARGO_PKG_VERSION");

#[derive(Args)]
pub struct Upgrade {
    /// This one, even if it is older [default: the newest that suits the server]
    #[arg(long, value_name = "VERSION")]
    version: Option<String>,
    /// Say what is offered, and change nothing
    #[arg(long, conflicts_with_all = ["version", "key"])]
    check: bool,
    /// Trust this public key from now on [default: the one saved at installation]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Upgrade {
    pub fn run(self, json: bool) -> Result<()> {
        let saved = home::config_folder()?.join("release-key.pem");
        if let Some(file) = &self.key {
            let pem = home::read_text(file)?;
            Key::parse(&pem)?;
            home::write_private(&saved, pem.as_bytes())?;
        }
        let client = Enrollment::load()?.anonymous_client()?;
        let offered: Releases = client.get("/v1/releases")?;
        let listed = offered.versions.join(", ");
        if self.check {
            let data =
                json!({ "version": OWN, "current": offered.current, "versions": offered.versions });
            return terminal::report(json, &data, || {
                format!("This is {OWN}. The server offers: {listed}.")
            });
        }
        // Only a person may choose to go back.
        let is_newer = |it: &&str| Version::parse(it).ok() > Version::parse(OWN).ok();
        let asked = self.version.as_deref().map(|it| it.trim().trim_start_matches(['v', 'V']));
        let Some(version) =
            asked.or(offered.current.as_deref().filter(is_newer)).filter(|it| *it != OWN)
        else {
            let data = json!({ "version": OWN, "changed": false });
            return terminal::report(json, &data, || {
                format!("This is {OWN}; there is nothing to do.")
            });
        };
        if !offered.versions.iter().any(|it| it == version) {
            let detail = format!("the server does not offer version {version}");
            return Err(Code::NotFound.because(detail, format!("choose one of: {listed}")));
        }

        let pem = if saved.exists() {
            home::read_text(&saved)?
        } else {
            terminal::note("This device has no key for releases yet, and takes the server's.");
            offered.key
        };
        let daemon = upgrade::install(&client, &Key::parse(&pem)?, version)?;
        home::write_private(&saved, pem.as_bytes())?;
        let data = json!({ "version": version, "changed": true, "from": OWN, "daemon": daemon });
        terminal::report(json, &data, || {
            let daemon = match daemon {
                Daemon::NotRunning => "",
                Daemon::Restarted => " The daemon has started again.",
                Daemon::Elsewhere => {
                    " The daemon runs another copy; `rookery setup` moves it to this one."
                }
            };
            format!("Went from {OWN} to {version}.{daemon}\nNext: rookery doctor")
        })
    }
}
