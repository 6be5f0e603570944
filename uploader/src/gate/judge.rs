//! Decides how far a session may go: the stricter of the organization's rules and the person's.

use std::collections::HashMap;
use std::io;

use rookery_protocol::policy::Policy;
use rookery_protocol::redact::Redactor;
use rookery_protocol::rules::{Mode, Rules, Verdict};
use rookery_protocol::sync::{Place, Source};
use rookery_protocol::{Agent, Code, SourceRole};

use super::survey::{self, Survey};
use super::{org_policy, rules};
use crate::discover::{self, Content, Found, Reach};
use crate::enrollment::Enrollment;
use crate::probe::scratch;
use crate::{Result, git, home};

pub struct Judge {
    pub own: Rules,
    org: Rules,
    /// With the organization's patterns and allowlist.
    pub(super) redactor: Redactor,
    pub home: String,
    places: HashMap<String, Place>,
    /// Looked for only when a rule makes a relative matter.
    transcripts: HashMap<Agent, Vec<Found>>,
    pub(super) survey: Survey,
}

impl Judge {
    /// By the policy that the team's server states now.
    pub fn new(team: &Enrollment) -> Result<Self> {
        Self::by(|| org_policy::fetch(team, &team.client()?))
    }

    /// Like [`Self::new`], but writes nothing.
    pub fn by_stated_policy() -> Result<Self> {
        let client = Enrollment::load()?.client()?.with_patience(org_policy::PATIENCE);
        Self::by(|| org_policy::ask(&client))
    }

    pub fn by_last_known_policy() -> Result<Self> {
        Self::by(org_policy::last_known)
    }

    /// Without both sets of rules there is no judge.
    pub(super) fn by(policy: impl FnOnce() -> Result<Policy>) -> Result<Self> {
        let home = home::user_home()?.to_string_lossy().into_owned();
        let own = rules::load()?;
        let unreadable = |why: String| {
            let detail = format!("the organization's policy cannot be read: {why}");
            Code::BadConfiguration.because(detail, "upgrade `rookery`")
        };
        let policy = policy()?;
        let org = policy.rules(&home).map_err(|error| unreadable(error.to_string()))?;
        let redactor = policy.redactor().map_err(unreadable)?;
        Ok(Self {
            own,
            org,
            redactor,
            home,
            places: HashMap::new(),
            transcripts: HashMap::new(),
            survey: Survey::default(),
        })
    }

    pub fn allows_all(&self) -> bool {
        self.own.allows_all() && self.org.allows_all()
    }

    /// False if no session anywhere could get this mode, which spares reading any.
    pub fn can_give(&self, mode: Mode) -> bool {
        [&self.own, &self.org].iter().any(|Rules { rules, default, unplaced }| {
            [*default, *unplaced].contains(&mode) || rules.iter().any(|rule| rule.mode == mode)
        })
    }

    /// Starts from what the last sync to the personal server read.
    pub fn recall(&mut self, personal: &Enrollment) {
        self.survey = Survey::load(personal);
    }

    pub fn verdict(&self, places: &[Place]) -> Verdict {
        if places.iter().any(|it| scratch::is_named_in(&it.directory))
            && scratch::current().is_none()
        {
            return Verdict { mode: Mode::Deny, rule: "the folder of `rookery probe`".into() };
        }
        let (own, org) = (self.own.judge(places), self.org.judge(places));
        if own.mode > org.mode {
            own
        } else {
            Verdict { rule: format!("{} (organization)", org.rule), ..org }
        }
    }

    /// Also by how far the session could see. Any rule that may apply below a shared folder does.
    pub fn verdict_on(&self, found: &Found, places: &[Place]) -> Verdict {
        let rules = self.own.rules.iter().chain(&self.org.rules);
        let ends = || {
            found
                .directories
                .iter()
                .flat_map(|it| [Some(it.clone()), git::place(it).resolved])
                .flatten()
        };
        let inside = rules.filter(|rule| match found.reach {
            Reach::Trees => ends().any(|it| rule.may_reach_into(&it)),
            Reach::Spelled => ends().any(|it| rule.may_cover_spelling(&it)),
            Reach::Named | Reach::Unknown => false,
        });
        let unknown = (found.reach == Reach::Unknown).then(|| Verdict {
            mode: Mode::Deny,
            rule: "the folders that it could see are unknown".into(),
        });
        inside
            .map(|rule| Verdict { mode: rule.mode, rule: rule.to_string() })
            .chain(unknown)
            .fold(self.verdict(places), |a, b| if b.mode > a.mode { b } else { a })
    }

