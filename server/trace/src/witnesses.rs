//! The clues that bear on a question, from the sessions that its asker may see.

use std::collections::{HashMap, HashSet};

use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::trace::{
    CommitDescription, LineFingerprint, MAX_COMMITS, MAX_FILES, MAX_FINGERPRINTS,
};
use rookery_protocol::{Code, Problem};
use rookery_sessions::visible::select_visible;

use crate::clues::{self, Clue, Topic};

/// A session that has clues.
#[derive(sqlx::FromRow)]
pub struct Witness {
    pub id: SessionId,
    pub short_id: String,
    /// A subagent's work counts for the session at the top.
    pub top: SessionId,
    pub repo: Option<String>,
}

impl Witness {
    pub fn address(&self, clue: &Clue) -> String {
        clue.number.map_or(self.short_id.clone(), |number| format!("{}/{number}", self.short_id))
    }
}

#[derive(sqlx::FromRow)]
struct Row {
    key: Topic,
    body: Vec<u8>,
    #[sqlx(flatten)]
    witness: Witness,
}

pub struct Testimony(HashMap<Topic, Vec<(Witness, Vec<Clue>)>>);

impl Testimony {
    pub async fn on(
        tx: &mut TenantTx,
        caller: &Caller,
        commits: &[CommitDescription],
        more: &[Topic],
    ) -> Result<Self> {
        check_size(commits)?;
        let mut topics: HashSet<Topic> = more.iter().copied().collect();
        for commit in commits {
            topics.extend(commit.id.iter().chain(&commit.twins).map(|id| Topic::commit(id)));
            topics.extend(subjects(commit).chain(commit.body.iter().copied()).map(Topic::subject));
            topics.extend(commit.files.iter().map(|it| Topic::file(&it.path)));
        }
        let mut sql = select_visible(
            "select c.key, c.body, s.id, s.short_id, s.repo, case when s.parent_id is null then s.id else (
                 with recursive line as (
                     select s.id, s.parent_id, 0 as depth union all
                     select p.id, p.parent_id, depth + 1 from line join sessions p on p.id = line.parent_id where depth < 16
                 ) select id from line order by depth desc limit 1) end as top
             from clues c cross join lateral (select * from sessions where id = c.session_id offset 0) s",
            caller,
        );
        sql.push(" and c.key = any(").push_bind(Vec::from_iter(topics)).push(") order by s.id");
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for Row { key, body, witness } in sql.build_query_as().fetch_all(tx.conn()).await? {
            found.entry(key).or_default().push((witness, clues::decode(&body).collect()));
        }
        Ok(Self(found))
    }

    pub fn about(&self, topic: Topic) -> impl Iterator<Item = (&Witness, &Clue)> {
        let rows = self.0.get(&topic).into_iter().flatten();
        rows.flat_map(|(witness, clues)| clues.iter().map(move |clue| (witness, clue)))
    }
}

/// As it is, and without the number that a forge adds when it merges.
pub fn subjects(commit: &CommitDescription) -> impl Iterator<Item = LineFingerprint> {
    let bare = commit.subject.rsplit_once(" (#").map(|it| it.0);
    [&*commit.subject].into_iter().chain(bare).filter_map(LineFingerprint::of)
}

fn check_size(commits: &[CommitDescription]) -> Result<(), Problem> {
    let files = || commits.iter().flat_map(|it| &it.files);
    let prints: usize = files()
        .map(|it| it.added.len() + it.removed.len())
        .chain(commits.iter().map(|it| it.body.len() + it.twins.len()))
        .sum();
    if commits.len() > MAX_COMMITS || files().count() > MAX_FILES || prints > 2 * MAX_FINGERPRINTS {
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
        long.strip_suffix(short).is_some_and(|it| it.is_empty() || it.ends_with('/'))
    };
    ends_with(edited, in_repository) || ends_with(in_repository, edited)
}

/// A fork has another owner and the same name. What is unknown may be the same.
pub fn may_be_same_repo(witness: &Witness, repo: Option<&str>) -> bool {
    let remote =
        witness.repo.as_deref().filter(|it| !rookery_protocol::directories::is_absolute(it));
    remote.zip(repo).is_none_or(|(a, b)| a.rsplit('/').next() == b.rsplit('/').next())
}
