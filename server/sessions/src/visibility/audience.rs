//! The people who may see a session, and the ways to combine two such sets.

use rookery_protocol::identity::Visibility;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SessionAudience {
    pub visibility: Visibility,
    /// Empty unless the visibility is `teams`.
    pub teams: Vec<String>,
}

impl SessionAudience {
    pub(super) fn of(visibility: Visibility, teams: &[String]) -> Self {
        let mut teams = if visibility == Visibility::Teams { teams.to_vec() } else { Vec::new() };
        teams.sort();
        teams.dedup();
        Self { visibility, teams }
    }

    pub(super) fn everyone() -> Self {
        Self::of(Visibility::Organization, &[])
    }

    /// The people who are in both.
    pub(super) fn intersect(self, other: Self) -> Self {
        if self.visibility != other.visibility {
            return std::cmp::max_by_key(self, other, |audience| audience.visibility);
        }
        Self {
            teams: self.teams.into_iter().filter(|team| other.teams.contains(team)).collect(),
            ..self
        }
    }

    /// The same, except that the owner still sees a session that would be hidden.
    pub(super) fn at_least_owner(self) -> Self {
        Self { visibility: self.visibility.min(Visibility::Owner), ..self }
    }
}
