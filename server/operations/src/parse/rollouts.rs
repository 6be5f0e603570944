//! Works out how much of each file of a reverted Codex thread still belongs to the thread.

use std::collections::{BTreeMap, HashMap};

use rookery_archive::{Objects, Reader};
use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_history::sources::Source;
use rookery_protocol::Agent;
use rookery_protocol::limits::MAX_LINE_BYTES;
use rookery_protocol::rollout::Rollout;
use rookery_transcript::{HistoryBase, HistoryEnd, Parser};

use super::SessionRow;

/// By a rollout's id, where its part in the thread ends. The current one has no end.
#[derive(Default)]
pub struct HistoryEnds(HashMap<String, HistoryEnd>);

/// Puts a reverted thread's files in the order in which they were written.
pub fn sort(session: &SessionRow, transcripts: &mut [&Source]) {
    if is_reverted(session, transcripts) {
        transcripts.sort_by_key(|source| Rollout::of_path(&source.path));
    }
}

/// Whether a file of a reverted thread is new, or has grown although a later one follows it. Either
/// changes the messages that were stored before, or their order.
pub fn need_rebuild(session: &SessionRow, transcripts: &[&Source]) -> bool {
    let current = transcripts.last().and_then(|source| Rollout::of_path(&source.path));
    let is_changed = |source: &&Source| {
        source.state.is_none() || !source.is_parsed() && Rollout::of_path(&source.path) != current
    };
    is_reverted(session, transcripts) && transcripts.iter().any(is_changed)
}

fn is_reverted(session: &SessionRow, transcripts: &[&Source]) -> bool {
    session.agent == Agent::Codex
        && transcripts.iter().any(|source| Rollout::continuation(&source.path).is_some())
}

impl HistoryEnds {
    pub async fn read(
        tx: &mut TenantTx,
        objects: &Objects,
        session: &SessionRow,
        transcripts: &[&Source],
    ) -> Result<Self> {
        if !is_reverted(session, transcripts) {
            return Ok(Self::default());
        }
        let mut bases = BTreeMap::new();
        for source in transcripts {
            let Some(rollout) = Rollout::of_path(&source.path) else { continue };
            let header = first_line(tx, objects, source).await?;
            bases.insert(rollout, HistoryBase::of_header(&header));
        }
        Ok(Self::follow(bases))
    }

    /// Follows the bases from the newest rollout back. One that is passed over was undone whole.
    fn follow(mut bases: BTreeMap<Rollout, Option<HistoryBase>>) -> Self {
        let is_fork = bases.iter().any(|(rollout, base)| {
            !rollout.is_continuation && matches!(base, Some(HistoryBase::Rollout { .. }))
        });
        let mut ends = HashMap::new();
        let mut base = bases.pop_last().and_then(|(_, base)| base);
        let is_rest_undone = loop {
            let Some(HistoryBase::Rollout { id, end }) = base else { break base.is_some() };
            let Some(rollout) = bases.keys().copied().find(|rollout| rollout.id == id) else {
                // It is the thread that this one was forked from, or a file that has not arrived.
                break is_fork;
            };
            base = bases.remove(&rollout).flatten().or(Some(HistoryBase::Empty));
            ends.insert(id, end);
        };
        let rest = bases.keys().filter(|_| is_rest_undone);
        ends.extend(rest.map(|rollout| (rollout.id.to_owned(), HistoryEnd::START)));
        Self(ends)
    }

    /// A parser for the source, whatever its harness.
    pub fn parser(&self, session: &SessionRow, source: &Source) -> Parser {
        match Rollout::of_path(&source.path).filter(|_| session.agent == Agent::Codex) {
            Some(Rollout { id, is_continuation, .. }) => {
                let continuation_id = is_continuation.then_some(id);
                Parser::of_rollout(&session.native_id, continuation_id, self.0.get(id).copied())
            }
            None => session.new_parser(),
        }
    }
}

async fn first_line(tx: &mut TenantTx, objects: &Objects, source: &Source) -> Result<Vec<u8>> {
    let range = 0..source.length().min(MAX_LINE_BYTES as u64);
    let mut reader = Reader { source: source.id, generation: source.generation, range };
    let mut bytes = Vec::new();
    while !bytes.contains(&b'\n')
        && let Some(chunk) = reader.next(tx, objects).await?
    {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}
