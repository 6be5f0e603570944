//! The aliases that give a fork or a renamed repository the name of another.

use axum::Json;
use axum::extract::State;
use rookery_accounts::Admin;
use rookery_common::error::Result;
use rookery_db::Db;
use rookery_protocol::repo::{RepoAlias, RepoAliases};
use rookery_sessions::repos::aliases;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::extract::{Body, Params};
use crate::services::Services;

pub fn routes() -> OpenApiRouter<Services> {
    OpenApiRouter::new().routes(routes!(list_repo_aliases, add_repo_alias, remove_repo_alias))
}

/// List the aliases of repositories.
#[utoipa::path(get, path = "/v1/admin/repo-aliases", tag = "admin",
    responses((status = 200, description = "Done", body = RepoAliases)))]
async fn list_repo_aliases(State(db): State<Db>, admin: Admin) -> Result<Json<RepoAliases>> {
    aliases::list(&db, &admin).await.map(Json)
}

/// Count a fork or a former name as another repository. It changes nobody's access.
#[utoipa::path(post, path = "/v1/admin/repo-aliases", tag = "admin", request_body = RepoAlias,
    responses((status = 200, description = "The alias, with both names in full", body = RepoAlias)))]
async fn add_repo_alias(
    State(db): State<Db>,
    admin: Admin,
    Body(request): Body<RepoAlias>,
) -> Result<Json<RepoAlias>> {
    aliases::add(&db, &admin, &request).await.map(Json)
}

#[derive(serde::Deserialize)]
struct AliasName {
    alias: String,
}

/// Remove an alias, so that its sessions get their own name back.
#[utoipa::path(delete, path = "/v1/admin/repo-aliases", tag = "admin", params(("alias" = String, Query)),
    responses((status = 200, description = "The alias that was removed", body = RepoAlias)))]
async fn remove_repo_alias(
    State(db): State<Db>,
    admin: Admin,
    Params(AliasName { alias }): Params<AliasName>,
) -> Result<Json<RepoAlias>> {
    aliases::remove(&db, &admin, &alias).await.map(Json)
}
