//! Counts the notes that were given, and what followed them.

use jiff::{SignedDuration, Timestamp};
use rookery_accounts::QueryCaller;
use rookery_common::error::Result;
use rookery_common::times;
use rookery_db::Time;
use rookery_protocol::recall::{NoteStats, NoteStatsRequest};

use crate::Recall;
use crate::answer::Listing;

const DEFAULT_PERIOD: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_COUNTED: i64 = 20_000;

pub async fn stats(
    recall: &Recall,
    asker: &QueryCaller,
    request: &NoteStatsRequest,
) -> Result<Listing<NoteStats>> {
    let now = Timestamp::now();
    let since =
        times::parse("since", request.since.as_deref(), now)?.unwrap_or(now - DEFAULT_PERIOD);
    let mut tx = recall.db.begin(asker.caller.org).await?;
    let row = sqlx::query!(
        r#"select count(*) as "all!", min(given_at) as oldest,
               count(*) filter (where kind = 'fixes') as "given!",
               count(*) filter (where has_helped) as "passed!",
               count(*) filter (where not has_helped) as "failed!",
               count(*) filter (where kind = 'overlaps') as "overlaps!",
               count(*) filter (where kind = 'lessons') as "lessons!"
           from (
               select n.* from notes n
               join sessions s on s.id = n.session_id
               left join sessions o on o.id = n.source_id
               where n.org_id = current_org() and n.given_at >= $2
               and (s.visibility = 'organization' or may_see($1, s.visibility, s.trust_group, s.teams))
               and (o.id is null or o.visibility = 'organization' or may_see($1, o.visibility, o.trust_group, o.teams))
               order by n.given_at desc limit $3
           ) latest"#,
        asker.caller.viewer.group.0,
        Time(since),
        MAX_COUNTED,
    )
    .fetch_one(tx.conn())
    .await?;
    let stats = NoteStats {
        scope: asker.scope,
        since: row.oldest.filter(|_| row.all == MAX_COUNTED).map_or(since, |oldest| oldest.0),
        given: row.given.cast_unsigned(),
        followed_by_pass: row.passed.cast_unsigned(),
        followed_by_failure: row.failed.cast_unsigned(),
        overlap_notes: row.overlaps.cast_unsigned(),
        lesson_notes: row.lessons.cast_unsigned(),
    };
    let text = format!(
        "Notes given since {:.0}, to the sessions that you can see:\n\
         {:>7}  about a known fix\n\
         {:>7}    followed by a pass\n\
         {:>7}    followed by the same error\n\
         {:>7}    followed by neither\n\
         {:>7}  about an overlapping edit\n\
         {:>7}  with a lesson\n\
         A pass after a note does not show that the note caused it.\n",
        stats.since,
        row.given,
        row.passed,
        row.failed,
        row.given - row.passed - row.failed,
        row.overlaps,
        row.lessons,
    );
    Ok(Listing::new(stats, asker.scope, vec![text], ""))
}
