//! Encrypted backups, with keys from the real `age` program.

use std::fs;

use super::programs::installed;
use crate::operations::restore::{files_in, readable_text};
use crate::support::tls::restart;
use crate::support::*;

#[test]
fn an_encrypted_backup_is_incremental_prunes_and_restores_with_its_key() {
    let mut server = Server::stopped().alone();
    let running = restart(&server, &[]);
    let laptop = server.org("acme");
    let path = |name: &str| laptop.path(name).display().to_string();
    let age = |program: &str, arguments: &[&str]| {
        run(command(installed(program), &laptop.path("")).args(arguments), "")
    };
    let [recipient, other] = ["key", "other-key"].map(|file| {
        age("age-keygen", &["-o", file]).exits(0);
        age("age-keygen", &["-y", file]).text().trim().to_owned()
    });
    laptop.prompts("kept", &["needle", &noise(1, 100_000)]);
    laptop.prompts("erased", &[&noise(2, 100_000)]);
    laptop.sync();
    let place = folder_in(&laptop);
    let backup = ["backup", &place, "--encrypt-to", &recipient, "--keep", "1", "--json"];
    assert_eq!(server.run(&backup).json()["copied"], 2);
    let first_parts = files_in(format!("{place}/tables"));
    laptop.run(&["delete", "erased", "--yes"]).exits(0);
    assert_eq!(server.run(&backup).json()["copied"], 0);
    assert!(files_in(format!("{place}/tables")).iter().any(|part| first_parts.contains(part)));
    let [object] = &files_in(format!("{place}/objects"))[..] else { panic!("it was not pruned") };
    let readable = readable_text(&place);
    assert!(["needle", "ana@acme.test", "erased\""].iter().all(|text| !readable.contains(text)));
    let frame = age("age", &["--decrypt", "--identity", "key", object]).exits(0).stdout;
    assert!(String::from_utf8(zstd::decode_all(&*frame).unwrap()).unwrap().contains("needle"));

    server.run(&["backup", &place]).fails_with("encrypted to other recipients");
    server.run(&["backup", &place, "--encrypt-to", &other]).fails_with("other recipients");
    server.run(&["backup", &place, "--encrypt-to", "age1nope"]).fails_with("not an age recipient");
    server.run(&["backup", &path("plain")]).exits(0);
    server.run(&["backup", &path("plain"), "--encrypt-to", &other]).fails_with("not encrypted");
    server.run(&["verify", &place]).fails_with("is encrypted");
    server.run(&["verify", &place, "--identity", &path("other-key")]).fails_with("other keys");
    server.run(&["verify", &place, "--identity", &path("key")]).exits(0);
    drop(running);

    // It has the certificate's key, so the pin holds without the former object store.
    server = in_place_of(&server).alone();
    let outcome = server.run(&["restore", &place, "--identity", &path("key"), "--json"]).json();
    assert!(outcome["new_server_key"].is_null());
    server.run(&["access", "open", "acme"]).exits(0);
    let _running = restart(&server, &[]);
    laptop.sync();
    assert_eq!(laptop.sees(), ["kept"]);

    let mut bytes = fs::read(object).unwrap();
    bytes[5000] ^= 1;
    fs::write(object, bytes).unwrap();
    let checked = server.run(&["verify", &place, "--identity", &path("key")]).exits(1);
    assert!(checked.stderr.contains(object.rsplit('/').next().unwrap()));
}
