//! Rules that every table must follow. These tests read PostgreSQL's catalog, so they fail when a
//! migration adds a table or a column that erasure, backups, masks or tenant isolation do not know.

mod backup;
mod erasure;
mod isolation;
mod masks;
mod sample;

use std::collections::BTreeSet;

use crate::support::*;

const TABLES: &str = "select tablename from pg_tables where schemaname = 'public'";

/// The rows of a query that selects one column.
fn names(server: &Server, query: &str) -> BTreeSet<String> {
    server.sql(query).lines().map(Into::into).collect()
}

/// The names in a list that is written as groups of words.
fn listed(groups: &[&str]) -> BTreeSet<String> {
    groups.iter().flat_map(|group| group.split_whitespace()).map(Into::into).collect()
}

/// Those of these tables that have a row `t` for which the condition holds.
fn with_rows(server: &Server, tables: &BTreeSet<String>, condition: &str) -> BTreeSet<String> {
    let query = |table| format!("select '{table}' from {table} t where {condition} limit 1;");
    names(server, &tables.iter().map(query).collect::<String>())
}

#[track_caller]
fn assert_none(found: &BTreeSet<String>, advice: &str) {
    assert!(found.is_empty(), "{found:?}: {advice}");
}

/// Fails if the list lacks one of the names that were found, or has one that was not.
#[track_caller]
fn assert_listed(found: &BTreeSet<String>, list: &BTreeSet<String>, advice: &str) {
    assert_none(&(found - list), advice);
    assert_none(&(list - found), "the list in this test no longer applies to these; remove them");
}
