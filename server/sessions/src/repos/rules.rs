//! Decides which repository each folder of a session belongs to. It does no I/O.
//!
//! The rules run in [`STAGES`], and the first that names a folder's repository wins. A stage uses
//! only claims that earlier stages made, in any session. So no guess can support itself, and the
//! result does not depend on the order in which sessions arrive.

use std::collections::{BTreeMap, BTreeSet};

use super::claims::{Match, Matches};
use super::folders::{self, last_name};
use super::key::ClaimKey;
use super::subject::{Folder, Subject};

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    /// The device, the harness or git named the remote.
    Stated,
    /// Another session saw the same commits.
    Commits,
    /// Another session of the owner ran in the same folder.
    SameFolder,
    /// A pull request or a second remote names it.
    Hint,
    /// It is a subfolder, a worktree or the main checkout of a known folder.
    RelatedFolder,
    /// It is named after its branch, and lies beside a known checkout or shares that branch with one.
    Branch,
    /// A subagent works on its parent's repository.
    Parent,
    /// It has the repository's last name, and several of its less usual files.
    Files,
    /// Its path ends in the repository's owner and name.
    OwnerAndName,
    /// The session worked in a known subfolder that does not look like a repository of its own.
    Subfolder,
}

/// Rules repeat, so that what one of them finds reaches further sessions through the others.
const STAGES: &[Rule] = {
    use Rule::*;
    &[
        Stated,
        Commits,
        SameFolder,
        Hint,
        Commits,
        SameFolder,
        RelatedFolder,
        Parent,
        Commits,
        Files,
        OwnerAndName,
        Subfolder,
        SameFolder,
        Branch,
        RelatedFolder,
        Parent,
        Parent,
    ]
};
/// The stage of claims about repositories that are known only by their folder.
pub const LOCAL_STAGE: i16 = STAGES.len() as i16;
/// Short ids can be equal by chance, so one commit counts only with its subject or its whole id.
const MIN_COMMIT_KEYS: usize = 2;
const MIN_FILES: usize = 4;
const COMMON_BRANCHES: &[&str] = &["main", "master", "trunk", "dev", "develop", "staging", "docs"];

pub struct Found {
    pub repo: String,
    pub stage: i16,
    pub rule: Rule,
}

/// The keys that the rules may look up for the folders whose remote is not stated.
pub fn lookups(subject: &Subject) -> BTreeSet<ClaimKey> {
    let disk = subject.disk;
    let mut keys = BTreeSet::new();
    for folder in subject.folders.iter().filter(|folder| folder.stated.is_none()) {
        keys.extend(&folder.commits);
        let root = root_of(folder);
        for path in related_paths(folder).into_iter().chain([root.as_str()]) {
            keys.extend([disk.folder(path), disk.related_folder(path), disk.local_folder(path)]);
        }
        keys.extend(folders::main_checkout_name(&folder.path).map(|name| disk.checkout_name(name)));
        keys.extend(owner_and_name_key(folder));
    }
    if subject.start().stated.is_none() {
        keys.extend(subject.parent.map(ClaimKey::session));
        keys.extend(file_keys(subject));
        keys.extend(branch_keys(subject));
    }
    keys
}

/// The remote of each of the subject's folders, where one can be told.
pub fn remotes(subject: &Subject, matches: &Matches) -> Vec<Option<Found>> {
    let mut found: Vec<Option<Found>> = subject.folders.iter().map(|_| None).collect();
    for (stage, &rule) in (0..).zip(STAGES) {
        let known = Known { subject, matches, stage };
        for (index, folder) in subject.folders.iter().enumerate() {
            if found[index].is_none() {
                let repo = known.apply(rule, folder, index == 0, &found);
                found[index] = repo.map(|repo| Found { repo, stage, rule });
            }
        }
    }
    found
}

/// The folder that stands for the repository of a folder whose remote is unknown.
pub fn local_root(subject: &Subject, folder: &Folder, matches: &Matches) -> Option<String> {
    let own =
        folder.checkout().or_else(|| folders::main_checkout(&folder.place.as_ref()?.directory));
    let enclosing = || {
        let parents = folders::self_and_parents(&folder.path).skip(1);
        let claimed = parents.filter_map(|parent| matches.get(&subject.disk.local_folder(parent)));
        claimed.last()?.iter().map(|claim| claim.repo.as_str()).min()
    };
    own.or_else(enclosing).map(Into::into)
}

