//! The `upgrade` command.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::output;
use crate::error::Result;
use crate::upgrade::{self, DaemonOutcome, OWN_VERSION, Upgraded};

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
        if self.check {
            let offered = upgrade::offered()?;
            let listed = offered.versions.join(", ");
            let data = json!({ "version": OWN_VERSION, "current": offered.current, "versions": offered.versions });
            return output::report(json, &data, || {
                format!("This is {OWN_VERSION}. The server offers: {listed}.")
            });
        }
        let Upgraded::To { version, daemon } =
            upgrade::run(self.version.as_deref(), self.key.as_deref())?
        else {
            let data = json!({ "version": OWN_VERSION, "changed": false });
            return output::report(json, &data, || {
                format!("This is {OWN_VERSION}; there is nothing to do.")
            });
        };
        let data =
            json!({ "version": version, "changed": true, "from": OWN_VERSION, "daemon": daemon });
        output::report(json, &data, || {
            let daemon = match daemon {
                DaemonOutcome::NotRunning => "",
                DaemonOutcome::Restarted => " The daemon has started again.",
                DaemonOutcome::Elsewhere => {
                    " The daemon runs another copy; `rookery setup` moves it to this one."
                }
            };
            format!("Went from {OWN_VERSION} to {version}.{daemon}\nNext: rookery doctor")
        })
    }
}
