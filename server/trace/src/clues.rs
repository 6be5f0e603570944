//! Records clues during parsing: each change to a file, and each commit and pull request.
//!
//! A call's clues are recorded at once, since its result may never come. The result then corrects
//! them if the call failed, or if it says what an edit really changed.

use std::collections::BTreeMap;

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::Kind;
use rookery_protocol::trace::{self, HookedCommit, LineFingerprint};
use rookery_transcript::block::Entry;
use rookery_transcript::changes::{self, AppliedEdit, Edit, Extent, FileChange};
use rookery_transcript::{Effect, Outcome, SubagentAction, SubagentStep};

use crate::clue::{Clue, ClueKey, ClueKind, EditClue, plain_path};

const MAX_UNSAVED_BYTES: usize = 4 * 1024 * 1024;

/// Collects the clues of one session until they are saved.
#[derive(Default)]
pub struct ClueCollector {
    unsaved: BTreeMap<ClueKey, Vec<Clue>>,
    bytes: usize,
    /// No clue of this message, or of a later one, has been saved.
    first_unsaved: Option<u32>,
}

/// A message, or a subagent's action that its parent relays.
#[derive(Clone, Copy)]
struct Source<'a> {
    number: Option<u32>,
    time: i64,
    text: &'a str,
    effects: &'a [Effect],
}

/// What a result says about its call.
pub struct CallResult<'a> {
    pub outcome: Outcome,
    pub output: &'a str,
    pub applied: Option<AppliedEdit>,
}

impl CallResult<'_> {
    pub fn corrects_call(&self) -> bool {
        !self.outcome.succeeded() || self.applied.is_some()
    }
}

impl<'a> Source<'a> {
    fn of(entry: &'a Entry, text: &'a str) -> Self {
        Self { number: Some(entry.number), time: entry.time / 1000, text, effects: &entry.effects }
    }

    fn commit_subjects(self) -> Vec<String> {
        let is_command = self.effects.contains(&Effect::Ran);
        if is_command { changes::commit_subjects(self.text) } else { Vec::new() }
    }
}

impl ClueCollector {
    fn add(&mut self, source: Source, topic: ClueKey, kind: ClueKind) {
        let clue = Clue { number: source.number, time: source.time, kind };
        self.bytes += postcard::to_stdvec(&clue).map_or(0, |encoded| encoded.len());
        self.unsaved.entry(topic).or_default().push(clue);
    }

    /// `is_new` is false for a message that replaces one seen before.
    pub fn observe(&mut self, entry: &Entry, text: &str, is_new: bool) {
        if is_new {
            self.first_unsaved.get_or_insert(entry.number);
        }
        if entry.copied {
            return;
        }
        let source = Source::of(entry, text);
        if entry.kind == Kind::ToolCall && !entry.echo && !entry.effects.contains(&Effect::Ran) {
            self.add_subjects(source, &changes::quoted_subjects(text), || ClueKind::Planned);
        }
        if !entry.effects.is_empty() {
            self.add_call(source);
            self.add_reports(source);
        }
    }

    pub fn observe_result(&mut self, call: &Entry, call_text: &str, result: CallResult) {
        if !call.copied && !call.effects.is_empty() {
            self.correct(Source::of(call, call_text), result);
        }
    }

    pub fn observe_relayed(&mut self, action: SubagentAction) {
        let time = action.time.as_second();
        let source = Source { number: None, time, text: "", effects: &action.effects };
        match action.step {
            SubagentStep::Call { text } => self.add_call(Source { text: &text, ..source }),
            SubagentStep::Result { outcome, applied } => {
                self.add_reports(source);
                // An edit's text starts with its path, which is all that is still known of it.
                if let [Effect::Edited { path }] = source.effects {
                    let result = CallResult { outcome, output: "", applied };
                    self.correct(Source { text: path, ..source }, result);
                }
            }
        }
    }

    pub fn observe_hooked(&mut self, HookedCommit { commit, time, .. }: HookedCommit) {
        let source = Source { number: None, time: time.as_second(), text: "", effects: &[] };
        let topic = ClueKey::commit(&commit);
        self.add(source, topic, ClueKind::Committed { id: commit, subject: None });
    }

    fn add_call(&mut self, call: Source) {
        self.add_changes(call, &changes::file_changes(call.text, call.effects));
        self.add_subjects(call, &call.commit_subjects(), || ClueKind::Named);
    }

