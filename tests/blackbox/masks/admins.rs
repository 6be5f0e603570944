//! An admin's redaction masks private sessions, and tells nothing of them.

use std::fs;

use serde_json::{Value, json};

use super::texts;
use crate::support::*;

/// All of an answer but its random id.
fn without_id(mut answer: Value) -> Value {
    answer["id"].take();
    answer
}

fn keep_private(device: &Device, session: &str) {
    device.sync();
    device.run(&["visibility", session, "owner"]).exits(0);
    device.run(&["read", session]).exits(0);
}

#[test]
fn a_right_guess_at_private_text_is_answered_like_a_wrong_one() {
    let (server, ana, bo) = team_of_two();
    let mut diary = bo.works_in("diary", &format!("/gone/{MARKER}"));
    bo.append(&diary.path(), diary.user(&format!("{MARKER} and badge 481516")));
    keep_private(&bo, "diary");
    bo.hook("claude", "UserPromptSubmit", "diary");
    bo.run(&["send", "diary", MARKER]).exits(0);

    let guess = |value: &str| {
        without_id(ana.pipe(&["--json", "redact", "--value-stdin", "--yes"], value).json())
    };
    let wrong = guess("something else");
    assert_eq!(guess(MARKER), wrong);
    assert_eq!(places_with_marker(&server), [""; 0]);

    ana.set_policy(json!({ "redaction_patterns": [r"badge 48\d+"] }));
    assert_eq!(without_id(ana.json(&["redact", "--patterns", "--yes"])), wrong);
    assert_eq!(bo.grep(&["481516"]), [""; 0]);
}

#[test]
fn a_mask_in_an_admins_own_path_tells_nothing_of_a_private_path() {
    let (server, ana, bo) = team_of_two();
    bo.works_in("diary", "/gone/project-a");
    keep_private(&bo, "diary");
    let mut bait = ana.works_in("bait", "/gone/project-b");
    bait.cwd = "/gone/project-c".into();
    ana.append(&bait.path(), bait.user("two directories can have one mask"));
    ana.sync();
    for value in ["project-a", "project-b", "project-c"] {
        ana.pipe(&["redact", "--value-stdin", "--yes"], value).exits(0);
    }
    let directories = "select directory from places join sessions s on s.id = session_id
        where native_id = 'bait' order by 1";
    assert_eq!(server.sql(directories), "/gone/*********\n/gone/**********");
}

#[test]
fn its_state_does_not_show_that_a_private_session_is_parsed_again() {
    let (mut server, ana, bo) = team_of_two();
    bo.prompts("diary", &[MARKER]);
    keep_private(&bo, "diary");
    server.restart(&["--parse-workers", "0"]);
    let begun =
        ana.pipe(&["--json", "redact", "--value-stdin", "--yes", "--no-wait"], MARKER).json();
    eventually("the archive was masked", || server.sql("select state from redactions") == "rows");
    assert_eq!(ana.json(&["redaction", begun["id"].as_str().unwrap()]), begun);
    let browser = console::Browser::signed_in(&server, "ana@acme.test");
    assert!(browser.open("/admin").html.contains("Waiting to be parsed</dt><dd>0"));
}

#[test]
fn copies_in_private_sessions_are_masked_but_never_told_of() {
    let (server, ana) = lone_team();
    let ana = ana.logged_in();
    let bo = server.member("acme", "bo@acme.test", "desktop");
    let line = format!("the code for the door of the server room is {MARKER}");
    bo.prompts("damaged", &[&line, &noise(1, 100_000)]);
    keep_private(&bo, "damaged");
    let [object] = &server.objects()[..] else { panic!("the large source is one object") };
    fs::write(object, "damaged").unwrap();
    bo.prompts("diary", &[&line]);
    keep_private(&bo, "diary");
    ana.prompts("guess", &[&line]);
    ana.sync();
    let own = json!([ana.session("guess")["address"]]);

    let done = ana.json(&["redact", "guess/1", "--admin", "--all-copies", "--yes"]);
    assert_eq!((&done["masks"], &done["unreadable"]), (&json!(1), &json!(0)));
    assert_eq!(done["sessions"], own);
    assert_eq!(column(&done["readers"], "user"), ["ana@acme.test"]);
    let audit = ana.json(&["admin", "audit", "--action", "session.redact"]);
    assert_eq!(audit["records"][0]["sessions"], own);
    assert!(!texts(&bo, "diary")[0].contains(MARKER));
}

#[test]
fn a_preview_shows_no_private_copy() {
    let (_server, ana, bo) = team_of_two();
    bo.prompts("diary", &["a private line"]);
    keep_private(&bo, "diary");
    ana.prompts("guess", &["a private line"]);
    ana.sync();
    let preview = |flags: &[&str]| {
        ana.json(&[&["redact", "guess/1", "--admin", "--dry-run"], flags].concat())
    };
    assert_eq!(preview(&["--all-copies"]), preview(&[]));
    assert_eq!(preview(&[])["changed_count"], 1);
}
