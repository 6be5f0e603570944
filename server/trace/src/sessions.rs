//! Answers `trace` with the sessions behind some commits, a pull request or a path.

use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_answer::{Answer, TextWriter};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::paging::{self, List};
use rookery_history::catalog;
use rookery_protocol::Code;
use rookery_protocol::text::one_line;
use rookery_protocol::trace::{self, Evidence, EvidenceKind, TraceMatch, TraceRequest, Traced};

use crate::clue_set::{ClueSet, is_same_file, may_be_same_repo};
use crate::clues::{ClueKey, ClueKind};
use crate::matching::{CommitMatcher, MatchesBySession};
use crate::{Tracer, render};

const MAX_EVIDENCE: usize = 20;

pub struct TraceAnswer {
    answer: Traced,
    /// The cursor after each match.
    cursors: Vec<String>,
}

pub async fn trace(
    tracer: &Tracer,
    asker: &QueryCaller,
    request: TraceRequest,
) -> Result<TraceAnswer> {
    let caller = &asker.caller;
    let limit = paging::limit(request.limit, 20)?;
    let skipped: usize = List::Trace.position(request.cursor.as_deref())?.unwrap_or(0);
    let pull_request = request
        .pull_request
        .as_deref()
        .map(|given| pull_request(given, request.repo.as_deref()))
        .transpose()?;
    let more: Vec<_> =
        pull_request.into_iter().chain(request.path.as_deref().map(ClueKey::file)).collect();
    let permit = tracer.scheduler.admit_query(caller.org)?;
    let mut tx = tracer.db.begin(caller.org).await?;
    let clues = ClueSet::on(&mut tx, caller, &request.commits, &more).await?;
    let warnings = Vec::from_iter(
        request.omitted.as_ref().map(|omitted| format!("incomplete: {}", one_line(omitted, 200))),
    );
    let matches = permit.run(move || match_sessions(&clues, &request, pull_request)).await?;

    let mut ranked: Vec<_> = matches.into_iter().collect();
    ranked.sort_by(|(_, a), (_, b)| {
        a.confidence().cmp(&b.confidence()).then(b.score.total_cmp(&a.score))
    });
    let mut page: Vec<_> = ranked.into_iter().enumerate().skip(skipped).take(limit + 1).collect();
    let cursor = |index: usize| List::Trace.cursor(&(index + 1));
    let next_cursor = paging::truncate_to_page(&mut page, limit).map(|last| cursor(last.0));
    let ids: Vec<SessionId> = page.iter().map(|(_, (id, _))| *id).collect();
    tracer.reads.note(caller, Action::Trace, &ids);
    let mut headings = catalog::headings(&mut tx, caller, &ids).await?;
    let described = page.into_iter().filter_map(|(index, (id, mut session_match))| {
        session_match.evidence.sort_by_key(|evidence| evidence.kind);
        session_match.evidence.truncate(MAX_EVIDENCE);
        Some((
            TraceMatch {
                session: headings.remove(&id)?,
                confidence: session_match.confidence(),
                evidence: session_match.evidence,
            },
            cursor(index),
        ))
    });
    let (matches, cursors) = described.unzip();
    Ok(TraceAnswer {
        answer: Traced {
            scope: asker.scope,
            matches,
            complete: warnings.is_empty(),
            warnings,
            next_cursor,
        },
        cursors,
    })
}

fn pull_request(given: &str, repo: Option<&str>) -> Result<ClueKey> {
    let named =
        trace::pull_request(given).or_else(|| Some((repo?.to_owned(), given.parse().ok()?)));
    let unknown = || {
        Code::BadRequest
            .because(format!("`{}` names no pull request", one_line(given, 200)), "give its URL")
    };
    Ok(named.map(|(repo, number)| ClueKey::pull_request(&repo, number)).ok_or_else(unknown)?)
}

fn match_sessions(
    clues: &ClueSet,
    request: &TraceRequest,
    pull_request: Option<ClueKey>,
) -> MatchesBySession {
    let mut all = MatchesBySession::new();
    let repo = request.repo.as_deref();
    for (session, session_match) in
        request.commits.iter().flat_map(|commit| CommitMatcher { clues, repo, commit }.matches())
    {
        let known = all.entry(session).or_default();
        known.score += session_match.score;
        known.evidence.extend(session_match.evidence);
    }
    for (session, clue) in pull_request.into_iter().flat_map(|topic| clues.about(topic)) {
        let kind = EvidenceKind::PullRequest;
        let detail = "it opened the pull request".into();
        all.entry(session.top).or_default().evidence.push(Evidence {
            kind,
            address: session.address(clue),
            commit: None,
            detail,
        });
    }
    let Some(wanted) = &request.path else { return all };
    let mut edits: Vec<_> = clues
        .about(ClueKey::file(wanted))
        .filter(|(session, _)| may_be_same_repo(session, repo))
        .collect();
    edits.sort_by_key(|(_, clue)| std::cmp::Reverse(clue.time));
    for (rank, (session, clue)) in edits.into_iter().enumerate() {
        // A bare name, such as README.md, is the same file only in a repository known to be the same.
        let is_distinctive = wanted.contains('/')
            || repo.is_some() == session.repo.is_some()
            || request.commits.is_empty();
        if let ClueKind::Edited { path, .. } = &clue.kind
            && is_distinctive
            && is_same_file(path, wanted)
            && !all.contains_key(&session.top)
        {
            let evidence = Evidence {
                kind: EvidenceKind::File,
                address: session.address(clue),
                commit: None,
                detail: format!("it edited {path}"),
            };
            let session_match = all.entry(session.top).or_default();
            session_match.score = -(rank as f64);
            session_match.evidence = vec![evidence];
        }
    }
    all
}

impl Answer for TraceAnswer {
    type Json = Traced;

    fn into_json(self) -> Traced {
        self.answer
    }

    fn into_text(self, writer: TextWriter) -> String {
        render::matches(&self.answer, &self.cursors, writer)
    }

    fn is_complete(&self) -> bool {
        self.answer.complete
    }
}
