//! Feeds a session's archived bytes to its parsers, continuing from where the last job stopped.

use rookery_archive::{Objects, Reader};
use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_history::sources::Source;
use rookery_history::summary::Summary;
use rookery_protocol::SourceRole;
use rookery_protocol::trace::HOOK_COMMITS_PATH;
use rookery_transcript::Parser;

use super::rollouts::{self, HistoryEnds};
use super::writer::SessionWriter;
use super::{Failure, SessionRow, VERSION, caused_by};

/// After this much of a file, a job commits and is queued again, so that it does not hold a worker.
const MAX_BYTES_PER_JOB: u64 = 48 * 1024 * 1024;

/// Returns the writer, and a parser for each transcript. They continue from the last job if they
/// can, and otherwise the session is rebuilt.
pub async fn start(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    transcripts: &[&Source],
    must_rebuild: bool,
) -> Result<(SessionWriter, Vec<Parser>), Failure> {
    let must_rebuild = must_rebuild || rollouts::need_rebuild(session, transcripts);
    if !must_rebuild && let Some((summary, parsers)) = saved_state(session, transcripts) {
        return Ok((SessionWriter::resume(tx, session, summary).await?, parsers));
    }
    let mut writer = SessionWriter::start_over(tx, session).await?;
    let ends = HistoryEnds::read(tx, objects, session, transcripts).await?;
    for source in transcripts {
        old_generations(tx, objects, || ends.parser(session, source), source, &mut writer)
            .await
            .map_err(caused_by(source.id))?;
    }
    Ok((writer, transcripts.iter().map(|source| ends.parser(session, source)).collect()))
}

/// Returns whether bytes are left for another job.
pub async fn transcripts(
    tx: &mut TenantTx,
    objects: &Objects,
    transcripts: &[&Source],
    parsers: Vec<Parser>,
    writer: &mut SessionWriter,
) -> Result<bool, Failure> {
    let mut more_to_do = false;
    for (source, mut parser) in transcripts.iter().zip(parsers) {
        if writer.is_rebuild() || !source.is_parsed() {
            // A rebuild replaces everything at once, so it cannot stop half way.
            let limit = if writer.is_rebuild() {
                u64::MAX
            } else {
                source.parsed_length() + MAX_BYTES_PER_JOB
            };
            let end = source.length().min(limit);
            more_to_do |= end < source.length();
            let range = parser.offset()..end;
            let reader = Reader { source: source.id, generation: source.generation, range };
            writer
                .parse(tx, objects, source, reader, &mut parser)
                .await
                .map_err(caused_by(source.id))?;
            source.save_parse(tx, end, &parser.save(), &parser.diagnostics()).await?;
        }
        writer.facts.overlay(parser.facts());
    }
    Ok(more_to_do)
}

/// Reads the files that describe the session, and the commits that a git hook recorded for it.
pub async fn metadata(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    sources: &[Source],
    writer: &mut SessionWriter,
) -> Result<(), Failure> {
    for source in sources.iter().filter(|source| source.role == SourceRole::Metadata) {
        if source.path == HOOK_COMMITS_PATH {
            let lines = source.unread(tx, objects, writer.is_rebuild()).await;
            writer.add_hooked_commits(&lines.map_err(caused_by(source.id))?);
        } else {
            let facts = source.metadata(tx, objects, session.agent, writer.is_rebuild()).await;
            writer.facts.overlay(&facts.map_err(caused_by(source.id))?);
        }
    }
    Ok(())
}

/// Where the last job left off. `None` when the parser or a file has changed since, or the saved
/// state is unreadable.
pub fn saved_state(
    session: &SessionRow,
    transcripts: &[&Source],
) -> Option<(Summary, Vec<Parser>)> {
    if session.parser_version.is_some_and(|version| version != VERSION) {
        return None;
    }
    let summary = session.summary.as_deref().map_or(Some(Summary::default()), Summary::decode)?;
    let parsers = transcripts.iter().map(|source| match &source.state {
        None if source.generation == 1 => Some(session.new_parser()),
        Some(state) if source.parsed_generation == Some(source.generation) => {
            Parser::resume(state).ok()
        }
        _ => None,
    });
    Some((summary, parsers.collect::<Option<_>>()?))
}

/// Reads the earlier contents of a file that was rewritten. Messages that the current generation
/// still has are replaced when that is read, and the others stay marked as superseded.
async fn old_generations(
    tx: &mut TenantTx,
    objects: &Objects,
    new_parser: impl Fn() -> Parser,
    source: &Source,
    writer: &mut SessionWriter,
) -> Result<()> {
    for generation in source.old_generations(tx).await? {
        let reader = Reader::whole(tx, source.id, generation).await?;
        writer.parse(tx, objects, source, reader, &mut new_parser()).await?;
    }
    Ok(())
}
