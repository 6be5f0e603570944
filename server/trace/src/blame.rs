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
    BlameRequest, BlameSpan, Blamed, LineFingerprint, MAX_BLAMED_LINES, Quote,
};
use rookery_protocol::{Code, Kind};

use crate::clue_set::ClueSet;
use crate::line_origins::{Edit, Span, spans};
use crate::{Tracer, render};

/// A shorter prompt, such as "yes", only agrees to an earlier one.
const MIN_PROMPT_BYTES: usize = 20;
const MAX_MESSAGES_BACK: usize = 2_000;

pub struct BlameAnswer {
    answer: Blamed,
    cursors: Vec<String>,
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
    let clues =
        ClueSet::on(tracer, &mut tx, caller, request.repo.as_deref(), &request.commits, &[])
            .await?;
    let (spans, request) = permit.run(move || (spans(&clues, &request), request)).await?;
    let mut page: Vec<_> = spans.into_iter().enumerate().skip(skipped).take(limit + 1).collect();
    let cursor = |index: usize| List::Blame.cursor(&(index + 1));
    let next_cursor = paging::truncate_to_page(&mut page, limit).map(|last| cursor(last.0));
    let ids: Vec<SessionId> =
        page.iter().filter_map(|(_, span)| span.by.map(|by| by.0).or(span.committer)).collect();
    tracer.reads.note(caller, Action::Trace, &ids);
    let headings = catalog::headings(&mut tx, caller, &ids).await?;

    let mut spans = Vec::new();
    let mut cursors = Vec::new();
    for (index, Span { lines, commit, by, committer, edit, fingerprint }) in page {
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
            committed_by: committer.and_then(|id| Some(headings.get(&id)?.address.clone())),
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
    // A command such as `sed` does not hold the line that it makes.
    let first = (text.lines().next().unwrap_or_default(), 1);
    let (line, number) = text.lines().zip(1..).find(is_the_line).unwrap_or(first);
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
        if let Some((entry, text)) = messages
            .at(tx, position)
            .await?
            .filter(|(entry, _)| entry.kind == Kind::User && entry.tool.is_none())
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
