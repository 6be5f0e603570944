//! `policy withdraw`. It goes by the files, so it cannot find a session that its harness has deleted.

use std::collections::{BTreeMap, HashSet};

use rookery_protocol::rules::{Mode, Rule};
use rookery_protocol::sync::{Restricted, SourceKeys, Stage, StoredSources};
use rookery_protocol::text::{counted, one_line};
use rookery_protocol::{ServerScope, SourceRole};
use ureq::http::Method;

use crate::client::Client;
use crate::commands::erase::Confirmation;
use crate::discover::{self, Found};
use crate::enrollment::Enrollment;
use crate::gate::rules::{self, Setting};
use crate::gate::{Judge, Ruling};
use crate::{Result, io_problem, terminal};

const MAX_FOLDERS_SHOWN: usize = 20;

/// Some sessions, by the folders in which they began.
#[derive(Default)]
pub struct Sessions {
    pub keys: HashSet<String>,
    by_folder: BTreeMap<String, u64>,
}

impl Sessions {
    fn add(&mut self, found: Found, ruling: &Ruling) {
        let folder =
            ruling.directories.first().map_or("(no known folder)", |place| &place.directory);
        *self.by_folder.entry(folder.into()).or_default() += 1;
        self.keys.insert(found.source.key);
    }

    pub fn describe(&self, opening: &str) -> String {
        let mut text =
            format!("{opening} {} of this device.", counted(self.keys.len() as u64, "session"));
        for (folder, count) in self.by_folder.iter().take(MAX_FOLDERS_SHOWN) {
            text += &format!("\n{count:>6} that began in {}", one_line(folder, 300));
        }
        if self.by_folder.len() > MAX_FOLDERS_SHOWN {
            text += &format!(
                "\n       and others in {}",
                counted((self.by_folder.len() - MAX_FOLDERS_SHOWN) as u64, "more folder")
            );
        }
        text
    }
}

fn transcripts() -> Result<impl Iterator<Item = Found>> {
    Ok(discover::everything()?
        .found
        .into_iter()
        .filter(|found| found.source.role == SourceRole::Transcript))
}

pub fn shipped_keys(client: &Client) -> Result<HashSet<String>> {
    let StoredSources { sources, .. } = client.get("/v1/sync/sources")?;
    Ok(sources
        .into_iter()
        .filter(|source| source.stage != Stage::Erased)
        .map(|source| source.key)
        .collect())
}

/// The sessions that ran or named a path where the rule applies.
pub fn covered_by(rule: &Rule) -> Result<Sessions> {
    let mut strict = rule.clone();
    strict.mode = Mode::Deny;
    let mut judge = Judge::by_only(&strict)?;
    let mut covered = Sessions::default();
    for found in transcripts()? {
        // A file that cannot be read cannot be shipped either.
        if let Some(ruling) =
            judge.ruling_on(&found).ok().filter(|ruling| ruling.own.mode == Mode::Deny)
        {
            covered.add(found, &ruling);
        }
    }
    Ok(covered)
}

/// With `only`, it erases none but those sessions, and makes the other denied ones private.
pub fn run(
    enrollment: &Enrollment,
    only: Option<&Sessions>,
    confirmation: &Confirmation,
    json: bool,
) -> Result<()> {
    let client = enrollment.client()?;
    let shipped = shipped_keys(&client)?;
    let mut judge = match enrollment.scope {
        ServerScope::Team => Judge::new(enrollment)?,
        ServerScope::Local => Judge::by_last_known_policy()?,
    };
    // A session is not erased merely because it might have run in a denied folder.
    let denies_unplaced = rules::lines()?.iter().any(|line| {
        matches!(line.setting, Ok(Setting::Unplaced(mode) | Setting::Default(mode)) if mode > Mode::Private)
    });
    let guess = rules::load()?.unplaced_verdict();
    let mut private = Vec::new();
    let mut denied = Sessions::default();
    for found in transcripts()?.filter(|found| shipped.contains(&found.source.key)) {
        let ruling = judge.ruling_on(&found).map_err(io_problem("read", found.content.path()))?;
        let is_meant = only.map_or(denies_unplaced || ruling.own != guess, |only| {
            only.keys.contains(&found.source.key)
        });
        match ruling.own.mode {
            Mode::Allow => {}
            Mode::Local if enrollment.scope == ServerScope::Local => {}
            Mode::Local | Mode::Deny if is_meant => denied.add(found, &ruling),
            _ => private.push(found.source.key),
        }
    }
    let kept = counted(private.len() as u64, "session");
    client.change(
        Method::POST,
        "/v1/sync/withheld",
        &Restricted { keys: private, private: true },
    )?;
    if denied.keys.is_empty() {
        return terminal::done(
            json,
            &format!("Your rules keep {kept} to you, and deny nothing that the server has."),
        );
    }
    terminal::note(&denied.describe("The server has, and is to erase,"));
    let what = format!("{} that your rules now deny", counted(denied.keys.len() as u64, "session"));
    let keys = denied.keys.into_iter().collect();
    confirmation
        .erase(&what, json, &client, || client.post("/v1/sync/withdraw", &SourceKeys { keys }))
}
