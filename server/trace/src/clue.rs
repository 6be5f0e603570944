//! The stored form of a clue, and the keys by which clues are looked up.

use std::collections::HashMap;

use rookery_protocol::trace::LineFingerprint;
use rookery_transcript::Key;
use rookery_transcript::changes::{Edit, Extent};
use serde::{Deserialize, Serialize};

const MAX_LINES: usize = 5_000;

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
        Self::of("file", plain_path(path).rsplit('/').next().unwrap_or_default().as_bytes())
    }

    /// A new file is also known by its greatest fingerprint, in case it is renamed before a commit.
    pub fn content(greatest: LineFingerprint) -> Self {
        Self::of("content", &greatest.0.to_le_bytes())
    }

    /// A replacement in files that its command does not name is known by what it changes.
    pub fn replacement(change: LineFingerprint) -> Self {
        Self::of("replacement", &change.0.to_le_bytes())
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

/// One spelling for a path. Transcripts give a space for a control character.
pub(crate) fn plain_path(path: &str) -> String {
    path.replace('\\', "/").replace(char::is_control, " ")
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Clue {
    /// The number of its message. A clue from a hook or from a relayed subagent has none.
    pub number: Option<u32>,
    /// Unix seconds.
    pub time: i64,
    pub kind: ClueKind,
}

/// Rows store a variant by its position.
#[derive(Serialize, Deserialize)]
pub(crate) enum ClueKind {
    /// An edit as it is stored until its session is parsed again. It decodes as `Edited`.
    EarlierEdit {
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
    Edited(EditClue),
    /// A file or a folder was deleted, or moved away.
    Deleted {
        path: String,
    },
    Copied {
        from: String,
        to: String,
    },
    /// The file with this path was written with the content that the key names.
    Wrote {
        path: String,
    },
    /// The subject that the key names was in a plan.
    Planned,
    /// The row's earlier clues from the same call are void.
    Withdrawn,
}

/// A line that is removed as often as it is added is in neither list.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EditClue {
    pub path: String,
    pub extent: Extent,
    pub added: PackedFingerprints,
    pub removed: PackedFingerprints,
    /// What it changed inside lines that it does not show whole.
    pub replacements: PackedFingerprints,
    /// How many lines it adds that have no fingerprint, such as closing brackets.
    pub bare_lines: u32,
    /// The lines that it adds more than once, with how often.
    pub repeated: Vec<(LineFingerprint, u32)>,
}

impl EditClue {
    pub fn of(edit: &Edit) -> Self {
        let mut gains = HashMap::<Option<LineFingerprint>, i32>::new();
        let removed =
            edit.hunks.iter().flat_map(|hunk| hunk.removed.lines()).map(|line| (line, -1));
        let added = edit.hunks.iter().flat_map(|hunk| hunk.added.lines()).map(|line| (line, 1));
        for (line, gain) in removed.chain(added) {
            *gains.entry(LineFingerprint::of(line)).or_default() += gain;
        }
        let with_sign = |sign: i32| {
            let lines = gains.iter().filter(|(_, gain)| gain.signum() == sign);
            PackedFingerprints::of(lines.filter_map(|(line, _)| *line))
        };
        let repeated = gains.iter().filter(|(_, gain)| **gain > 1);
        let mut repeated: Vec<_> =
            repeated.filter_map(|(line, gain)| Some(((*line)?, gain.cast_unsigned()))).collect();
        repeated.sort_unstable();
        repeated.truncate(MAX_LINES);
        let has_fragments = matches!(edit.extent, Extent::Fragments | Extent::Unknown);
        let ends = edit.hunks.iter().filter(|_| has_fragments).flat_map(|hunk| {
            let first = (hunk.removed.lines().next(), hunk.added.lines().next());
            [first, (hunk.removed.lines().next_back(), hunk.added.lines().next_back())]
        });
        Self {
            path: plain_path(&edit.path),
            extent: edit.extent,
            added: with_sign(1),
            removed: with_sign(-1),
            replacements: PackedFingerprints::of(ends.filter_map(|(old, new)| {
                LineFingerprint::of_replacement(old?, new.unwrap_or_default())
            })),
            bare_lines: gains.get(&None).map_or(0, |gain| u32::try_from(*gain).unwrap_or(0)),
            repeated,
        }
    }

    /// How many copies of the line it can have written. A replacement can change any number.
    pub fn copies(&self, line: LineFingerprint) -> u32 {
        match self.repeated.iter().find(|(repeated, _)| *repeated == line) {
            Some((_, count)) => *count,
            None if self.added.contains(line) => 1,
            None => u32::MAX,
        }
    }
}

impl Clue {
    pub fn is_from_call(&self, number: Option<u32>, time: i64) -> bool {
        self.number == number && (number.is_some() || self.time == time)
    }

    pub fn edit(&self) -> Option<&EditClue> {
        if let ClueKind::Edited(edit) = &self.kind { Some(edit) } else { None }
    }
}

/// Fingerprints in four bytes each, where postcard's integers would take five.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct PackedFingerprints(Vec<[u8; 4]>);

impl PackedFingerprints {
    fn of(lines: impl Iterator<Item = LineFingerprint>) -> Self {
        let mut fingerprints: Vec<_> = lines.map(|line| line.0.to_le_bytes()).collect();
        fingerprints.sort_unstable();
        fingerprints.dedup();
        fingerprints.truncate(MAX_LINES);
        Self(fingerprints)
    }

    pub fn contains(&self, line: LineFingerprint) -> bool {
        self.0.binary_search(&line.0.to_le_bytes()).is_ok()
    }

    pub fn iter(&self) -> impl Iterator<Item = LineFingerprint> {
        self.0.iter().map(|bytes| LineFingerprint(u32::from_le_bytes(*bytes)))
    }
}

/// A row's body is its clues one after another, so that new ones can be appended.
pub(crate) fn decode(mut body: &[u8]) -> Vec<Clue> {
    let mut clues: Vec<Clue> = Vec::new();
    while let Ok((Clue { number, time, kind }, rest)) = postcard::take_from_bytes(body) {
        body = rest;
        match kind {
            ClueKind::Withdrawn => clues.retain(|clue| !clue.is_from_call(number, time)),
            ClueKind::EarlierEdit { path, added, removed } => {
                let replacements = PackedFingerprints::default();
                let edit = EditClue {
                    path,
                    extent: Extent::Lines,
                    added,
                    removed,
                    replacements,
                    bare_lines: 0,
                    repeated: Vec::new(),
                };
                clues.push(Clue { number, time, kind: ClueKind::Edited(edit) });
            }
            kind => clues.push(Clue { number, time, kind }),
        }
    }
    clues
}
