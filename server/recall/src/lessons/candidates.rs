//! Suggests lessons from fixes that recur, and from corrections that people repeat.
//!
//! A candidate is worked out when someone asks, from the sessions that they can see. So nothing has
//! to be removed when one of those is erased, masked or hidden.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time};
use rookery_history::messages::{Messages, message_address};
use rookery_protocol::recall::RecallKey;
use rookery_protocol::recall::lessons::{Lesson, LessonState};
use rookery_protocol::text::one_line;

use super::corrections::are_alike;
use super::store::Draft;
use crate::fixes::description::describe;
use crate::fixes::ranking::Fix;

const MIN_SESSIONS: usize = 3;
const MAX_CITED: usize = 3;
/// Candidates come from this many of the organization's latest fixes, and of its corrections.
const MAX_FIXES: i64 = 5_000;
const MAX_CORRECTIONS: i64 = 2_000;

/// Something that has happened in several sessions of one repository.
pub struct Recurrence {
    pub id: String,
    repo: String,
    sessions: usize,
    last_at: Timestamp,
    /// The latest messages that show it, each with its session's short id.
    cites: Vec<(SessionId, String, u32)>,
    fix: Option<Fix>,
}

/// Those that are not decided, the most frequent first. A member turns one down only for themselves.
pub async fn find(
    tx: &mut TenantTx,
    caller: &Caller,
    repo_ending: Option<&str>,
) -> Result<Vec<Recurrence>> {
    let mut found = recurring_fixes(tx, caller).await?;
    found.extend(repeated_corrections(tx, caller).await?);
    found.retain(|recurrence| {
        recurrence.sessions >= MIN_SESSIONS
            && repo_ending
                .is_none_or(|end| format!("/{}", recurrence.repo).ends_with(&format!("/{end}")))
    });
    let ids: Vec<&str> = found.iter().map(|recurrence| recurrence.id.as_str()).collect();
    let query = sqlx::query_scalar!(
        r#"select candidate as "candidate!" from lessons l
           where org_id = current_org() and candidate = any($1) and (
               trust_group = $2
               or (approver_id is not null or exists (select from users where id = l.author_id and role = 'admin'))
               and not exists (
                   select from lesson_citations join sessions s on s.id = session_id
                   where lesson_id = l.id and not may_see($2, s.visibility, s.trust_group, s.teams)
               )
           )"#,
        ids as _,
        caller.viewer.group.0,
    );
    let decided = query.fetch_all(tx.conn()).await?;
    found.retain(|recurrence| !decided.contains(&recurrence.id));
    found.sort_by_key(|recurrence| std::cmp::Reverse((recurrence.sessions, recurrence.last_at)));
    Ok(found)
}

async fn recurring_fixes(tx: &mut TenantTx, caller: &Caller) -> Result<Vec<Recurrence>> {
    let query = sqlx::query_as!(
        Fix,
        r#"select f.session_id as "session_id!: SessionId", s.short_id as "short_id!", s.native_id as "native_id!",
               error as "error!: RecallKey", advice as "advice!: RecallKey", failed_call as "failed_call!",
               failure as "failure!", changes as "changes!", pass as "pass!", fixed_at as "fixed_at!",
               coalesce(s.repo, s.cwd) as repo
           from (select * from fixes where org_id = current_org() order by fixed_at desc limit $2) f,
               lateral (select * from sessions where id = f.session_id limit 1) s
           where f.is_narrowest and s.erased_at is null
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           order by fixed_at desc"#,
        caller.viewer.group.0,
        MAX_FIXES,
    );
    let mut groups = BTreeMap::<_, Vec<Fix>>::new();
    for fix in query.fetch_all(tx.conn()).await? {
        let Some(repo) = fix.repo.clone() else { continue };
        let alike = groups.entry((repo, fix.error, fix.advice)).or_default();
        if alike.iter().all(|known| known.session_id != fix.session_id) {
            alike.push(fix);
        }
    }
    let recurrence = |((repo, error, _), fixes): ((String, RecallKey, RecallKey), Vec<Fix>)| {
        let cite =
            |fix: &Fix, number: i32| (fix.session_id, fix.short_id.clone(), number.cast_unsigned());
        let latest = fixes.first()?;
        // The text is made from the latest fix, so all of its messages are cited.
        let shown = latest
            .changes
            .iter()
            .rev()
            .take(3)
            .chain([&latest.failure])
            .map(|number| cite(latest, *number));
        let others = fixes
            .iter()
            .take(MAX_CITED)
            .skip(1)
            .filter_map(|fix| Some(cite(fix, *fix.changes.first()?)));
        Some(Recurrence {
            id: id(&format!("{repo} {}", error.0)),
            repo,
            sessions: fixes.len(),
            last_at: latest.fixed_at.0,
            cites: shown.chain(others).collect(),
            fix: Some(latest.clone()),
        })
    };
    let mut found: Vec<_> = groups.into_iter().filter_map(recurrence).collect();
    // An error that was fixed in several ways is suggested with its commonest fix.
    found.sort_by_key(|recurrence| std::cmp::Reverse(recurrence.sessions));
    let mut ids = HashSet::new();
    found.retain(|recurrence| ids.insert(recurrence.id.clone()));
    Ok(found)
}

