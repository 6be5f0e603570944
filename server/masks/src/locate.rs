//! Finds the lines in the archive that hold the chosen lines of a message.
//!
//! A harness writes one text in several places and shapes, and a parser joins and trims what it
//! reads. So besides an exact match, a stored line counts if it and the chosen text share enough.

use std::collections::{BTreeMap, HashMap, HashSet};

use futures_util::TryStreamExt;
use memchr::memmem;
use rookery_archive::{Objects, rewrite};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::redact::Syntax;
use rookery_protocol::redact::texts::{Role, Text, find_in_texts};
use rookery_transcript::block::Block;

use crate::files::ArchivedFile;
use crate::fingerprints::{HashKey, Line, LineFingerprint, lines};
use crate::selection::Selection;

/// How many bytes a line must share with the chosen text, in the chosen message's own record.
const MIN_SHARED_IN_OWN_RECORD: usize = 4;
/// How many it must share in any other record.
const MIN_SHARED: usize = 8;
/// How much of a long line is looked for. A preview or a title is a message's start.
const SAMPLE_BYTES: usize = 48;

pub struct Located {
    /// The session whose file has the line. A subagent's long outputs are among its parent's files.
    pub session: SessionId,
    pub fingerprint: LineFingerprint,
    /// Its string is mostly the chosen text, so in any session it is a copy.
    pub is_distinctive: bool,
}

/// Which message a record of the transcript belongs to.
#[derive(Clone, Copy, PartialEq)]
enum RecordKind {
    /// The chosen message.
    Own,
    OfAnotherMessage,
    /// A second copy of a message, a title, an earlier revision, or a record whose message does not show the text.
    OfNoMessage,
}

struct Finder<'a> {
    selection: &'a Selection,
    chosen_lines: HashSet<&'a [u8]>,
    /// The message's lines, of which those not chosen are kept however alike they are.
    all_lines: HashSet<&'a [u8]>,
    /// The start of each chosen line that is long enough not to match by chance.
    samples: HashMap<[u8; MIN_SHARED], Vec<&'a [u8]>>,
}

impl<'a> Finder<'a> {
    fn new(selection: &'a Selection) -> Self {
        let forms = |line: &'a str| [line.as_bytes().trim_ascii(), undecorated(line)];
        let chosen_lines: HashSet<_> =
            selection.runs().flat_map(str::lines).flat_map(forms).collect();
        let all_lines = selection.text.lines().flat_map(forms).collect();
        let mut samples: HashMap<_, Vec<_>> = HashMap::new();
        for line in &chosen_lines {
            if let Some(start) = line.first_chunk() {
                samples.entry(*start).or_default().push(&line[..line.len().min(SAMPLE_BYTES)]);
            }
        }
        Self { selection, chosen_lines, all_lines, samples }
    }

    /// Also says whether the text holds the whole message.
    fn find(&self, key: HashKey, text: &Text, record: RecordKind) -> (Vec<LineFingerprint>, bool) {
        let Selection { text: whole, spans, .. } = self.selection;
        let at = memmem::find(text.bytes, whole.as_bytes());
        let at = at.filter(|_| text.bytes.len() < 2 * whole.len() || whole.len() >= SAMPLE_BYTES);
        let at = at.filter(|_| {
            text.role != Role::Json || text.bytes.trim_ascii() == whole.trim().as_bytes()
        });
        let found = lines(text).filter(|line| match at {
            Some(at) => spans
                .iter()
                .any(|span| line.start < at + span.end && at + span.start < line.span().end),
            None => self.resembles(line.bytes, text.role, record),
        });
        (found.flat_map(|line| self.fingerprints(key, text, &line)).collect(), at.is_some())
    }

    fn fingerprints(&self, key: HashKey, text: &Text, line: &Line) -> Vec<LineFingerprint> {
        let whole = line.fingerprint(key, text);
        if self.selection.parts.is_empty() {
            return vec![whole];
        }
        let parts =
            self.selection.parts.iter().flat_map(|part| overlaps(line.bytes, part.as_bytes()));
        parts.map(|part| LineFingerprint { part: Some(part), ..whole }).collect()
    }

    fn resembles(&self, line: &[u8], role: Role, record: RecordKind) -> bool {
        let shortest =
            if record == RecordKind::Own { MIN_SHARED_IN_OWN_RECORD } else { MIN_SHARED };
        if self.chosen_lines.contains(line) {
            return record == RecordKind::Own || line.len() >= shortest;
        }
        let holds_sample = |(at, window)| {
            self.samples
                .get(window)
                .is_some_and(|samples| samples.iter().any(|sample| line[at..].starts_with(sample)))
        };
        let is_part = || {
            let sample = &line[..line.len().min(SAMPLE_BYTES)];
            record == RecordKind::Own
                && self.selection.runs().any(|run| memmem::find(run.as_bytes(), sample).is_some())
        };
        role != Role::Json
            && line.len() >= shortest
            && !self.all_lines.contains(line)
            && (line.array_windows().enumerate().any(holds_sample) || is_part())
    }
}

