//! The `admin invite` command.

use std::path::PathBuf;

use clap::Args;
use rookery_protocol::identity::Role;

use crate::admin::invites::{self, Invited};
use crate::commands::devices::report_invite;
use crate::commands::output;
use crate::error::Result;

#[derive(Args)]
pub struct Invite {
    /// One address or several
    #[arg(required_unless_present = "file")]
    emails: Vec<String>,
    /// A list or a CSV file of addresses, or - for standard input
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// admin or member
    #[arg(long, default_value = "member")]
    role: Role,
}

impl Invite {
    pub fn run(self, json: bool) -> Result<()> {
        match invites::invite(&self.emails, self.file.as_deref(), self.role)? {
            Invited::One(invite) => report_invite(json, &invite),
            Invited::Several(all) => output::report(json, &all, || {
                all.invites.iter().map(|invite| invite.to_text()).collect::<Vec<_>>().join("\n\n")
            }),
        }
    }
}