    fn add_changes(&mut self, call: Source, changes: &[FileChange]) {
        for (topic, kind) in changes.iter().flat_map(describe_change) {
            self.add(call, topic, kind);
        }
    }

    fn add_subjects(&mut self, source: Source, subjects: &[String], kind: fn() -> ClueKind) {
        subject_keys(subjects).for_each(|topic| self.add(source, topic, kind()));
    }

    /// Records the commits and pull requests that a result reports.
    fn add_reports(&mut self, result: Source) {
        for effect in result.effects {
            match effect {
                Effect::Committed { id, subject } => {
                    self.add_subjects(result, std::slice::from_ref(subject), || ClueKind::Named);
                    let subject = LineFingerprint::of(subject);
                    let kind = ClueKind::Committed { id: id.clone(), subject };
                    self.add(result, ClueKey::commit(id), kind);
                }
                Effect::OpenedPullRequest { url } => {
                    if let Some((repo, number)) = trace::pull_request(url) {
                        self.add(result, ClueKey::pull_request(&repo, number), ClueKind::Named);
                    }
                }
                _ => {}
            }
        }
    }

    fn correct(&mut self, call: Source, result: CallResult) {
        if !result.corrects_call() {
            return;
        }
        let CallResult { outcome, output, applied } = result;
        let mut changes = changes::file_changes(call.text, call.effects);
        let mut void: Vec<_> =
            changes.iter().flat_map(describe_change).map(|(topic, _)| topic).collect();
        match (&mut changes[..], applied) {
            _ if !outcome.succeeded() => {
                changes =
                    changes::changes_despite_failure(call.text, call.effects, outcome, output);
                if outcome.declined {
                    void.extend(subject_keys(&call.commit_subjects()));
                }
            }
            ([FileChange::Edited(edit)], Some(applied)) => edit.apply(applied),
            _ => return,
        }
        let is_unsaved =
            self.first_unsaved.zip(call.number).is_some_and(|(first, own)| first <= own);
        for topic in void {
            let clues = self.unsaved.entry(topic).or_default();
            clues.retain(|clue| !clue.is_from_call(call.number, call.time));
            if !is_unsaved {
                self.add(call, topic, ClueKind::Withdrawn);
            }
        }
        self.add_changes(call, &changes);
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_UNSAVED_BYTES
    }

    pub async fn save(&mut self, tx: &mut TenantTx, session: SessionId) -> Result<()> {
        let encode = |clue: &Clue| postcard::to_stdvec(clue).unwrap_or_default();
        let rows = std::mem::take(self).unsaved.into_iter().filter(|(_, clues)| !clues.is_empty());
        let (topics, bodies): (Vec<ClueKey>, Vec<Vec<u8>>) =
            rows.map(|(topic, clues)| (topic, clues.iter().flat_map(encode).collect())).unzip();
        if !topics.is_empty() {
            sqlx::query!(
                "insert into clues (session_id, key, body)
                 select $1, * from unnest($2::bigint[], $3::bytea[])
                 on conflict (org_id, key, session_id) do update set body = clues.body || excluded.body",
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

fn subject_keys(subjects: &[String]) -> impl Iterator<Item = ClueKey> {
    subjects.iter().filter_map(|subject| LineFingerprint::of(subject)).map(ClueKey::subject)
}

fn describe_change(change: &FileChange) -> Vec<(ClueKey, ClueKind)> {
    match change {
        FileChange::Edited(edit) => describe_edit(edit),
        FileChange::Deleted(path) => {
            vec![(ClueKey::file(path), ClueKind::Deleted { path: plain_path(path) })]
        }
        FileChange::Copied { from, to } => {
            vec![(
                ClueKey::file(to),
                ClueKind::Copied { from: plain_path(from), to: plain_path(to) },
            )]
        }
    }
}

fn describe_edit(edit: &Edit) -> Vec<(ClueKey, ClueKind)> {
    const MAX_REPLACEMENTS: usize = 32;
    let clue = EditClue::of(edit);
    if clue.path.is_empty() {
        let topics = clue.replacements.iter().take(MAX_REPLACEMENTS).map(ClueKey::replacement);
        return topics.map(|topic| (topic, ClueKind::Edited(clue.clone()))).collect();
    }
    let greatest = clue.added.iter().max().filter(|_| edit.extent == Extent::WholeFile);
    let wrote =
        greatest.map(|line| (ClueKey::content(line), ClueKind::Wrote { path: clue.path.clone() }));
    wrote.into_iter().chain([(ClueKey::file(&edit.path), ClueKind::Edited(clue))]).collect()
}
