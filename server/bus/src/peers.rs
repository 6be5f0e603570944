//! Lists the sessions that can be written to, and lets a session choose its name.

use rookery_accounts::BusCaller;
use rookery_answer::{Format, Rendered};
use rookery_common::error::Result;
use rookery_common::paging::{self, List};
use rookery_db::without_nul;
use rookery_masks::Masks;
use rookery_protocol::bus::{Peer, Peers};
use rookery_protocol::presence::Presence;
use rookery_protocol::query::{Filters, SessionsRequest};
use rookery_protocol::{Agent, Code, text};
use rookery_sessions::filters::like;
use rookery_sessions::visible::select_visible;
use rookery_sessions::{chosen_name, known_values};

use crate::Bus;
use crate::envelope::inline;
use crate::locks::begin_without_mail;
use crate::mailbox::Mailbox;
use crate::render::MailWriter;

const MAX_SESSION_NAME_BYTES: usize = 40;

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    short_id: String,
    native_id: String,
    name: Option<String>,
    email: String,
    device: String,
    agent: Agent,
    repo: Option<String>,
    branch: Option<String>,
    intent: Option<String>,
    presence: Presence,
    is_cloud: bool,
}

/// The live sessions that the caller may see, newest first.
pub async fn peers(
    bus: &Bus,
    from: &BusCaller,
    request: &SessionsRequest,
    format: Format,
) -> Result<Rendered<Peers>> {
    let mut page = MailWriter::new(format, request.max_bytes)?;
    let limit = paging::limit(request.limit, 50)?;
    let mut tx = bus.db.begin(from.caller.org).await?;
    let live = Filters { live: true, ..request.filters.clone() };
    let selection = bus.bitmaps.select(&mut tx, &from.caller, &live).await?;
    let own = Mailbox::if_known(&mut tx, from).await?.and_then(|mailbox| mailbox.session);
    let mut sql = select_visible(
        "select s.id, s.short_id, s.native_id, s.name, u.email, d.name as device, s.agent,
             coalesce(s.repo, s.cwd) as repo, s.branches[cardinality(s.branches)] as branch,
             coalesce(s.intent, s.title) as intent, p.presence, p.is_cloud
         from presences p
         join sessions s on s.id = p.session_id
         join users u on u.id = s.owner_id
         join devices d on d.id = p.device_id",
        &from.caller,
    );
    sql.push("and p.org_id = current_org() and p.presence <> 'ended' and p.expires_at > now()");
    sql.push(" and not s.strayed and u.is_active and s.parent_native_id is null and s.id is distinct from ");
    sql.push_bind(own.filter(|_| !request.filters.include_self));
    selection.push_condition(&mut sql);
    if let Some(matching) = &request.matching {
        sql.push(" and concat_ws(' ', s.name, s.title, s.intent, s.repo, s.cwd) ilike ");
        sql.push_bind(format!("%{}%", like(&without_nul(matching.trim()))));
    }
    sql.push(" and s.id <= ")
        .push_bind(List::Peers.position(request.cursor.as_deref())?.unwrap_or(i64::MAX));
    sql.push(" order by s.id desc limit ").push_bind(limit as i64 + 1);
    let found: Vec<Row> = sql.build_query_as().fetch_all(tx.conn()).await?;
    known_values::check(&bus.bitmaps, &mut tx, &from.caller, &request.filters, !found.is_empty())
        .await?;

    let mut peers = Vec::new();
    let mut next_cursor = None;
    for row in found {
        let id = row.id;
        let peer = Peer {
            address: row.short_id,
            session_id: row.native_id,
            name: row.name,
            user: row.email,
            device: row.device,
            agent: row.agent,
            repo: row.repo,
            branch: row.branch,
            intent: row.intent,
            presence: row.presence,
            cloud: row.is_cloud,
        };
        if peers.len() == limit || !page.push(&line(&peer)) {
            next_cursor = Some(List::Peers.cursor(&id));
            break;
        }
        peers.push(peer);
    }
    let text = page.finish("No other session is live.", next_cursor.as_deref());
    Ok(Rendered::new(Peers { peers, next_cursor }, text))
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
    let intent = intent
        .as_deref()
        .map(|intent| format!("  {}\n", text::one_line(intent, 160)))
        .unwrap_or_default();
    format!(
        "{address} {presence} {}\n{intent}",
        inline(&words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    )
}

/// Gives the calling session a name that other agents can write to, and returns the name as stored.
pub async fn name(bus: &Bus, from: &BusCaller, wanted: &str) -> Result<String> {
    let (mut tx, policy) = begin_without_mail(&bus.db, from.caller.org, from.caller.user).await?;
    let mut name = wanted.trim().to_owned();
    Masks::of(&mut tx, &policy).await?.apply_to_text(&mut name);
    let name = name.to_lowercase();
    let is_plain = name.chars().all(|char| char.is_alphanumeric() || "-_.".contains(char));
    if !is_plain
        || !name.starts_with(char::is_alphanumeric)
        || name.len() > MAX_SESSION_NAME_BYTES
        || name.parse::<Agent>().is_ok()
    {
        let hint = format!(
            "use up to {MAX_SESSION_NAME_BYTES} letters, digits, `-`, `_` and `.`, and not a harness's name"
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
    chosen_name::assign(&mut tx, session, mailbox.device, &name).await?;
    tx.commit().await?;
    Ok(name)
}
