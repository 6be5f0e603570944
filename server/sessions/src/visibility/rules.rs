//! What the policy's rules allow for one session, by where it ran and by what its calls named.

use rookery_protocol::identity::Visibility;
use rookery_protocol::policy::Policy;
use rookery_protocol::rules::{Mode, Rules};
use rookery_protocol::sync::WorkingDirectory;
use sqlx::types::Json;

use super::Standing;

#[derive(sqlx::FromRow)]
pub struct Footprint {
    /// What `~` stands for on its device.
    pub home: String,
    ran_elsewhere: bool,
    directories: Json<Vec<WorkingDirectory>>,
    named_places: Json<Vec<WorkingDirectory>>,
    /// These three are null unless the policy has a rule that restricts.
    paths: Option<Vec<String>>,
    searched: Option<Vec<String>>,
    is_complete: Option<bool>,
}

impl Footprint {
    /// A subagent that names no directory is where its parent is.
    pub fn by_directories(&self, policy: &Policy, rules: &Rules, is_subagent: bool) -> Standing {
        let is_unplaced = self.ran_elsewhere || self.directories.is_empty() && !is_subagent;
        let known = by_places(&self.directories, policy, rules);
        if !is_unplaced {
            return known;
        }
        // It may have run in a repository that is for some teams only.
        let may_be_a_teams = !policy.team_rules.is_empty() && policy.unplaced_mode.is_none();
        let floor = if may_be_a_teams { Mode::Private } else { Mode::Allow };
        known.and(standing_of(rules.unplaced.max(floor)))
    }

    pub fn by_named_paths(&self, policy: &Policy, rules: &Rules) -> Standing {
        let opened = self.paths.iter().flatten().map(|path| (path, false));
        let searched = self.searched.iter().flatten().map(|path| (path, true));
        let modes = opened.chain(searched).map(|(path, is_searched)| {
            let by_rule =
                rules.judge_path(path, is_searched).map_or(Mode::Allow, |verdict| verdict.mode);
            // Any rule might have covered what a mask hides.
            let is_masked = path.contains("[REDACTED") || path.contains("***");
            by_rule.max(if is_masked { Mode::Private } else { Mode::Allow })
        });
        let floor = if self.is_complete == Some(false) { Mode::Private } else { Mode::Allow };
        by_places(&self.named_places, policy, rules).and(standing_of(modes.fold(floor, Mode::max)))
    }
}

fn by_places(places: &[WorkingDirectory], policy: &Policy, rules: &Rules) -> Standing {
    if places.is_empty() {
        return Standing::everyone();
    }
    let has_rules = !(rules.allows_all() && policy.team_rules.is_empty());
    // Any rule might have covered what a mask hides.
    let is_masked = has_rules && places.iter().any(WorkingDirectory::is_masked);
    let mode = rules.judge(places).mode.max(if is_masked { Mode::Private } else { Mode::Allow });
    let covering = policy.team_rules.iter().filter(|team_rule| {
        team_rule.rule().is_none_or(|rule| places.iter().any(|place| rule.covers(place)))
    });
    covering.fold(standing_of(mode), |so_far, rule| {
        so_far.and(Standing::of(Visibility::Teams, &rule.teams))
    })
}

fn standing_of(mode: Mode) -> Standing {
    let visibility = match mode {
        Mode::Allow => Visibility::Organization,
        Mode::Private => Visibility::Owner,
        Mode::Local | Mode::Deny => Visibility::Hidden,
    };
    Standing::of(visibility, &[])
}
