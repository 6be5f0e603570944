//! Lists the flows that a caller may see, newest first.

use rookery_accounts::Caller;
use rookery_accounts::audit::Action;
use rookery_common::error::Result;
use rookery_common::ids::SessionId;
use rookery_common::paging::{self, List};
use rookery_db::Time;
use rookery_protocol::flow::calls::{FlowStatus, Flows, FlowsRequest, ListedFlow};
use rookery_protocol::query::Filters;
use rookery_sessions::known_values;
use rookery_sessions::visible::select_visible;

use crate::FlowService;
use crate::machine::FlowQueries;
use crate::store::decode;

#[derive(sqlx::FromRow)]
struct Row {
    id: i64,
    short_id: String,
    email: String,
    repo: Option<String>,
    cwd: Option<String>,
    document: String,
    is_set_aside: bool,
    sessions: Vec<String>,
    changed_at: Time,
}

pub async fn list(flows: &FlowService, caller: &Caller, request: &FlowsRequest) -> Result<Flows> {
    let limit = paging::limit(request.limit, 20)?;
    let mut tx = flows.db.begin(caller.org).await?;
    let mut sql = select_visible(
        "select s.id, s.short_id, s.repo, s.cwd, f.document, f.changed_at,
             f.state = 'set_aside' as is_set_aside,
             (select email from users where id = s.owner_id),
             array(
                 select w.short_id from flow_sessions l join sessions w on w.id = l.session_id
                 where l.record_id = s.id and may_see($1, w.visibility, w.trust_group, w.teams)
                 order by w.id
             ) as sessions
         from flows f cross join lateral (select * from sessions where id = f.record_id offset 0) s",
        caller,
    );
    let filters = Filters {
        repo: Vec::from_iter(request.repo.clone()),
        user: Vec::from_iter(request.user.clone()),
        session: Vec::from_iter(request.session.clone()),
        ..Filters::default()
    };
    flows.bus.bitmaps.select(&mut tx, caller, &filters).await?.push_condition(&mut sql);
    sql.push(if request.open { " and f.state = 'open'" } else { "" });
    sql.push(" and f.org_id = current_org() and f.record_id < ");
    sql.push_bind(List::Flows.position(request.cursor.as_deref())?.unwrap_or(i64::MAX));
    sql.push(" order by f.record_id desc limit ").push_bind(limit as i64 + 1);
    let mut rows: Vec<Row> = sql.build_query_as().fetch_all(tx.conn()).await?;
    known_values::check(&flows.bus.bitmaps, &mut tx, caller, &filters, !rows.is_empty()).await?;
    let next_cursor =
        paging::truncate_to_page(&mut rows, limit).map(|row| List::Flows.cursor(&row.id));
    let records = Vec::from_iter(rows.iter().map(|row| SessionId(row.id)));
    Action::Flows.by(caller).on(&records).commit(tx).await?;
    Ok(Flows { flows: rows.into_iter().map(listed).collect(), next_cursor })
}

fn listed(row: Row) -> ListedFlow {
    let flow = decode(&row.document);
    ListedFlow {
        id: row.short_id,
        status: flow
            .as_ref()
            .filter(|_| !row.is_set_aside)
            .map_or(FlowStatus::SetAside, FlowQueries::status),
        closed_as: flow.as_ref().and_then(|flow| Some(flow.closure.as_ref()?.kind)),
        progress: flow.as_ref().map(FlowQueries::progress).unwrap_or_default(),
        goal: flow.map(|flow| flow.goal),
        user: row.email,
        repo: row.repo,
        worktree: row.cwd,
        sessions: row.sessions,
        changed_at: row.changed_at.0,
    }
}
