//! Backups, restores, and whole organizations.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::erasure::{MARKER, places_with_marker};
use crate::support::*;

/// Empty storage, behind the address of a server that has been lost.
pub fn in_place_of(lost: &Server) -> Server {
    let mut new = Server::stopped();
    new.url = lost.url.clone();
    new
}

pub fn store_of(server: &Server) -> String {
    let folder = || server.data().join("objects").display().to_string();
    server.bucket.as_ref().map_or_else(folder, s3::Prefix::place)
}

pub fn folder_in(scratch: &Device) -> String {
    scratch.path("my backups").display().to_string()
}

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

    let place = s3::Prefix::new("whole-backup").place();
    let made = server.run(&["backup", &place, "--json"]).json();
    assert_eq!((&made["objects"], &made["copied"]), (&1.into(), &1.into()));
    assert_eq!(server.run(&["backup", &place, "--json"]).json()["copied"], 0);
    server.run(&["restore", &place]).fails_with("has organizations");

    let mut restored = in_place_of(&server);
    restored.run(&["restore", &place, "--erasures-from", &store_of(&server)]).exits(0);
    let tables = "select tablename from pg_tables where schemaname = 'public' and tablename <> 'throttles' order by 1";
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
fn a_restored_server_erases_again_and_gets_back_what_it_lacks() {
    let (mut server, laptop) = team();
    let place = folder_in(&laptop);
    let mut kept = laptop.prompts("kept", &["needle one", &format!("leaked {MARKER}")]);
    laptop.prompts("erased", &[MARKER, &noise(1, 100_000)]);
    laptop.sync();
    let gone = server.org("globex");
    server.run(&["backup", &place]).exits(0);

    laptop.append(&kept.path(), kept.user("needle two"));
    laptop.prompts("later", &["needle three"]);
    laptop.prompts("later-erased", &[MARKER]);
    let old_credential = laptop.credential();
    for _ in 0..2 {
        laptop.age_credential();
        laptop.sync();
    }
    assert_ne!(laptop.credential(), old_credential);
    for command in [["delete", "erased"], ["delete", "later-erased"], ["redact", "kept/2"]] {
        laptop.run(&[&command[..], &["--yes"]].concat()).exits(0);
    }
    server.run(&["org", "delete", "globex", "--yes"]).exits(0);
    let _daemon = laptop.daemon();
    server.kill();

    let mut restored = in_place_of(&server);
    let former = store_of(&server);
    assert_eq!(
        restored.run(&["restore", &place, "--erasures-from", &former, "--json"]).json()["erasures"],
        4
    );
    restored.up(&[]);
    eventually("the daemon sent it again", || {
        laptop
            .run(&["grep", "needle"])
            .stdout
            .split(|it| *it == b' ')
            .filter(|it| *it == b"needle")
            .count()
            == 3
    });
    laptop.sync();
    assert_eq!(laptop.sees(), ["kept", "later"]);
    eventually("the marker was gone", || places_with_marker(&restored).is_empty());
    gone.run(&["sessions"]).fails_with("does not know this credential");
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

#[test]
fn every_snapshot_taken_during_uploads_is_whole() {
    let (mut server, laptop) = team();
    let place = folder_in(&laptop);
    let is_done = AtomicBool::new(false);
    let mut session = laptop.prompts("growing", &["first"]);
    laptop.sync();
    let snapshots = std::thread::scope(|scope| {
        scope.spawn(|| {
            for seed in (1..).take_while(|_| !is_done.load(Ordering::Relaxed)).take(200) {
                laptop.append(&session.path(), session.user(&noise(seed, 80_000)));
                laptop.run(&["sync"]).exits(0);
            }
        });
        let made = [(); 3].map(|()| server.run(&["backup", &place, "--json"]).json());
        is_done.store(true, Ordering::Relaxed);
        made
    });
    server.stop();
    let whole = fs::read(laptop.path(session.path())).unwrap();
    for made in snapshots {
        let mut restored = in_place_of(&server);
        let name = made["snapshot"].as_str().unwrap();
        restored.run(&["verify", &place, "--snapshot", name]).exits(0);
        restored.run(&["restore", &place, "--snapshot", name]).exits(0);
        restored.run(&["access", "open", "acme"]).exits(0);
        restored.up(&[]);
        let held = laptop.raw("growing");
        assert_eq!(held.len().to_string(), restored.sql("select length from sources"));
        assert!(whole.starts_with(&held));
    }
}

#[test]
fn damage_is_named_and_pruning_drops_what_was_erased() {
    let (server, laptop) = team();
    let place = folder_in(&laptop);
    laptop.prompts("large", &[&noise(1, 100_000)]);
    laptop.sync();
    server.run(&["verify", &place]).fails_with("no folder");
    server.run(&["backup", &place]).exits(0);
    let objects = || {
        run(command("find", &laptop.path("")).args([&format!("{place}/objects"), "-type", "f"]), "")
            .text()
    };
    let object = objects().trim_end().to_owned();
    let mut bytes = fs::read(&object).unwrap();
    bytes[5000] ^= 1;
    fs::write(&object, bytes).unwrap();
    let name = object.rsplit('/').next().unwrap();
    assert!(server.run(&["verify", &place]).exits(1).stderr.contains(name));
    let empty = Server::stopped();
    empty.run(&["restore", &place]).fails_with(name);
    assert!(
        empty.run(&["restore", &place, "--despite-damage"]).text().contains("It lacks 1 object")
    );

    laptop.run(&["delete", "large", "--yes"]).exits(0);
    server.run(&["backup", &place, "--keep", "1"]).exits(0);
    assert_eq!(objects(), "");
    assert_eq!(
        server.run(&["verify", &place, "--json"]).json()["snapshots"].as_array().unwrap().len(),
        1
    );
    empty.run(&["org", "list"]).exits(0);
    Server::start().run(&["backup", &place]).fails_with("another");
}

#[test]
fn an_organization_is_exported_and_deleted_whole_and_alone() {
    let (server, laptop) = team();
    let other = server.org("globex");
    other.prompts("theirs", &["needle"]);
    other.sync();
    laptop.prompts("ours", &[MARKER, &noise(1, 100_000)]);
    laptop.sync();
    laptop.hook("claude", "UserPromptSubmit", "ours");
    laptop.run(&["send", "ours", MARKER]).exits(0);

    let folder = other.path("export");
    server.run(&["org", "export", "acme", folder.to_str().unwrap()]).exits(0);
    let records =
        |table: &str| fs::read_to_string(folder.join(format!("records/{table}.jsonl"))).unwrap();
    assert!(records("mail").contains(MARKER));
    assert!(!records("users").contains("globex") && !records("users").contains("argon2"));

    server.run(&["org", "delete", "acme"]).fails_with("--yes");
    server.run(&["org", "delete", "acme", "--yes"]).exits(0);
    laptop.run(&["sessions"]).fails_with("does not know this credential");
    eventually("nothing of it was left", || places_with_marker(&server).is_empty());
    assert_eq!(server.run(&["org", "list"]).text(), "globex\n");
    assert_eq!(other.grep(&["needle"]), ["needle"]);

    other.run(&["import", folder.join("transcripts/ana@acme.test.tar").to_str().unwrap()]).exits(0);
    other.sync();
    assert_eq!(other.grep(&[MARKER]), [MARKER]);
}
