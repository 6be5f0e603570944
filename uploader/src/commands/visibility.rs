//! `visibility`.

use clap::Args;
use rookery_protocol::identity::Visibility as Who;
use rookery_protocol::policy::Audience;
use ureq::http::Method;

use super::local::{self, ScopeFlag};
use crate::Result;
use crate::client::segment;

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
        let client = scope.client()?;
        let path = format!("/v1/sessions/{}/visibility", segment(&session));
        let now: Audience = client.ask(Method::PUT, &path, &Audience { visibility, teams })?;
        let text = format!("Visible to: {} {}", now.visibility, now.teams.join(", "));
        local::report(json, scope.get(), &now, text.trim_end().into())
    }
}
