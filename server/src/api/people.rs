//! A person's own devices and password, and the people and teams that admins manage.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use rookery_accounts::teams::{self, Expected};
use rookery_accounts::throttle::{Budget, throttled};
use rookery_accounts::{
    Accounts, Admin, Caller, LoggedIn, Person, QueryCaller, device_tokens, devices, invites,
    passwords, rotation, users,
};
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_protocol::admin::{Invite, Members, Named, ResetToken, Teams, UserChange, Users};
use rookery_protocol::identity::{
    DeviceTokens, Devices, Enrolled, PasswordChange, PasswordReset, Rotated,
};
use rookery_read::{Transcripts, export};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Segment};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new()
        .routes(routes!(list_devices, add_device))
        .routes(routes!(rename_device, revoke_device))
        .routes(routes!(list_device_tokens))
        .routes(routes!(withdraw_device_token))
        .routes(routes!(rotate_credential))
        .routes(routes!(change_password))
        .routes(routes!(reset_password))
        .routes(routes!(list_teams))
        .routes(routes!(set_team, delete_team))
        .routes(routes!(list_users))
        .routes(routes!(change_user))
        .routes(routes!(offer_reset))
        .routes(routes!(add_service))
        .routes(routes!(list_all_devices))
        .routes(routes!(revoke_any_device))
        .routes(routes!(export_user))
}

fn done((): ()) -> StatusCode {
    StatusCode::NO_CONTENT
}

/// List your devices.
#[utoipa::path(get, path = "/v1/devices", tag = "identity",
    responses((status = 200, description = "Done", body = Devices)))]
async fn list_devices(State(db): State<Db>, person: Person) -> Result<Json<Devices>> {
    devices::own(&db, &person).await.map(Json)
}

/// Get an enrollment token for your next device.
#[utoipa::path(post, path = "/v1/devices", tag = "identity",
    responses((status = 200, description = "Done", body = Invite)))]
async fn add_device(State(accounts): State<Accounts>, person: LoggedIn) -> Result<Json<Invite>> {
    invites::invite_self(&accounts, &person).await.map(Json)
}

/// List the unused tokens that would enroll a device of yours.
#[utoipa::path(get, path = "/v1/device-tokens", tag = "identity",
    responses((status = 200, description = "Done", body = DeviceTokens)))]
async fn list_device_tokens(State(db): State<Db>, person: Person) -> Result<Json<DeviceTokens>> {
    device_tokens::list(&db, &person).await.map(Json)
}

/// Withdraw one of them.
#[utoipa::path(delete, path = "/v1/device-tokens/{id}", tag = "identity", params(("id" = String, Path)),
    responses((status = 204, description = "Done")))]
async fn withdraw_device_token(
    State(db): State<Db>,
    person: LoggedIn,
    Segment(id): Segment,
) -> Result<StatusCode> {
    device_tokens::withdraw(&db, &person, &id).await.map(done)
}

/// Rename one of your devices.
#[utoipa::path(patch, path = "/v1/devices/{device}", tag = "identity", params(("device" = String, Path)), request_body = Named,
    responses((status = 204, description = "Done")))]
async fn rename_device(
    State(db): State<Db>,
    person: Person,
    Segment(device): Segment,
    Body(request): Body<Named>,
) -> Result<StatusCode> {
    devices::rename(&db, &person, &device, &request.name).await.map(done)
}

/// Revoke one of your devices. Any but the calling one needs a login.
#[utoipa::path(delete, path = "/v1/devices/{device}", tag = "identity", params(("device" = String, Path)),
    responses((status = 204, description = "Done")))]
async fn revoke_device(
    State(db): State<Db>,
    person: Person,
    Segment(device): Segment,
) -> Result<StatusCode> {
    devices::revoke_own(&db, &person, &device).await.map(done)
}

/// Get the calling device's next credential. The old one ends once that is used.
#[utoipa::path(post, path = "/v1/rotation", tag = "identity",
    responses((status = 200, description = "Done", body = Rotated)))]
async fn rotate_credential(
    State(accounts): State<Accounts>,
    caller: Caller,
) -> Result<Json<Rotated>> {
    rotation::offer(&accounts.db, &accounts.signing_key, &caller).await.map(Json)
}

/// Change your password.
#[utoipa::path(put, path = "/v1/password", tag = "identity", request_body = PasswordChange,
    responses((status = 204, description = "Done")))]
async fn change_password(
    State(db): State<Db>,
    person: LoggedIn,
    Body(request): Body<PasswordChange>,
) -> Result<StatusCode> {
    passwords::change(&db, &person, request).await.map(done)
}

/// Set a password with an admin's reset token.
#[utoipa::path(post, path = "/v1/password/reset", tag = "identity", security(()), request_body = PasswordReset,
    responses((status = 204, description = "Done")))]
