//! Combines the limits on each session with those on its relatives. It does no I/O.

use std::collections::HashMap;

use rookery_common::ids::SessionId;
use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Policy;
use rookery_protocol::rules::Rules;

use super::inputs::Inputs;
use super::{SessionAudience, rules};
use crate::lineage;

/// A session's stored audience, and the one that it should have.
pub struct Decision {
    pub session: SessionId,
    pub before: SessionAudience,
    pub after: SessionAudience,
    /// A parent that was not loaded, and whose audience this session's rules may narrow.
    pub(super) narrows: Option<SessionId>,
}

impl Decision {
    pub fn is_changed(&self) -> bool {
        self.before != self.after
    }

    pub fn is_hidden(&self) -> bool {
        self.after.visibility == Visibility::Hidden
    }

    pub fn is_newly_hidden(&self) -> bool {
        self.is_changed() && self.is_hidden()
    }

    /// Whether someone who could not see it now can.
    pub fn is_widened(&self) -> bool {
        self.before.clone().intersect(self.after.clone()) != self.after
    }
}

/// What the policy allows for one session.
struct Limits<'a> {
    inputs: &'a Inputs,
    by_directories: SessionAudience,
    /// By the paths that it named, and by the rules on its subagents.
    by_contents: SessionAudience,
}

type LimitsBySession<'a> = HashMap<SessionId, Limits<'a>>;

impl Limits<'_> {
    fn audience_below(&self, parent: SessionAudience) -> SessionAudience {
        let so_far =
            parent.intersect(self.by_directories.clone()).intersect(self.inputs.chosen_audience());
        // An admin is told how many sessions a rule hides, and must not learn from that what is
        // written in one that they cannot read.
        let is_open = so_far.visibility == Visibility::Organization;
        let by_contents = self.by_contents.clone();
        so_far.intersect(if is_open { by_contents } else { by_contents.at_least_owner() })
    }

    fn limit_on_parent(&self) -> SessionAudience {
        self.by_directories.clone().intersect(self.by_contents.clone())
    }
}

pub fn decide(sessions: &[Inputs], policy: &Policy) -> Vec<Decision> {
    let mut limits = own_limits(sessions, policy);
    limit_ancestors(&mut limits);
    let mut decisions: Vec<Decision> =
        sessions.iter().map(|session| decide_one(session, &limits)).collect();
    limit_flows(sessions, &mut decisions);
    decisions
}

fn own_limits<'a>(sessions: &'a [Inputs], policy: &Policy) -> LimitsBySession<'a> {
    let mut rules_by_home: HashMap<&str, Option<Rules>> = HashMap::new();
    let mut limits = HashMap::new();
    for inputs in sessions {
        let rules =
            rules_by_home.entry(&inputs.home).or_insert_with(|| policy.rules(&inputs.home).ok());
        let (by_directories, by_contents) = match rules {
            Some(rules) => (
                rules::by_directories(inputs, policy, rules),
                rules::by_named_paths(inputs, policy, rules),
            ),
            // An earlier version accepted rules that this one cannot read, so they may cover anything.
            None => (
                SessionAudience::of(inputs.visibility.max(Visibility::Owner), &[]),
                SessionAudience::everyone(),
            ),
        };
        limits.insert(inputs.id, Limits { inputs, by_directories, by_contents });
    }
    limits
}

/// Applies the limits on each subagent to every session above it.
fn limit_ancestors(limits: &mut LimitsBySession) {
    let restricted: Vec<_> = limits
        .values()
        .map(|own| (own.inputs.id, own.limit_on_parent()))
        .filter(|(_, limit)| *limit != SessionAudience::everyone())
        .collect();
    for (subagent, limit) in restricted {
        let ancestors: Vec<SessionId> =
            upwards_from(subagent, limits).skip(1).map(|own| own.inputs.id).collect();
        for id in ancestors {
            limits.entry(id).and_modify(|own| {
                own.by_contents = own.by_contents.clone().intersect(limit.clone());
            });
        }
    }
}

/// Narrows the audience step by step, from the highest ancestor that was loaded down to the session.
fn decide_one(session: &Inputs, limits: &LimitsBySession) -> Decision {
    let upwards: Vec<&Limits> = upwards_from(session.id, limits).collect();
    let start = upwards.last().and_then(|highest| highest.inputs.stored_parent_audience());
    let start = start.unwrap_or_else(SessionAudience::everyone);
    let after = upwards.iter().rev().fold(start, |parent, own| own.audience_below(parent));
    let is_restricted =
        upwards.first().is_some_and(|own| own.limit_on_parent() != SessionAudience::everyone());
    let is_parent_shared = session
        .stored_parent_audience()
        .is_some_and(|parent| parent.visibility < Visibility::Owner);
    let narrows = session
        .parent
        .filter(|parent| is_restricted && is_parent_shared && !limits.contains_key(parent));
    Decision { session: session.id, before: session.stored_audience(), after, narrows }
}

/// Narrows each flow to the audience of every session that worked on it.
fn limit_flows(sessions: &[Inputs], decisions: &mut [Decision]) {
    let decided: HashMap<SessionId, SessionAudience> =
        decisions.iter().map(|decision| (decision.session, decision.after.clone())).collect();
    for (inputs, flow) in sessions.iter().zip(decisions) {
        for (contributor, stored) in inputs.contributors() {
            let audience = decided.get(&contributor).cloned().unwrap_or(stored);
            flow.after = flow.after.clone().intersect(audience);
        }
    }
}

fn upwards_from<'l, 'i>(
    session: SessionId,
    limits: &'l LimitsBySession<'i>,
) -> impl Iterator<Item = &'l Limits<'i>> {
    lineage::self_and_ancestors(limits.get(&session), |child| limits.get(&child.inputs.parent?))
}
