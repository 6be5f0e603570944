//! Reads and changes the organization's policy.

use std::path::Path;

use rookery_protocol::policy::{Erasure, ErasurePreview};
use rookery_protocol::rules::Rule;
use rookery_protocol::text::pluralize;
use serde_json::Value;

use super::read_document;
use crate::account::login;
use crate::erasure::{self, EraseOptions};
use crate::error::Result;
use crate::http::{Client, Method};

const ROUTE: &str = "/v1/admin/policy";

/// The policy and its version.
pub fn current() -> Result<Value> {
    login::client()?.get("/v1/policy")
}

/// Replaces the policy, or with `dry_run` only lists what that would affect.
pub fn replace(file: &Path, if_version: Option<u64>, dry_run: bool) -> Result<Value> {
    let client = login::client()?;
    let document = read_document(file)?;
    let tag = if_version.map_or("*".into(), |version| format!("\"{version}\""));
    let method = if dry_run { Method::POST } else { Method::PUT };
    let route = if dry_run { "/v1/admin/policy/dry-run" } else { ROUTE };
    client.send(method, route, &[("if-match", &tag)], &document)?.json()
}

pub fn share(rules: &[Rule]) -> Result<Value> {
    add_rules(&login::client()?, rules)
}

/// Adds these rules to the policy, and gives the new policy.
pub fn add_rules(admin: &Client, rules: &[Rule]) -> Result<Value> {
    // The policy stays untyped, so that a field which only a newer server knows is kept.
    let mut current: Value = admin.get("/v1/policy")?;
    if let Some(lines) = current["policy"]["path_rules"].as_array_mut() {
        for line in rules.iter().map(|rule| Value::from(rule.to_string())) {
            lines.extend((!lines.contains(&line)).then_some(line));
        }
    }
    let tag = format!("\"{}\"", current["version"]);
    let document = current["policy"].to_string();
    admin.send(Method::PUT, ROUTE, &[("if-match", &tag)], document.as_bytes())?.json()
}

/// Erases the sessions that the policy hides, but no more than the user was asked about.
pub fn purge(options: EraseOptions) -> Result<Erasure> {
    let client = login::client()?;
    let ErasurePreview { session_count } = client.get(&format!("{ROUTE}/purge"))?;
    let sessions = pluralize(session_count, "session");
    let what = format!("the {sessions} that the policy hides, private ones included,");
    let start = || client.post(&format!("{ROUTE}/purge?at_most={session_count}"), &());
    erasure::confirm_and_run(&what, options, &client, start)
}
