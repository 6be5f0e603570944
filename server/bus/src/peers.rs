//! Who is there to be written to, and what they are called.

use rookery_accounts::Correspondent;
use rookery_common::error::Result;
use rookery_common::paging::{self, List};
use rookery_db::storable;
use rookery_masks::Masks;
use rookery_protocol::bus::{Peer, Peers};
use rookery_protocol::presence::Presence;
use rookery_protocol::query::SessionsRequest;
use rookery_protocol::{Agent, Code, text};
use rookery_sessions::filters::{like, narrow};
use rookery_sessions::visible::select_visible;

use crate::envelope::inline;
use crate::mailbox::Mailbox;
use crate::render::Page;
use crate::{Bus, Form, Said};

const MAX_NAME: usize = 40;

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    short_id: String,
    native_id: String,
    name: Option<String>,
    email: String,
    device: String,
    #[sqlx(try_from = "String")]
    agent: Agent,
    repo: Option<String>,
    branch: Option<String>,
    intent: Option<String>,
    #[sqlx(try_from = "String")]
    presence: Presence,
    is_cloud: bool,
}

/// The live sessions that the caller may see, newest first.
pub async fn peers(
    bus: &Bus,
    from: &Correspondent,
    request: &SessionsRequest,
    form: Form,
) -> Result<Said<Peers>> {
    let mut page = Page::new(form, request.max_bytes)?;
    let limit = paging::limit(request.limit, 50)?;
    let mut tx = bus.db.begin(from.caller.org).await?;
    let own = Mailbox::if_known(&mut tx, from).await?.and_then(|it| it.session);
    let mut sql = select_visible(
        "select s.id, s.short_id, s.native_id, s.name, u.email, d.name as device, s.agent, coalesce(s.repo, s.cwd) as repo,
             s.branches[cardinality(s.branches)] as branch, coalesce(s.intent, s.title) as intent, p.presence, p.is_cloud
         from presences p join sessions s on s.id = p.session_id join users u on u.id = s.owner_id
         join devices d on d.id = p.device_id",
        &from.caller,
    );
    sql.push("and p.org_id = current_org() and p.presence <> 'ended' and p.expires_at > now() and not s.strayed");
    sql.push(" and u.is_active and s.parent_native_id is null and s.id is distinct from ");
    sql.push_bind(own.filter(|_| !request.filters.include_self));
    narrow(&mut sql, &mut tx, &from.caller, &request.filters).await?;
    if let Some(matching) = &request.matching {
        sql.push(" and concat_ws(' ', s.name, s.title, s.intent, s.repo, s.cwd) ilike ");
        sql.push_bind(format!("%{}%", like(&storable(matching.trim()))));
    }
    sql.push(" and s.id <= ")
        .push_bind(List::Peers.position(request.cursor.as_deref())?.unwrap_or(i64::MAX));
    sql.push(" order by s.id desc limit ").push_bind(limit as i64 + 1);
    let found: Vec<Row> = sql.build_query_as().fetch_all(tx.conn()).await?;

    let mut peers = Vec::new();
    let mut next_cursor = None;
    for row in found {
        let Row {
            id,
            short_id: address,
            native_id: session_id,
            name,
            email: user,
            device,
            agent,
            repo,
            branch,
            intent,
            presence,
            is_cloud: cloud,
        } = row;
        let peer = Peer {
            address,
            session_id,
            name,
            user,
            device,
            agent,
            repo,
            branch,
            intent,
            presence,
            cloud,
        };
        if peers.len() == limit || !page.push(&line(&peer)) {
            next_cursor = Some(List::Peers.cursor(&id));
            break;
        }
        peers.push(peer);
    }
    let text = page.finish("No other session is live.", next_cursor.as_deref());
    Ok(Said::new(Peers { peers, next_cursor }, text))
}

fn line(
    Peer { address, name, user, device, agent, repo, branch, intent, presence, cloud, .. }: &Peer,
) -> String {
    let label = format!("{device}:{}", name.as_deref().unwrap_or(agent.as_str()));
    let words = [
        Some(&*label),
        name.as_ref().map(|_| agent.as_str()),
        cloud.then_some("cloud"),
        Some(user),
        repo.as_deref(),
        branch.as_deref(),
    ];
    let intent =
        intent.as_deref().map(|it| format!("  {}\n", text::one_line(it, 160))).unwrap_or_default();
    format!(
        "{address} {presence} {}\n{intent}",
        inline(&words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    )
}

/// A name is one session's on its device. One that has ended gives it up to the next.
pub async fn name(bus: &Bus, from: &Correspondent, wanted: &str) -> Result<String> {
    let (mut tx, policy) = crate::begin(&bus.db, from.caller.org, from.caller.user).await?;
    let mut name = wanted.trim().to_owned();
    Masks::of(&mut tx, &policy).await?.apply_to_text(&mut name);
    let name = name.to_lowercase();
    let is_plain = name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    if !is_plain
        || !name.starts_with(char::is_alphanumeric)
        || name.len() > MAX_NAME
        || name.parse::<Agent>().is_ok()
    {
        let hint = format!(
            "use up to {MAX_NAME} letters, digits, `-`, `_` and `.`, and not a harness's name"
        );
        return Err(Code::BadRequest.because("that cannot be a name", hint).into());
    }
    let mailbox = Mailbox::of(&mut tx, from).await?;
    let Some(session) = mailbox.session.filter(|_| !mailbox.is_subagent) else {
        let hint = "run this in an agent's own shell, or pass `--session`";
        return Err(Code::UnknownCaller
            .because("there is no calling session to name", hint)
            .into());
    };
    let release = sqlx::query_scalar(
        "update sessions s set name = null where name = $1 and id <> $2
         and coalesce((select device_id from presences where session_id = s.id), device_id) = $3
         returning exists (select from presences where session_id = s.id and presence <> 'ended' and expires_at > now())",
    );
    let holders: Vec<bool> =
        release.bind(&name).bind(session).bind(mailbox.device).fetch_all(tx.conn()).await?;
    if holders.contains(&true) {
        return Err(Code::Conflict
            .because(
                format!("a live session on this device is called `{name}`"),
                "choose another name",
            )
            .into());
    }
    sqlx::query("update sessions set name = $1 where id = $2")
        .bind(&name)
        .bind(session)
        .execute(tx.conn())
        .await?;
    tx.commit().await.map(|()| name)
}
