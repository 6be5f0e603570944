//! Lessons, which cite messages and reach teammates once a person approves them.

use axum::Json;
use axum::extract::State;
use axum::response::Response;
use rookery_accounts::{Human, Person, QueryCaller, passwords};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_protocol::recall::lessons::{
    Lesson, LessonApproval, LessonIds, Lessons, LessonsRequest, NewLesson,
};
use rookery_recall::{Recall, lessons};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::accept::Accept;
use super::extract::Body;
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_lessons))
        .routes(routes!(add_lesson))
        .routes(routes!(approve_lesson))
        .routes(routes!(mark_lessons_stale))
        .routes(routes!(remove_lessons))
}

/// List lessons, and the candidates that Rookery suggests.
#[utoipa::path(post, path = "/v1/query/lessons", tag = "recall", request_body = LessonsRequest,
    responses((status = 200, description = "One page", content((Lessons = "application/json"), (String = "text/plain")))))]
async fn list_lessons(
    State(recall): State<Recall>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<LessonsRequest>,
) -> Result<Response> {
    accept.respond(lessons::list(&recall, &asker, &request).await?, request.max_bytes)
}

/// Record a lesson.
#[utoipa::path(post, path = "/v1/lessons", tag = "recall", request_body = NewLesson,
    responses((status = 200, description = "The new lesson", content((Lessons = "application/json"), (String = "text/plain")))))]
async fn add_lesson(
    State(recall): State<Recall>,
    asker: QueryCaller,
    accept: Accept,
    Body(request): Body<NewLesson>,
) -> Result<Response> {
    accept.respond(lessons::add(&recall, &asker, request).await?, None)
}

/// Approve a lesson or a candidate, or confirm a stale lesson.
#[utoipa::path(post, path = "/v1/lessons/approve", tag = "recall", request_body = LessonApproval,
    responses((status = 200, description = "Done", body = Lesson)))]
async fn approve_lesson(
    State(recall): State<Recall>,
    person: Person,
    Body(mut request): Body<LessonApproval>,
) -> Result<Json<Lesson>> {
    let person = passwords::confirm(&recall.db, &person, request.password.take()).await?;
    lessons::approve(&recall, &person, &request).await.map(Json)
}

/// Report that the code which these lessons name has changed on the main branch.
#[utoipa::path(post, path = "/v1/lessons/stale", tag = "recall", request_body = LessonIds,
    responses((status = 200, description = "The lessons that were marked", body = LessonIds)))]
async fn mark_lessons_stale(
    State(db): State<Db>,
    person: Person,
    Body(request): Body<LessonIds>,
) -> Result<Json<LessonIds>> {
    lessons::stale::report(&db, &person, &request).await.map(Json)
}

/// Remove lessons, or turn candidates down.
#[utoipa::path(post, path = "/v1/lessons/remove", tag = "recall", request_body = LessonIds,
    responses((status = 200, description = "Done", body = LessonIds)))]
async fn remove_lessons(
    State(recall): State<Recall>,
    person: Human,
    Body(request): Body<LessonIds>,
) -> Result<Json<LessonIds>> {
    lessons::remove(&recall, &person, &request).await.map(Json)
}
