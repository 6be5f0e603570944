//! Records clues during parsing: the lines of each edit, and each commit and pull request.

use std::collections::{BTreeMap, HashSet};

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::trace::{self, HookedCommit, LineFingerprint};
use rookery_transcript::block::Entry;
use rookery_transcript::changes::{ChangeLine, changes, commit_subjects};
use rookery_transcript::{Effect, Key, SubagentAction};
use serde::{Deserialize, Serialize};

const MAX_UNSAVED_BYTES: usize = 4 * 1024 * 1024;
const MAX_LINES: usize = 2_000;

/// What a clue is looked up by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub(crate) struct ClueKey(i64);

impl ClueKey {
    fn of(kind: &str, name: &[u8]) -> Self {
        Self(Key::of(&[kind.as_bytes(), name]).0.cast_signed())
    }

    /// A file is known by its name alone, since its folders differ from clone to clone.
    pub fn file(path: &str) -> Self {
        Self::of("file", path.rsplit(['/', '\\']).next().unwrap_or_default().as_bytes())
    }

    /// A commit is known by as much of its id as git always prints.
    pub fn commit(id: &str) -> Self {
        Self::of("commit", id.get(..7).unwrap_or(id).as_bytes())
    }

    pub fn subject(subject: LineFingerprint) -> Self {
        Self::of("subject", &subject.0.to_le_bytes())
    }

    pub fn pull_request(repo: &str, number: u64) -> Self {
        Self::of("pull request", format!("{repo}#{number}").as_bytes())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Clue {
    /// The number of its message. A clue from a hook or from a relayed subagent has none.
    pub number: Option<u32>,
    /// Unix seconds.
    pub time: i64,
    pub kind: ClueKind,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ClueKind {
    /// A line that is both removed and added is in neither list.
    Edited {
        path: String,
        added: PackedFingerprints,
        removed: PackedFingerprints,
    },
    Committed {
        id: String,
        subject: Option<LineFingerprint>,
    },
    /// The key under which the clue is stored says all that is known.
    Named,
}

/// Fingerprints in four bytes each, where postcard's integers would take five.
#[derive(Serialize, Deserialize)]
pub(crate) struct PackedFingerprints(Vec<[u8; 4]>);

impl PackedFingerprints {
    fn only_in(own: &HashSet<LineFingerprint>, other: &HashSet<LineFingerprint>) -> Self {
        let mut fingerprints: Vec<_> =
            own.difference(other).map(|line| line.0.to_le_bytes()).collect();
        fingerprints.sort_unstable();
        Self(fingerprints)
    }

    pub fn iter(&self) -> impl Iterator<Item = LineFingerprint> {
        self.0.iter().map(|bytes| LineFingerprint(u32::from_le_bytes(*bytes)))
    }
}

/// A row's body is its clues one after another, so that new ones can be appended.
pub(crate) fn decode(mut body: &[u8]) -> impl Iterator<Item = Clue> {
    std::iter::from_fn(move || {
        let clue;
        (clue, body) = postcard::take_from_bytes(body).ok()?;
        Some(clue)
    })
}

/// Collects the clues of one session until they are saved.
#[derive(Default)]
pub struct ClueCollector {
    unsaved: BTreeMap<ClueKey, Vec<u8>>,
    bytes: usize,
}

impl ClueCollector {
    fn add(&mut self, topic: ClueKey, clue: &Clue) {
        let encoded = postcard::to_stdvec(clue).unwrap_or_default();
        self.bytes += encoded.len();
        self.unsaved.entry(topic).or_default().extend(encoded);
    }

    pub fn observe(&mut self, entry: &Entry, text: &str) {
        if !entry.copied && !entry.effects.is_empty() {
            self.note(Some(entry.number), entry.time / 1000, text, &entry.effects);
        }
    }

    pub fn observe_relayed(&mut self, relayed: &SubagentAction) {
        self.note(None, relayed.time.as_second(), &relayed.text, &relayed.effects);
    }

    fn note(&mut self, number: Option<u32>, time: i64, text: &str, effects: &[Effect]) {
        let clue = |kind| Clue { number, time, kind };
        let lines = changes(text, effects);
        for file in lines.chunk_by(|_, next| !matches!(next, ChangeLine::File(_))) {
            let Some(ChangeLine::File(path)) = file.first() else { continue };
            let mut added = HashSet::new();
            let mut removed = HashSet::new();
            for line in file {
                match line {
                    ChangeLine::Added(line) if added.len() < MAX_LINES => {
                        added.extend(LineFingerprint::of(line))
                    }
                    ChangeLine::Removed(line) if removed.len() < MAX_LINES => {
                        removed.extend(LineFingerprint::of(line))
                    }
                    _ => {}
                }
            }
            let only_added = PackedFingerprints::only_in(&added, &removed);
            let only_removed = PackedFingerprints::only_in(&removed, &added);
            self.add(
                ClueKey::file(path),
                &clue(ClueKind::Edited {
                    path: path.replace('\\', "/"),
                    added: only_added,
                    removed: only_removed,
                }),
            );
        }
        let mut subjects = Vec::new();
        for effect in effects {
            match effect {
                Effect::Ran if subjects.is_empty() => subjects = commit_subjects(text),
                // A rebase prints the ids of the commits that it replays, whoever wrote them.
                Effect::Committed { .. }
                    if text.contains("Rebasing (") || text.contains("Successfully rebased") => {}
                Effect::Committed { id, subject } => {
                    subjects.push(subject);
                    self.add(
                        ClueKey::commit(id),
                        &clue(ClueKind::Committed {
                            id: id.clone(),
                            subject: LineFingerprint::of(subject),
                        }),
                    );
                }
                Effect::OpenedPullRequest { url } => {
                    let opened = trace::pull_request(url)
                        .map(|(repo, number)| ClueKey::pull_request(&repo, number));
                    opened.into_iter().for_each(|topic| self.add(topic, &clue(ClueKind::Named)));
                }
                _ => {}
            }
        }
        for subject in subjects.into_iter().filter_map(LineFingerprint::of) {
            self.add(ClueKey::subject(subject), &clue(ClueKind::Named));
        }
    }

    /// Takes lines of the side file that hooks write.
    pub fn observe_hooked(&mut self, lines: &[u8]) {
        for HookedCommit { commit, time } in
            lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
        {
            let topic = ClueKey::commit(&commit);
            self.add(
                topic,
                &Clue {
                    number: None,
                    time: time.as_second(),
                    kind: ClueKind::Committed { id: commit, subject: None },
                },
            );
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_UNSAVED_BYTES
    }

    pub async fn save(&mut self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        let (topics, bodies): (Vec<ClueKey>, Vec<Vec<u8>>) =
            std::mem::take(self).unsaved.into_iter().unzip();
        if !topics.is_empty() {
            sqlx::query!(
                "insert into clues (session_id, key, body)
                 select $1, * from unnest($2::bigint[], $3::bytea[])
                 on conflict (key, session_id) do update set body = clues.body || excluded.body",
                session.0,
                topics as _,
                &bodies,
            )
            .execute(tx.conn())
            .await?;
        }
        Ok(())
    }
}
