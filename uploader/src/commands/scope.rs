//! The `--local` flag.

use clap::Args;
use rookery_protocol::ServerScope;

#[derive(Args, Clone, Copy)]
pub struct ScopeFlag {
    /// Use this device's personal server instead of the team's
    #[arg(long, help_heading = "Scope")]
    local: bool,
}

impl ScopeFlag {
    pub fn get(self) -> ServerScope {
        if self.local { ServerScope::Local } else { ServerScope::Team }
    }
}
