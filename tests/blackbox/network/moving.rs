//! A new certificate or URL, without enrolling again.

use super::{off_loopback, own_certificate, restart};
use crate::support::*;

fn enrollment(device: &Device) -> String {
    std::fs::read_to_string(device.path(".config/rookery/enrollment.json")).unwrap()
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
fn a_device_follows_an_announced_url_and_can_be_told_of_one_but_not_of_a_stranger() {
    let (mut server, laptop) = lone_team();
    laptop.prompts("s1", &["needle"]);
    let _daemon = laptop.daemon();
    let renamed = server.url.replace("127.0.0.1", "localhost");
    server.restart(&["--public-url", &renamed]);
    eventually("the daemon followed", || {
        enrollment(&laptop).contains(&format!(r#""url": "{renamed}""#))
    });

    server.stop();
    server.url = format!("http://127.0.0.1:{}", free_port());
    let _running = restart(&server, &[]);
    let stranger = Server::start();
    laptop
        .run(&["relocate", &stranger.url])
        .fails_with("not the one that this device enrolled with");
    laptop.run(&["relocate", &server.url.replace("http:", "https:")]).exits(0);
    laptop.sync();
    assert_eq!(laptop.grep(&["needle"]), ["needle"]);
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
