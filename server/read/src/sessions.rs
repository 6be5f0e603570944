//! Lists sessions, with the most recently active first.

use jiff::Timestamp;
use rookery_accounts::QueryCaller;
use rookery_accounts::audit::Action;
use rookery_answer::{Answer, TextWriter};
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::paging::{self, List};
use rookery_db::{Time, without_nul};
use rookery_history::catalog;
use rookery_protocol::accents;
use rookery_protocol::answer::SessionList;
use rookery_protocol::query::SessionsRequest;
use rookery_sessions::filters::{Period, like, push_message_filters, push_session_filters};
use rookery_sessions::visible::select_visible;
use rookery_sessions::{calling, known_values};

use crate::Transcripts;
use crate::render::sessions;

pub struct SessionsAnswer {
    pub list: SessionList,
    /// The cursor after each session.
    pub(crate) cursors: Vec<String>,
}

pub async fn list(
    transcripts: &Transcripts,
    asker: &QueryCaller,
    request: &SessionsRequest,
) -> Result<SessionsAnswer> {
    let caller = &asker.caller;
    let filters = &request.filters;
    let limit = paging::limit(request.limit, 20)?;
    let period = Period::of(filters)?;
    let mut tx = transcripts.db.begin(caller.org).await?;
    let mut sql = select_visible("select s.last_activity_at, s.id from sessions s", caller);
    sql.push("and s.last_activity_at is not null");
    push_session_filters(&mut sql, &mut tx, caller, filters).await?;
    let left_out = calling::left_out(&mut tx, caller, filters).await?;
    sql.push(" and s.id <> all(").push_bind(&left_out.sessions).push(")");
    if let Some(since) = period.since {
        sql.push(" and s.last_activity_at >= ").push_bind(Time(since));
    }
    if let Some(until) = period.until {
        sql.push(" and coalesce(s.started_at, s.last_activity_at) < ").push_bind(Time(until));
    }
    push_message_filters(&mut sql, filters);
    if let Some(text) = &request.matching {
        sql.push(" and concat_ws(E'\\n', s.title, s.intent, s.short_id, s.native_id, s.repo, s.cwd) ilike any(");
        let spellings = accents::spellings(&like(&without_nul(text.trim())));
        let patterns = spellings.iter().map(|spelling| format!("%{spelling}%"));
        sql.push_bind(Vec::from_iter(patterns)).push(")");
    }
    if let Some((microseconds, id)) =
        List::Sessions.position::<(i64, i64)>(request.cursor.as_deref())?
    {
        let time = Timestamp::from_microsecond(microseconds).map_err(|_| paging::bad_cursor())?;
        sql.push(" and (s.last_activity_at, s.id) < (")
            .push_bind(Time(time))
            .push(", ")
            .push_bind(id)
            .push(")");
    }
    sql.push(" order by s.last_activity_at desc, s.id desc limit ").push_bind(limit as i64 + 1);
    let mut rows: Vec<(Time, SessionId)> = sql.build_query_as().fetch_all(tx.conn()).await?;
    known_values::check(&mut tx, caller, filters, !rows.is_empty()).await?;

    let cursor =
        |(time, id): &(Time, SessionId)| List::Sessions.cursor(&(time.0.as_microsecond(), id.0));
    let next_cursor = paging::truncate_to_page(&mut rows, limit).map(cursor);
    let ids: Vec<SessionId> = rows.iter().map(|(_, id)| *id).collect();
    transcripts.reads.note(caller, Action::Sessions, &ids);
    let mut found = catalog::sessions(&mut tx, caller, &ids).await?;
    let (sessions, cursors) =
        rows.iter().filter_map(|row| Some((found.remove(&row.1)?, cursor(row)))).unzip();
    let warnings = Vec::from_iter(caller.lock_notice().map(String::from));
    Ok(SessionsAnswer {
        list: SessionList {
            scope: asker.scope,
            sessions,
            left_out: left_out.address,
            warnings,
            next_cursor,
        },
        cursors,
    })
}

impl Answer for SessionsAnswer {
    type Json = SessionList;

    fn into_json(self) -> SessionList {
        self.list
    }

    fn into_text(self, writer: TextWriter) -> String {
        sessions::list(&self, writer)
    }
}
