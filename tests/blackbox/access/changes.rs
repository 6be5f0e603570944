//! What a server keeps in memory about sessions is never behind the database.

use crate::history::usage::usage;
use crate::support::*;

fn three_sessions() -> (Server, Device, Device) {
    let (server, ana, bo) = team_of_two();
    for id in ["first", "second", "third"] {
        let mut session = ana.prompts(id, &[id]);
        ana.append(&session.path(), session.say(id));
    }
    ana.sync();
    assert_eq!(bo.sees(), ["first", "second", "third"]);
    (server, ana, bo)
}

fn close(session: &str) -> String {
    format!("update sessions set visibility = 'owner' where native_id = '{session}'")
}

#[test]
fn a_change_that_commits_after_a_later_one_holds_on_the_next_request() {
    let (server, _ana, bo) = three_sessions();
    let slow = OpenTransaction::after(&server, &close("first"));
    server.sql(&close("second"));
    assert_eq!(bo.sees(), ["first", "third"]);
    assert_eq!(usage(&bo, "")["private"]["replies"], 1);
    slow.commit();
    assert_eq!(bo.sees(), ["third"]);
    let report = usage(&bo, "");
    assert_eq!([&report["rows"][0]["replies"], &report["private"]["replies"]], [1, 2]);
}

#[test]
fn sessions_are_loaded_again_after_very_many_changes_or_a_crash_of_the_database() {
    let (server, _ana, bo) = three_sessions();
    server.sql(&format!(
        "begin; insert into session_changes (org_id, session_id) select id, -n from orgs, generate_series(1, 6000) n;
         {}; commit",
        close("first")
    ));
    assert_eq!(bo.sees(), ["second", "third"]);
    // After a crash, a change can have an id that the server takes for one that it has seen.
    server.sql(&format!(
        "begin; {}; delete from session_changes; delete from database_run; commit",
        close("second")
    ));
    assert_eq!(bo.sees(), ["third"]);
}
