//! Loads the clues about some commits, from the sessions that the caller may see.

use std::collections::{BTreeSet, HashMap, HashSet};

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::trace::{
    ChangedFile, CommitDescription, LineFingerprint, MAX_COMMITS, MAX_FILES, MAX_FINGERPRINTS,
    merge_subject,
};
use rookery_protocol::{Code, Problem};
use rookery_sessions::lineage;

use crate::Tracer;
use crate::clue::{self, Clue, ClueKey, ClueKind, plain_path};
use crate::nearby::{self, Nearby};

/// A subagent's work counts for a session at most this many levels above it.
const MAX_SUBAGENT_DEPTH: u8 = 16;

/// A session that has clues.
pub struct ClueSession {
    pub id: SessionId,
    pub short_id: String,
    /// A subagent's work counts for the session at the top.
    pub top: SessionId,
    pub repo: Option<String>,
    /// Its name before aliases and renames, which a clone may still go by.
    recorded_repo: Option<String>,
}

impl ClueSession {
    pub fn address(&self, clue: &Clue) -> String {
        clue.number.map_or(self.short_id.clone(), |number| format!("{}/{number}", self.short_id))
    }
}

struct Row {
    topic: ClueKey,
    body: Vec<u8>,
    id: SessionId,
    short_id: String,
    repo: Option<String>,
    recorded_repo: Option<String>,
    is_subagent: bool,
}

/// The clues that were found for each topic, by session.
pub struct ClueSet(HashMap<ClueKey, Vec<(ClueSession, Vec<Clue>)>>);

impl ClueSet {
    pub async fn on(
        tracer: &Tracer,
        tx: &mut TenantTx,
        caller: &Caller,
        repo: Option<&str>,
        commits: &[CommitDescription],
        more: &[ClueKey],
    ) -> Result<Self> {
        check_size(commits)?;
        let mut topics: HashSet<ClueKey> = more.iter().copied().collect();
        for commit in commits {
            topics.extend(commit.id.iter().chain(&commit.twins).map(|id| ClueKey::commit(id)));
            topics
                .extend(subjects(commit).chain(commit.body.iter().copied()).map(ClueKey::subject));
            topics.extend(commit.files.iter().flat_map(file_topics));
        }
        let mut set = Self(HashMap::new());
        let period = Some(commits).filter(|_| more.is_empty()).and_then(nearby::period_of);
        let nearby = Nearby { bitmaps: &tracer.bitmaps, caller, repo, period };
        set.load(tx, &nearby, &topics).await?;
        let clues = set.0.values().flatten().flat_map(|(_, clues)| clues);
        let earlier_names = clues.filter_map(|clue| match &clue.kind {
            ClueKind::Copied { from: path, .. } | ClueKind::Wrote { path } => {
                Some(ClueKey::file(path))
            }
            _ => None,
        });
        let missing: HashSet<_> = earlier_names.filter(|topic| !topics.contains(topic)).collect();
        if !missing.is_empty() {
            set.load(tx, &nearby, &missing).await?;
        }
        Ok(set)
    }

    async fn load(
        &mut self,
        tx: &mut TenantTx,
        nearby: &Nearby<'_>,
        topics: &HashSet<ClueKey>,
    ) -> Result<()> {
        let (common, sessions) = nearby.for_common(tx, topics).await?;
        let rare = Vec::from_iter(topics.iter().copied().filter(|topic| !common.contains(topic)));
        let rows = sqlx::query_as!(
            Row,
            r#"select c.key as "topic!: ClueKey", c.body as "body!", s.id, s.short_id, s.repo, s.recorded_repo,
                   s.parent_id is not null as "is_subagent!"
               from (
                   select * from clues where org_id = current_org() and key = any($2)
                   union all
                   select found.* from unnest($3::bigint[]) common (key) cross join lateral (
                       select * from clues
                       where org_id = current_org() and key = common.key and session_id = any($4) offset 0
                   ) found
               ) c cross join lateral (select * from sessions where id = c.session_id offset 0) s
               where s.org_id = current_org()
               and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
               order by s.id"#,
            nearby.caller.viewer.group.0,
            rare as _,
            common as _,
            sessions as _,
        )
        .fetch_all(tx.conn())
        .await?;
        let mut subagents: Vec<SessionId> =
            rows.iter().filter(|row| row.is_subagent).map(|row| row.id).collect();
        subagents.dedup();
        let tops = lineage::tops(tx, &subagents, MAX_SUBAGENT_DEPTH).await?;
        let tops: HashMap<_, _> = tops.into_iter().map(|top| (top.start, top.id)).collect();
        for row in rows {
            let top = tops.get(&row.id).copied().unwrap_or(row.id);
            let session = ClueSession {
                id: row.id,
                short_id: row.short_id,
                top,
                repo: row.repo,
                recorded_repo: row.recorded_repo,
            };
            self.0.entry(row.topic).or_default().push((session, clue::decode(&row.body)));
        }
        Ok(())
    }

