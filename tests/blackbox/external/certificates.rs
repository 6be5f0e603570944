//! Certificates that the operator supplies, made here with `openssl`.

use super::programs::installed;
use crate::operations::relocation::enrollment;
use crate::support::tls::{off_loopback, restart};
use crate::support::*;

fn own_certificate() -> (Device, [String; 2]) {
    let files = Device::new();
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own -keyout key -out cert";
    run(command(installed("openssl"), &files.path("")).args(make.split(' ')), "").exits(0);
    let paths = ["cert", "key"].map(|name| files.path(name).display().to_string());
    (files, paths)
}

#[test]
fn a_supplied_certificate_needs_an_authority_or_a_pin() {
    let (_files, [cert, key]) = own_certificate();
    let (server, running) = off_loopback(&["--tls-cert", &cert, "--tls-key", &key]);
    let created = server
        .run(&["org", "create", "first", "--admin", "a@b.test", "--password-stdin", "--json"])
        .json();
    Device::new()
        .run(&["enroll", created["enroll_token"].as_str().unwrap()])
        .fails_with("certificate");
    drop(running);

    server
        .run(&["up", "--listen", "127.0.0.1:0", "--tls-cert", &cert, "--tls-key", &cert])
        .fails_with("is unusable");
    let _running = restart(&server, &["--tls-cert", &cert, "--tls-key", &key, "--tls-pin"]);
    assert_eq!(server.org("acme").sees(), [""; 0]);
}

#[test]
fn devices_and_tokens_follow_a_new_certificate() {
    let (server, running) = off_loopback(&[]);
    let laptop = server.org("acme");
    laptop.prompts("s1", &["needle"]);
    let token = laptop.run(&["token", "mint"]).text();
    let before = enrollment(&laptop);
    drop(running);

    let (_files, [cert, key]) = own_certificate();
    let running = restart(&server, &["--tls-cert", &cert, "--tls-key", &key, "--tls-pin"]);
    laptop.sync();
    assert_ne!(enrollment(&laptop), before);
    run(Device::new().command(&["raw", "s1"]).env("ROOKERY_TOKEN", token), "").exits(0);
    drop(running);

    // Now the server's word is to trust the authorities, and none vouches for this one.
    let (_files, [cert, key]) = own_certificate();
    let running = restart(&server, &["--tls-cert", &cert, "--tls-key", &key]);
    laptop.run(&["sessions"]).fails_with("certificate");
    assert!(enrollment(&laptop).contains(r#""pin": null"#));
    drop(running);

    let _running = restart(&server, &[]);
    assert_eq!(laptop.grep(&["needle"]), ["needle"]);
    assert_eq!(enrollment(&laptop), before);
}

#[test]
fn a_device_finds_the_new_url_when_the_old_one_has_no_good_certificate() {
    let (server, running) = off_loopback(&[]);
    let laptop = server.org("acme");
    drop(running);
    let mut moved = server.beside();
    moved.up(&[]);

    let (_files, [cert, key]) = own_certificate();
    let mut old = server.command(&["up", "--tls-cert", &cert, "--tls-key", &key]);
    old.args(["--listen", server.url.trim_start_matches("http://"), "--public-url", &moved.url]);
    let _old = Running(old.stderr(std::process::Stdio::null()).spawn().unwrap());
    eventually("the device followed", || laptop.run(&["sessions"]).status == Some(0));
    assert!(enrollment(&laptop).contains(&format!(r#""url": "{}""#, moved.url)));
}
