//! Decides which edit wrote each blamed line, and groups the lines. It does no I/O.

use std::collections::HashMap;

use rookery_common::ids::SessionId;
use rookery_protocol::trace::{BlameRequest, BlamedLine, Confidence, LineFingerprint};

use crate::clue_set::{ClueSet, may_be_same_repo};
use crate::matching::{CommitMatcher, MatchesBySession, SessionClue};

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
    /// The edit behind each line that the commit adds to the file.
    writers: HashMap<LineFingerprint, SessionClue<'a>>,
    /// The edit that wrote all of those lines, if one did.
    only_writer: Option<SessionClue<'a>>,
}

pub fn spans(clues: &ClueSet, request: &BlameRequest) -> Vec<Span> {
    let repo = request.repo.as_deref();
    let matchers = request.commits.iter().map(|commit| CommitMatcher { clues, repo, commit });
    let commits: Vec<_> = matchers.map(MatchedCommit::new).collect();
    let mut writers: Vec<_> = request.lines.iter().map(|line| writer_of(line, &commits)).collect();
    add_bare_lines(&request.lines, &commits, &mut writers);

    let mut spans: Vec<Span> = Vec::new();
    for (line, writer) in request.lines.iter().zip(writers) {
        let matches = &commits[line.commit].matches;
        let confidence =
            |top| matches.get(&top).map_or(Confidence::Likely, |found| found.confidence());
        let by = writer.map(|(session, _)| (session.top, confidence(session.top)));
        let edit = writer.and_then(|(session, clue)| {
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
        let writers: HashMap<_, _> = file
            .into_iter()
            .flat_map(|file| matcher.writers(file))
            .filter(|((is_added, _), writer)| {
                let (session, _) = writer.source;
                let is_certain = writer.is_whole && may_be_same_repo(session, matcher.repo);
                *is_added && (is_certain || matches.contains_key(&session.top))
            })
            .map(|((_, line), writer)| (line, writer.source))
            .collect();
        let only_writer = writers.values().next().copied().filter(|only| {
            let mut added = file.into_iter().flat_map(|file| &file.added);
            added.all(|line| writers.get(line).is_some_and(|writer| is_same_edit(*writer, *only)))
        });
        Self { authored: matcher.authored(), matches, writers, only_writer }
    }
}

/// An edit whose line went into one commit did not also write the copy that a later commit adds.
fn writer_of<'a>(line: &BlamedLine, commits: &[MatchedCommit<'a>]) -> Option<SessionClue<'a>> {
    let own = &commits[line.commit];
    let fingerprint = line.print?;
    let writer = *own.writers.get(&fingerprint)?;
    let is_committed_earlier = commits.iter().any(|other| {
        (writer.1.time..own.authored).contains(&other.authored)
            && other.writers.get(&fingerprint).is_some_and(|earlier| is_same_edit(*earlier, writer))
    });
    (!is_committed_earlier).then_some(writer)
}

/// A line without a fingerprint, such as a blank one, goes to the edit of the line above, else to
/// that of the line below. An edit takes no more of them than it wrote.
fn add_bare_lines<'a>(
    lines: &[BlamedLine],
    commits: &[MatchedCommit<'a>],
    writers: &mut [Option<SessionClue<'a>>],
) {
    let mut taken = HashMap::<_, u32>::new();
    let mut take = |(session, clue): &SessionClue| {
        let count = taken.entry((session.id, clue.number, clue.time)).or_default();
        *count += 1;
        clue.edit().is_some_and(|edit| *count <= edit.bare_lines)
    };
    let downwards = (1..lines.len()).map(|index| (index, index - 1));
    let upwards = (1..lines.len()).rev().map(|index| (index - 1, index));
    for (index, neighbour) in downwards.chain(upwards) {
        let line = &lines[index];
        if line.print.is_none()
            && writers[index].is_none()
            && line.commit == lines[neighbour].commit
        {
            writers[index] = writers[neighbour].filter(&mut take);
        }
    }
    for (line, writer) in lines.iter().zip(writers) {
        if line.print.is_none() && writer.is_none() {
            *writer = commits[line.commit].only_writer.filter(&mut take);
        }
    }
}

fn is_same_edit(one: SessionClue, other: SessionClue) -> bool {
    std::ptr::eq(one.1, other.1)
}
