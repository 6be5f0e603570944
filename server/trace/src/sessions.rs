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
use rookery_protocol::trace::{
    self, Evidence, EvidenceKind, TraceMatch, TraceRequest, Traced, TracedCommit,
};

use crate::clue::ClueKey;
use crate::clue_set::{ClueSet, is_same_file, may_be_same_repo};
use crate::matching::{CommitMatcher, MatchesBySession, SessionMatch};
use crate::{Tracer, render};

const MAX_EVIDENCE: usize = 20;

pub struct TraceAnswer {
    answer: Traced,
    /// The cursor after each match, or after each commit of a range.
    cursors: Vec<String>,
    is_range: bool,
}

pub async fn trace(
    tracer: &Tracer,
    asker: &QueryCaller,
    mut request: TraceRequest,
) -> Result<TraceAnswer> {
    let caller = &asker.caller;
    let limit = paging::limit(request.limit, 20)?;
    let cursor = request.cursor.as_deref().filter(|_| request.range.is_none());
    let skipped: usize = List::Trace.position(cursor)?.unwrap_or(0);
    if request.range.is_some() && request.limit.is_some() {
        request.commits.truncate(limit);
    }
    let pull_request = request
        .pull_request
        .as_deref()
        .map(|given| pull_request(given, request.repo.as_deref()))
        .transpose()?;
    let more: Vec<_> =
        pull_request.into_iter().chain(request.path.as_deref().map(ClueKey::file)).collect();
    let permit = tracer.scheduler.admit_query(caller.org)?;
    let mut tx = tracer.db.begin(caller.org).await?;
    let clues =
        ClueSet::on(tracer, &mut tx, caller, request.repo.as_deref(), &request.commits, &more)
            .await?;
    let warnings = Vec::from_iter(
        request.omitted.as_ref().map(|omitted| format!("incomplete: {}", one_line(omitted, 200))),
    );
    let range = request.range;
    let found = permit.run(move || {
        let repo = request.repo.as_deref();
        let matchers =
            request.commits.iter().map(|commit| CommitMatcher { clues: &clues, repo, commit });
        let by_commit: Vec<_> = matchers.map(|matcher| matcher.matches()).collect();
        (match_sessions(&clues, &request, &by_commit, pull_request), by_commit, request.commits)
    });
    let (all, by_commit, commits) = found.await?;

    let mut ranked = rank(all);
    let mut cursors = Vec::new();
    let next_cursor = match range {
        Some(range) => {
            cursors.extend(
                (1..=commits.len()).map(|count| range.cursor_after(count).unwrap_or_default()),
            );
            range.cursor_after(commits.len())
        }
        None => {
            let cursor = |count: usize| List::Trace.cursor(&(skipped + count));
            ranked.drain(..skipped.min(ranked.len()));
            let is_cut = paging::truncate_to_page(&mut ranked, limit).is_some();
            cursors.extend((1..=ranked.len()).map(cursor));
            is_cut.then(|| cursor(limit))
        }
    };
    let ids: Vec<SessionId> = ranked.iter().map(|(id, _)| *id).collect();
    tracer.reads.note(caller, Action::Trace, &ids);
    let headings = catalog::headings(&mut tx, caller, &ids).await?;
    let describe = |(id, mut found): (SessionId, SessionMatch)| {
        found.evidence.sort_by_key(|evidence| evidence.kind);
        found.evidence.truncate(MAX_EVIDENCE);
        let session = headings.get(&id)?.clone();
        Some(TraceMatch { session, confidence: found.confidence(), evidence: found.evidence })
    };
    let listed = commits.into_iter().zip(by_commit).filter(|_| range.is_some());
    let listed = listed.map(|(commit, matches)| TracedCommit {
        commit: commit.id,
        subject: commit.subject,
        matches: rank(matches).into_iter().filter_map(describe).collect(),
    });
    let answer = Traced {
        scope: asker.scope,
        matches: ranked.into_iter().filter_map(describe).collect(),
        commits: listed.collect(),
        complete: warnings.is_empty(),
        warnings,
        next_cursor,
    };
    Ok(TraceAnswer { answer, cursors, is_range: range.is_some() })
}

fn rank(matches: MatchesBySession) -> Vec<(SessionId, SessionMatch)> {
    let mut ranked: Vec<_> = matches.into_iter().collect();
    ranked.sort_by(|(_, a), (_, b)| {
        a.confidence().cmp(&b.confidence()).then(b.score.total_cmp(&a.score))
    });
    ranked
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
    by_commit: &[MatchesBySession],
    pull_request: Option<ClueKey>,
) -> MatchesBySession {
    let mut all = MatchesBySession::new();
    let repo = request.repo.as_deref();
    for (session, session_match) in by_commit.iter().flatten() {
        let known = all.entry(*session).or_default();
        known.score += session_match.score;
        known.evidence.extend_from_slice(&session_match.evidence);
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
        if let Some(path) = clue.edit().map(|edit| &edit.path)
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
        let render = if self.is_range { render::commits } else { render::matches };
        render(&self.answer, &self.cursors, writer)
    }

    fn is_complete(&self) -> bool {
        self.answer.complete
    }
}
