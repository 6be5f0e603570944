//! Decides how far a session may go: the stricter of the organization's rules and the person's.

use std::io;

use rookery_protocol::policy::{Policy, unusable_rule};
use rookery_protocol::redact::Redactor;
use rookery_protocol::rules::{Mode, Rule, Rules, Verdict};
use rookery_protocol::sync::WorkingDirectory;
use rookery_protocol::{Code, SourceRole, directories};

use super::family::Families;
use super::inspect::{Inspector, Notes};
use super::survey::{Survey, Transcript};
use super::{org_policy, rules};
use crate::discover::{Found, Reach};
use crate::enrollment::Enrollment;
use crate::probe::scratch;
use crate::{Result, git, home};

pub struct Judge {
    pub(super) inspector: Inspector,
    /// With the organization's patterns and allowlist.
    pub(super) redactor: Redactor,
    families: Families,
    pub(super) survey: Survey,
}

/// Where a session has been, and what the rules make of that.
pub struct Ruling {
    pub directories: Vec<WorkingDirectory>,
    /// Folders outside those, in which its tool calls named something.
    pub named_places: Vec<WorkingDirectory>,
    /// By the person's own rules alone.
    pub own: Verdict,
    /// The stricter of that and the organization's.
    pub verdict: Verdict,
    /// What ships as private stays so, whatever becomes of the rule. A `local` session does too, in
    /// case the personal server has other users. One with no place yet may still get one.
    pub is_kept_private: bool,
}

impl Judge {
    /// By the policy that the team's server states now.
    pub fn new(team: &Enrollment) -> Result<Self> {
        Self::by(|| org_policy::fetch(team, &team.client()?))
    }

    /// Like [`Self::new`], but writes nothing.
    pub fn by_stated_policy() -> Result<Self> {
        let client = Enrollment::load()?.client()?.with_timeout(org_policy::TIMEOUT);
        Self::by(|| org_policy::ask(&client))
    }

    pub fn by_last_known_policy() -> Result<Self> {
        Self::by(org_policy::last_known)
    }

    /// For finding out what one rule covers.
    pub fn by_only(rule: &Rule) -> Result<Self> {
        let rules = |rules| Rules::new(rules, Mode::Allow, Some(Mode::Allow));
        Ok(Self::with(
            rules(vec![rule.clone()]),
            rules(Vec::new()),
            home_folder()?,
            Redactor::default(),
        ))
    }

    /// Without both sets of rules there is no judge.
    pub(super) fn by(policy: impl FnOnce() -> Result<Policy>) -> Result<Self> {
        let home = home_folder()?;
        let own = rules::load()?;
        let unreadable = |why: String| {
            let detail = format!("the organization's policy cannot be read: {why}");
            Code::BadConfiguration.because(detail, "upgrade `rookery`")
        };
        let policy = policy()?;
        let org = policy.rules(&home).map_err(|error| unusable_rule(&error))?;
        Ok(Self::with(own, org, home, policy.redactor().map_err(unreadable)?))
    }

    fn with(own: Rules, org: Rules, home: String, redactor: Redactor) -> Self {
        let inspector = Inspector::new(own, org, home);
        let survey = Survey::default().under(&inspector);
        Self { inspector, redactor, families: Families::default(), survey }
    }

    pub fn allows_all(&self) -> bool {
        self.inspector.own.allows_all() && self.inspector.org.allows_all()
    }

    pub fn shares_by_default(&self) -> bool {
        self.inspector.org.default == Mode::Allow
    }

    /// False if no session anywhere could get this mode, which spares reading any.
    pub fn can_give(&self, mode: Mode) -> bool {
        [&self.inspector.own, &self.inspector.org].iter().any(
            |Rules { rules, default, unplaced }| {
                [*default, *unplaced].contains(&mode) || rules.iter().any(|rule| rule.mode == mode)
            },
        )
    }

    /// Starts from what the last sync to the personal server read.
    pub fn recall(&mut self, personal: &Enrollment) {
        self.survey = Survey::load(personal).under(&self.inspector);
    }

    /// For sources that lie in no harness's folder: their relatives are among these.
    pub fn acquaint(&mut self, sources: &[Found]) {
        self.families.acquaint(sources);
    }

    pub fn place(&mut self, directory: String) -> WorkingDirectory {
        self.inspector.place(&directory)
    }

    /// On a session that works in these places and names nothing else.
    pub fn verdict(&self, places: &[WorkingDirectory]) -> Verdict {
        self.ruling_on_places(places).verdict
    }

    pub fn is_kept_private(&self, places: &[WorkingDirectory]) -> bool {
        self.ruling_on_places(places).is_kept_private
    }

    /// Whether it is private only because no rule names it.
    pub fn is_unlisted(&self, place: &WorkingDirectory) -> bool {
        let Inspector { own, org, .. } = &self.inspector;
        self.verdict(std::slice::from_ref(place)).mode == Mode::Private
            && own.default == Mode::Allow
            && !own.restricting().chain(&org.rules).any(|rule| rule.covers(place))
    }

