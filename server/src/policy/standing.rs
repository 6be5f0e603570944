//! Works out who may see a session: the strictest of policy, its owner's choice and its parent's.
//! A flow also has that of each session that worked on it.

use std::collections::HashMap;

use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Policy;
use rookery_protocol::rules::{Mode, Rules};
use rookery_protocol::sync::Place;

use crate::db::TenantTx;
use crate::error::{Error, Result};
use crate::ids::SessionId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub visibility: Visibility,
    /// Empty unless the visibility is `teams`.
    pub teams: Vec<String>,
}

impl Standing {
    fn of(visibility: Visibility, teams: &[String]) -> Self {
        let mut teams = if visibility == Visibility::Teams { teams.to_vec() } else { Vec::new() };
        teams.sort();
        teams.dedup();
        Self { visibility, teams }
    }

    /// Those whom both admit.
    fn and(self, other: Self) -> Self {
        if self.visibility != other.visibility {
            return std::cmp::max_by_key(self, other, |it| it.visibility);
        }
        Self {
            teams: self.teams.into_iter().filter(|team| other.teams.contains(team)).collect(),
            ..self
        }
    }
}

pub struct Judged {
    pub session: SessionId,
    pub before: Standing,
    pub after: Standing,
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
    is_erased: bool,
    parent_visibility: Option<String>,
    parent_teams: Option<Vec<String>>,
    home: String,
    places: sqlx::types::Json<Vec<Place>>,
    /// Of a flow: its sessions, as they stood before.
    workers: Option<sqlx::types::Json<Vec<Worker>>>,
}

#[derive(serde::Deserialize)]
struct Worker {
    id: i64,
    visibility: Visibility,
    teams: Vec<String>,
}