async fn reset_password(
    State(accounts): State<Accounts>,
    address: Budget,
    Body(request): Body<PasswordReset>,
) -> Result<StatusCode> {
    throttled(&accounts.db, &[address], passwords::reset(&accounts, request)).await.map(done)
}

/// List the teams and their members.
#[utoipa::path(get, path = "/v1/teams", tag = "identity",
    responses((status = 200, description = "Done", body = Teams)))]
async fn list_teams(State(db): State<Db>, person: Person) -> Result<Json<Teams>> {
    teams::list(&db, &person).await.map(Json)
}

/// Create a team, or replace its members.
#[utoipa::path(put, path = "/v1/admin/teams/{team}", tag = "admin", params(("team" = String, Path)), request_body = Members,
    responses((status = 204, description = "Done")))]
async fn set_team(
    State(db): State<Db>,
    admin: Admin,
    Segment(team): Segment,
    Body(request): Body<Members>,
) -> Result<StatusCode> {
    teams::set_members(&db, &admin, &team, &request.members, Expected::Anything).await.map(done)
}

/// Delete a team.
#[utoipa::path(delete, path = "/v1/admin/teams/{team}", tag = "admin", params(("team" = String, Path)),
    responses((status = 204, description = "Done")))]
async fn delete_team(
    State(db): State<Db>,
    admin: Admin,
    Segment(team): Segment,
) -> Result<StatusCode> {
    rookery_operations::teams::delete(&db, &admin, &team, Expected::Anything).await.map(done)
}

/// List people and service accounts.
#[utoipa::path(get, path = "/v1/admin/users", tag = "admin",
    responses((status = 200, description = "Done", body = Users)))]
async fn list_users(State(db): State<Db>, admin: Admin) -> Result<Json<Users>> {
    users::list(&db, &admin).await.map(Json)
}

/// Change someone's role, or deactivate them.
#[utoipa::path(patch, path = "/v1/admin/users/{email}", tag = "admin", params(("email" = String, Path)), request_body = UserChange,
    responses((status = 204, description = "Done")))]
async fn change_user(
    State(db): State<Db>,
    admin: Admin,
    Segment(email): Segment,
    Body(request): Body<UserChange>,
) -> Result<StatusCode> {
    users::change(&db, &admin, &email, &request).await.map(done)
}

/// Get a token with which someone can set a new password.
#[utoipa::path(post, path = "/v1/admin/users/{email}/reset", tag = "admin", params(("email" = String, Path)),
    responses((status = 200, description = "Done", body = ResetToken)))]
async fn offer_reset(
    State(accounts): State<Accounts>,
    admin: Admin,
    Segment(email): Segment,
) -> Result<Json<ResetToken>> {
    passwords::offer_reset(&accounts, &admin, &email).await.map(Json)
}

/// Get an upload-only credential for a service account, which is created if it is new.
#[utoipa::path(post, path = "/v1/admin/service-accounts", tag = "admin", request_body = Named,
    responses((status = 200, description = "Done", body = Enrolled)))]
async fn add_service(
    State(db): State<Db>,
    admin: Admin,
    Body(request): Body<Named>,
) -> Result<Json<Enrolled>> {
    users::add_service_credential(&db, &admin, &request.name).await.map(Json)
}

/// List everyone's devices.
#[utoipa::path(get, path = "/v1/admin/devices", tag = "admin",
    responses((status = 200, description = "Done", body = Devices)))]
async fn list_all_devices(State(db): State<Db>, admin: Admin) -> Result<Json<Devices>> {
    devices::all(&db, &admin).await.map(Json)
}

/// Revoke anyone's device.
#[utoipa::path(delete, path = "/v1/admin/devices/{device}", tag = "admin", params(("device" = String, Path)),
    responses((status = 204, description = "Done")))]
async fn revoke_any_device(
    State(db): State<Db>,
    admin: Admin,
    Segment(id): Segment,
) -> Result<StatusCode> {
    devices::revoke_any(&db, &admin, &id).await.map(done)
}

/// Get all that you may read of one person's files, as a tar archive.
#[utoipa::path(get, path = "/v1/users/{email}/export", tag = "query", params(("email" = String, Path)),
    responses((status = 200, description = "The archive", body = Vec<u8>, content_type = "application/x-tar")))]
async fn export_user(
    State(transcripts): State<Transcripts>,
    asker: QueryCaller,
    Segment(email): Segment,
) -> Result<Response> {
    let bytes = export::export(transcripts, &asker, &email).await?;
    Ok(([(CONTENT_TYPE, "application/x-tar")], axum::body::Body::from_stream(bytes))
        .into_response())
}
