//! The `visibility` command.

use clap::Args;
use rookery_protocol::identity::Visibility as Who;
use rookery_protocol::policy::Audience;

use super::output;
use super::scope::ScopeFlag;
use crate::error::Result;
use crate::policy::sharing;

#[derive(Args)]
pub struct Visibility {
    session: String,
    /// organization, teams or owner
    visibility: Who,
    /// With `teams`, which ones
    teams: Vec<String>,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Visibility {
    pub fn run(self, json: bool) -> Result<()> {
        let Self { session, visibility, teams, scope } = self;
        let now = sharing::set_audience(&session, &Audience { visibility, teams }, scope.get())?;
        let text = format!("Visible to: {} {}", now.visibility, now.teams.join(", "));
        output::report_in_scope(json, scope.get(), &now, text.trim_end().into())
    }
}
