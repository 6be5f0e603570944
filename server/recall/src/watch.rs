//! The long poll by which a daemon learns which errors, files and commands are worth a question.
//!
//! A list may name too much, which only costs a hook one request. So nothing announces that an entry
//! has gone.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use futures_util::future::select_all;
use rookery_accounts::{Caller, Device, policy};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::bus::delivery::MAX_POLL_MS;
use rookery_protocol::identity::Scope;
use rookery_protocol::recall::{RecallKey, WatchList, WatchRequest, WatchedSession};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until};
use uuid::Uuid;

use crate::overlaps::collision;
use crate::overlaps::live::{self, MAX_EDITS};
use crate::{Recall, fixes, lessons, settings};

/// The hooks of any further sessions ask the server each time.
const MAX_SESSIONS: i64 = 64;
/// Changes that leave the list as it is are looked at no more often than this.
const MIN_INTERVAL: Duration = Duration::from_millis(100);
/// A backfill finds fixes all the time, and each concerns every live session of the organization.
const MIN_FIXES_INTERVAL: Duration = Duration::from_millis(500);
/// The part of a list's version that stands for its errors, whose changes can wait that long.
const ERROR_BITS: i64 = (1 << 24) - 1;
/// The names under which an organization's new fixes and lessons are announced.
pub(crate) const FIXES: &str = "fixes";
pub(crate) const LESSONS: &str = "lessons";

/// Answers once the list differs from the one that the device has, or when the request's time is up.
pub async fn poll(
    recall: &Recall,
    caller: &Caller,
    device: Device,
    request: &WatchRequest,
) -> Result<WatchList> {
    caller.require(Scope::Read)?;
    let started = Instant::now();
    let mut deadline = started + Duration::from_millis(request.wait_ms.min(MAX_POLL_MS).into());
    let mut policy = recall.bus.hub.subscribe(device.org.0);
    let mut subscriptions = HashMap::new();
    let mut new_fixes = None;
    loop {
        let mut tx = recall.db.begin(device.org).await?;
        let (sessions, mut topics) = own_sessions(&mut tx, device).await?;
        let fixes_topic = topics.pop().unwrap_or_default();
        let new_fixes = new_fixes.get_or_insert_with(|| recall.bus.hub.subscribe(fixes_topic));
        // Subscribing comes before reading, so that no change falls between the two.
        if topics.iter().any(|topic| !subscriptions.contains_key(topic)) {
            subscriptions
                .extend(topics.into_iter().map(|topic| (topic, recall.bus.hub.subscribe(topic))));
            continue;
        }
        let has_sessions = !sessions.is_empty();
        let list = load(&mut tx, device, sessions, request).await?;
        drop(tx);
        let changed_bits = request.version.map_or(-1, |known| known.0 ^ list.version.0);
        if changed_bits & !ERROR_BITS != 0 || !list.errors.complete {
            return Ok(list);
        }
        if changed_bits != 0 {
            deadline = deadline.min(started + MIN_FIXES_INTERVAL);
        }
        let earliest = sleep(MIN_INTERVAL);
        let changes =
            select_all(subscriptions.values_mut().map(|changes| Box::pin(changes.changed())));
        let fixes = async {
            sleep(MIN_FIXES_INTERVAL).await;
            new_fixes.changed().await
        };
        tokio::select! {
            _ = changes => {}
            _ = fixes, if has_sessions => {}
            _ = policy.changed() => {}
            () = sleep_until(deadline) => return Ok(list),
            () = recall.bus.stopping.cancelled() => return Ok(list),
        }
        earliest.await;
    }
}

struct OwnSession {
    id: SessionId,
    watched: WatchedSession,
    repos: Vec<String>,
    told: Vec<RecallKey>,
}

