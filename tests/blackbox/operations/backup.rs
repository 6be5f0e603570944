//! Backups, restores, and whole organizations.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::support::*;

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
            .split(|byte| *byte == b' ')
            .filter(|word| *word == b"needle")
            .count()
            == 3
    });
    laptop.sync();
    assert_eq!(laptop.sees(), ["kept", "later"]);
    eventually("the marker was gone", || places_with_marker(&restored).is_empty());
    gone.run(&["sessions"]).fails_with("does not know this credential");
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

#[test]
fn a_snapshot_that_lacks_rows_is_refused_before_anything_is_pruned() {
    let (server, laptop) = team();
    laptop.prompts("s1", &["needle"]);
    laptop.sync();
    let place = laptop.path("backup").display().to_string();
    let good = server.run(&["backup", &place, "--json"]).json()["snapshot"].clone();
    server.sql("drop policy maintenance on sessions");
    server.run(&["backup", &place, "--keep", "1"]).fails_with("0 rows of `sessions`");
    assert_eq!(server.run(&["verify", &place, "--json"]).json()["snapshots"], json!([good]));
}

#[test]
fn an_empty_snapshot_that_was_made_behind_a_pooler_does_not_verify() {
    let (server, laptop) = team();
    let place = laptop.path("backup").display().to_string();
    let made = server.run(&["backup", &place, "--json"]).json();
    let file = format!("backup/snapshots/{}.json", made["snapshot"].as_str().unwrap());
    let mut snapshot: serde_json::Value =
        serde_json::from_slice(&std::fs::read(laptop.path(&file)).unwrap()).unwrap();
    for table in snapshot["tables"].as_array_mut().unwrap() {
        table["rows"] = json!(null);
        if !["orgs", "instance"].contains(&table["name"].as_str().unwrap()) {
            table["parts"] = json!([]);
        }
    }
    laptop.write(&file, snapshot.to_string());
    server.run(&["verify", &place]).fails_with("has none of their rows");
}
