//! What parsing keeps for tracing: each edit's lines, and each commit and pull request.

use std::collections::{BTreeMap, HashSet};

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::trace::{self, HookedCommit, LineFingerprint};
use rookery_transcript::block::Entry;
use rookery_transcript::changes::{ChangeLine, changes, commit_subjects};
use rookery_transcript::{Effect, Key, Relayed};
use serde::{Deserialize, Serialize};

const MAX_UNSAVED_BYTES: usize = 4 * 1024 * 1024;
const MAX_LINES: usize = 2_000;

/// What a clue is looked up by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
#[sqlx(transparent)]
pub struct Topic(i64);

impl Topic {
    fn of(kind: &str, name: &[u8]) -> Self {
        Self(Key::of(&[kind.as_bytes(), name]).0.cast_signed())
    }

    /// By its name alone, since the folders above differ from clone to clone.
    pub fn file(path: &str) -> Self {
        Self::of("file", path.rsplit(['/', '\\']).next().unwrap_or_default().as_bytes())
    }

    /// By as much of its id as git always prints.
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
pub struct Clue {
    /// Of its message. A hook's has none, nor has a relayed one.
    pub number: Option<u32>,
    /// Unix seconds.
    pub time: i64,
    pub deed: Deed,
}

#[derive(Serialize, Deserialize)]
pub enum Deed {
    /// Lines that stand on both sides of a change are on neither here.
    Edited {
        path: String,
        added: Prints,
        removed: Prints,
    },
    Committed {
        id: String,
        subject: Option<LineFingerprint>,
    },
    /// The topic says all.
    Named,
}

/// Four bytes each, where the usual encoding would take five.
#[derive(Serialize, Deserialize)]
pub struct Prints(Vec<[u8; 4]>);

impl Prints {
    fn only_in(own: &HashSet<LineFingerprint>, other: &HashSet<LineFingerprint>) -> Self {
        let mut prints: Vec<_> = own.difference(other).map(|print| print.0.to_le_bytes()).collect();
        prints.sort_unstable();
        Self(prints)
    }

    pub fn iter(&self) -> impl Iterator<Item = LineFingerprint> {
        self.0.iter().map(|bytes| LineFingerprint(u32::from_le_bytes(*bytes)))
    }
}

/// A row's body is clues end to end, so that an append only adds to it.
pub fn decode(mut body: &[u8]) -> impl Iterator<Item = Clue> {
    std::iter::from_fn(move || {
        let clue;
        (clue, body) = postcard::take_from_bytes(body).ok()?;
        Some(clue)
    })
}

#[derive(Default)]
pub struct Clues {
    unsaved: BTreeMap<Topic, Vec<u8>>,
    bytes: usize,
}

impl Clues {
    fn add(&mut self, topic: Topic, clue: &Clue) {
        let encoded = postcard::to_stdvec(clue).unwrap_or_default();
        self.bytes += encoded.len();
        self.unsaved.entry(topic).or_default().extend(encoded);
    }

    pub fn observe(&mut self, entry: &Entry, text: &str) {
        if !entry.copied && !entry.effects.is_empty() {
            self.note(Some(entry.number), entry.time / 1000, text, &entry.effects);
        }
    }

    pub fn observe_relayed(&mut self, relayed: &Relayed) {
        self.note(None, relayed.time.as_second(), &relayed.text, &relayed.effects);
    }

    fn note(&mut self, number: Option<u32>, time: i64, text: &str, effects: &[Effect]) {
        let clue = |deed| Clue { number, time, deed };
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
            let (added, removed) =
                (Prints::only_in(&added, &removed), Prints::only_in(&removed, &added));
            self.add(
                Topic::file(path),
                &clue(Deed::Edited { path: path.replace('\\', "/"), added, removed }),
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
                        Topic::commit(id),
                        &clue(Deed::Committed {
                            id: id.clone(),
                            subject: LineFingerprint::of(subject),
                        }),
                    );
                }
                Effect::OpenedPullRequest { url } => {
                    let opened = trace::pull_request(url)
                        .map(|(repo, number)| Topic::pull_request(&repo, number));
                    opened.into_iter().for_each(|topic| self.add(topic, &clue(Deed::Named)));
                }
                _ => {}
            }
        }
        for subject in subjects.into_iter().filter_map(LineFingerprint::of) {
            self.add(Topic::subject(subject), &clue(Deed::Named));
        }
    }

    /// Takes lines of the side file that hooks write.
    pub fn observe_hooked(&mut self, lines: &[u8]) {
        for HookedCommit { commit, time } in
            lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
        {
            let topic = Topic::commit(&commit);
            self.add(
                topic,
                &Clue {
                    number: None,
                    time: time.as_second(),
                    deed: Deed::Committed { id: commit, subject: None },
                },
            );
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_UNSAVED_BYTES
    }

    pub async fn save(&mut self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        let (topics, bodies): (Vec<Topic>, Vec<Vec<u8>>) =
            std::mem::take(self).unsaved.into_iter().unzip();
        if !topics.is_empty() {
            let insert = sqlx::query(
                "insert into clues (session_id, key, body) select $1, * from unnest($2, $3)
                 on conflict (key, session_id) do update set body = clues.body || excluded.body",
            );
            insert.bind(session).bind(topics).bind(bodies).execute(tx.conn()).await?;
        }
        Ok(())
    }
}
