//! Rebuilds a session that is archived in several formats, so that each message is stored once.
//!
//! The richest copy is read as usual. A message that a poorer copy gave earlier hands its number to
//! the same message in the richer one, so its address stays. Then the poorer copies add what only
//! they have.

use std::cmp::Reverse;

use rookery_archive::{Objects, Reader};
use rookery_common::error::Result;
use rookery_db::TenantTx;
use rookery_history::sources::Source;
use rookery_history::summary::Summary;
use rookery_protocol::Agent;
use rookery_protocol::export::IMPORTED_EXPORT_PATH;
use rookery_transcript::copies::{Format, PoorerCopy};
use rookery_transcript::{Facts, Parsed};

use super::merge_state::MergeState;
use super::writer::SessionWriter;
use super::{Failure, SessionRow, caused_by, read};

/// One generation of one source.
struct Version<'a> {
    source: &'a Source,
    generation: i32,
    format: Format,
}

impl Version<'_> {
    fn is_current(&self) -> bool {
        self.generation == self.source.generation
    }
}

pub struct Plan<'a> {
    /// In the order of their upload.
    main: Vec<Version<'a>>,
    /// The richest first.
    poorer: Vec<Version<'a>>,
}

/// `None` if the session needs no merging, or none since the last job. Main sources are then moved
/// to the end of `transcripts`, so that what they say about the session holds.
pub async fn plan<'a>(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    transcripts: &mut [&'a Source],
    must_rebuild: bool,
) -> Result<Option<Plan<'a>>, Failure> {
    let is_export = |source: &&Source| source.path == IMPORTED_EXPORT_PATH;
    let has_versions =
        transcripts.len() > 1 || transcripts.iter().any(|source| source.generation > 1);
    if !has_versions || session.agent != Agent::Cursor && !transcripts.iter().any(is_export) {
        return Ok(None);
    }
    let saved = read::saved_state(session, transcripts).filter(|_| !must_rebuild);
    if let Some((Summary { main_sources: Some(main), .. }, _)) = saved
        && !main.is_empty()
        && transcripts.iter().all(|source| source.is_parsed() || main.contains(&source.id.0))
    {
        transcripts.sort_by_key(|source| main.contains(&source.id.0));
        return Ok(None);
    }
    let mut versions = Vec::new();
    for source in transcripts.iter().copied() {
        versions
            .extend(versions_of(tx, objects, session, source).await.map_err(caused_by(source.id))?);
    }
    // Two exports may number a message differently, so only the longest is a main one.
    let rank = |version: &Version| match version.format {
        Format::Export => (Format::Export, version.source.length(), version.source.id.0),
        format => (format, 0, 0),
    };
    let best = versions.iter().map(rank).max();
    let (main, mut poorer): (Vec<_>, Vec<_>) =
        versions.into_iter().partition(|version| Some(rank(version)) == best);
    poorer
        .sort_by_key(|version| Reverse((rank(version), version.is_current(), version.generation)));
    Ok((!poorer.is_empty()).then_some(Plan { main, poorer }))
}

async fn versions_of<'a>(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    source: &'a Source,
) -> Result<Vec<Version<'a>>> {
    let mut versions = Vec::new();
    for generation in source.old_generations(tx).await?.into_iter().chain([source.generation]) {
        let start = reader(tx, source, generation).await?.next(tx, objects).await?;
        let format = start.map_or(Format::Export, |start| Format::of(session.agent, &start));
        versions.push(Version { source, generation, format });
    }
    Ok(versions)
}

/// Bytes that arrive during the job are left for the next one.
async fn reader(tx: &mut TenantTx, source: &Source, generation: i32) -> Result<Reader> {
    match generation == source.generation {
        true => Ok(Reader { source: source.id, generation, range: 0..source.length() }),
        false => Reader::whole(tx, source.id, generation).await,
    }
}

pub async fn rebuild(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    Plan { main, poorer }: Plan<'_>,
) -> Result<SessionWriter, Failure> {
    let mut copies = Vec::new();
    for version in &poorer {
        let copy = survey(tx, objects, session, version).await;
        copies.push(copy.map_err(caused_by(version.source.id))?);
    }
    let mut writer = SessionWriter::start_over(tx, session).await?;
    writer.merge = Some(MergeState::new(copies));
    let mut main_facts = Facts::default();
    for (index, version) in main.iter().enumerate() {
        let is_rewritten =
            main.get(index + 1).is_some_and(|next| next.source.id == version.source.id);
        writer.merge.iter_mut().for_each(|merge| merge.start_main(is_rewritten));
        let facts = write(tx, objects, session, version, &mut writer).await;
        main_facts.overlay(&facts.map_err(caused_by(version.source.id))?);
    }
    for version in &poorer {
        writer
            .merge
            .iter_mut()
            .for_each(|merge| merge.start_poorer(version.format, version.is_current()));
        let facts = write(tx, objects, session, version, &mut writer).await;
        writer.facts.overlay(&facts.map_err(caused_by(version.source.id))?);
    }
    writer.facts.overlay(&main_facts);
    // What only a poorer copy has may still reach a main source, which must then be compared again.
    let is_settled = writer.merge.take().is_some_and(|merge| !merge.has_later_messages);
    let growing = main.iter().filter(|version| is_settled && version.is_current());
    writer.summary.main_sources = Some(growing.map(|version| version.source.id.0).collect());
    Ok(writer)
}

async fn survey(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    version: &Version<'_>,
) -> Result<PoorerCopy> {
    let mut copy = PoorerCopy::new(version.format);
    let mut parser = session.new_parser();
    let mut reader = reader(tx, version.source, version.generation).await?;
    let mut parsed = Parsed::default();
    while let Some(bytes) = reader.next(tx, objects).await? {
        parser.feed(&bytes, &mut parsed);
        std::mem::take(&mut parsed).messages.iter().for_each(|message| copy.add(message));
    }
    parser.finish(&mut parsed);
    parsed.messages.iter().for_each(|message| copy.add(message));
    Ok(copy)
}

async fn write(
    tx: &mut TenantTx,
    objects: &Objects,
    session: &SessionRow,
    version: &Version<'_>,
    writer: &mut SessionWriter,
) -> Result<Facts> {
    let source = version.source;
    let mut parser = session.new_parser();
    let reader = reader(tx, source, version.generation).await?;
    writer.parse(tx, objects, source, reader, &mut parser).await?;
    if version.is_current() {
        source.save_parse(tx, source.length(), &parser.save(), &parser.diagnostics()).await?;
    }
    Ok(parser.facts().clone())
}
