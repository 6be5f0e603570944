//! Erasing a session empties every table of it, apart from a few that keep only ids and counts.

use super::sample::{SESSION, Sample};
use super::*;

/// The tables whose rows outlast the session that they refer to.
const KEPT: &[&str] = &[
    // The tombstone and its devices' positions keep the session from being stored again.
    "sessions sources",
    // A message loses its text, and stays so that the other side can see what became of it.
    "mail mail_events",
    // These record what was done to the session.
    "audit erasures redaction_finds",
    // Their hashes must still apply to any turns that come later.
    "masks",
    // It says only how far embedding has come, and tells servers to drop the vectors that they hold.
    "embedded_sessions",
    // It tells servers, by id, which sessions to load again.
    "session_changes",
];

/// Tables with a column that is named for a session, and all that have a foreign key to one of
/// those or to `sessions`, at any remove.
const REFERRING: &str = "
    with recursive referring (id) as (
        select 'sessions'::regclass::oid
        union
        select c.oid from pg_class c join pg_attribute on attrelid = c.oid
        where relnamespace = 'public'::regnamespace and relkind = 'r' and attname ~ '(^|_)session(s|_id|_ids)?$'
        union
        select conrelid from pg_constraint join referring on confrelid = referring.id
    )
    select id::regclass from referring";

fn assert_emptied_by(erase: impl FnOnce(&Sample)) {
    let sample = Sample::new();
    let server = &sample.server;
    let referring = names(server, REFERRING);
    assert_none(
        &(&(&referring - &listed(KEPT)) - &with_rows(server, &referring, "true")),
        "the sample session has no rows here, so this test cannot see them erased; \
         make some in schema/sample.rs",
    );

    erase(&sample);
    assert_listed(
        &with_rows(server, &referring, "true"),
        &listed(KEPT),
        "these still have rows of an erased session; delete them when it is erased, or, if they \
         hold none of its content, add the table to KEPT",
    );
    assert_eq!(places_with_marker(server), [""; 0]);
}

#[test]
fn erasing_a_session_empties_every_table_that_refers_to_it() {
    assert_emptied_by(|Sample { laptop, .. }| {
        assert_eq!(laptop.json(&["delete", SESSION, "--yes"])["state"], "done");
    });
}

#[test]
fn erasing_a_persons_sessions_empties_every_table_that_refers_to_them() {
    assert_emptied_by(|Sample { server, .. }| {
        let admin = server.login("acme", "ana@acme.test");
        let call = |method, path: &str| server.send(method, path, Some(&admin), b"").body;
        let erasure = call("DELETE", "/v1/admin/users/ana@acme.test/sessions");
        let path = format!("/v1/erasures/{}", erasure["id"].as_str().unwrap());
        eventually("the erasure was done", || call("GET", &path)["state"] == "done");
    });
}
