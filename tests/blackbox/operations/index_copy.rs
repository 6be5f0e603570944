//! A new server is not ready until its index has caught up, which begins from a copy in the store.

use serde_json::json;

use crate::support::*;

fn status(server: &Server, path: &str) -> Option<u16> {
    match ureq::get(format!("{}{path}", server.url)).call() {
        Ok(response) => Some(response.status().as_u16()),
        Err(ureq::Error::StatusCode(status)) => Some(status),
        Err(_) => None,
    }
}

#[test]
fn a_server_with_an_empty_index_is_alive_but_not_ready() {
    let (server, laptop) = lone_team();
    laptop.prompts("first", &["needle"]);
    laptop.sync();
    let blocks = OpenTransaction::after(&server, "lock table blocks");
    let mut other = server.beside_with_same_objects();
    other.up_until("/livez", &[], &[]);
    blocks.await_waiter();
    assert_eq!(status(&other, "/readyz"), Some(503));
    assert_eq!(status(&server, "/readyz"), Some(200));
    blocks.commit();
    eventually("it was ready", || status(&other, "/readyz") == Some(200));
}

#[test]
fn a_new_server_starts_from_the_copy_and_an_erasure_reaches_that() {
    let (mut server, laptop) = lone_team();
    laptop.prompts("doomed", &[MARKER]);
    laptop.prompts("kept", &["needle"]);
    laptop.sync();
    let store = server.data().join("objects");
    let shared = ["--objects", store.to_str().unwrap()];
    server.restart(&shared);
    eventually("the copy was saved", || server.sql("select counter > 0 from index_copies") == "t");
    assert!(places_with_marker(&server).contains(&"objects".into()));
    laptop.prompts("later", &["needle again"]);
    laptop.sync();

    // A rebuild from the database would find this block unreadable.
    server.sql("update blocks set body = 'x' where session_id = (select id from sessions where native_id = 'kept')");
    let mut other = server.beside_with_same_objects();
    other.up(&shared);
    let admin = other.login("acme", "ana@acme.test");
    let found = |pattern| {
        let answer = other
            .call("POST", "/v1/query/grep", Some(&admin), json!({ "pattern": [pattern] }))
            .body;
        let mut sessions = column(&answer["hits"], "session_id");
        sessions.sort();
        sessions
    };
    assert_eq!(found("needle"), ["kept", "later"]);
    assert_eq!(found(MARKER), ["doomed"]);

    assert_eq!(laptop.json(&["delete", "doomed", "--yes"])["state"], "done");
    assert_eq!(places_with_marker(&server), [""; 0]);
    eventually("it had left the new server too", || places_with_marker(&other).is_empty());
}

#[test]
fn a_store_that_is_no_longer_shared_loses_its_copy() {
    let (mut server, laptop) = lone_team();
    laptop.prompts("doomed", &[MARKER]);
    laptop.sync();
    let store = server.data().join("objects");
    server.restart(&["--objects", store.to_str().unwrap()]);
    eventually("the copy was saved", || server.sql("select counter > 0 from index_copies") == "t");
    server.restart(&[]);
    assert_eq!(laptop.json(&["delete", "doomed", "--yes"])["state"], "done");
    assert_eq!(places_with_marker(&server), [""; 0]);
}

#[test]
fn a_redaction_is_not_done_while_the_copy_may_hold_the_value() {
    let (server, laptop) = lone_team();
    let laptop = laptop.logged_in();
    laptop.prompts("leaky", &[&format!("the key is {MARKER}")]);
    laptop.sync();
    server.sql("insert into index_copies select id, gen_random_uuid(), 'infinity' from orgs");
    let started =
        laptop.pipe(&["redact", "--value-stdin", "--yes", "--no-wait", "--json"], MARKER).json();
    let state = || laptop.json(&["redaction", started["id"].as_str().unwrap()])["state"].clone();
    eventually("it had left the server", || places_with_marker(&server).is_empty());
    assert_ne!(state(), "done");
    server.sql("update index_copies set lease_until = now()");
    eventually("it was done", || state() == "done");
}
