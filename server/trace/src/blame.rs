//! `blame`: for each line of a file, the edit that wrote it and the prompt that led to that.

use rookery_accounts::Asker;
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

use crate::matching::{Case, Inquiry};
use crate::witnesses::Testimony;
use crate::{Tracer, render};

/// A shorter prompt, such as "yes", only agrees to an earlier one.
const TELLING_PROMPT_BYTES: usize = 20;
const MAX_MESSAGES_BACK: usize = 2_000;

pub struct Blaming {
    pub answer: Blamed,
    pub cursors: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct Edit {
    session: SessionId,
    address: String,
    number: u32,
    time: i64,
}

struct Span {
    lines: (u32, u32),
    commit: usize,
    by: Option<(SessionId, Confidence)>,
    edit: Option<Edit>,
    /// Of its first line that the edit wrote.
    print: Option<LineFingerprint>,
}

pub async fn blame(tracer: &Tracer, asker: &Asker, request: BlameRequest) -> Result<Blaming> {
    let caller = &asker.caller;
    let limit = paging::limit(request.limit, 20)?;
    let skipped: usize = List::Blame.position(request.cursor.as_deref())?.unwrap_or(0);
    if request.lines.len() > MAX_BLAMED_LINES
        || request.lines.iter().any(|line| line.commit >= request.commits.len())
    {
        let hint = format!("send at most {MAX_BLAMED_LINES} lines, each with one of the commits");
        return Err(Code::BadRequest.because("the lines are malformed", hint).into());
    }
    let place = tracer.scheduler.admit_query(caller.org)?;
    let mut tx = tracer.db.begin(caller.org).await?;
    let testimony = Testimony::on(&mut tx, caller, &request.commits, &[]).await?;
    let (spans, request) = place.run(move || (spans(&testimony, &request), request)).await?;
    let mut page: Vec<_> = spans.into_iter().enumerate().skip(skipped).take(limit + 1).collect();
    let cursor = |place: usize| List::Blame.cursor(&(place + 1));
    let next_cursor = paging::last_before_more(&mut page, limit).map(|last| cursor(last.0));
    let ids: Vec<SessionId> = page.iter().filter_map(|(_, span)| Some(span.by?.0)).collect();
    tracer.reads.note(caller, Action::Trace, &ids);
    let headings = catalog::headings(&mut tx, caller, &ids).await?;

    let mut spans = Vec::new();
    let mut cursors = Vec::new();
    for (place, Span { lines, commit, by, edit, print }) in page {
        let commit = &request.commits[commit];
        let session = by.and_then(|(id, _)| headings.get(&id));
        let mut quoted = None;
        let mut prompt = None;
        if let (Some(edit), Some((top, _)), Some(session)) = (&edit, by, session) {
            quoted = quote_edit(&mut tx, edit, print).await?;
            prompt = prompt_before(&mut tx, top, &session.address, edit).await?;
        }
        cursors.push(cursor(place));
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
    Ok(Blaming { answer, cursors })
}

fn spans(testimony: &Testimony, request: &BlameRequest) -> Vec<Span> {
    let origins = request.commits.iter().map(|commit| {
        let inquiry = Inquiry { testimony, repo: request.repo.as_deref(), commit };
        (
            inquiry.cases(),
            commit.files.first().map(|file| inquiry.writers(file)).unwrap_or_default(),
        )
    });
    let origins: Vec<_> = origins.collect();
    let mut spans: Vec<Span> = Vec::new();
    for line in &request.lines {
        let (cases, writers) = &origins[line.commit];
        let writer = line
            .print
            .and_then(|print| writers.get(&(true, print)))
            .filter(|(witness, _)| cases.contains_key(&witness.top));
        let committer = || {
            cases
                .iter()
                .find(|(_, case)| case.confidence() == Confidence::Exact)
                .map(|entry| *entry.0)
        };
        let by = writer.map(|(witness, _)| witness.top).or_else(committer);
        let by = by.and_then(|top| Some((top, cases.get(&top).map(Case::confidence)?)));
        let edit = writer.and_then(|(witness, clue)| {
            Some(Edit {
                session: witness.id,
                address: witness.address(clue),
                number: clue.number?,
                time: clue.time,
            })
        });
        // A line that says nothing goes with its neighbour.
        match spans.last_mut().filter(|span| {
            span.commit == line.commit && span.lines.1.checked_add(1) == Some(line.number)
        }) {
            Some(span) if line.print.is_none() || (span.by, &span.edit) == (by, &edit) => {
                span.lines.1 = line.number
            }
            Some(span) if span.print.is_none() => {
                *span = Span {
                    lines: (span.lines.0, line.number),
                    commit: line.commit,
                    by,
                    edit,
                    print: line.print,
                }
            }
            _ => spans.push(Span {
                lines: (line.number, line.number),
                commit: line.commit,
                by,
                edit,
                print: line.print,
            }),
        }
    }
    spans
}

async fn quote_edit(
    tx: &mut TenantTx,
    edit: &Edit,
    print: Option<LineFingerprint>,
) -> Result<Option<Quote>> {
    let mut messages = Messages::of(tx, edit.session).await?;
    let Some(position) = messages.position(edit.number) else { return Ok(None) };
    let text = messages.at(tx, position).await?.map_or("", |message| message.1);
    let is_it = |(line, _): &(&str, u32)| {
        [line, line.trim_start_matches('+')]
            .into_iter()
            .any(|variant| LineFingerprint::of(variant) == print)
    };
    let (line, number) = text.lines().zip(1..).find(is_it).unwrap_or(("", 1));
    Ok(Some(Quote { address: format!("{}:{number}", edit.address), text: one_line(line, 200) }))
}

/// For a subagent's edit, what the person had asked of its top session by then.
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
            if text.len() >= TELLING_PROMPT_BYTES {
                return Ok(Some(quote));
            }
            nearest.get_or_insert(quote);
        }
    }
    Ok(nearest)
}

impl Answer for Blaming {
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
