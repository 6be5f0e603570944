//! `trace`: the sessions behind some commits, a pull request or a path.

use rookery_accounts::Asker;
use rookery_accounts::audit::Action;
use rookery_answer::{Answer, TextWriter};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::paging::{self, List};
use rookery_history::catalog;
use rookery_protocol::Code;
use rookery_protocol::text::one_line;
use rookery_protocol::trace::{self, Evidence, EvidenceKind, TraceMatch, TraceRequest, Traced};

use crate::clues::{Deed, Topic};
use crate::matching::{Cases, Inquiry};
use crate::witnesses::{Testimony, is_same_file, may_be_same_repo};
use crate::{Tracer, render};

const MAX_EVIDENCE: usize = 20;

pub struct Tracing {
    pub answer: Traced,
    /// The cursor after each match.
    pub cursors: Vec<String>,
}

pub async fn trace(tracer: &Tracer, asker: &Asker, request: TraceRequest) -> Result<Tracing> {
    let caller = &asker.caller;
    let limit = paging::limit(request.limit, 20)?;
    let skipped: usize = List::Trace.position(request.cursor.as_deref())?.unwrap_or(0);
    let pull_request = request
        .pull_request
        .as_deref()
        .map(|given| pull_request(given, request.repo.as_deref()))
        .transpose()?;
    let more: Vec<_> =
        pull_request.into_iter().chain(request.path.as_deref().map(Topic::file)).collect();
    let place = tracer.scheduler.admit_query(caller.org)?;
    let mut tx = tracer.db.begin(caller.org).await?;
    let testimony = Testimony::on(&mut tx, caller, &request.commits, &more).await?;
    let warnings = Vec::from_iter(
        request.omitted.as_ref().map(|omitted| format!("incomplete: {}", one_line(omitted, 200))),
    );
    let cases = place.run(move || all_cases(&testimony, &request, pull_request)).await?;

    let mut ranked: Vec<_> = cases.into_iter().collect();
    ranked.sort_by(|(_, a), (_, b)| {
        a.confidence().cmp(&b.confidence()).then(b.score.total_cmp(&a.score))
    });
    let mut page: Vec<_> = ranked.into_iter().enumerate().skip(skipped).take(limit + 1).collect();
    let cursor = |place: usize| List::Trace.cursor(&(place + 1));
    let next_cursor = paging::last_before_more(&mut page, limit).map(|last| cursor(last.0));
    let ids: Vec<SessionId> = page.iter().map(|(_, (id, _))| *id).collect();
    tracer.reads.note(caller, Action::Trace, &ids);
    let mut headings = catalog::headings(&mut tx, caller, &ids).await?;
    let described = page.into_iter().filter_map(|(place, (id, mut case))| {
        case.evidence.sort_by_key(|evidence| evidence.kind);
        case.evidence.truncate(MAX_EVIDENCE);
        Some((
            TraceMatch {
                session: headings.remove(&id)?,
                confidence: case.confidence(),
                evidence: case.evidence,
            },
            cursor(place),
        ))
    });
    let (matches, cursors) = described.unzip();
    Ok(Tracing {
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

fn pull_request(given: &str, repo: Option<&str>) -> Result<Topic> {
    let named =
        trace::pull_request(given).or_else(|| Some((repo?.to_owned(), given.parse().ok()?)));
    let unknown = || {
        Code::BadRequest
            .because(format!("`{}` names no pull request", one_line(given, 200)), "give its URL")
    };
    Ok(named.map(|(repo, number)| Topic::pull_request(&repo, number)).ok_or_else(unknown)?)
}

fn all_cases(testimony: &Testimony, request: &TraceRequest, pull_request: Option<Topic>) -> Cases {
    let mut all = Cases::new();
    let repo = request.repo.as_deref();
    for (session, case) in
        request.commits.iter().flat_map(|commit| Inquiry { testimony, repo, commit }.cases())
    {
        let known = all.entry(session).or_default();
        known.score += case.score;
        known.evidence.extend(case.evidence);
    }
    for (witness, clue) in pull_request.into_iter().flat_map(|topic| testimony.about(topic)) {
        let kind = EvidenceKind::PullRequest;
        let detail = "it opened the pull request".into();
        all.entry(witness.top).or_default().evidence.push(Evidence {
            kind,
            address: witness.address(clue),
            commit: None,
            detail,
        });
    }
    let Some(wanted) = &request.path else { return all };
    let mut edits: Vec<_> = testimony
        .about(Topic::file(wanted))
        .filter(|(witness, _)| may_be_same_repo(witness, repo))
        .collect();
    edits.sort_by_key(|(_, clue)| std::cmp::Reverse(clue.time));
    for (rank, (witness, clue)) in edits.into_iter().enumerate() {
        // A bare name, such as README.md, is the same file only in a repository known to be the same.
        let is_telling = wanted.contains('/')
            || repo.is_some() == witness.repo.is_some()
            || request.commits.is_empty();
        if let Deed::Edited { path, .. } = &clue.deed
            && is_telling
            && is_same_file(path, wanted)
            && !all.contains_key(&witness.top)
        {
            let evidence = Evidence {
                kind: EvidenceKind::File,
                address: witness.address(clue),
                commit: None,
                detail: format!("it edited {path}"),
            };
            let case = all.entry(witness.top).or_default();
            (case.score, case.evidence) = (-(rank as f64), vec![evidence]);
        }
    }
    all
}

impl Answer for Tracing {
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
