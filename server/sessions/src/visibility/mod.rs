//! Works out who may see a session: the strictest of policy, its owner's choice and its parent's.
//! A session is also held to the rules on its subagents, since they report what they saw to it.
//! A flow has the audience of each session that worked on it.

pub mod owner_choice;
pub mod rules;
pub mod sharing;

use std::collections::HashMap;

use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Policy;
use rookery_protocol::rules::Rules;

use self::rules::Footprint;

/// A forged transcript can make two sessions each other's parent.
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub visibility: Visibility,
    /// Empty unless the visibility is `teams`.
    pub teams: Vec<String>,
}

impl Standing {
    pub(super) fn of(visibility: Visibility, teams: &[String]) -> Self {
        let mut teams = if visibility == Visibility::Teams { teams.to_vec() } else { Vec::new() };
        teams.sort();
        teams.dedup();
        Self { visibility, teams }
    }

    pub(super) fn everyone() -> Self {
        Self::of(Visibility::Organization, &[])
    }

    /// Those whom both admit.
    pub(super) fn and(self, other: Self) -> Self {
        if self.visibility != other.visibility {
            return std::cmp::max_by_key(self, other, |standing| standing.visibility);
        }
        Self {
            teams: self.teams.into_iter().filter(|team| other.teams.contains(team)).collect(),
            ..self
        }
    }

    /// The same, except that its owner keeps what would be hidden.
    fn unhidden(self) -> Self {
        Self { visibility: self.visibility.min(Visibility::Owner), ..self }
    }
}

pub struct Judged {
    pub session: SessionId,
    pub before: Standing,
    pub after: Standing,
    /// A parent that was not judged, and that this session's rules may narrow.
    narrows: Option<SessionId>,
}

impl Judged {
    pub fn is_changed(&self) -> bool {
        self.before != self.after
    }

    pub fn is_newly_hidden(&self) -> bool {
        self.is_changed() && self.after.visibility == Visibility::Hidden
    }

    /// Whether someone who could not see it now can.
    pub fn is_widened(&self) -> bool {
        self.before.clone().and(self.after.clone()) != self.after
    }
}

#[derive(sqlx::FromRow)]
struct Row {
    id: SessionId,
    parent: Option<SessionId>,
    #[sqlx(try_from = "String")]
    visibility: Visibility,
    teams: Vec<String>,
    chosen_visibility: Option<String>,
    chosen_teams: Vec<String>,
    kept_private: bool,
    strayed: bool,
    parent_visibility: Option<String>,
    parent_teams: Option<Vec<String>>,
    #[sqlx(flatten)]
    footprint: Footprint,
    /// Of a flow: its sessions, as they stood before.
    workers: Option<sqlx::types::Json<Vec<Worker>>>,
}

#[derive(serde::Deserialize)]
struct Worker {
    id: i64,
    visibility: Visibility,
    teams: Vec<String>,
}

/// What one session's own facts allow.
struct Limits<'a> {
    row: &'a Row,
    by_directories: Standing,
    /// By the paths that it named, and by the rules on its subagents.
    by_contents: Standing,
}

/// Judges these sessions with their subagents, or with `None` every session. Tombstones are left out.
pub async fn judge(
    tx: &mut TenantTx,
    policy: &Policy,
    tops: Option<&[SessionId]>,
) -> Result<Vec<Judged>> {
    let rows = load(tx, policy, tops).await?;
    let limits = limits(&rows, policy);
    let judged = rows.iter().map(|row| {
        let line: Vec<&Limits> = line_of(&limits, row.id).collect();
        let outside = line.last().and_then(|top| top.row.parent_standing());
        let after = line
            .iter()
            .rev()
            .fold(outside.unwrap_or_else(Standing::everyone), |above, own| own.below(above));
        let is_restricted =
            limits.get(&row.id).is_some_and(|own| own.for_parent() != Standing::everyone());
        let is_open =
            row.parent_standing().is_some_and(|parent| parent.visibility < Visibility::Owner);
        let narrows =
            row.parent.filter(|parent| is_restricted && is_open && !limits.contains_key(parent));
        Judged { session: row.id, before: Standing::of(row.visibility, &row.teams), after, narrows }
    });
    let mut judged: Vec<Judged> = judged.collect();
    let now: HashMap<SessionId, Standing> =
        judged.iter().map(|each| (each.session, each.after.clone())).collect();
    for (row, flow) in rows.iter().zip(&mut judged) {
        for Worker { id, visibility, teams } in row.workers.iter().flat_map(|workers| &workers.0) {
            let worker =
                now.get(&SessionId(*id)).cloned().unwrap_or(Standing::of(*visibility, teams));
            flow.after = flow.after.clone().and(worker);
        }
    }
    Ok(judged)
}