    /// For sources that lie in no harness's folder: their relatives are among these.
    pub fn acquaint(&mut self, sources: &[Found]) {
        for found in sources.iter().filter(|it| it.source.role == SourceRole::Transcript) {
            self.transcripts
                .entry(found.source.agent)
                .or_insert_with_key(|agent| transcripts(*agent))
                .push(found.clone());
        }
    }

    /// What ships as private stays so, whatever becomes of the rule. A `local` session is too, in
    /// case the personal server has other users. One with no place yet may still get one.
    pub fn is_kept_private(&self, places: &[Place]) -> bool {
        !places.is_empty() && self.verdict(places).mode > Mode::Allow
            || self.own.judge(places).mode > Mode::Allow
    }

    pub fn place(&mut self, directory: String) -> Place {
        self.places.entry(directory).or_insert_with_key(|directory| git::place(directory)).clone()
    }

    /// Every place that the source's session, or one above it, names.
    pub fn places_of(&mut self, found: &Found) -> io::Result<Vec<Place>> {
        let (mut lineage, mut at) = (vec![found.clone()], 0);
        while let Some(member) = lineage.get(at).cloned() {
            let Source { session_id, within, role, agent, .. } = &member.source;
            let parent = (*role == SourceRole::Transcript)
                .then(|| survey::parent(&member))
                .transpose()?
                .flatten();
            let own = (*role != SourceRole::Transcript).then_some(session_id);
            let above: Vec<&String> = own.into_iter().chain(within).chain(&parent).collect();
            if !above.is_empty() {
                // An output in a top session's folder may be any of its subagents'.
                let may_own = |it: &Source| {
                    *role == SourceRole::Output
                        && it.within.as_ref().is_some_and(|top| above.contains(&top))
                };
                let all = self.transcripts.entry(*agent).or_insert_with(|| transcripts(*agent));
                let is_new =
                    |it: &&Found| !lineage.iter().any(|known| known.source.key == it.source.key);
                let related = all
                    .iter()
                    .filter(|it| above.contains(&&it.source.session_id) || may_own(&it.source));
                lineage.extend(related.filter(is_new).cloned().collect::<Vec<_>>());
            }
            at += 1;
        }
        let stated: Vec<String> = lineage.iter().flat_map(|it| it.directories.clone()).collect();
        let transcripts = lineage.iter().filter(|it| it.source.role == SourceRole::Transcript);
        self.places_in(transcripts.map(|it| &it.content), &stated)
    }

    pub fn places_in<'a>(
        &mut self,
        transcripts: impl Iterator<Item = &'a Content>,
        more: &[String],
    ) -> io::Result<Vec<Place>> {
        let mut places: Vec<Place> =
            more.iter().map(|directory| self.place(directory.clone())).collect();
        for transcript in transcripts {
            let named = self.survey.directories(transcript)?;
            self.add(&mut places, named);
        }
        Ok(places)
    }

    /// Adds those that records name, with what git says of each.
    pub fn add(&mut self, places: &mut Vec<Place>, named: Vec<Place>) {
        for Place { directory, remote, .. } in named {
            match places.iter_mut().find(|place| place.directory == directory) {
                Some(known) => *known = known.clone().or_recorded(remote),
                None => places.push(self.place(directory).or_recorded(remote)),
            }
        }
    }
}

pub(super) fn transcripts(agent: Agent) -> Vec<Found> {
    let mut found = discover::of(&[agent]).unwrap_or_default().found;
    found.retain(|it| it.source.role == SourceRole::Transcript);
    found
}
