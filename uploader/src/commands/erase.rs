//! `delete` and `erasure`.

use std::time::Duration;

use clap::Args;
use rookery_protocol::ServerScope;
use rookery_protocol::policy::{Erasure, ErasureState};
use rookery_protocol::text::counted;
use ureq::http::Method;

use super::local::{self, ScopeFlag};
use super::login;
use crate::client::{Client, segment};
use crate::{Result, terminal};

#[derive(Args)]
pub struct Confirmation {
    /// Do not ask
    #[arg(long)]
    pub yes: bool,
    /// Return once it is gone from answers, without waiting for the rest
    #[arg(long)]
    no_wait: bool,
}

impl Confirmation {
    /// Asks, starts an erasure, and follows it.
    pub fn erase(
        &self,
        what: &str,
        json: bool,
        client: &Client,
        start: impl FnOnce() -> Result<Erasure>,
    ) -> Result<()> {
        terminal::confirm(&format!("Erase {what} for good?"), self.yes)?;
        let mut erasure = start()?;
        let deadline = std::time::Instant::now() + Duration::from_secs(120);
        while !self.no_wait
            && erasure.state != ErasureState::Done
            && std::time::Instant::now() < deadline
        {
            std::thread::sleep(Duration::from_millis(100));
            erasure = client.get(&format!("/v1/erasures/{}", erasure.id))?;
        }
        report(json, client.scope(), &erasure)
    }
}

fn report(
    json: bool,
    scope: ServerScope,
    erasure @ Erasure { id, session_count, state }: &Erasure,
) -> Result<()> {
    let sessions = counted(*session_count, "session");
    let flag = local::flag(scope);
    local::report(
        json,
        scope,
        erasure,
        match state {
            ErasureState::Done => {
                format!("Erased {sessions} from rows, the archive and the index.")
            }
            _ => format!(
                "Removed {sessions} from answers, and next from the {state}. To follow it: rookery erasure {id}{flag}"
            ),
        },
    )
}

pub fn show(id: &str, scope: ScopeFlag, json: bool) -> Result<()> {
    let path = format!("/v1/erasures/{}", segment(id));
    let own = scope.client()?.get(&path);
    report(
        json,
        scope.get(),
        &own.or_else(|problem| match scope.get() {
            ServerScope::Team => {
                login::client().and_then(|admin| admin.get(&path)).map_err(|_| problem)
            }
            ServerScope::Local => Err(problem),
        })?,
    )
}

#[derive(Args)]
pub struct Delete {
    session: String,
    /// Anyone's session, by its whole id; needs an admin's login
    #[arg(long, conflicts_with = "local")]
    admin: bool,
    #[command(flatten)]
    confirmation: Confirmation,
    #[command(flatten)]
    scope: ScopeFlag,
}

impl Delete {
    pub fn run(self, json: bool) -> Result<()> {
        let (client, route) = match self.admin {
            true => (login::client()?, "admin/sessions"),
            false => (self.scope.client()?, "sessions"),
        };
        let start =
            || client.ask(Method::DELETE, &format!("/v1/{route}/{}", segment(&self.session)), &());
        self.confirmation.erase("this session and its subagents", json, &client, start)
    }
}