    pub fn about(&self, topic: ClueKey) -> impl Iterator<Item = (&ClueSession, &Clue)> {
        let rows = self.0.get(&topic).into_iter().flatten();
        rows.flat_map(|(session, clues)| clues.iter().map(move |clue| (session, clue)))
    }
}

/// The commit's subject as it is, and without what a forge or git adds to it in a merge.
pub fn subjects(commit: &CommitDescription) -> impl Iterator<Item = LineFingerprint> {
    let bare = commit.subject.rsplit_once(" (#").map(|(subject, _)| subject);
    let merge = merge_subject(&commit.subject).and_then(|merge| LineFingerprint::of(&merge));
    [&*commit.subject].into_iter().chain(bare).filter_map(LineFingerprint::of).chain(merge)
}

fn file_topics(file: &ChangedFile) -> impl Iterator<Item = ClueKey> {
    let replacements = file.replacements.iter().map(|line| ClueKey::replacement(line.change));
    let names = [&*file.path].into_iter().chain(vacated_paths(file));
    names.map(ClueKey::file).chain(replacements).chain(content_topics(file))
}

/// The path that the commit deletes or renames, and then the folders above it.
pub fn vacated_paths(file: &ChangedFile) -> impl Iterator<Item = &str> {
    const MAX_DEPTH: usize = 16;
    let vacated = file.old_path.as_deref().or(file.is_deleted.then_some(&file.path));
    std::iter::successors(vacated, |path| Some(path.rsplit_once('/')?.0)).take(MAX_DEPTH)
}

/// The keys that a new file's content may be stored under. Later edits may have added greater
/// fingerprints than the one that it was written with.
pub fn content_topics(file: &ChangedFile) -> impl Iterator<Item = ClueKey> {
    let lines: BTreeSet<_> = file.added.iter().copied().filter(|_| file.is_new).collect();
    lines.into_iter().rev().take(4).map(ClueKey::content)
}

fn check_size(commits: &[CommitDescription]) -> Result<(), Problem> {
    let files = || commits.iter().flat_map(|commit| &commit.files);
    let fingerprints: usize = files()
        .map(ChangedFile::count_fingerprints)
        .chain(commits.iter().map(|commit| commit.body.len() + commit.twins.len()))
        .sum();
    if commits.len() > MAX_COMMITS
        || files().count() > MAX_FILES
        || fingerprints > 2 * MAX_FINGERPRINTS
    {
        let hint = format!(
            "describe at most {MAX_COMMITS} commits, {MAX_FILES} files and {MAX_FINGERPRINTS} lines"
        );
        return Err(Code::TooLarge.because("the description is too large", hint));
    }
    Ok(())
}

/// The top folders of two clones differ, so one path must end with the other.
pub fn is_same_file(edited: &str, in_repository: &str) -> bool {
    let edited = edited.trim_start_matches("./");
    let in_repository = &plain_path(in_repository);
    let ends_with = |long: &str, short: &str| {
        long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    ends_with(edited, in_repository) || ends_with(in_repository, edited)
}

/// A fork has another owner and the same name. An unknown repository may be any.
pub fn may_be_same_repo(session: &ClueSession, repo: Option<&str>) -> bool {
    let remotes = [&session.repo, &session.recorded_repo].into_iter().flatten();
    let mut remotes =
        remotes.filter(|own| !rookery_protocol::directories::is_absolute(own)).peekable();
    repo.is_none_or(|repo| {
        remotes.peek().is_none()
            || remotes.any(|own| own.rsplit('/').next() == repo.rsplit('/').next())
    })
}
