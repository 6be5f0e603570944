//! Finds the session that a name in a request refers to.

use rookery_accounts::{Caller, trust};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::{TenantTx, without_nul};
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Agent, Code, Problem, text};

use crate::calling;
use crate::visible::{Sql, select_visible};

/// How many an error lists. The query fetches one more, to tell whether there are others.
const MAX_CANDIDATES: usize = 10;

struct Candidate {
    id: SessionId,
    short_id: String,
    native_id: String,
    agent: Agent,
    email: String,
    /// The lower this is, the better the name matches.
    rank: i32,
}

/// A name is `self`, a short id, the harness's id, or a unique prefix of either id. When two people
/// have a session with the same harness id, it names the caller's own.
pub async fn resolve(tx: &mut TenantTx, caller: &Caller, given: &str) -> Result<SessionId> {
    let name = without_nul(text::prefix(given.trim(), MAX_NAME_BYTES));
    if name == "self" {
        let hint = "name the session, or set ROOKERY_SESSION; `rookery doctor` checks the hooks";
        let unknown = || {
            Code::NotFound.because("the calling session is not known to the server", hint).into()
        };
        return calling::session(tx, caller).await?.ok_or_else(unknown);
    }
    let bare = name.strip_prefix("agent-").unwrap_or(&name);
    let mut spellings = vec![name.clone(), bare.to_owned(), name.to_lowercase()];
    spellings.dedup();
    for spelling in spellings.iter().filter(|spelling| !spelling.is_empty()) {
        let candidates = candidates(tx, caller, spelling).await?;
        let Some(best) = candidates.first() else { continue };
        let equals: Vec<_> = candidates.iter().filter(|other| other.rank == best.rank).collect();
        return if equals.len() == 1 { Ok(best.id) } else { Err(ambiguous(&name, &equals).into()) };
    }
    if let Some(session) = crate::joined::resolve(tx, caller, &name).await? {
        return Ok(session);
    }
    let detail = format!("no session is named `{}`", text::one_line(&name, 80));
    let hint = caller.lock_notice().unwrap_or("list them with `sessions`");
    Err(Code::NotFound.because(detail, hint).into())
}

async fn candidates(tx: &mut TenantTx, caller: &Caller, name: &str) -> Result<Vec<Candidate>> {
    // Prefixes are written as ranges, since row-level security keeps `like` from using an index.
    let query = sqlx::query_as!(
        Candidate,
        r#"select s.id, s.short_id, s.native_id, s.agent,
               (select email from users where id = s.owner_id) as "email!",
               case when s.short_id = $2 then 0
                    when s.native_id <> $2 then 3
                    when s.owner_id = (select user_id from trust_groups where id = $1) then 1
                    else 2 end as "rank!"
           from sessions s
           where s.org_id = current_org()
           and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
           and ((s.short_id >= $2 and s.short_id < $3) or (s.native_id >= $2 and s.native_id < $3))
           order by "rank!", s.id
           limit 11"#,
        caller.viewer.group.0,
        name,
        format!("{name}{}", char::MAX),
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

fn ambiguous(name: &str, candidates: &[&Candidate]) -> Problem {
    let describe = |Candidate { short_id, native_id, agent, email, .. }: &&Candidate| {
        format!("\n  {short_id} {native_id} {agent} {email}")
    };
    let listed: String = candidates.iter().take(MAX_CANDIDATES).map(describe).collect();
    let more = if candidates.len() > MAX_CANDIDATES { "\n  and more" } else { "" };
    Code::Ambiguous.because(
        format!("`{name}` names several sessions:{listed}{more}"),
        "use one of the short ids",
    )
}

/// Starts a query of the sessions `s` that the caller may change as their owner, ready for
/// `and ...`. A change reaches a session's subagents and flows, so none of those may be locked.
pub fn select_own(columns_and_tables: &str, caller: &Caller) -> Sql {
    let mut sql = select_visible(columns_and_tables, caller);
    sql.push("and s.owner_id = ").push_bind(caller.user).push(" ");
    if caller.viewer.has_other_groups {
        sql.push(
            "and not exists (
                 select from sessions below
                 where below.id = any(session_tree(array[s.id])) and below.visibility <> 'hidden'
                 and not may_see($1, below.visibility, below.trust_group, below.teams)
             ) ",
        );
    }
    sql
}

/// Like [`resolve`], but only for a session that the caller may change as its owner.
pub async fn resolve_own(tx: &mut TenantTx, caller: &Caller, given: &str) -> Result<SessionId> {
    let session = resolve(tx, caller, given).await?;
    let mut sql = select_own("select s.id from sessions s", caller);
    sql.push("and s.id = ").push_bind(session);
    if let Some(own) = sql.build_query_scalar().fetch_optional(tx.conn()).await? {
        return Ok(own);
    }
    let is_owner = sqlx::query_scalar!(
        r#"select owner_id = $2 as "is_owner!" from sessions where id = $1"#,
        session.0,
        caller.user.0,
    );
    if is_owner.fetch_one(tx.conn()).await? {
        return Err(trust::locked("a part of that session").into());
    }
    Err(Code::Forbidden
        .because("that session is someone else's", "ask its owner, or an admin")
        .into())
}