/// The device's live sessions, and the topics under which changes for them are announced. The last
/// topic is that of fixes.
async fn own_sessions(tx: &mut TenantTx, device: Device) -> Result<(Vec<OwnSession>, Vec<Uuid>)> {
    let rows = sqlx::query!(
        r#"select s.id, s.agent, s.native_id, array_remove(array[s.repo, s.recorded_repo, s.cwd], null) as "repos!",
               array(select subject from notes where session_id = s.id and subagent = '') as "told!: Vec<RecallKey>"
           from presences r join sessions s on s.id = r.session_id
           where r.org_id = current_org() and r.device_id = $1 and r.presence <> 'ended' and r.expires_at > now()
           and may_see($2, s.visibility, s.trust_group, s.teams)
           order by s.id desc limit $3"#,
        device.id.0,
        device.viewer.group.0,
        MAX_SESSIONS,
    );
    let sessions: Vec<OwnSession> = rows
        .map(|row| OwnSession {
            id: row.id,
            watched: WatchedSession {
                agent: row.agent,
                session_id: row.native_id,
                changed: Vec::new(),
                named: Vec::new(),
            },
            repos: row.repos,
            told: row.told,
        })
        .fetch_all(tx.conn())
        .await?;
    let repos = sessions.iter().flat_map(|session| session.repos.clone());
    let others = [device.id.to_string(), device.owner.to_string(), LESSONS.into(), FIXES.into()];
    let names: Vec<String> = BTreeSet::from_iter(repos).into_iter().chain(others).collect();
    let topics = sqlx::query_scalar!(
        r#"select watch_topic(current_org(), name) as "topic!"
           from unnest($1::text[]) with ordinality given (name, position) order by position"#,
        &names
    );
    Ok((sessions, topics.fetch_all(tx.conn()).await?))
}

async fn load(
    tx: &mut TenantTx,
    device: Device,
    mut own: Vec<OwnSession>,
    request: &WatchRequest,
) -> Result<WatchList> {
    let policy = policy::read(tx).await?.policy;
    let settings = settings::load(tx, device.owner, &policy).await?;
    let repos: Vec<String> = own.iter().flat_map(|session| session.repos.clone()).collect();
    let mut edits = Vec::new();
    let mut named = Vec::new();
    if !repos.is_empty() {
        edits = live::edits(tx, device.viewer.group, Some(&repos)).await?;
        named = lessons::store::named_in(tx, device.viewer.group, &repos).await?;
    }
    if edits.len() == MAX_EDITS {
        own.clear();
    }
    let fill = |OwnSession { id, watched, repos, told }| {
        let others = edits.iter().filter(|edit| {
            edit.top != id
                && repos.first() == Some(&edit.repo)
                && !told.contains(&collision::subject(edit.file, edit.top))
        });
        let untold = named.iter().filter(|lesson| {
            repos.contains(&lesson.repo)
                && !told.contains(&lessons::subject(&lesson.short_id, true))
        });
        WatchedSession {
            changed: Vec::from_iter(BTreeSet::from_iter(others.map(|edit| edit.file))),
            named: Vec::from_iter(BTreeSet::from_iter(
                untold.flat_map(|lesson| lesson.named.clone()),
            )),
            ..watched
        }
    };
    let sessions: Vec<_> = own.into_iter().map(fill).collect();
    let has_lessons = lessons::store::is_any_in_force(tx, device.viewer.group).await?;
    let errors = fixes::listing::errors_after(tx, device, request.errors_cursor).await?;
    let hash = |content: Value| RecallKey::of("watch", &content.to_string()).0;
    let urgent = hash(json!([settings, sessions, has_lessons]));
    let version = RecallKey(urgent & !ERROR_BITS | hash(json!(errors.keys)) & ERROR_BITS);
    Ok(WatchList { version, settings, sessions, has_lessons, errors })
}

/// Wakes the polls that watch these repositories, devices or people, once the transaction commits.
pub(crate) async fn announce(tx: &mut TenantTx, names: &[String]) -> Result<()> {
    let query = sqlx::query!(
        "select pg_notify($1, watch_topic(current_org(), name)::text) from unnest($2::text[]) name",
        rookery_bus::CHANNEL,
        names,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}

/// Does nothing unless the session, or the one whose subagent it is, is live.
pub(crate) async fn announce_edits(tx: &mut TenantTx, session: SessionId) -> Result<()> {
    let query = sqlx::query!(
        "select pg_notify($1, watch_topic(current_org(), coalesce(t.repo, t.cwd))::text)
         from sessions s
         left join sessions p on p.id = s.parent_id
         join sessions t on t.id = coalesce(p.parent_id, p.id, s.id)
         join presences r on r.session_id = t.id
         where s.id = $2 and r.presence <> 'ended' and r.expires_at > now()",
        rookery_bus::CHANNEL,
        session.0,
    );
    Ok(query.execute(tx.conn()).await.map(drop)?)
}
