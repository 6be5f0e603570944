//! What the policy's rules allow for one session, by where it ran and by what its calls named.

use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Policy;
use rookery_protocol::rules::{Mode, Rules};
use rookery_protocol::sync::WorkingDirectory;

use super::SessionAudience;
use super::inputs::Inputs;

/// A subagent that names no directory is taken to have run where its parent did.
pub fn by_directories(session: &Inputs, policy: &Policy, rules: &Rules) -> SessionAudience {
    let is_unplaced =
        session.ran_elsewhere || session.directories.is_empty() && session.parent.is_none();
    let known = by_places(&session.directories, policy, rules);
    if !is_unplaced {
        return known;
    }
    // It may have run in a repository that is for some teams only.
    let may_need_a_team = !policy.team_rules.is_empty() && policy.unplaced_mode.is_none();
    let minimum = if may_need_a_team { Mode::Private } else { Mode::Allow };
    known.intersect(audience_of(rules.unplaced.max(minimum)))
}

pub fn by_named_paths(session: &Inputs, policy: &Policy, rules: &Rules) -> SessionAudience {
    let opened = session.paths.iter().flatten().map(|path| (path, false));
    let searched = session.searched.iter().flatten().map(|path| (path, true));
    let modes = opened.chain(searched).map(|(path, is_searched)| {
        let by_rule =
            rules.evaluate_path(path, is_searched).map_or(Mode::Allow, |verdict| verdict.mode);
        // Any rule might have covered what a mask hides.
        let is_masked = path.contains("[REDACTED") || path.contains("***");
        by_rule.max(if is_masked { Mode::Private } else { Mode::Allow })
    });
    let minimum = if session.has_all_paths == Some(false) { Mode::Private } else { Mode::Allow };
    by_places(&session.named_places, policy, rules)
        .intersect(audience_of(modes.fold(minimum, Mode::max)))
}

fn by_places(places: &[WorkingDirectory], policy: &Policy, rules: &Rules) -> SessionAudience {
    if places.is_empty() {
        return SessionAudience::everyone();
    }
    let has_rules = !(rules.allows_all() && policy.team_rules.is_empty());
    // Any rule might have covered what a mask hides.
    let is_masked = has_rules && places.iter().any(WorkingDirectory::is_masked);
    let mode = rules.evaluate(places).mode.max(if is_masked { Mode::Private } else { Mode::Allow });
    let covering = policy.team_rules.iter().filter(|team_rule| {
        team_rule.rule().is_none_or(|rule| places.iter().any(|place| rule.covers(place)))
    });
    covering.fold(audience_of(mode), |so_far, rule| {
        so_far.intersect(SessionAudience::of(Visibility::Teams, &rule.teams))
    })
}

fn audience_of(mode: Mode) -> SessionAudience {
    let visibility = match mode {
        Mode::Allow => Visibility::Organization,
        Mode::Private => Visibility::Owner,
        Mode::Local | Mode::Deny => Visibility::Hidden,
    };
    SessionAudience::of(visibility, &[])
}
