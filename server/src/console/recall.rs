//! What agents are told without asking: overlapping edits, lessons, and the count of notes.

use axum::extract::State;
use maud::{Markup, html};
use rookery_common::error::Result;
use rookery_protocol::recall::lessons::{
    Lesson, LessonApproval, LessonIds, LessonState, LessonsRequest,
};
use rookery_protocol::recall::{
    NoteKind, NoteSettings, NoteSettingsChange, NoteStats, NoteStatsRequest, Overlaps,
    OverlapsRequest,
};
use rookery_protocol::text::visible;
use rookery_recall::{Recall, lessons, overlaps, settings, stats};

use super::Page;
use super::parts::{self, ago, badge, checkbox, repo_name};
use super::visit::{Visit, unknown_action};

pub async fn page(State(recall): State<Recall>, mut visit: Visit) -> Page {
    visit.perform(async |visit, action| act(&recall, visit, action).await).await;
    let asker = visit.asker();
    let overlaps = overlaps::list(&recall, &asker, &OverlapsRequest::default()).await?.json;
    let pending = LessonsRequest { pending: true, ..LessonsRequest::default() };
    let pending = lessons::list(&recall, &asker, &pending).await?.json.lessons;
    let all = LessonsRequest { cursor: visit.query.get("cursor"), ..LessonsRequest::default() };
    let mut approved = lessons::list(&recall, &asker, &all).await?.json;
    approved.lessons.retain(|lesson| lesson.state == LessonState::Approved);
    let stats = stats::stats(&recall, &asker, &NoteStatsRequest::default()).await?.json;
    let settings = settings::show(&recall.db, &visit.person()?).await?;
    visit.page("Recall", html! {
        .narrow {
            h1 { "Recall" }
            (counts(&stats))
            (overlap_list(&overlaps))
            h2 { "Lessons to review" }
            @if pending.is_empty() { p.hint { "None awaits approval." } }
            @for lesson in &pending { (lesson_card(&visit, lesson)) }
            h2 { "Approved lessons" }
            @if approved.lessons.is_empty() { p.hint { "None yet. Record one with " code { "rookery lessons add" } "." } }
            @for lesson in &approved.lessons { (lesson_card(&visit, lesson)) }
            (parts::more(&visit.query, approved.next_cursor.as_deref()))
            (switches(&visit, settings))
        }
    })
}

fn counts(stats: &NoteStats) -> Markup {
    let rows = [
        ("About a known fix", stats.given),
        ("… followed by a pass", stats.followed_by_pass),
        ("… followed by the same error", stats.followed_by_failure),
        ("About an overlapping edit", stats.overlap_notes),
        ("With a lesson", stats.lesson_notes),
    ];
    html! {
        h2 { "Notes given" }
        (parts::table("Notes given", &["Note", "#Count"], html! {
            @for (label, count) in rows { tr { td { (label) } td.number { (count) } } }
        }))
        p.hint { "To the sessions that you can see, since " (ago(stats.since)) ". A pass after a note does not show that the note caused it." }
    }
}

fn overlap_list(overlaps: &Overlaps) -> Markup {
    html! {
        h2 { "Overlapping edits" }
        @if overlaps.overlaps.is_empty() { p.hint { "No two live sessions have changed the same file." } } @else {
            ul.card.rows { @for overlap in &overlaps.overlaps { li {
                strong.verbatim { (visible(&overlap.path)) } " in " (repo_name(&overlap.repo))
                @for session in &overlap.sessions { .meta {
                    (parts::address(&session.address)) span { (session.user) " (" (session.agent) ")" }
                    @if let Some(branch) = &session.branch { span { (visible(branch)) } }
                    (ago(session.edited_at))
                } }
            } } }
        }
        @if overlaps.next_cursor.is_some() || !overlaps.complete { p.hint { "There are more. " code { "rookery overlaps" } " lists them." } }
    }
}

/// As plain text: whoever approves must see exactly what an agent will.
fn lesson_card(visit: &Visit, lesson: &Lesson) -> Markup {
    html! {
        article.card.padded id=(lesson.id) {
            p.verbatim.body { (visible(&lesson.text)) }
            .meta {
                (badge(lesson.state.as_str())) span { (repo_name(&lesson.repo)) }
                @if let Some(author) = &lesson.author { span { (author) } }
                @for file in &lesson.files { code { (visible(&file.path)) } }
                @if let Some(command) = &lesson.command { code { (visible(command)) } }
                @for address in &lesson.cites { (parts::address(address)) }
            }
            (visit.form("stack", html! {
                input type="hidden" name="target" value=(lesson.id);
                @if lesson.state != LessonState::Approved { (visit.proof()) }
                .actions {
                    @if lesson.state != LessonState::Approved { button.primary name="action" value="approve" { "Approve" } }
                    button.danger name="action" value="remove" formnovalidate { "Remove" }
                }
            }))
        }
    }
}

fn switches(visit: &Visit, settings: NoteSettings) -> Markup {
    let labels = ["What fixed an error before", "Who else has changed a file", "Lessons"];
    html! {
        h2 { "What your agents are told" }
        .card.padded { (visit.form("stack", html! {
            @for (kind, label) in NoteKind::ALL.iter().zip(labels) {
                (checkbox(label, kind.as_str(), "1", settings.own.is_on(*kind)))
                @if !settings.organization.is_on(*kind) { p.hint { "Your organization has switched this off." } }
            }
            button name="action" value="settings" { "Save" }
        })) }
    }
}

async fn act(recall: &Recall, visit: &Visit, action: &str) -> Result<Markup> {
    let id = visit.form.text("target");
    match action {
        "approve" => {
            let approval = LessonApproval { id, ..LessonApproval::default() };
            lessons::approve(recall, &visit.confirmed().await?, &approval).await?;
            Ok(html! { "The lesson is approved." })
        }
        "remove" => {
            lessons::remove(recall, &visit.caller.clone().human()?, &LessonIds { ids: vec![id] })
                .await?;
            Ok(html! { "The lesson is removed." })
        }
        "settings" => {
            let [fixes, overlaps, lessons] =
                ["fixes", "overlaps", "lessons"].map(|kind| Some(visit.form.has(kind)));
            settings::change(
                &recall.db,
                &visit.person()?,
                &NoteSettingsChange { fixes, overlaps, lessons },
            )
            .await?;
            Ok(html! { "Saved." })
        }
        _ => Err(unknown_action()),
    }
}
