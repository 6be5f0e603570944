//! Answers `blame`: for each line of a file, it finds the edit that wrote it and the prompt that led to that.

use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_answer::{Answer, TextWriter};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::paging::{self, List};
use rookery_db::TenantTx;
use rookery_history::catalog;
use rookery_history::messages::Messages;
use rookery_protocol::presence::Presence;
use rookery_protocol::text::one_line;
use rookery_protocol::trace::{
    BlameRequest, BlameSpan, Blamed, Confidence, LineFingerprint, MAX_BLAMED_LINES, Quote,
};
use rookery_protocol::{Code, Kind};

use crate::clue_set::ClueSet;
use crate::matching::{CommitMatcher, SessionMatch};
use crate::{Tracer, render};

/// A shorter prompt, such as "yes", only agrees to an earlier one.
const MIN_PROMPT_BYTES: usize = 20;
const MAX_MESSAGES_BACK: usize = 2_000;

pub struct BlameAnswer {
    answer: Blamed,
    cursors: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct Edit {
    session: SessionId,
    address: String,
    number: u32,
    time: i64,
}

/// Consecutive lines that have the same origin.
struct Span {
    lines: (u32, u32),
    commit: usize,
    by: Option<(SessionId, Confidence)>,
    edit: Option<Edit>,
    /// The fingerprint of the span's first line that the edit wrote.
    fingerprint: Option<LineFingerprint>,
}

pub async fn blame(
    tracer: &Tracer,
    asker: &QueryCaller,
    request: BlameRequest,
) -> Result<BlameAnswer> {
    let caller = &asker.caller;
    let limit = paging::limit(request.limit, 20)?;
    let skipped: usize = List::Blame.position(request.cursor.as_deref())?.unwrap_or(0);
    if request.lines.len() > MAX_BLAMED_LINES
        || request.lines.iter().any(|line| line.commit >= request.commits.len())
    {
        let hint = format!("send at most {MAX_BLAMED_LINES} lines, each with one of the commits");
        return Err(Code::BadRequest.because("the lines are malformed", hint).into());
    }
    let permit = tracer.scheduler.admit_query(caller.org)?;
    let mut tx = tracer.db.begin(caller.org).await?;
    let clues = ClueSet::on(&mut tx, caller, &request.commits, &[]).await?;
    let (spans, request) = permit.run(move || (spans(&clues, &request), request)).await?;
    let mut page: Vec<_> = spans.into_iter().enumerate().skip(skipped).take(limit + 1).collect();
    let cursor = |index: usize| List::Blame.cursor(&(index + 1));
    let next_cursor = paging::truncate_to_page(&mut page, limit).map(|last| cursor(last.0));
    let ids: Vec<SessionId> = page.iter().filter_map(|(_, span)| Some(span.by?.0)).collect();
    tracer.reads.note(caller, Action::Trace, &ids);
    let headings = catalog::headings(&mut tx, caller, &ids).await?;

    let mut spans = Vec::new();
    let mut cursors = Vec::new();
    for (index, Span { lines, commit, by, edit, fingerprint }) in page {
        let commit = &request.commits[commit];
        let session = by.and_then(|(id, _)| headings.get(&id));
        let mut quoted = None;
        let mut prompt = None;
        if let (Some(edit), Some((top, _)), Some(session)) = (&edit, by, session) {
            quoted = quote_edit(&mut tx, edit, fingerprint).await?;
            prompt = prompt_before(&mut tx, top, &session.address, edit).await?;
        }
        cursors.push(cursor(index));
        spans.push(BlameSpan {
            first_line: lines.0,
            last_line: lines.1,
            commit: commit.id.clone(),
            subject: commit.subject.clone(),
            live: session.is_some_and(|session| {
                session.presence.is_some_and(|presence| presence != Presence::Ended)
            }),
            confidence: session.and(by).map(|by| by.1),
            session: session.cloned(),
            edit: quoted,
            prompt,
        });
    }
    let warnings = Vec::from_iter(
        request.omitted.map(|omitted| format!("incomplete: {}", one_line(&omitted, 200))),
    );
    let answer = Blamed {
        scope: asker.scope,
        path: request.path,
        spans,
        complete: warnings.is_empty(),
        warnings,
        next_cursor,
    };
    Ok(BlameAnswer { answer, cursors })
}

fn spans(clues: &ClueSet, request: &BlameRequest) -> Vec<Span> {
    let origins = request.commits.iter().map(|commit| {
        let matcher = CommitMatcher { clues, repo: request.repo.as_deref(), commit };
        (
            matcher.matches(),
            commit.files.first().map(|file| matcher.writers(file)).unwrap_or_default(),
        )
    });
    let origins: Vec<_> = origins.collect();
    let mut spans: Vec<Span> = Vec::new();
    for line in &request.lines {
        let (matches, writers) = &origins[line.commit];
        let writer = line
            .print
            .and_then(|fingerprint| writers.get(&(true, fingerprint)))
            .filter(|(session, _)| matches.contains_key(&session.top));
        let committer = || {
            matches
                .iter()
                .find(|(_, session_match)| session_match.confidence() == Confidence::Exact)
                .map(|entry| *entry.0)
        };
        let by = writer.map(|(session, _)| session.top).or_else(committer);
        let by = by.and_then(|top| Some((top, matches.get(&top).map(SessionMatch::confidence)?)));
        let edit = writer.and_then(|(session, clue)| {
            Some(Edit {
                session: session.id,
                address: session.address(clue),
                number: clue.number?,
                time: clue.time,
            })
        });
        // A line without a fingerprint, such as a blank one, joins its neighbour's span.
        match spans.last_mut().filter(|span| {
            span.commit == line.commit && span.lines.1.checked_add(1) == Some(line.number)
        }) {
            Some(span) if line.print.is_none() || (span.by, &span.edit) == (by, &edit) => {
                span.lines.1 = line.number
            }
            Some(span) if span.fingerprint.is_none() => {
                *span = Span {
                    lines: (span.lines.0, line.number),
                    commit: line.commit,
                    by,
                    edit,
                    fingerprint: line.print,
                }
            }
            _ => spans.push(Span {
                lines: (line.number, line.number),
                commit: line.commit,
                by,
                edit,
                fingerprint: line.print,
            }),
        }
    }
    spans
}

async fn quote_edit(
    tx: &mut TenantTx,
    edit: &Edit,
    fingerprint: Option<LineFingerprint>,
) -> Result<Option<Quote>> {
    let mut messages = Messages::of(tx, edit.session).await?;
    let Some(position) = messages.position(edit.number) else { return Ok(None) };
    let text = messages.at(tx, position).await?.map_or("", |message| message.1);
    let is_the_line = |(line, _): &(&str, u32)| {
        [line, line.trim_start_matches('+')]
            .into_iter()
            .any(|variant| LineFingerprint::of(variant) == fingerprint)
    };
    let (line, number) = text.lines().zip(1..).find(is_the_line).unwrap_or(("", 1));
    Ok(Some(Quote { address: format!("{}:{number}", edit.address), text: one_line(line, 200) }))
}

/// Finds the prompt that led to an edit. For a subagent's edit, it looks in the top session.
async fn prompt_before(
    tx: &mut TenantTx,
    top: SessionId,
    address: &str,
    edit: &Edit,
) -> Result<Option<Quote>> {
    let mut messages = Messages::of(tx, top).await?;
    let own = messages.position(edit.number).filter(|_| edit.session == top);
    let (mut early, mut late) =
        own.map_or((0, messages.order.len()), |position| (position, position));
    while early < late {
        let middle = early.midpoint(late);
        match messages.at(tx, middle).await? {
            Some((entry, _)) if entry.time / 1000 > edit.time => late = middle,
            _ => early = middle + 1,
        }
    }
    let mut nearest = None;
    for position in (0..late).rev().take(MAX_MESSAGES_BACK) {
        if let Some((entry, text)) =
            messages.at(tx, position).await?.filter(|(entry, _)| entry.kind == Kind::User)
        {
            let quote =
                Quote { address: format!("{address}/{}", entry.number), text: one_line(text, 300) };
            if text.len() >= MIN_PROMPT_BYTES {
                return Ok(Some(quote));
            }
            nearest.get_or_insert(quote);
        }
    }
    Ok(nearest)
}

impl Answer for BlameAnswer {
    type Json = Blamed;

    fn into_json(self) -> Blamed {
        self.answer
    }

    fn into_text(self, writer: TextWriter) -> String {
        render::spans(&self.answer, &self.cursors, writer)
    }

    fn is_complete(&self) -> bool {
        self.answer.complete
    }
}
