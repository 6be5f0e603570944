//! Takes back what was shipped before a rule covered it.
//!
//! It goes by the files on this device, so it cannot find a session that its harness has deleted.

use std::collections::{BTreeMap, HashSet};

use rookery_protocol::policy::Erasure;
use rookery_protocol::rules::{Mode, Rule};
use rookery_protocol::sync::{Restricted, SourceKeys};
use rookery_protocol::text::{one_line, pluralize};
use rookery_protocol::{Agent, ServerScope};

use super::shipped_keys;
use crate::discover::{self, LocalSource};
use crate::enrollment::Enrollment;
use crate::erasure::{self, EraseOptions};
use crate::error::{Result, io_problem};
use crate::gate::rules::{self, Setting};
use crate::gate::{Decision, RuleEvaluator};
use crate::http::Method;
use crate::terminal;

const MAX_FOLDERS_SHOWN: usize = 20;

/// Some sessions, by the folders in which they began.
#[derive(Default)]
pub struct SessionSet {
    pub keys: HashSet<String>,
    by_folder: BTreeMap<String, u64>,
}

impl SessionSet {
    fn add(&mut self, found: LocalSource, decision: &Decision) {
        let folder =
            decision.directories.first().map_or("(no known folder)", |place| &place.directory);
        *self.by_folder.entry(folder.into()).or_default() += 1;
        self.keys.insert(found.source.key);
    }

    pub fn describe(&self, opening: &str) -> String {
        let mut text =
            format!("{opening} {} of this device.", pluralize(self.keys.len() as u64, "session"));
        for (folder, count) in self.by_folder.iter().take(MAX_FOLDERS_SHOWN) {
            text += &format!("\n{count:>6} that began in {}", one_line(folder, 300));
        }
        if self.by_folder.len() > MAX_FOLDERS_SHOWN {
            text += &format!(
                "\n       and others in {}",
                pluralize((self.by_folder.len() - MAX_FOLDERS_SHOWN) as u64, "more folder")
            );
        }
        text
    }
}

/// The sessions that ran or named a path where the rule applies.
pub fn covered_by(rule: &Rule) -> Result<SessionSet> {
    let mut strict = rule.clone();
    strict.mode = Mode::Deny;
    let mut evaluator = RuleEvaluator::for_single_rule(&strict)?;
    let mut covered = SessionSet::default();
    for found in discover::transcripts(Agent::ALL)? {
        // A file that cannot be read cannot be shipped either.
        if let Some(decision) =
            evaluator.decide(&found).ok().filter(|decision| decision.own.mode == Mode::Deny)
        {
            covered.add(found, &decision);
        }
    }
    Ok(covered)
}

pub enum Withdrawn {
    /// The server has nothing that the rules deny. This many sessions are private by them.
    Nothing {
        private_sessions: u64,
    },
    Erased(Erasure),
}

/// With `only`, it erases none but those sessions, and makes the other denied ones private.
pub fn run(
    scope: ServerScope,
    only: Option<&SessionSet>,
    options: EraseOptions,
) -> Result<Withdrawn> {
    let enrollment = Enrollment::load_in(scope)?;
    let client = enrollment.client()?;
    let shipped = shipped_keys(&client)?;
    let mut evaluator = match scope {
        ServerScope::Team | ServerScope::Personal => RuleEvaluator::new(&enrollment)?,
        ServerScope::Local => RuleEvaluator::from_saved_policy()?,
    };
    // A session is not erased merely because it might have run in a denied folder.
    let denies_unplaced = rules::lines()?.iter().any(|line| {
        matches!(line.setting, Ok(Setting::Unplaced(mode) | Setting::Default(mode)) if mode > Mode::Private)
    });
    let guess = rules::load()?.unplaced_decision();
    let mut private = Vec::new();
    let mut denied = SessionSet::default();
    for found in discover::transcripts(Agent::ALL)?
        .into_iter()
        .filter(|found| shipped.contains(&found.source.key))
    {
        let decision =
            evaluator.decide(&found).map_err(io_problem("read", found.content.path()))?;
        let is_meant = only.map_or(denies_unplaced || decision.own != guess, |only| {
            only.keys.contains(&found.source.key)
        });
        match decision.own.mode {
            Mode::Allow => {}
            Mode::Local if scope == ServerScope::Local => {}
            Mode::Local | Mode::Deny if is_meant => denied.add(found, &decision),
            _ => private.push(found.source.key),
        }
    }
    let private_sessions = private.len() as u64;
    client.execute(
        Method::POST,
        "/v1/sync/withheld",
        &Restricted { keys: private, private: true },
    )?;
    if denied.keys.is_empty() {
        return Ok(Withdrawn::Nothing { private_sessions });
    }
    terminal::note(&denied.describe("The server has, and is to erase,"));
    let what =
        format!("{} that your rules now deny", pluralize(denied.keys.len() as u64, "session"));
    let keys = denied.keys.into_iter().collect();
    let start = || client.post("/v1/sync/withdraw", &SourceKeys { keys });
    erasure::confirm_and_run(&what, options, &client, start).map(Withdrawn::Erased)
}