/// Where a stored line has the part. A title cuts a line short, and a parser adds to its start, so
/// the line may have only one end of the part, or lie inside it.
fn overlaps(line: &[u8], part: &[u8]) -> Vec<(usize, usize)> {
    let whole: Vec<_> = memmem::find_iter(line, part).map(|at| (at, at + part.len())).collect();
    if !whole.is_empty() {
        return whole;
    }
    if memmem::find(part, line).is_some() {
        return vec![(0, line.len())];
    }
    let uncut = ["…", "..."].iter().find_map(|ellipsis| line.strip_suffix(ellipsis.as_bytes()));
    let uncut = uncut.unwrap_or(line);
    let lengths = (MIN_SHARED_IN_OWN_RECORD..part.len().min(line.len())).rev();
    let at_end = lengths.clone().find(|length| uncut.ends_with(&part[..*length]));
    let at_start = lengths.clone().find(|length| line.starts_with(&part[part.len() - length..]));
    let at_end = at_end.map(|length| (uncut.len() - length, uncut.len()));
    at_end.into_iter().chain(at_start.map(|length| (0, length))).collect()
}

/// A line without what a tool, a diff or a parser put before it: a number, a sign or an argument's name.
fn undecorated(line: &str) -> &[u8] {
    let is_name = |name: &str| name.chars().all(|char| char == '_' || char.is_ascii_alphabetic());
    if let Some((_, value)) = line.split_once(": ").filter(|(name, _)| is_name(name)) {
        return value.as_bytes().trim_ascii();
    }
    let after = line.trim().trim_start_matches(|char: char| char.is_ascii_digit());
    after.strip_prefix(['\t', '→', ':', '|', '+', '-']).unwrap_or(line).as_bytes().trim_ascii()
}

pub async fn locate(
    objects: &Objects,
    tx: &mut TenantTx,
    session: SessionId,
    selection: &Selection,
) -> Result<Vec<Located>> {
    let key = HashKey::of(tx.org());
    let finder = Finder::new(selection);
    let records = records(tx, session, &finder).await?;
    let mut found: HashMap<(SessionId, LineFingerprint), (bool, bool)> = HashMap::new();
    let mut of_others = HashSet::new();
    for file in ArchivedFile::all_of(tx, session).await? {
        let ArchivedFile { session: file_session, source, generation, .. } = file;
        let syntax = file.role.syntax();
        let mut reader = file.reader(tx).await?;
        while let Some((start, bytes)) = rewrite::next_lines(&mut reader, tx, objects).await? {
            let mut offset = start;
            for unit in bytes.split_inclusive(|byte| syntax == Syntax::Json && *byte == b'\n') {
                let position = |offset| (source.0, generation.cast_unsigned(), offset);
                let mut messages =
                    records.range(position(offset)..position(offset + unit.len() as u64));
                let record = match messages.clone().next() {
                    _ if messages.any(|(_, is_own)| *is_own) => RecordKind::Own,
                    Some(_) => RecordKind::OfAnotherMessage,
                    None => RecordKind::OfNoMessage,
                };
                offset += unit.len() as u64;
                find_in_texts(unit, syntax, &mut |text, _| {
                    let (fingerprints, is_exact) = finder.find(key, text, record);
                    if record == RecordKind::OfAnotherMessage
                        || (syntax == Syntax::Text && !is_exact)
                    {
                        return of_others
                            .extend(fingerprints.into_iter().filter(|_| syntax == Syntax::Json));
                    }
                    let is_distinctive = syntax == Syntax::Json
                        && 2 * text.bytes.len() >= selection.text.len().max(SAMPLE_BYTES);
                    for fingerprint in fingerprints {
                        found
                            .entry((file_session, fingerprint))
                            .or_insert((false, is_distinctive))
                            .0 |= record == RecordKind::Own;
                    }
                });
            }
        }
    }
    // Another message that merely shares a line keeps it, also where the harness repeats that message.
    found.retain(|(_, fingerprint), (is_own, _)| *is_own || !of_others.contains(fingerprint));
    let located = found.into_iter().map(|((session, fingerprint), (is_own, is_distinctive))| {
        Located { session, fingerprint, is_distinctive: is_own && is_distinctive }
    });
    Ok(located.collect())
}

/// Where the records start whose messages show the text, and whether each is the chosen one's.
async fn records(
    tx: &mut TenantTx,
    session: SessionId,
    finder: &Finder<'_>,
) -> Result<BTreeMap<(i64, u32, u64), bool>> {
    let mut records = BTreeMap::new();
    each_block(tx, session, |block| {
        for (entry, text) in block.messages() {
            let position =
                (entry.origin.source, entry.origin.generation, entry.origin.record.offset);
            let is_own = entry.number == finder.selection.number;
            let shows = |line: &str| {
                finder.resembles(line.trim().as_bytes(), Role::Content, RecordKind::OfNoMessage)
            };
            if is_own
                || text.lines().any(shows)
                || finder.selection.runs().all(|run| text.contains(run))
            {
                *records.entry(position).or_default() |= is_own;
            }
        }
    })
    .await?;
    Ok(records)
}

/// The same selection in each of the session's messages that has it.
pub async fn copies(
    tx: &mut TenantTx,
    session: SessionId,
    selection: &Selection,
) -> Result<Vec<Selection>> {
    let mut copies = Vec::new();
    each_block(tx, session, |block| {
        copies.extend(
            block.messages().filter_map(|(entry, text)| selection.copy_in(entry.number, text)),
        );
    })
    .await?;
    Ok(copies)
}

pub async fn each_block(
    tx: &mut TenantTx,
    session: SessionId,
    mut visit: impl FnMut(&Block),
) -> Result<()> {
    let mut bodies = sqlx::query_scalar!(
        "select body from blocks where session_id = $1 order by first_number",
        session.0
    )
    .fetch(tx.conn());
    while let Some(body) = bodies.try_next().await? {
        visit(&Block::decode(&body)?);
    }
    Ok(())
}
