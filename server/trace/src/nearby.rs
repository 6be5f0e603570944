//! Limits the search for a common file name, such as `README.md`, to the sessions that can have made
//! a commit: those of its repository and its time.

use std::collections::HashSet;
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rookery_accounts::Caller;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_db::TenantTx;
use rookery_protocol::trace::CommitDescription;
use rookery_sessions::bitmaps::{Label, SessionBitmaps};

use crate::clue::ClueKey;
use crate::matching::MAX_COMMIT_DELAY;

/// A topic with clues in more sessions than this is common.
const MAX_RARE_SESSIONS: i64 = 100;
/// A relayed subagent's edits can lie a little outside its parent's own times.
const MARGIN: SignedDuration = SignedDuration::from_hours(24);

pub struct Nearby<'a> {
    pub bitmaps: &'a SessionBitmaps,
    pub caller: &'a Caller,
    pub repo: Option<&'a str>,
    pub period: Option<Range<Timestamp>>,
}

impl Nearby<'_> {
    /// The common ones among the topics, and the sessions in which to look for them.
    pub async fn for_common(
        &self,
        tx: &mut TenantTx,
        topics: &HashSet<ClueKey>,
    ) -> Result<(Vec<ClueKey>, Vec<SessionId>)> {
        let common = sqlx::query_scalar!(
            r#"select topic as "topic!: ClueKey" from unnest($1::bigint[]) topic
               where exists (
                   select from clues where org_id = current_org() and key = topic order by session_id offset $2
               )"#,
            Vec::from_iter(topics.iter().copied()) as _,
            MAX_RARE_SESSIONS,
        );
        let common = common.fetch_all(tx.conn()).await?;
        if common.is_empty() {
            return Ok(Default::default());
        }
        let mut sessions = self.bitmaps.visible(tx, self.caller).await?;
        // A fork has another owner and the same name, and a session with no remote may be anywhere.
        if let Some(name) = self.repo.and_then(|repo| repo.rsplit('/').next()) {
            sessions.keep_any([name, ""].map(|name| Label::RemoteName(name.into())));
        }
        self.period.iter().for_each(|period| sessions.keep_active(period));
        Ok((common, sessions.ids()))
    }
}

/// When the edits in these commits can have been made. A change with no time is being made now.
pub fn period_of(commits: &[CommitDescription]) -> Option<Range<Timestamp>> {
    let times = commits.iter().flat_map(|commit| {
        let authored = commit.author_time.or(commit.commit_time).unwrap_or_else(Timestamp::now);
        [authored, commit.commit_time.unwrap_or(authored)]
    });
    let delay = SignedDuration::from_secs(MAX_COMMIT_DELAY) + MARGIN;
    Some(times.clone().min()?.checked_sub(delay).ok()?..times.max()?.checked_add(MARGIN).ok()?)
}
