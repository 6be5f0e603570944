//! Decides which edit wrote each blamed line, and groups the lines. It does no I/O.

use std::collections::HashMap;

use rookery_common::ids::SessionId;
use rookery_protocol::trace::{BlameRequest, BlamedLine, Confidence, LineFingerprint};
use rookery_transcript::changes::Extent;

use crate::clue_set::{ClueSet, may_be_same_repo};
use crate::matching::{CommitMatcher, MatchesBySession, Writer};

#[derive(Clone, PartialEq)]
pub struct Edit {
    pub session: SessionId,
    pub address: String,
    pub number: u32,
    pub time: i64,
}

/// Consecutive lines that have the same origin.
pub struct Span {
    pub lines: (u32, u32),
    pub commit: usize,
    /// The top session that wrote them.
    pub by: Option<(SessionId, Confidence)>,
    /// The top session that committed them, if none wrote them.
    pub committer: Option<SessionId>,
    pub edit: Option<Edit>,
    /// The fingerprint of the span's first line that has one.
    pub fingerprint: Option<LineFingerprint>,
}

struct MatchedCommit<'a> {
    authored: i64,
    matches: MatchesBySession,
    /// The edits behind each line that the commit adds to the file.
    writers: HashMap<LineFingerprint, Vec<Writer<'a>>>,
    /// The edit that wrote all of those lines, if one did.
    only_writer: Option<Writer<'a>>,
}

pub fn spans(clues: &ClueSet, request: &BlameRequest) -> Vec<Span> {
    let repo = request.repo.as_deref();
    let matchers = request.commits.iter().map(|commit| CommitMatcher { clues, repo, commit });
    let commits: Vec<_> = matchers.map(MatchedCommit::new).collect();
    let mut writers = writers_of(&request.lines, &commits);
    add_bare_lines(&request.lines, &commits, &mut writers);

    let mut spans: Vec<Span> = Vec::new();
    for (line, writer) in request.lines.iter().zip(writers) {
        let matches = &commits[line.commit].matches;
        let confidence =
            |top| matches.get(&top).map_or(Confidence::Likely, |found| found.confidence());
        let by = writer.map(|writer| {
            let top = writer.source.0.top;
            (top, if is_proven(writer) { confidence(top) } else { Confidence::Likely })
        });
        let edit = writer.and_then(|Writer { source: (session, clue), .. }| {
            let address = session.address(clue);
            Some(Edit { session: session.id, address, number: clue.number?, time: clue.time })
        });
        match spans.last_mut() {
            Some(span)
                if (span.commit, span.by, &span.edit) == (line.commit, by, &edit)
                    && span.lines.1.checked_add(1) == Some(line.number) =>
            {
                span.lines.1 = line.number;
                span.fingerprint = span.fingerprint.or(line.print);
            }
            _ => spans.push(Span {
                lines: (line.number, line.number),
                commit: line.commit,
                by,
                committer: matches
                    .keys()
                    .copied()
                    .find(|top| by.is_none() && confidence(*top) == Confidence::Exact),
                edit,
                fingerprint: line.print,
            }),
        }
    }
    spans
}

impl<'a> MatchedCommit<'a> {
    fn new(matcher: CommitMatcher<'a>) -> Self {
        let matches = matcher.matches();
        let file = matcher.commit.files.first();
        let is_credible = |writer: &Writer| {
            let (session, clue) = writer.source;
            let is_certain = (writer.is_whole || writer.has_all_added)
                && may_be_same_repo(session, matcher.repo);
            // A command that names no file may have changed any other.
            clue.edit().is_some_and(|edit| !edit.path.is_empty())
                && (is_certain || matches.contains_key(&session.top))
        };
        let mut writers = HashMap::new();
        for ((is_added, line), mut edits) in file.into_iter().flat_map(|file| matcher.writers(file))
        {
            edits.retain(is_credible);
            writers.extend((is_added && !edits.is_empty()).then_some((line, edits)));
        }
        let only_writer = writers.values().next().map(|edits| edits[0]).filter(|only| {
            let mut added = file.into_iter().flat_map(|file| &file.added);
            added.all(|line| writers.get(line).is_some_and(|edits| is_same_edit(edits[0], *only)))
        });
        Self { authored: matcher.authored(), matches, writers, only_writer }
    }
}

/// Whether the transcript shows that the edit changed its lines, and did not merely repeat them.
fn is_proven(writer: Writer) -> bool {
    writer.source.1.edit().is_some_and(|edit| match edit.extent {
        Extent::Lines | Extent::Fragments => true,
        Extent::WholeFile => writer.has_all_added,
        Extent::Unknown => false,
    })
}

