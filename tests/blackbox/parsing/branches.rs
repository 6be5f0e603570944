//! Prompts that a harness takes back, and may later return to.

use rusqlite::Connection;
use serde_json::json;

use crate::support::*;

fn is_superseded(device: &Device, text: &str) -> bool {
    device.hit(text)["superseded"] == true
}

#[test]
fn pi_returns_to_a_branch_that_it_left() {
    let (_server, ana) = team();
    let mut file = format!("{}\n", json!({ "type": "session", "id": "s", "cwd": "/src/kiln" }));
    let mut say = |id: &str, parent: Option<&str>| {
        let message = json!({ "role": "user", "content": format!("glaze {id}") });
        let entry = json!({ "type": "message", "id": id, "parentId": parent, "message": message });
        file += &format!("{entry}\n");
        ana.write(".pi/agent/sessions/--src-kiln--/2026_s.jsonl", &file);
        ana.sync();
    };
    say("white", None);
    say("blue", Some("white"));
    say("green", Some("white"));
    assert!(is_superseded(&ana, "glaze blue"));
    say("black", Some("blue"));
    let marks = ["white", "blue", "green"].map(|id| is_superseded(&ana, &format!("glaze {id}")));
    assert_eq!(marks, [false, false, true]);
}

#[test]
fn opencodes_revert_counts_before_its_rows_are_deleted() {
    let (_server, ana) = team();
    let path = ".local/share/opencode/opencode.db";
    ana.write(path, "");
    let store = Connection::open(ana.path(path)).unwrap();
    let schema = r#"
        create table session (id, directory, time_created, time_updated, revert);
        create table message (id, session_id, time_created, time_updated, data);
        create table part (id, message_id, session_id, time_created, time_updated, data);
        insert into session values ('ses_1', '/src/kiln', 1, 2, '{"messageID":"msg_2"}');
        insert into message values ('msg_1', 'ses_1', 1, 1, '{"role":"user"}'), ('msg_2', 'ses_1', 2, 2, '{"role":"user"}');
        insert into part values ('prt_1', 'msg_1', 'ses_1', 1, 1, '{"type":"text","text":"glaze white"}'),
            ('prt_2', 'msg_2', 'ses_1', 2, 2, '{"type":"text","text":"glaze blue"}');"#;
    store.execute_batch(schema).unwrap();
    ana.sync();
    assert!(is_superseded(&ana, "glaze blue") && !is_superseded(&ana, "glaze white"));
    store.execute_batch("update session set revert = null, time_updated = 3").unwrap();
    ana.sync();
    assert!(!is_superseded(&ana, "glaze blue"));
}