async fn load(tx: &mut TenantTx, policy: &Policy, tops: Option<&[SessionId]>) -> Result<Vec<Row>> {
    let restricts = policy.rules("/").is_ok_and(|rules| rules.restricting().next().is_some());
    // A subagent's parent is known from `within` before it has been parsed.
    let mut sql = sqlx::QueryBuilder::new(
        "select s.id, p.id as parent, s.visibility, s.teams, s.chosen_visibility, s.chosen_teams,
             s.kept_private or s.private_while_unplaced and p.id is null and l.directories::text = '[]' as kept_private,
             s.strayed, s.ran_elsewhere,
             p.visibility as parent_visibility, p.teams as parent_teams,
             (select home from devices where id = s.device_id),
             l.directories, l.named_places, n.paths, n.searched, n.is_complete,
             case when s.agent = 'flow' then (
                 select json_agg(json_build_object('id', w.id, 'visibility', w.visibility, 'teams', w.teams))
                 from flow_sessions l join sessions w on w.id = l.session_id where l.record_id = s.id and not l.is_guest
             ) end as workers
         from unnest(",
    );
    match tops {
        Some(tops) => sql.push("session_tree(").push_bind(tops).push(")"),
        None => sql.push("array(select id from sessions where org_id = current_org())"),
    };
    sql.push(
        ") judged (id) cross join lateral (select * from sessions where id = judged.id and erased_at is null offset 0) s
         cross join lateral (select coalesce(s.parent_id, (
             select id from sessions where native_id = s.within and owner_id = s.owner_id and agent = s.agent and within = ''
         )) offset 0) above (id)
         left join lateral (select * from sessions where id = above.id offset 0) p on true
         cross join lateral (
             select coalesce(json_agg(places order by id) filter (where not is_named), '[]') as directories,
                 coalesce(json_agg(places) filter (where is_named), '[]') as named_places
             from places where session_id = s.id
         ) l
         left join lateral (select * from named_paths where session_id = s.id and ",
    );
    sql.push_bind(restricts).push(" offset 0) n on true");
    Ok(sql.build_query_as().fetch_all(tx.conn()).await?)
}

fn limits<'a>(rows: &'a [Row], policy: &Policy) -> HashMap<SessionId, Limits<'a>> {
    let mut rules_by_home: HashMap<&str, Option<Rules>> = HashMap::new();
    let mut limits = HashMap::new();
    for row in rows {
        let Row { footprint, parent, .. } = row;
        let rules = rules_by_home
            .entry(&footprint.home)
            .or_insert_with(|| policy.rules(&footprint.home).ok());
        let (by_directories, by_contents) = match rules {
            Some(rules) => (
                footprint.by_directories(policy, rules, parent.is_some()),
                footprint.by_named_paths(policy, rules),
            ),
            // An earlier version accepted rules that this one cannot read. Nobody knows what they cover.
            None => {
                (Standing::of(row.visibility.max(Visibility::Owner), &[]), Standing::everyone())
            }
        };
        limits.insert(row.id, Limits { row, by_directories, by_contents });
    }
    let restricted = limits.values().map(|own| (own.row.id, own.for_parent()));
    let restricted: Vec<_> =
        restricted.filter(|(_, limit)| *limit != Standing::everyone()).collect();
    for (subagent, limit) in restricted {
        let above: Vec<SessionId> =
            line_of(&limits, subagent).skip(1).map(|own| own.row.id).collect();
        for id in above {
            limits
                .entry(id)
                .and_modify(|own| own.by_contents = own.by_contents.clone().and(limit.clone()));
        }
    }
    limits
}

