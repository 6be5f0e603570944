//! Finds a recipient by what the sender called it.

use rookery_common::error::Result;
use rookery_common::ids::{DeviceId, SessionId, UserId};
use rookery_db::{TenantTx, without_nul};
use rookery_protocol::limits::MAX_NAME_BYTES;
use rookery_protocol::{Code, Problem, text};

use crate::mailbox::Mailbox;

const MIN_PREFIX: usize = 4;
const MAX_CANDIDATES: usize = 10;

#[derive(Clone, Copy)]
pub struct Recipient {
    pub user: UserId,
    pub device: Option<DeviceId>,
    pub session: Option<SessionId>,
    /// Any of the person's sessions will do.
    pub to_person: bool,
}

struct Candidate {
    id: SessionId,
    owner_id: UserId,
    device_id: DeviceId,
    description: String,
    is_subagent: bool,
    is_live: bool,
    is_named: bool,
    is_exact: bool,
}

pub async fn resolve(tx: &mut TenantTx, sender: &Mailbox, given: &str) -> Result<Recipient> {
    let given = without_nul(text::prefix(given.trim(), MAX_NAME_BYTES));
    if let Some(person) = given.strip_prefix('@').or(given.contains('@').then_some(&given)) {
        let user = find_person(tx, sender.user, person).await?;
        return Ok(Recipient { user, device: None, session: None, to_person: true });
    }
    let mut found = candidates(tx, sender, &given).await?;
    let is_self = |candidate: &Candidate| Some(candidate.id) == sender.session;
    if !found.is_empty() && found.iter().all(is_self) {
        return Err(Code::BadRequest
            .because("that is the calling session itself", "`peers` lists the others")
            .into());
    }
    found.retain(|candidate| !is_self(candidate));
    // A whole id is never ambiguous, and a running session wins over ended ones of the same name.
    let has_exact = found.iter().any(|candidate| candidate.is_exact);
    let has_live_name = found.iter().any(|candidate| candidate.is_named && candidate.is_live);
    found.retain(|candidate| {
        if has_exact {
            candidate.is_exact
        } else {
            candidate.is_live || !(candidate.is_named && has_live_name)
        }
    });
    match &found[..] {
        [] => Err(Code::NotFound
            .because(
                format!("no session goes by `{}`", text::one_line(&given, 80)),
                "list them with `peers`",
            )
            .into()),
        [only] if only.is_subagent => Err(Code::BadRequest
            .because("that is a subagent, which takes no mail", "write to its parent")
            .into()),
        [only] => Ok(Recipient {
            user: only.owner_id,
            device: Some(only.device_id),
            session: Some(only.id),
            to_person: false,
        }),
        several => {
            Err(ambiguous(&given, several.iter().map(|candidate| &candidate.description)).into())
        }
    }
}

async fn candidates(tx: &mut TenantTx, sender: &Mailbox, given: &str) -> Result<Vec<Candidate>> {
    let lower = given.to_lowercase();
    let (device, name) =
        lower.rsplit_once(':').map_or((None, &*lower), |(device, name)| (Some(device), name));
    let prefix_end: String =
        if given.len() < MIN_PREFIX { given.into() } else { format!("{given}{}", char::MAX) };
    // Each branch can use an index, which one condition with `or` could not.
    let query = sqlx::query_as!(
        Candidate,
        r#"with found as (
               select id from sessions where name = $2
               union
               select id from sessions where $3::text is null and native_id >= $4 and native_id <= $5
               union
               select id from sessions
               where $3 is null and org_id = current_org() and short_id >= $4 and short_id <= $5
               union
               select session_id from presences
               where $3 is not null and org_id = current_org() and presence <> 'ended' and expires_at > now()
               and (select agent from sessions where id = session_id) = $2
           )
           select s.id as "id!: SessionId", s.owner_id as "owner_id!: UserId", d.id as "device_id!: DeviceId",
               s.parent_native_id is not null as "is_subagent!",
               concat_ws(' ', s.short_id, d.name || ':' || coalesce(s.name, s.agent), u.email, s.repo)
                   as "description!",
               coalesce(p.presence <> 'ended' and p.expires_at > now(), false) as "is_live!",
               $3 is not null or s.name is not distinct from $2 as "is_named!",
               $4 in (s.short_id, s.native_id) as "is_exact!"
           from found
           cross join lateral (select * from sessions where id = found.id offset 0) s
           left join lateral (select * from presences where session_id = s.id offset 0) p on true
           cross join lateral (select coalesce(p.device_id, s.device_id) offset 0) runs_on (id)
           cross join lateral (select * from devices where id = runs_on.id offset 0) d
           cross join lateral (select * from users where id = s.owner_id offset 0) u
           where lower(d.name) = coalesce($3, lower(d.name))
           and may_see($1, s.visibility, s.trust_group, s.teams) and not s.strayed and u.is_active
           order by "is_exact!" desc, "is_live!" desc, s.id desc
           limit 100"#,
        sender.viewer.group.0,
        name,
        device,
        given,
        prefix_end,
    );
    Ok(query.fetch_all(tx.conn()).await?)
}

/// Finds a person by their e-mail address, by its part before the `@`, or as `me`.
pub async fn find_person(tx: &mut TenantTx, asker: UserId, given: &str) -> Result<UserId> {
    let given = without_nul(given.trim().trim_start_matches('@')).to_lowercase();
    if given == "me" {
        return Ok(asker);
    }
    let found = sqlx::query!(
        "select id, email from users
         where org_id = current_org() and is_active and password_hash is not null
         and $1 in (email, split_part(email, '@', 1))
         order by email",
        given,
    )
    .fetch_all(tx.conn())
    .await?;
    match &found[..] {
        [] => Err(Code::NotFound
            .because(
                format!("nobody here is called `{}`", text::one_line(&given, 80)),
                "use their e-mail address",
            )
            .into()),
        [only] => Ok(only.id),
        several => Err(ambiguous(&given, several.iter().map(|user| &user.email)).into()),
    }
}

fn ambiguous<'a>(given: &str, candidates: impl ExactSizeIterator<Item = &'a String>) -> Problem {
    let more = if candidates.len() > MAX_CANDIDATES { "\n  and more" } else { "" };
    let listed: String = candidates
        .take(MAX_CANDIDATES)
        .map(|candidate| format!("\n  {}", text::one_line(candidate, 200)))
        .collect();
    Code::Ambiguous.because(
        format!("`{given}` could be any of these:{listed}{more}"),
        "use the first word of one",
    )
}
