//! Finds the stored fixes for an error, and puts the most promising first.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, Time};
use rookery_protocol::recall::{ErrorKind, RecallKey, Signature};

/// Only this many of the latest fixes for an error are weighed, and as many notes about it.
pub const MAX_WEIGHED: i64 = 100;
/// How many of them may be passed over because the caller may not see them.
const MAX_SCANNED: i64 = 2_000;
/// Advice is retired once it has failed this often, and more than twice as often as it has helped.
const RETIRING_FAILURES: i64 = 3;
/// A note that was followed by a pass or a failure counts as this many episodes.
const FEEDBACK_WEIGHT: i64 = 2;

pub struct Question<'a> {
    pub caller: &'a Caller,
    /// Its own fixes and its subagents' are left out, since it has seen them.
    pub own_session: Option<SessionId>,
    /// The names of the repository. With none, any repository will do.
    pub repos: &'a [String],
    pub until: Timestamp,
}

#[derive(Clone)]
pub struct Fix {
    pub session_id: SessionId,
    pub short_id: String,
    pub native_id: String,
    pub error: RecallKey,
    pub advice: RecallKey,
    pub failed_call: i32,
    pub failure: i32,
    pub changes: Vec<i32>,
    pub pass: i32,
    pub fixed_at: Time,
    pub repo: Option<String>,
}

/// The best fix of each kind for one error, best first.
pub struct Ranked {
    pub fixes: Vec<Fix>,
    pub times_fixed: u32,
    pub last_fixed_at: Timestamp,
}

/// The fixes for the first of the errors that has any.
pub async fn find(
    tx: &mut TenantTx,
    question: &Question<'_>,
    errors: &[&Signature],
) -> Result<Option<Ranked>> {
    if errors.is_empty() {
        return Ok(None);
    }
    let keys: Vec<_> = errors.iter().map(|error| RecallKey::error(&error.text)).collect();
    let stored = load(tx, question, &keys).await?;
    let is_here = |fix: &Fix| fix.repo.as_ref().is_some_and(|repo| question.repos.contains(repo));
    for (error, key) in errors.iter().zip(keys) {
        let is_local = error.kind == ErrorKind::InCode && !question.repos.is_empty();
        let mut fixes: Vec<&Fix> =
            stored.iter().filter(|fix| fix.error == key && (!is_local || is_here(fix))).collect();
        // A copy of a session under another owner has the same times.
        let mut times = HashSet::new();
        fixes.retain(|fix| times.insert((fix.fixed_at.0, fix.pass)));
        let Some(last_fixed_at) = fixes.iter().map(|fix| fix.fixed_at.0).max() else { continue };
        let feedback = feedback(tx, question, key).await?;
        let best = rank(&fixes, &feedback, is_here);
        if !best.is_empty() {
            return Ok(Some(Ranked {
                fixes: best,
                times_fixed: fixes.len() as u32,
                last_fixed_at,
            }));
        }
    }
    Ok(None)
}

/// For each advice, how many notes with it were followed by a pass, and how many by a failure.
type Feedback = BTreeMap<RecallKey, (i64, i64)>;

fn rank(fixes: &[&Fix], feedback: &Feedback, is_here: impl Fn(&Fix) -> bool) -> Vec<Fix> {
    let mut by_advice = BTreeMap::<RecallKey, Vec<&Fix>>::new();
    fixes.iter().for_each(|fix| by_advice.entry(fix.advice).or_default().push(fix));
    let mut ranked = Vec::new();
    for (advice, alike) in by_advice {
        let (passes, failures) = feedback.get(&advice).copied().unwrap_or_default();
        if failures >= RETIRING_FAILURES && failures > 2 * passes {
            continue;
        }
        let sessions = alike.iter().map(|fix| fix.session_id).collect::<HashSet<_>>().len() as i64;
        let merit =
            |fix: &&Fix| (is_here(fix), std::cmp::Reverse(fix.changes.len()), fix.fixed_at.0);
        let score = sessions + FEEDBACK_WEIGHT * (passes - failures);
        ranked.extend(alike.into_iter().max_by_key(merit).map(|fix| ((score, merit(&fix)), fix)));
    }
    ranked.sort_by_key(|(merit, _)| std::cmp::Reverse(*merit));
    ranked.into_iter().map(|(_, fix)| fix.clone()).collect()
}

async fn load(
    tx: &mut TenantTx,
    question: &Question<'_>,
    errors: &[RecallKey],
) -> Result<Vec<Fix>> {
    let query = sqlx::query_as!(
        Fix,
        r#"select session_id as "session_id!: SessionId", short_id as "short_id!", native_id as "native_id!",
               error as "error!: RecallKey", advice as "advice!: RecallKey", failed_call as "failed_call!",
               failure as "failure!", changes as "changes!", pass as "pass!", fixed_at as "fixed_at!", repo
           from unnest($2::bigint[]) wanted, lateral (
               select f.*, s.short_id, s.native_id, coalesce(s.repo, s.cwd) as repo
               from (
                   select * from fixes where org_id = current_org() and error = wanted and fixed_at < $3
                   order by fixed_at desc limit $5
               ) f,
               lateral (select * from sessions where id = f.session_id limit 1) s
               where s.erased_at is null
               and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
               and ($4::bigint is null or $4 <> s.id and $4 is distinct from s.parent_id)
               order by f.fixed_at desc limit $6
           ) latest"#,
        question.caller.viewer.group.0,
        errors as _,
        Time(question.until),
        question.own_session as _,
        MAX_SCANNED,
        MAX_WEIGHED,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

async fn feedback(
    tx: &mut TenantTx,
    question: &Question<'_>,
    error: RecallKey,
) -> Result<Feedback> {
    let query = sqlx::query!(
        r#"select advice as "advice!: RecallKey", count(*) filter (where has_helped) as "passes!",
               count(*) filter (where not has_helped) as "failures!"
           from (
               select n.advice, n.has_helped
               from (
                   select * from notes
                   where org_id = current_org() and subject = $2 and has_helped is not null and given_at < $3
                   order by given_at desc limit $4
               ) n,
               lateral (select * from sessions where id = n.session_id limit 1) s
               where s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams)
               order by n.given_at desc limit $5
           ) latest
           group by 1"#,
        question.caller.viewer.group.0,
        error.0,
        Time(question.until),
        MAX_SCANNED,
        MAX_WEIGHED,
    );
    let rows = query.fetch_all(tx.conn()).await?;
    Ok(rows.into_iter().map(|row| (row.advice, (row.passes, row.failures))).collect())
}
