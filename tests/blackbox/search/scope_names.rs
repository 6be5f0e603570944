//! A personal server does not call its scope `team`.

use serde_json::json;

use crate::support::*;

#[test]
fn a_server_on_loopback_is_personal_until_a_second_person_joins() {
    let mut server = Server::stopped().alone();
    server.up_with(&[], &[("ROOKERY_SCOPE", "auto")]);
    let laptop = server.org("acme");
    laptop.prompts("s1", &["needle"]);
    laptop.prompts("s2", &["thimble"]);
    laptop.sync();
    let over_rest = || {
        let sessions = "/v1/query/sessions";
        server.call("POST", sessions, Some(&laptop.credential()), json!({})).body["scope"].clone()
    };
    assert_eq!(over_rest(), "personal");
    for command in [&["grep", "needle"][..], &["usage"], &["status"], &["read", "s1"]] {
        assert_eq!(laptop.json(command)["scope"], "personal");
        let text = laptop.run(command).text();
        assert!(text.contains("personal") && !text.contains("team"), "{text}");
    }
    assert!(laptop.run(&["delete", "s2", "--yes"]).text().ends_with("scope: personal\n"));
    assert!(laptop.tool_text("sessions", json!({})).ends_with("scope: personal\n"));
    assert!(!laptop.run(&["read", "absent"]).fails_with("absent").contains("team"));

    server.member("acme", "bo@acme.test", "desktop");
    assert_eq!(over_rest(), "team");
    assert_eq!(laptop.json(&["status"])["scope"], "team");
    server.stop();
    assert!(!laptop.run(&["sessions"]).fails_with("cannot reach").contains("team"));
    server.up(&["--scope", "personal"]);
    assert_eq!(laptop.json(&["sessions"])["scope"], "personal");
}