    /// Where the session began. It reads only the start of the transcript.
    pub fn first_place(&mut self, found: &Found) -> Option<WorkingDirectory> {
        let stated = found.directories.first().map(|directory| WorkingDirectory {
            directory: directory.clone(),
            ..WorkingDirectory::default()
        });
        let recorded = || directories::named_in(&found.content.head().ok()?).into_iter().next();
        let WorkingDirectory { directory, remote, .. } =
            stated.or_else(recorded).filter(|_| !found.source.ran_elsewhere())?;
        Some(self.place(directory).or_recorded(remote))
    }

    /// By all that the source's session and its relatives name.
    pub fn ruling_on(&mut self, found: &Found) -> io::Result<Ruling> {
        self.notes_on(found).map(|notes| self.ruling(Some(found), &notes))
    }

    pub(super) fn notes_on(&mut self, found: &Found) -> io::Result<Notes> {
        let start = |member: &Found| Notes::new(&member.directories, member.source.ran_elsewhere());
        let mut notes = start(found);
        // The server holds a parent to its subagents' audience. Only a rule can keep it from getting there.
        for member in self.families.of(found, self.inspector.restricts())? {
            if member.source.role == SourceRole::Transcript {
                let Found { source, content, .. } = &member;
                let transcript = Transcript {
                    key: &source.key,
                    agent: source.agent,
                    content,
                    start: start(&member),
                };
                notes.add(&self.survey.notes(transcript, &mut self.inspector)?);
            }
        }
        Ok(notes)
    }

    pub(super) fn ruling(&mut self, found: Option<&Found>, notes: &Notes) -> Ruling {
        let look_up = |recorded: &WorkingDirectory| match notes.ran_elsewhere {
            true => recorded.clone(),
            false => self.inspector.place(&recorded.directory).or_recorded(recorded.remote.clone()),
        };
        let directories = notes.directories.iter().map(look_up).collect();
        let named_places =
            notes.named_folders.iter().map(|folder| self.inspector.place(folder)).collect();
        self.decide(found, notes, directories, named_places)
    }

    fn ruling_on_places(&self, places: &[WorkingDirectory]) -> Ruling {
        self.decide(None, &Notes::default(), places.into(), Vec::new())
    }

    fn decide(
        &self,
        found: Option<&Found>,
        notes: &Notes,
        directories: Vec<WorkingDirectory>,
        named_places: Vec<WorkingDirectory>,
    ) -> Ruling {
        let by = |rules: &Rules, on_paths: &Option<Verdict>| {
            let others = [
                on_paths.clone(),
                (!named_places.is_empty()).then(|| rules.judge(&named_places)),
                notes.ran_elsewhere.then(|| rules.unplaced_verdict()),
                found.and_then(|found| by_reach(rules, found)),
            ];
            others.into_iter().flatten().fold(rules.judge(&directories), stricter)
        };
        let own = by(&self.inspector.own, &notes.own_rule);
        let org = by(&self.inspector.org, &notes.org_rule);
        let is_placed = !directories.is_empty() || notes.org_rule.is_some();
        let is_kept_private = own.mode > Mode::Allow || is_placed && org.mode > Mode::Allow;

        let is_probe = directories.iter().any(|place| scratch::is_named_in(&place.directory))
            && scratch::current().is_none();
        let is_unknown = found.is_some_and(|found| found.reach == Reach::Unknown);
        let denials = [
            (is_probe, "the folder of `rookery probe`"),
            (is_unknown, "the folders that it could see are unknown"),
        ];
        let denials = denials.into_iter().filter(|(applies, _)| *applies);
        let denials = denials.map(|(_, why)| Verdict { mode: Mode::Deny, rule: why.into() });
        let org = Verdict { rule: format!("{} (organization)", org.rule), ..org };
        let verdict = denials.fold(stricter(org, own.clone()), stricter);
        Ruling { directories, named_places, own, verdict, is_kept_private }
    }
}

/// Of two alike, the first.
fn stricter(first: Verdict, second: Verdict) -> Verdict {
    if second.mode > first.mode { second } else { first }
}

/// Where a session could see more than its folders say, any rule that may apply there does.
fn by_reach(rules: &Rules, found: &Found) -> Option<Verdict> {
    let ends = || {
        let both = |directory: &String| [Some(directory.clone()), git::place(directory).resolved];
        found.directories.iter().flat_map(both).flatten()
    };
    let may_apply = |rule: &&Rule| match found.reach {
        Reach::Trees => ends().any(|folder| rule.may_reach_into(&folder)),
        Reach::Spelled => ends().any(|folder| rule.may_cover_spelling(&folder)),
        Reach::Named | Reach::Unknown => false,
    };
    rules.restricting().filter(may_apply).map(Rule::verdict).max()
}

pub fn home_folder() -> Result<String> {
    Ok(home::user_home()?.to_string_lossy().into_owned())
}