/// What the claims of earlier stages say.
struct Known<'a> {
    subject: &'a Subject,
    matches: &'a Matches,
    stage: i16,
}

impl<'a> Known<'a> {
    fn apply(
        &self,
        rule: Rule,
        folder: &'a Folder,
        is_start: bool,
        found: &[Option<Found>],
    ) -> Option<String> {
        let subject = self.subject;
        let repo = match rule {
            Rule::Stated => folder.stated.as_deref(),
            Rule::Commits => self.by_commits(folder),
            Rule::SameFolder => self.by_same_folder(folder),
            Rule::Hint => {
                folder.hinted.as_deref().or_else(|| self.by_linked_pull_request(is_start))
            }
            // The device found a repository without a remote, and that may be nested in another.
            _ if folder.checkout().is_some() => None,
            Rule::RelatedFolder => self.by_related_folder(folder),
            Rule::OwnerAndName => self.only(owner_and_name_key(folder)?),
            _ if !is_start => None,
            Rule::Parent => self.only(ClaimKey::session(subject.parent?)),
            Rule::Branch => branch_keys(subject).find_map(|key| self.only(key)),
            Rule::Files => the_only(self.scores(file_keys(subject), MIN_FILES).into_keys()),
            Rule::Subfolder => return self.by_subfolder(found),
        };
        repo.map(Into::into)
    }

    fn claims(&self, key: ClaimKey) -> impl Iterator<Item = &'a Match> {
        self.matches.get(&key).into_iter().flatten().filter(|claim| claim.stage < self.stage)
    }

    fn only(&self, key: ClaimKey) -> Option<&'a str> {
        the_only(self.claims(key).map(|claim| claim.repo.as_str()))
    }

    /// How many of the keys each repository claims, for those that claim at least `minimum`.
    fn scores(
        &self,
        keys: impl Iterator<Item = ClaimKey>,
        minimum: usize,
    ) -> BTreeMap<&'a str, usize> {
        let mut scores = BTreeMap::new();
        for key in keys {
            for repo in BTreeSet::from_iter(self.claims(key).map(|claim| claim.repo.as_str())) {
                *scores.entry(repo).or_default() += 1;
            }
        }
        scores.retain(|_, score| *score >= minimum);
        scores
    }

    /// A fork shares commits with its original, so a folder that is known to be one stays one.
    fn by_commits(&self, folder: &Folder) -> Option<&'a str> {
        let scores = self.scores(folder.commits.iter().copied(), MIN_COMMIT_KEYS);
        let best = *scores.values().max()?;
        let leaders = scores.iter().filter(|(_, score)| **score == best).map(|(repo, _)| *repo);
        let is_kin = |own: &&str| scores.keys().any(|repo| last_name(repo) == last_name(own));
        let by_folder = self.by_same_folder(folder).or_else(|| self.by_related_folder(folder));
        by_folder
            .filter(|own| scores.contains_key(own) || is_kin(own))
            .or_else(|| the_only(leaders))
    }

    fn by_same_folder(&self, folder: &Folder) -> Option<&'a str> {
        let root = root_of(folder);
        let claims = self.claims(self.subject.disk.folder(&root));
        // A repository without a remote may get one later, but is not the one that was there before.
        nearest(claims.filter(|claim| folder.checkout().is_none() || claim.has_later))
    }

    /// The nearest folder that anything is known about decides, even if it leaves a doubt.
    fn by_related_folder(&self, folder: &Folder) -> Option<&'a str> {
        let disk = self.subject.disk;
        let paths = related_paths(folder).into_iter();
        let keys = paths.flat_map(|path| [disk.folder(path), disk.related_folder(path)]);
        match keys.into_iter().find(|key| self.claims(*key).next().is_some()) {
            Some(key) => nearest(self.claims(key)),
            None => self.only(disk.checkout_name(folders::main_checkout_name(&folder.path)?)),
        }
    }

    /// The harness does not say in which folder the pull request was opened.
    fn by_linked_pull_request(&self, is_start: bool) -> Option<&'a str> {
        let subject = self.subject;
        let has_other_repos = subject.folders[1..].iter().any(|other| {
            let is_inside = folders::below(&other.path, &subject.start().path).is_some();
            !is_inside || other.stated.is_some() || other.hinted.is_some()
        });
        subject
            .pull_request
            .as_deref()
            .filter(|_| is_start && subject.has_branch() && !has_other_repos)
    }

    fn by_subfolder(&self, found: &[Option<Found>]) -> Option<String> {
        let subject = self.subject;
        let start = &subject.start().path;
        let subfolders = subject.folders.iter().zip(found).filter_map(|(folder, found)| {
            let repo = found.as_ref()?.repo.as_str();
            let mut names = folders::below(&folder.path, start)?.split('/');
            let is_nested = folder.checkout().is_some()
                || names.any(|name| name.eq_ignore_ascii_case(last_name(repo)));
            (!is_nested).then_some(repo)
        });
        let is_project = subject.has_branch() && !folders::is_general(start);
        the_only(subfolders).filter(|_| is_project).map(Into::into)
    }
}

