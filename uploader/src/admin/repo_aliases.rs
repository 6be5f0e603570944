//! The organization's aliases of repositories.

use rookery_protocol::repo::{self, RepoAlias};
use serde_json::Value;

use crate::account::login;
use crate::error::Result;
use crate::gate;
use crate::http::{Method, segment};

const ROUTE: &str = "/v1/admin/repo-aliases";

pub fn list() -> Result<Value> {
    login::client()?.get(ROUTE)
}

pub fn add(alias: &str, repo: &str) -> Result<RepoAlias> {
    let request = RepoAlias { alias: gate::repo_name(alias), repo: gate::repo_name(repo) };
    login::client()?.post(ROUTE, &request)
}

pub fn remove(alias: &str) -> Result<RepoAlias> {
    // A remote's URL may hold a password, which must not reach a proxy's log.
    let alias = repo::identity(alias)
        .map_or_else(|| gate::repo_name(alias), |name| format!("https://{name}"));
    login::client()?.request(Method::DELETE, &format!("{ROUTE}?alias={}", segment(&alias)), &())
}
