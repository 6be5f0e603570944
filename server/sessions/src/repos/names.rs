//! Follows aliases and renames from a repository's name to the one that stands for it.

use std::collections::{BTreeSet, HashMap};

use rookery_common::error::Result;
use rookery_common::ids::TrustGroupId;
use rookery_db::TenantTx;

use super::claims::Readership;
use super::key::ClaimKey;

/// A longer chain of names ends early.
pub const MAX_CHAIN: usize = 16;

/// Whose renames may be followed, since a rename is known from some session.
pub enum Reader<'a> {
    Session(&'a Readership),
    Caller(TrustGroupId),
}

pub struct Names<'a> {
    reader: Reader<'a>,
    resolved: HashMap<String, String>,
    /// The key of every name that was passed on the way.
    pub lookups: BTreeSet<ClaimKey>,
}

struct Step {
    repo: String,
    /// The time of a rename. An alias outranks them all.
    rank: i64,
}

impl<'a> Names<'a> {
    pub fn new(reader: Reader<'a>) -> Self {
        Self { reader, resolved: HashMap::new(), lookups: BTreeSet::new() }
    }

    pub async fn resolve(&mut self, tx: &mut TenantTx, name: &str) -> Result<String> {
        if let Some(known) = self.resolved.get(name) {
            return Ok(known.clone());
        }
        let mut passed: Vec<(i64, String)> = Vec::new();
        let mut current = name.to_owned();
        while passed.len() < MAX_CHAIN
            && let Some(Step { repo, rank }) = self.step(tx, &current).await?
        {
            passed.push((rank, std::mem::replace(&mut current, repo)));
            // A circle ends at the name whose own step is the weakest.
            if let Some(start) = passed.iter().position(|(_, earlier)| *earlier == current) {
                current = passed.drain(start..).min().map_or(current, |(_, weakest)| weakest);
                break;
            }
        }
        self.resolved.insert(name.into(), current.clone());
        Ok(current)
    }

    async fn step(&mut self, tx: &mut TenantTx, name: &str) -> Result<Option<Step>> {
        let key = ClaimKey::name(name);
        self.lookups.insert(key);
        let (holder, teams, viewer) = match self.reader {
            Reader::Session(readership) => (readership.holder, readership.teams.as_slice(), None),
            Reader::Caller(group) => (Some(group), [].as_slice(), Some(group)),
        };
        let step = sqlx::query_as!(
            Step,
            r#"select repo as "repo!", rank as "rank!" from (
                   select repo collate "C" as repo, 9223372036854775807 as rank from repo_aliases
                   where org_id = current_org() and alias = $1
                   union all
                   select repo, time from repo_claims
                   where org_id = current_org() and key = $2 and former_name = $1
                   and (holder is null or holder = $3 and teams @> $4
                        or $5::uuid is not null and may_see($5, 'teams', holder, teams))
               ) steps
               order by rank desc, repo limit 1"#,
            name,
            key.0,
            holder as _,
            teams,
            viewer as _,
        );
        Ok(step.fetch_optional(tx.conn()).await?)
    }
}