fn the_only<'a>(mut repos: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let first = repos.next()?;
    repos.all(|repo| repo == first).then_some(first)
}

/// A folder can be reused. Of several repositories, one must be on the same device, and twice as near
/// in time as the others. Between a fork and its original, it is enough to be nearer.
fn nearest<'a>(claims: impl Iterator<Item = &'a Match>) -> Option<&'a str> {
    let (own, others): (Vec<&Match>, Vec<&Match>) = claims.partition(|claim| claim.is_same_device);
    let Some(best) = own.iter().min_by_key(|claim| claim.distance) else {
        return the_only(others.into_iter().map(|claim| claim.repo.as_str()));
    };
    let rivals = own.iter().filter(|claim| {
        let margin = if last_name(&claim.repo) == last_name(&best.repo) { 1 } else { 2 };
        claim.distance <= best.distance.saturating_mul(margin)
    });
    the_only(rivals.map(|claim| claim.repo.as_str()))
}

/// The main checkout that the device found, else the folder itself.
pub fn root_of(folder: &Folder) -> String {
    folder.checkout().and_then(folders::canonical).unwrap_or_else(|| folder.path.clone())
}

/// The folders that may tell this one's repository, the most telling first.
fn related_paths(folder: &Folder) -> Vec<&str> {
    let main = folders::main_checkout(&folder.path);
    let (inner, outer): (Vec<&str>, Vec<&str>) = folders::self_and_parents(&folder.path)
        .partition(|path| main.map_or(*path == folder.path, |main| path.len() > main.len()));
    let worktrees = folder.worktrees.iter().map(String::as_str);
    inner.into_iter().chain(worktrees).chain(main).chain(outer).collect()
}

fn owner_and_name_key(folder: &Folder) -> Option<ClaimKey> {
    let parent = folders::self_and_parents(&folder.path).nth(1)?;
    Some(ClaimKey::owner_and_name(&format!("{}/{}", last_name(parent), last_name(&folder.path))))
}

fn branch_keys(subject: &Subject) -> impl Iterator<Item = ClaimKey> {
    topic_branches(subject).filter_map(|branch| {
        let before = folders::before_branch(&subject.start().path, branch)?;
        Some(match before.strip_suffix(['-', '.', '_']) {
            Some(checkout) => subject.disk.folder(checkout),
            None => subject.disk.branch(branch),
        })
    })
}

pub fn topic_branches(subject: &Subject) -> impl Iterator<Item = &str> {
    subject.branches.iter().map(String::as_str).filter(|branch| !COMMON_BRANCHES.contains(branch))
}

fn file_keys(subject: &Subject) -> impl Iterator<Item = ClaimKey> {
    let path = &subject.start().path;
    let name = folders::main_checkout(path).map(last_name).or(folders::main_checkout_name(path));
    subject.files.iter().map(move |file| file.within(name.unwrap_or(last_name(path))))
}
