//! The `admin access` commands.

use clap::Subcommand;

use crate::admin;
use crate::commands::output;
use crate::error::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Access {
    /// List who has access, and say whether the organization is closed
    Show,
    /// Open the organization with the access that `show` lists
    Open,
}

impl Access {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::Show => {
                let review = admin::access_review()?;
                output::report(json, &review, || {
                    let report = review["report"].as_str().unwrap_or_default();
                    if review["closed_since"].is_null() {
                        return report.into();
                    }
                    format!(
                        "{report}\n\nCorrect it with the other `rookery admin` commands, and then \
                         run `rookery admin access open`."
                    )
                })
            }
            Self::Open => {
                admin::open_organization()?;
                output::done(json, "The organization is open.")
            }
        }
    }
}
