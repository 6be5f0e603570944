//! Several servers on one database and one S3 store.

use serde_json::json;

use crate::support::*;

/// Ana's laptop uses the first, and her desktop the second.
fn two_servers() -> ([Server; 2], [Device; 2]) {
    let mut first = Server::stopped().on_managed_services();
    let mut second = first.beside();
    std::thread::scope(|scope| {
        scope.spawn(|| first.up(&[]));
        second.up(&[]);
    });
    let url = ["--public-url", &first.url];
    let create = [
        "org",
        "create",
        "acme",
        "--admin",
        "ana@acme.test",
        "--default-mode",
        "allow",
        "--password-stdin",
        "--json",
    ];
    let token = first.run(&[&create[..], &url].concat()).json();
    let laptop = Device::enrolled(token["enroll_token"].as_str().unwrap(), "laptop");
    let desktop = second.member("acme", "ana@acme.test", "desktop");
    ([first, second], [laptop, desktop])
}

fn finds(device: &Device, pattern: &str) -> bool {
    let ran = device.run(&["grep", pattern]);
    ran.status == Some(0) && !ran.stdout.starts_with(b"no matches")
}

#[test]
fn what_one_takes_all_answer_for_and_an_erasure_reaches_every_index() {
    let ([mut first, second], [laptop, desktop]) = two_servers();
    let session = laptop.prompts("doomed", &[MARKER, &noise(1, 100_000)]);
    laptop.prompts("kept", &["needle"]);
    laptop.sync();
    eventually("the other server found it", || finds(&desktop, MARKER));
    assert_eq!(desktop.raw("doomed"), std::fs::read(laptop.path(session.path())).unwrap());

    let mut third = second.beside();
    third.up(&[]);
    let tablet = third.member("acme", "bo@acme.test", "tablet");
    eventually("the new server caught up", || finds(&tablet, MARKER));
    assert_eq!(tablet.sees(), ["doomed", "kept"]);
    assert!(places_with_marker(&third).ends_with(&["objects".into(), "index".into()]));

    first.kill();
    desktop.run(&["delete", "doomed", "--yes"]).exits(0);
    assert!(!finds(&tablet, MARKER));
    first.up(&[]);
    for server in [&first, &second, &third] {
        eventually("it had gone from each", || places_with_marker(server).is_empty());
    }
    assert_eq!(laptop.sees(), ["kept"]);
}

#[test]
fn a_message_and_a_wait_cross_between_them() {
    let ([first, _second], [laptop, desktop]) = two_servers();
    let laptop = laptop.trusting();
    let desktop = desktop.trusting();
    laptop.hook("claude", "UserPromptSubmit", "asker");
    desktop.hook("claude", "UserPromptSubmit", "knower");
    let as_session = |device: &Device, session, arguments: &[&str]| {
        run(device.command(&[&["--json"], arguments].concat()).env("ROOKERY_SESSION", session), "")
            .json()
    };
    std::thread::scope(|scope| {
        let asking =
            scope.spawn(|| as_session(&laptop, "asker", &["send", "knower", "why", "--wait"]));
        let id = || first.sql("select id from mail where waiting_until > now()");
        eventually("the wait began", || !id().is_empty());
        assert_eq!(
            column(&as_session(&desktop, "knower", &["inbox"])["messages"], "text"),
            ["why"]
        );
        as_session(&desktop, "knower", &["reply", &id(), "because"]);
        assert_eq!(asking.join().unwrap()["reply"]["text"], "because");
    });
}

#[test]
fn a_server_with_another_store_takes_no_upload() {
    let ([first, _second], [laptop, _]) = two_servers();
    let mut astray = first.beside().alone();
    astray.up(&[]);
    let tablet = astray.member("acme", "bo@acme.test", "tablet");
    tablet.prompts("large", &[&noise(1, 100_000)]);
    tablet.run(&["sync"]).fails_with("not the database's own");
    let token = first.call(
        "POST",
        "/v1/tokens",
        Some(&laptop.credential()),
        json!({ "device_name": "ci" }),
    );
    assert_eq!(
        astray
            .call("GET", "/v1/info", token.body["device"]["credential"].as_str(), json!(null))
            .status,
        200
    );
}