/// The session, and then those above it.
fn line_of<'l, 'r>(
    limits: &'l HashMap<SessionId, Limits<'r>>,
    session: SessionId,
) -> impl Iterator<Item = &'l Limits<'r>> {
    std::iter::successors(limits.get(&session), |child| limits.get(&child.row.parent?))
        .take(MAX_DEPTH)
}

impl Limits<'_> {
    fn below(&self, parent: Standing) -> Standing {
        let so_far = parent.and(self.by_directories.clone()).and(self.row.chosen());
        // An admin is told how many sessions a rule hides, and must not learn from that what is
        // written in one that they cannot read.
        let is_open = so_far.visibility == Visibility::Organization;
        let by_contents = self.by_contents.clone();
        so_far.and(if is_open { by_contents } else { by_contents.unhidden() })
    }

    fn for_parent(&self) -> Standing {
        self.by_directories.clone().and(self.by_contents.clone())
    }
}

impl Row {
    fn parent_standing(&self) -> Option<Standing> {
        let visibility = self.parent_visibility.as_ref()?.parse().unwrap_or(Visibility::Owner);
        Some(Standing::of(visibility, self.parent_teams.as_ref()?))
    }

    fn chosen(&self) -> Standing {
        let visibility = match &self.chosen_visibility {
            Some(chosen) => chosen.parse().unwrap_or(Visibility::Owner),
            None if self.kept_private || self.strayed => Visibility::Owner,
            None => Visibility::Organization,
        };
        Standing::of(visibility, &self.chosen_teams)
    }
}

/// Judges a session with its subagents, or with `None` every session, and stores what has changed.
pub async fn apply(
    tx: &mut TenantTx,
    policy: &Policy,
    top: Option<SessionId>,
) -> Result<Vec<Judged>> {
    let mut judged = judge(tx, policy, top.as_ref().map(std::slice::from_ref)).await?;
    for _ in 0..MAX_DEPTH {
        let Some(parent) = judged.iter().find_map(|each| each.narrows) else { break };
        judged = judge(tx, policy, Some(&[parent])).await?;
    }
    store(tx, &judged).await.map(|()| judged)
}

pub async fn store(tx: &mut TenantTx, judged: &[Judged]) -> Result<()> {
    for Judged { session, after, .. } in judged.iter().filter(|each| each.is_changed()) {
        let store = sqlx::query(
            "update sessions set visibility = $2, teams = $3, hidden_at = null where id = $1 and erased_at is null",
        );
        store
            .bind(session)
            .bind(after.visibility.as_str())
            .bind(&after.teams)
            .execute(tx.conn())
            .await?;
    }
    Ok(())
}

/// The one session's standing, once applied.
pub async fn settle(tx: &mut TenantTx, policy: &Policy, session: SessionId) -> Result<Standing> {
    let judged = apply(tx, policy, Some(session)).await?;
    let own = judged.into_iter().find(|each| each.session == session);
    Ok(own.map_or(Standing::of(Visibility::Hidden, &[]), |own| own.after))
}

/// Starts the week after which the sessions that have just been hidden are erased. Only an admin's
/// policy or an upload does that. What a newer version hides as it reads history again waits for a purge.
pub async fn schedule_purge(tx: &mut TenantTx, judged: &[Judged]) -> Result<()> {
    let sessions: Vec<SessionId> =
        judged.iter().filter(|each| each.is_newly_hidden()).map(|each| each.session).collect();
    let schedule = sqlx::query(
        "update sessions set hidden_at = now() where id = any($1) and visibility = 'hidden' and hidden_at is null",
    );
    schedule.bind(sessions).execute(tx.conn()).await?;
    Ok(())
}
