//! The `delete` and `erasure` commands.

use clap::Args;
use rookery_protocol::ServerScope;
use rookery_protocol::policy::{Erasure, ErasureState};
use rookery_protocol::text::pluralize;

use super::output;
use super::scope::ScopeFlag;
use crate::erasure::{self, EraseOptions};
use crate::error::Result;
use crate::query;

#[derive(Args)]
pub struct Confirmation {
    /// Do not ask
    #[arg(long)]
    yes: bool,
    /// Return once it is gone from answers, without waiting for the rest
    #[arg(long)]
    no_wait: bool,
}

impl Confirmation {
    pub fn options(&self) -> EraseOptions {
        EraseOptions { yes: self.yes, wait: !self.no_wait }
    }
}

pub fn report(
    json: bool,
    scope: ServerScope,
    erasure @ Erasure { id, session_count, state }: &Erasure,
) -> Result<()> {
    let sessions = pluralize(*session_count, "session");
    let flag = query::scope_flag(scope);
    output::report_in_scope(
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
    report(json, scope.get(), &erasure::progress(id, scope.get())?)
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
        let scope = self.scope.get();
        let options = self.confirmation.options();
        report(json, scope, &erasure::delete_session(&self.session, scope, self.admin, options)?)
    }
}
