//! Who did or read what.

use std::sync::Arc;

use axum::extract::State;
use maud::html;
use rookery_accounts::audit;
use rookery_accounts::audit::Reads;
use rookery_protocol::admin::AuditRequest;
use rookery_protocol::text::one_line;

use crate::console::Page;
use crate::console::parts::{self, ago, input, table};
use crate::console::visit::Visit;

const SESSIONS_SHOWN: usize = 3;

pub async fn page(State(reads): State<Arc<Reads>>, visit: Visit) -> Page {
    let query = &visit.query;
    let [user, action, session, since, until, cursor] =
        ["user", "action", "session", "since", "until", "cursor"].map(|name| query.get(name));
    let request = AuditRequest { user, action, session, since, until, cursor, limit: Some(50) };
    let page = audit::list(&visit.db, &reads, &visit.admin()?, &request).await?;
    super::framed(
        &visit,
        html! {
            form.query.fields {
                (input("Person", "user", "an e-mail address", query)) (input("Action", "action", "read, or policy.set", query)) (input("Session", "session", "", query))
                (input("Since", "since", "7d, or a date", query)) (input("Until", "until", "a date", query)) button { "Apply" }
            }
            (table("Audit", &["When", "Who", "Action", "Detail", "Sessions"], html! { @for record in &page.records { tr {
                td { (ago(record.time)) }
                td { (record.user.as_deref().unwrap_or("the server")) @if let Some(device) = &record.device { span.hint { " on " (device) } } }
                td.id { (record.action) }
                td.wrap { (one_line(&record.detail, 120)) }
                td {
                    @for session in record.sessions.iter().take(SESSIONS_SHOWN) { (parts::address(session)) " " }
                    @if record.sessions.len() > SESSIONS_SHOWN { span.hint { "+" (record.sessions.len() - SESSIONS_SHOWN) } }
                }
            } } }))
            (parts::more(query, page.next_cursor.as_deref()))
        },
    )
}