/// The edits that may have written the line, the likeliest first. An edit whose line went into one
/// commit did not also write the copy that a later commit adds.
fn candidates<'a>(line: &BlamedLine, commits: &[MatchedCommit<'a>]) -> Vec<Writer<'a>> {
    let own = &commits[line.commit];
    let Some(fingerprint) = line.print else { return Vec::new() };
    let is_committed_earlier = |writer: &Writer| {
        commits.iter().any(|other| {
            let mut earlier = other.writers.get(&fingerprint).into_iter().flatten();
            (writer.source.1.time..own.authored).contains(&other.authored)
                && earlier.any(|earlier| is_same_edit(*earlier, *writer))
        })
    };
    let edits = own.writers.get(&fingerprint).into_iter().flatten().copied();
    edits.filter(|writer| !is_committed_earlier(writer)).collect()
}

/// Where a commit adds a line several times, each copy goes to the edit that wrote its neighbour.
/// The other copies get a writer only if edits wrote them all, since a person may have typed any.
fn writers_of<'a>(lines: &[BlamedLine], commits: &[MatchedCommit<'a>]) -> Vec<Option<Writer<'a>>> {
    let candidates: Vec<_> = lines.iter().map(|line| candidates(line, commits)).collect();
    let mut counts = HashMap::<_, u32>::new();
    lines.iter().for_each(|line| *counts.entry((line.commit, line.print)).or_default() += 1);
    let count = |index: usize| counts[&(lines[index].commit, lines[index].print)];
    let copies = |index: usize, writer: &Writer| {
        let edit = writer.source.1.edit().zip(lines[index].print);
        edit.map_or(0, |(edit, line)| edit.copies(line))
    };
    let only_copy = |index: usize| candidates[index].first().copied().filter(|_| count(index) == 1);
    let mut writers: Vec<_> = (0..lines.len()).map(only_copy).collect();

    let mut taken = HashMap::<_, u32>::new();
    let written: Vec<usize> =
        (0..lines.len()).filter(|index| lines[*index].print.is_some()).collect();
    let downwards = written.windows(2).map(|pair| (pair[1], pair[0]));
    let upwards = written.windows(2).rev().map(|pair| (pair[0], pair[1]));
    for (index, neighbour) in downwards.chain(upwards) {
        let (None, Some(writer)) = (writers[index], writers[neighbour]) else { continue };
        if candidates[index].iter().any(|candidate| is_same_edit(*candidate, writer)) {
            let used = taken.entry((std::ptr::from_ref(writer.source.1), lines[index].print));
            let used = used.or_default();
            *used += 1;
            writers[index] = (*used <= copies(index, &writer)).then_some(writer);
        }
    }
    for index in written {
        let all = candidates[index].iter().map(|writer| copies(index, writer));
        if writers[index].is_none() && all.fold(0, u32::saturating_add) >= count(index) {
            writers[index] = candidates[index].first().copied();
        }
    }
    writers
}

/// A line without a fingerprint, such as a blank one, goes to the edit of the line above, else to
/// that of the line below. An edit takes no more of them than it wrote.
fn add_bare_lines<'a>(
    lines: &[BlamedLine],
    commits: &[MatchedCommit<'a>],
    writers: &mut [Option<Writer<'a>>],
) {
    let mut taken = HashMap::<_, u32>::new();
    let mut take = |Writer { source: (session, clue), .. }: &Writer| {
        let count = taken.entry((session.id, clue.number, clue.time)).or_default();
        *count += 1;
        clue.edit().is_some_and(|edit| *count <= edit.bare_lines)
    };
    let is_bare = |line: &BlamedLine| line.print.is_none() && !line.is_withheld;
    let downwards = (1..lines.len()).map(|index| (index, index - 1));
    let upwards = (1..lines.len()).rev().map(|index| (index - 1, index));
    for (index, neighbour) in downwards.chain(upwards) {
        let line = &lines[index];
        if is_bare(line) && writers[index].is_none() && line.commit == lines[neighbour].commit {
            writers[index] = writers[neighbour].filter(&mut take);
        }
    }
    for (line, writer) in lines.iter().zip(writers) {
        if is_bare(line) && writer.is_none() {
            *writer = commits[line.commit].only_writer.filter(&mut take);
        }
    }
}

fn is_same_edit(one: Writer, other: Writer) -> bool {
    std::ptr::eq(one.source.1, other.source.1)
}