/// Judges a session with its subagents, or with `None` every session.
pub async fn judge(
    tx: &mut TenantTx,
    policy: &Policy,
    top: Option<SessionId>,
) -> Result<Vec<Judged>> {
    // A subagent's parent is known from `within` before it has been parsed.
    let mut sql = sqlx::QueryBuilder::new(
        "select s.id, p.id as parent, s.visibility, s.teams, s.chosen_visibility, s.chosen_teams,
             s.kept_private, s.strayed, s.erased_at is not null as is_erased,
             p.visibility as parent_visibility, p.teams as parent_teams,
             (select home from devices where id = s.device_id),
             (select coalesce(json_agg(places order by id), '[]') from places where session_id = s.id) as places,
             case when s.agent = 'flow' then (
                 select json_agg(json_build_object('id', w.id, 'visibility', w.visibility, 'teams', w.teams))
                 from flow_sessions l join sessions w on w.id = l.session_id where l.record_id = s.id and not l.is_guest
             ) end as workers
         from unnest(",
    );
    match top {
        Some(top) => sql.push("session_tree(array[").push_bind(top).push("])"),
        None => sql.push("array(select id from sessions where org_id = current_org())"),
    };
    sql.push(
        ") judged (id) cross join lateral (select * from sessions where id = judged.id offset 0) s
         cross join lateral (select coalesce(s.parent_id, (
             select id from sessions where native_id = s.within and owner_id = s.owner_id and agent = s.agent and within = ''
         )) offset 0) above (id)
         left join lateral (select * from sessions where id = above.id offset 0) p on true",
    );
    let rows: Vec<Row> = sql.build_query_as().fetch_all(tx.conn()).await?;

    let mut rules_by_home: HashMap<&str, Rules> = HashMap::new();
    let mut own = HashMap::new();
    for row in &rows {
        if !rules_by_home.contains_key(row.home.as_str()) {
            rules_by_home.insert(&row.home, policy.rules(&row.home).map_err(Error::internal)?);
        }
        own.insert(row.id, (row, row.own_standing(policy, &rules_by_home[row.home.as_str()])));
    }
    let judged = rows.iter().map(|row| {
        // Bounded, since a forged transcript can make two sessions each other's parent.
        let line =
            std::iter::successors(own.get(&row.id), |(child, _)| own.get(&child.parent?)).take(64);
        let after =
            line.fold(Standing::of(Visibility::Organization, &[]), |so_far, (member, standing)| {
                let outside = member
                    .parent_standing()
                    .filter(|_| member.parent.is_none_or(|it| !own.contains_key(&it)));
                outside.into_iter().fold(so_far.and(standing.clone()), Standing::and)
            });
        Judged { session: row.id, before: Standing::of(row.visibility, &row.teams), after }
    });
    let mut judged: Vec<Judged> = judged.collect();
    let now: HashMap<SessionId, Standing> =
        judged.iter().map(|it| (it.session, it.after.clone())).collect();
    for (row, flow) in rows.iter().zip(&mut judged) {
        for Worker { id, visibility, teams } in row.workers.iter().flat_map(|it| &it.0) {
            let worker =
                now.get(&SessionId(*id)).cloned().unwrap_or(Standing::of(*visibility, teams));
            flow.after = flow.after.clone().and(worker);
        }
    }
    Ok(judged)
}

/// Judges, and stores what has changed. Hiding starts the days after which a session is purged.
pub async fn apply(
    tx: &mut TenantTx,
    policy: &Policy,
    top: Option<SessionId>,
) -> Result<Vec<Judged>> {
    let judged = judge(tx, policy, top).await?;
    for Judged { session, after, .. } in judged.iter().filter(|it| it.before != it.after) {
        let store = sqlx::query(
            "update sessions set visibility = $2, teams = $3, hidden_at = case when $2 = 'hidden' then now() end
             where id = $1 and erased_at is null",
        );
        store
            .bind(session)
            .bind(after.visibility.as_str())
            .bind(&after.teams)
            .execute(tx.conn())
            .await?;
    }
    Ok(judged)
}

/// The one session's standing, once applied.
pub async fn settle(tx: &mut TenantTx, policy: &Policy, session: SessionId) -> Result<Standing> {
    let own = apply(tx, policy, Some(session)).await?.into_iter().find(|it| it.session == session);
    Ok(own.map_or(Standing::of(Visibility::Hidden, &[]), |it| it.after))
}

impl Row {
    fn parent_standing(&self) -> Option<Standing> {
        Some(Standing::of(
            self.parent_visibility.as_ref()?.parse().ok()?,
            self.parent_teams.as_ref()?,
        ))
    }

    fn own_standing(&self, policy: &Policy, rules: &Rules) -> Standing {
        let places = &self.places.0;
        let has_rules = !(rules.allows_all() && policy.team_rules.is_empty());
        let by_rules = match rules.judge(places).mode {
            _ if self.is_erased => Visibility::Hidden,
            // A subagent that names no directory is where its parent is.
            _ if places.is_empty() && self.parent.is_some() => Visibility::Organization,
            // Any rule might have covered what the mask hides.
            Mode::Allow if has_rules && places.iter().any(Place::is_masked) => Visibility::Owner,
            Mode::Allow => Visibility::Organization,
            Mode::Private => Visibility::Owner,
            Mode::Local | Mode::Deny => Visibility::Hidden,
        };
        let unchosen = if self.kept_private || self.strayed {
            Visibility::Owner
        } else {
            Visibility::Organization
        };
        let chosen =
            self.chosen_visibility.as_ref().and_then(|it| it.parse().ok()).unwrap_or(unchosen);
        let covering = policy.team_rules.iter().filter(|it| {
            it.rule().is_some_and(|rule| places.iter().any(|place| rule.covers(place)))
        });
        let start = Standing::of(by_rules, &[]).and(Standing::of(chosen, &self.chosen_teams));
        covering
            .fold(start, |so_far, rule| so_far.and(Standing::of(Visibility::Teams, &rule.teams)))
    }
}
