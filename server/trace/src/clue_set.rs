//! Loads the clues about some commits, from the sessions that the caller may see.

use std::collections::{HashMap, HashSet};

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::trace::{
    CommitDescription, LineFingerprint, MAX_COMMITS, MAX_FILES, MAX_FINGERPRINTS,
};
use rookery_protocol::{Code, Problem};
use rookery_sessions::lineage;

use crate::clues::{self, Clue, ClueKey};

/// A subagent's work counts for a session at most this many levels above it.
const MAX_SUBAGENT_DEPTH: u8 = 16;

/// A session that has clues.
pub struct ClueSession {
    pub id: SessionId,
    pub short_id: String,
    /// A subagent's work counts for the session at the top.
    pub top: SessionId,
    pub repo: Option<String>,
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
    is_subagent: bool,
}

/// The clues that were found for each topic, by session.
pub struct ClueSet(HashMap<ClueKey, Vec<(ClueSession, Vec<Clue>)>>);

impl ClueSet {
    pub async fn on(
        tx: &mut TenantTx,
        caller: &Caller,
        commits: &[CommitDescription],
        more: &[ClueKey],
    ) -> Result<Self> {
        check_size(commits)?;
        let mut topics: HashSet<ClueKey> = more.iter().copied().collect();
        for commit in commits {
            topics.extend(commit.id.iter().chain(&commit.twins).map(|id| ClueKey::commit(id)));
            topics
                .extend(subjects(commit).chain(commit.body.iter().copied()).map(ClueKey::subject));
            topics.extend(commit.files.iter().map(|file| ClueKey::file(&file.path)));
        }
        let rows = sqlx::query_as!(
            Row,
            r#"select c.key as "topic: ClueKey", c.body, s.id, s.short_id, s.repo,
                   s.parent_id is not null as "is_subagent!"
               from clues c cross join lateral (select * from sessions where id = c.session_id offset 0) s
               where s.org_id = current_org()
               and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
               and c.key = any($2)
               order by s.id"#,
            caller.viewer.group.0,
            Vec::from_iter(topics) as _,
        )
        .fetch_all(tx.conn())
        .await?;
        let mut subagents: Vec<SessionId> =
            rows.iter().filter(|row| row.is_subagent).map(|row| row.id).collect();
        subagents.dedup();
        let tops = lineage::tops(tx, &subagents, MAX_SUBAGENT_DEPTH).await?;
        let tops: HashMap<_, _> = tops.into_iter().map(|top| (top.start, top.id)).collect();
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for row in rows {
            let top = tops.get(&row.id).copied().unwrap_or(row.id);
            let session = ClueSession { id: row.id, short_id: row.short_id, top, repo: row.repo };
            found.entry(row.topic).or_default().push((session, clues::decode(&row.body).collect()));
        }
        Ok(Self(found))
    }

    pub fn about(&self, topic: ClueKey) -> impl Iterator<Item = (&ClueSession, &Clue)> {
        let rows = self.0.get(&topic).into_iter().flatten();
        rows.flat_map(|(session, clues)| clues.iter().map(move |clue| (session, clue)))
    }
}

/// The commit's subject as it is, and without the number that a forge adds when it merges.
pub fn subjects(commit: &CommitDescription) -> impl Iterator<Item = LineFingerprint> {
    let bare = commit.subject.rsplit_once(" (#").map(|(subject, _)| subject);
    [&*commit.subject].into_iter().chain(bare).filter_map(LineFingerprint::of)
}

fn check_size(commits: &[CommitDescription]) -> Result<(), Problem> {
    let files = || commits.iter().flat_map(|commit| &commit.files);
    let fingerprints: usize = files()
        .map(|file| file.added.len() + file.removed.len())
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
    let ends_with = |long: &str, short| {
        long.strip_suffix(short).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
    };
    ends_with(edited, in_repository) || ends_with(in_repository, edited)
}

/// A fork has another owner and the same name. An unknown repository may be any.
pub fn may_be_same_repo(session: &ClueSession, repo: Option<&str>) -> bool {
    let remote =
        session.repo.as_deref().filter(|repo| !rookery_protocol::directories::is_absolute(repo));
    remote.zip(repo).is_none_or(|(a, b)| a.rsplit('/').next() == b.rsplit('/').next())
}
