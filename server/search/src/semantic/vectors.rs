//! An organization's vectors in memory, and the search for the messages nearest to a question.

use std::collections::{HashMap, HashSet};

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_embed::{MAX_EXACT, Neighbour, Vector, VectorIndex};
use rookery_index::Scope;

use super::model::failed;
use super::passages::PROSE;
use super::store::PassageLocation;

/// How many distinct passages a search looks for.
const NEAREST_PASSAGES: usize = 100;
/// Automated sessions can have one card by the thousand.
const MAX_SAME_CARDS: usize = 20;
/// The graph is slow where fewer than one passage in this many may be found.
const MAX_FILTERED_RATIO: usize = 5;

/// A text that occurs many times has one vector, under its fingerprint.
#[derive(Default)]
pub struct OrgVectors {
    pub(super) index: VectorIndex,
    locations: HashMap<u64, Vec<PassageLocation>>,
    keys: HashMap<SessionId, Vec<u64>>,
}

/// A message's nearest passage, before its text is read.
#[derive(Clone)]
pub struct Match {
    pub location: PassageLocation,
    pub similarity: f32,
    pub copies: u32,
}

pub struct Nearest {
    /// The nearest first.
    pub matches: Vec<Match>,
    /// The similarity of the last passage that was looked at, if there are still more.
    pub cutoff: Option<f32>,
}

impl OrgVectors {
    pub(super) fn replace(&mut self, session: SessionId, passages: Vec<(PassageLocation, Vector)>) {
        let old = self.keys.remove(&session).unwrap_or_default();
        for key in &old {
            self.locations.entry(*key).or_default().retain(|place| place.session_id != session);
        }
        let mut keys = HashSet::new();
        for (location, vector) in passages {
            let key = location.fingerprint.0.cast_unsigned();
            self.index.insert(key, vector);
            self.locations.entry(key).or_insert_with(|| Vec::with_capacity(1)).push(location);
            keys.insert(key);
        }
        for key in old {
            if self.locations.get(&key).is_some_and(Vec::is_empty) {
                self.locations.remove(&key);
                self.index.remove(key);
            }
        }
        self.keys.extend((!keys.is_empty()).then(|| (session, Vec::from_iter(keys))));
    }

    /// The scope applies inside the search, so nothing outside it can displace a match.
    pub fn search(&self, question: &Vector, scope: &Scope, fold: bool) -> Result<Nearest> {
        let passages = self.nearest_passages(question, scope).map_err(failed)?;
        let cutoff = passages.get(NEAREST_PASSAGES - 1).map(|(_, similarity)| *similarity);
        let mut matches = Vec::<Match>::new();
        let mut seen = HashSet::new();
        for (key, similarity) in passages {
            let mut locations = Vec::from_iter(self.locations_in(scope, key));
            // Among copies, the one that the index would show comes first.
            locations.sort_by_key(|at| (at.copy_rank, at.time, at.session_id, at.number, at.start));
            let first_new = matches.len();
            for (place, mut location) in locations.into_iter().enumerate() {
                if location.is_card() {
                    if place >= MAX_SAME_CARDS {
                        continue;
                    }
                    let Some(best) = self.best_passage(question, scope, location.session_id)?
                    else {
                        continue;
                    };
                    location = best;
                }
                if !seen.insert((location.session_id, location.number)) {
                    continue;
                }
                let is_copy = |other: &&mut Match| {
                    fold && other.location.message_fingerprint == location.message_fingerprint
                };
                let has_room = matches.len() - first_new < NEAREST_PASSAGES;
                match matches.iter_mut().find(is_copy) {
                    Some(original) => original.copies += 1,
                    None if has_room => {
                        matches.push(Match { location: location.clone(), similarity, copies: 0 })
                    }
                    None => {}
                }
            }
        }
        Ok(Nearest { matches, cutoff })
    }

    fn locations_in(&self, scope: &Scope, key: u64) -> impl Iterator<Item = &PassageLocation> {
        self.locations.get(&key).into_iter().flatten().filter(|location| {
            scope.kinds.contains(&location.kind)
                && scope.time.contains(&location.time)
                && scope.sessions.contains(location.session_id)
        })
    }

    fn nearest_passages(
        &self,
        question: &Vector,
        scope: &Scope,
    ) -> Result<Vec<Neighbour>, rookery_embed::ModelError> {
        let admits = |key| self.locations_in(scope, key).next().is_some();
        let most = MAX_EXACT.max(self.index.count() / MAX_FILTERED_RATIO);
        let own =
            || scope.sessions.iter::<SessionId>().filter_map(|session| self.keys.get(&session));
        // Counting is much faster than filtering, and is enough where only sessions are left out.
        let takes_all = scope.time == (i64::MIN..i64::MAX)
            && PROSE.iter().all(|kind| scope.kinds.contains(kind));
        let mut count = 0;
        let is_too_many = |keys: &Vec<u64>| {
            count += keys.len();
            count > most
        };
        if takes_all && own().any(is_too_many) {
            return self.index.nearest(question, NEAREST_PASSAGES, admits);
        }
        let admitted = own().flatten().copied().filter(|key| admits(*key));
        let mut keys = Vec::from_iter(admitted.take(most + 1));
        if keys.len() > most {
            return self.index.nearest(question, NEAREST_PASSAGES, admits);
        }
        keys.sort_unstable();
        keys.dedup();
        self.index.nearest_among(question, NEAREST_PASSAGES, keys)
    }

    /// A card cannot be shown, so this message stands in for it.
    fn best_passage(
        &self,
        question: &Vector,
        scope: &Scope,
        session: SessionId,
    ) -> Result<Option<&PassageLocation>> {
        let own = |key| {
            let mut locations = self.locations_in(scope, key);
            locations.find(|location| location.session_id == session && !location.is_card())
        };
        let keys = self.keys.get(&session).into_iter().flatten().copied();
        let best = self.index.nearest_among(question, 1, keys.filter(|key| own(*key).is_some()));
        Ok(best.map_err(failed)?.first().and_then(|(key, _)| own(*key)))
    }
}