struct Correction {
    session_id: SessionId,
    short_id: String,
    repo: String,
    number: i32,
    words: Vec<RecallKey>,
    said_at: Time,
}

async fn repeated_corrections(tx: &mut TenantTx, caller: &Caller) -> Result<Vec<Recurrence>> {
    let query = sqlx::query_as!(
        Correction,
        r#"select c.session_id as "session_id!: SessionId", s.short_id as "short_id!", coalesce(s.repo, s.cwd) as "repo!",
               number as "number!", words as "words!: Vec<RecallKey>", said_at as "said_at!"
           from (select * from corrections where org_id = current_org() order by said_at desc limit $2) c,
               lateral (select * from sessions where id = c.session_id limit 1) s
           where s.erased_at is null and coalesce(s.repo, s.cwd) is not null
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           order by said_at, c.session_id"#,
        caller.viewer.group.0,
        MAX_CORRECTIONS,
    );
    // Each group is named after its oldest member, so that a newer one does not change its id.
    let mut groups: Vec<Vec<Correction>> = Vec::new();
    for correction in query.fetch_all(tx.conn()).await? {
        let is_alike = |first: &Correction| {
            first.repo == correction.repo && are_alike(&first.words, &correction.words)
        };
        match groups.iter_mut().find(|group| is_alike(&group[0])) {
            Some(group) if group.iter().any(|known| known.session_id == correction.session_id) => {}
            Some(group) => group.push(correction),
            None => groups.push(vec![correction]),
        }
    }
    let recurrence = |group: Vec<Correction>| {
        let cite = |said: &Correction| {
            (said.session_id, said.short_id.clone(), said.number.cast_unsigned())
        };
        Some(Recurrence {
            id: id(&format!("{} {:?}", group.first()?.repo, group.first()?.words)),
            repo: group.first()?.repo.clone(),
            sessions: group.len(),
            last_at: group.last()?.said_at.0,
            cites: group.iter().take(MAX_CITED).map(cite).collect(),
            fix: None,
        })
    };
    Ok(groups.into_iter().filter_map(recurrence).collect())
}

fn id(name: &str) -> String {
    format!("c{:014x}", RecallKey::of("candidate", name).0)
}

impl Recurrence {
    /// `None` if its messages no longer show it.
    pub async fn lesson(&self, tx: &mut TenantTx) -> Result<Option<Lesson>> {
        let text = match (&self.fix, self.cites.first()) {
            (Some(fix), _) => describe(tx, fix).await?.map(|description| {
                let done =
                    description.words(300, |words, bytes| format!("`{}`", one_line(words, bytes)));
                format!(
                    "After `{}`, it passed once an agent {done}.",
                    one_line(&description.error_line, 100)
                )
            }),
            (None, Some((session, _, number))) => {
                let mut messages = Messages::unordered(*session);
                messages.get(tx, *number).await?.map(|(_, text)| one_line(text, 300))
            }
            (None, None) => None,
        };
        Ok(text.map(|text| Lesson {
            id: self.id.clone(),
            text,
            state: LessonState::Candidate,
            repo: self.repo.clone(),
            cites: self
                .cites
                .iter()
                .map(|(_, session, number)| message_address(session, *number))
                .collect(),
            files: Vec::new(),
            command: None,
            author: None,
            approved_by: None,
            confirmed_at: self.last_at,
        }))
    }

    pub fn into_draft(self, text: String) -> Draft {
        let cites = self.cites.into_iter().map(|(session, _, number)| (session, number)).collect();
        Draft { repo: self.repo, text, cites, candidate: Some(self.id), ..Draft::default() }
    }
}
