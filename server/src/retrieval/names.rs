//! Finding a session by what someone called it.

use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Code, Problem, text};

use super::select_visible;
use crate::db::{TenantTx, storable};
use crate::error::Result;
use crate::identity::Caller;
use crate::ids::SessionId;

const MOST_CANDIDATES: usize = 10;

#[derive(sqlx::FromRow)]
struct Candidate {
    id: SessionId,
    short_id: String,
    native_id: String,
    agent: String,
    email: String,
    /// Lower is a better claim to the name.
    claim: i32,
}

/// By `self`, its short id, the harness's id, or a unique prefix of either. When two people hold the same
/// harness id, it names the caller's own.
pub async fn resolve(tx: &mut TenantTx, caller: &Caller, given: &str) -> Result<SessionId> {
    let name = storable(text::prefix(given.trim(), MAX_NAME_BYTES));
    if name == "self" {
        let hint = "name the session, or set ROOKERY_SESSION; `rookery doctor` checks the hooks";
        let unknown = || {
            Code::NotFound.because("the calling session is not known to the server", hint).into()
        };
        return super::own::session(tx, caller).await?.ok_or_else(unknown);
    }
    let bare = name.strip_prefix("agent-").unwrap_or(&name);
    let mut spellings = vec![name.clone(), bare.to_owned(), name.to_lowercase()];
    spellings.dedup();
    for spelling in spellings.iter().filter(|it| !it.is_empty()) {
        let candidates = candidates(tx, caller, spelling).await?;
        let Some(best) = candidates.first() else { continue };
        let equals: Vec<_> = candidates.iter().filter(|it| it.claim == best.claim).collect();
        return if equals.len() == 1 { Ok(best.id) } else { Err(ambiguous(&name, &equals).into()) };
    }
    let detail = format!("no session is named `{}`", text::one_line(&name, 80));
    Err(Code::NotFound.because(detail, "list them with `sessions`").into())
}

async fn candidates(tx: &mut TenantTx, caller: &Caller, name: &str) -> Result<Vec<Candidate>> {
    let mut sql = select_visible(
        "select s.id, s.short_id, s.native_id, s.agent, (select email from users where id = s.owner_id),
             case when s.short_id = $2 then 0 when s.native_id <> $2 then 3
                  when s.owner_id = $1 then 1 else 2 end as claim
         from sessions s",
        caller,
    );
    // Ranges, since row-level security keeps `like` from using an index.
    sql.push("and ((s.short_id >= ").push_bind(name);
    sql.push(" and s.short_id < ").push_bind(format!("{name}{}", char::MAX));
    sql.push(") or (s.native_id >= $2 and s.native_id < $3)) order by claim, s.id limit ");
    sql.push(MOST_CANDIDATES + 1);
    Ok(sql.build_query_as().fetch_all(tx.conn()).await?)
}

fn ambiguous(name: &str, candidates: &[&Candidate]) -> Problem {
    let describe =
        |it: &&Candidate| format!("\n  {} {} {} {}", it.short_id, it.native_id, it.agent, it.email);
    let listed: String = candidates.iter().take(MOST_CANDIDATES).map(describe).collect();
    let more = if candidates.len() > MOST_CANDIDATES { "\n  and more" } else { "" };
    Code::Ambiguous.because(
        format!("`{name}` names several sessions:{listed}{more}"),
        "use one of the short ids",
    )
}

pub async fn resolve_own(tx: &mut TenantTx, caller: &Caller, given: &str) -> Result<SessionId> {
    let session = resolve(tx, caller, given).await?;
    let is_own = sqlx::query_scalar("select owner_id = $2 from sessions where id = $1")
        .bind(session)
        .bind(caller.user);
    let foreign = || {
        Code::Forbidden
            .because("that session is someone else's", "ask its owner, or an admin")
            .into()
    };
    is_own
        .fetch_one(tx.conn())
        .await
        .map_err(Into::into)
        .and_then(|is_own: bool| is_own.then_some(session).ok_or_else(foreign))
}
