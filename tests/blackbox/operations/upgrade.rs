//! What the first release's sessions become under today's rules.

use serde_json::json;

use crate::operations::released::first_release;
use crate::support::*;

#[test]
fn an_organization_that_never_set_a_policy_keeps_sharing() {
    let (mut server, laptop) = first_release();
    server.sql("delete from policies");
    server.up(&[]);
    let bo = server.member("acme", "bo@acme.test", "desktop");
    laptop.works_in("later", "/anywhere");
    laptop.sync();
    assert_eq!(bo.grep(&["^later$"]), ["later"]);
    assert_eq!(
        server.default_org("globex", &[]).logged_in().json(&["admin", "policy", "get"])["default_mode"],
        "private"
    );
}

#[test]
fn a_stored_session_with_no_directory_is_hidden_but_not_erased_by_the_upgrade() {
    let (mut server, laptop) = first_release();
    server.sql(
        "delete from places where session_id = (select id from sessions where native_id = 'talk');
         update policies set document = replace(document, 'private /gone/diary', 'deny ~/hr')",
    );
    server.up(&[]);
    let talk = || {
        server.sql("select visibility, hidden_at is null from sessions where native_id = 'talk'")
    };
    eventually("it was judged again", || talk() == "hidden|t");
    let laptop = laptop.logged_in();
    laptop.set_policy(json!({ "path_rules": ["deny ~/hr"] }));
    assert_eq!(talk(), "hidden|t");
    assert_eq!(laptop.json(&["admin", "policy", "purge", "--yes"])["session_count"], 1);
}

#[test]
fn turns_that_were_dropped_after_retention_are_sent_again() {
    let (mut server, laptop) = first_release();
    // As if retention had erased it, and its device had sent more since.
    server.sql(
        "update audit set detail = 'by policy' where action = 'session.erase';
         update sources set uploaded_at = now() where path = ''",
    );
    let mut session = Claude::new("erased");
    session.day = "2999-01-01";
    laptop.append(&session.path(), session.user("a dropped turn"));
    server.up(&[]);
    assert_eq!(laptop.sync()["discarded"], 1);
    assert_eq!(laptop.grep(&["--session", "erased", "."]), ["a dropped turn"]);
}
