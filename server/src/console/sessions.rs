//! The list of sessions: live ones first, and then by their last activity.

use axum::extract::State;
use maud::{Markup, html};
use rookery_protocol::answer::Session;
use rookery_protocol::query::{Filters, SessionsRequest};
use rookery_protocol::text::{one_line, pluralize};
use rookery_read::{Transcripts, sessions};
use rookery_sessions::visibility::sharing;

use super::Page;
use super::parts::{self, byline, is_live, title};
use super::visit::Visit;

pub async fn page(State(transcripts): State<Transcripts>, visit: Visit) -> Page {
    let query = &visit.query;
    let asker = visit.asker();
    let filters = Filters { no_subagents: !query.has("session"), ..query.filters()? };
    let request = SessionsRequest {
        matching: query.get("q"),
        filters,
        limit: Some(30),
        cursor: query.get("cursor"),
        max_bytes: None,
    };
    let only_live = SessionsRequest {
        filters: Filters { live: true, ..request.filters.clone() },
        limit: Some(100),
        cursor: None,
        ..request.clone()
    };
    let (all, live) = tokio::try_join!(
        sessions::list(&transcripts, &asker, &request),
        sessions::list(&transcripts, &asker, &only_live)
    )?;
    let all = all.list;
    let live = live.list.sessions;
    if all.sessions.is_empty() && visit.uri.query().is_none() {
        return visit.page("Welcome", welcome(&visit));
    }
    let private = match visit.uri.query() {
        None => sharing::private_sessions(&visit.db, &visit.person()?).await?,
        Some(_) => Default::default(),
    };
    let rest: Vec<_> = all
        .sessions
        .iter()
        .filter(|session| live.iter().all(|live| live.heading.address != session.heading.address))
        .collect();
    visit.page("Sessions", html! {
        h1 { "Sessions" }
        (super::sharing::reminder(&private))
        form.query {
            .bar { input type="search" name="q" value=(query.text("q")) placeholder="A title, a repository or an id" aria-label="Find sessions"; button { "Find" } }
            (parts::filters(query, false))
        }
        @if !live.is_empty() && !query.has("cursor") {
            h2 { "Live" }
            ul.card.rows { @for session in &live { (row(session)) } }
            @if !rest.is_empty() { h2 { "Earlier" } }
        }
        @if !rest.is_empty() { ul.card.rows { @for session in rest { (row(session)) } } }
        @if all.sessions.is_empty() { (parts::empty("No session matches", html! { "Try fewer filters." })) }
        (parts::more(query, all.next_cursor.as_deref()))
    })
}

fn row(session: &Session) -> Markup {
    let heading = &session.heading;
    html! {
        li.split {
            div {
                a.title href=(parts::address_url(&heading.address)) data-item { (title(heading)) }
                @if let Some(reply) = session.last_reply.as_ref().filter(|_| is_live(heading)) { p.preview { (one_line(reply, 160)) } }
                (byline(heading))
            }
            .figures {
                span { (pluralize(session.messages, "message")) }
                @if !session.files_edited.is_empty() { span { (pluralize(session.files_edited.len() as u64, "file")) } }
                @if !session.commits.is_empty() { span { (pluralize(session.commits.len() as u64, "commit")) } }
            }
        }
    }
}

fn welcome(visit: &Visit) -> Markup {
    html! {
        .card.padded.push_session_filters {
            h1 { "No sessions yet" }
            p { "They appear here once a device ships them. To enroll your first:" }
            ol.steps {
                li { "Install the " code { "rookery" } " command on the machine where your agents run." }
                li { "Get a token below, and run " code { "rookery enroll TOKEN" } " there." }
                li { "Run " code { "rookery setup" } ". It ships your history, with secrets masked, and connects your agents." }
            }
            form.actions method="post" action="/account" {
                (visit.token_field())
                button.primary name="action" value="enroll" { "Get a token" }
                @if visit.caller.is_admin() { a.button href="/admin/people" { "Invite a teammate" } }
            }
        }
    }
}
