//! The `password` commands.

use clap::Subcommand;

use super::output;
use crate::account;
use crate::error::Result;

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Password {
    /// Change it, and end your other logins and unused device tokens; needs a login
    Change {
        /// Read the current and then the new password from standard input, a line each
        #[arg(long)]
        password_stdin: bool,
    },
    /// Set it with a token from an admin; on an enrolled device, it keeps your private sessions open
    Reset {
        token: String,
        /// Read the new password from standard input
        #[arg(long)]
        password_stdin: bool,
    },
}

impl Password {
    pub fn run(self, json: bool) -> Result<()> {
        match self {
            Self::Change { password_stdin } => account::password::change(password_stdin)?,
            Self::Reset { token, password_stdin } => {
                account::password::reset(token, password_stdin)?
            }
        }
        output::done(json, "The password is set.")
    }
}
