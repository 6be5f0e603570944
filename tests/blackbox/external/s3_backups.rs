//! Backups that go to an S3 store.

use crate::support::*;

#[test]
fn a_restore_has_every_row_and_gives_the_same_answers() {
    let (mut server, laptop) = team();
    laptop.prompts("small", &["a needle"]);
    laptop.prompts("large", &["another needle", &noise(1, 100_000)]);
    laptop.sync();
    laptop.hook("claude", "UserPromptSubmit", "small");
    laptop.run(&["send", "small", "a note"]).exits(0);
    let answers =
        || [laptop.json(&["search", "needle"])["hits"].clone(), laptop.raw("large").into()];
    let before = answers();
    server.stop();

    let place = s3::Prefix::new("whole-backup").location();
    let made = server.run(&["backup", &place, "--json"]).json();
    assert_eq!((&made["objects"], &made["copied"]), (&1.into(), &1.into()));
    assert_eq!(server.run(&["backup", &place, "--json"]).json()["copied"], 0);
    server.run(&["restore", &place]).fails_with("has organizations");

    let mut restored = in_place_of(&server);
    restored.run(&["restore", &place, "--erasures-from", &store_of(&server)]).exits(0);
    let tables = "select tablename from pg_tables where schemaname = 'public'
        and tablename not in ('session_changes', 'throttles') order by 1";
    let counts = |server: &Server| {
        let count = |table| format!("select '{table}', count(*) from {table};");
        server.sql(&server.sql(tables).lines().map(count).collect::<String>())
    };
    assert_eq!(counts(&restored), counts(&server));
    let guards =
        "select count(*) filter (where relforcerowsecurity), (select count(*) from pg_constraint),
        (select count(*) from pg_trigger where tgenabled = 'O') from pg_class";
    assert_eq!(restored.sql(guards), server.sql(guards));
    restored.up(&[]);
    assert_eq!(laptop.sync()["bytes"], 0);
    assert_eq!(answers(), before);
}

#[test]
fn a_store_in_use_is_taken_over_only_when_asked_and_later_patterns_apply() {
    let (mut server, laptop) = team();
    let laptop = laptop.logged_in();
    let place = "s3://made-by-writing/backups";
    laptop.prompts("s1", &["acme-1234 needle"]);
    laptop.sync();
    s3::Prefix::new("awaited");
    server.run(&["backup", place]).exits(0);
    laptop.set_policy(serde_json::json!({ "redaction_patterns": [r"acme-\d+"] }));
    laptop.run(&["redact", "--patterns", "--yes"]).exits(0);
    server.stop();

    let mut restored = in_place_of(&server);
    let store = store_of(&server);
    restored.run(&["restore", place, "--objects", &store]).fails_with("--reuse-objects");
    restored.run(&["restore", place, "--objects", &store, "--reuse-objects"]).exits(0);
    restored.up(&["--objects", &store]);
    eventually("it was masked again", || {
        String::from_utf8_lossy(&laptop.run(&["read", "s1"]).stdout).contains("********* needle")
    });

    let elsewhere = ["restore", place, "--objects", "s3://also-made-by-writing"];
    Server::stopped().run(&elsewhere).exits(0);
}
