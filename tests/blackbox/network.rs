//! TLS, proxies, and limits on guessing.

mod acme;
mod moving;
mod pebble;

use serde_json::json;

use crate::support::*;

/// Listens on every address of the tests' own network, and is reached over loopback.
fn off_loopback(flags: &[&str]) -> (Server, Running) {
    let server = Server::stopped();
    let running = restart(&server, flags);
    (server, running)
}

pub fn restart(server: &Server, flags: &[&str]) -> Running {
    let listen = server.url.replace("http://127.0.0.1", "0.0.0.0");
    let url = server.url.replace("http:", "https:");
    let running = Running(
        server
            .command(&["up", "--listen", &listen, "--public-url", &url])
            .args(flags)
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually(
        "it took connections",
        || !matches!(ureq::get(&server.url).call(), Err(ureq::Error::Io(error)) if error.kind() == std::io::ErrorKind::ConnectionRefused),
    );
    running
}

fn own_certificate() -> (Device, [String; 2]) {
    let files = Device::new();
    let make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=own -keyout key -out cert";
    run(command("openssl", &files.path("")).args(make.split(' ')), "").exits(0);
    let paths = ["cert", "key"].map(|name| files.path(name).display().to_string());
    (files, paths)
}

#[test]
fn off_loopback_it_is_self_signed_and_a_wrong_pin_stops_everything() {
    let (server, running) = off_loopback(&[]);
    assert!(ureq::get(format!("{}/readyz", server.url)).call().is_err());
    let laptop = server.org("acme").logged_in();
    laptop.prompts("s1", &["needle", &noise(1, 300_000)]);
    laptop.sync();
    let token = laptop.run(&["token", "mint"]).text();
    drop(running);

    let running = restart(&server, &[]);
    run(Device::new().command(&["raw", "s1"]).env("ROOKERY_TOKEN", token), "").exits(0);
    drop(running);
    server
        .sql("update instance set certificate = null, certificate_key = null, signing_key = null");
    let _impostor = restart(&server, &[]);
    laptop.run(&["sync"]).fails_with("not the pinned one");
    laptop.pipe(&["login", "--password-stdin"], PASSWORD).fails_with("not the pinned one");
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
fn guessing_is_limited_by_account_and_by_the_address_that_a_listed_proxy_gives() {
    let (mut server, _laptop) = team();
    let log_in = |password: &str| {
        server
            .call(
                "POST",
                "/v1/login",
                None,
                json!({ "org": "acme", "email": "ana@acme.test", "password": password }),
            )
            .status
    };
    assert!((0..12).all(|_| log_in(PASSWORD) == 200));
    assert!((0..10).all(|_| log_in("a guess") == 401));
    assert!((0..3).any(|_| log_in("a guess") == 429));
    server.sql("update throttles set clear_at = now()");
    assert_eq!(log_in(PASSWORD), 200);

    let is_limited = |server: &Server, from: &str| {
        let request =
            ureq::post(format!("{}/v1/password/reset", server.url)).header("x-forwarded-for", from);
        let token = "rke_eyJ1IjoiaHR0cDovL3giLCJzIjoieCJ9";
        matches!(
            request.send(json!({ "token": token, "password": PASSWORD }).to_string()),
            Err(ureq::Error::StatusCode(429))
        )
    };
    assert!((0..60).any(|n| is_limited(&server, &format!("192.0.2.{n}"))));
    let url = server.url.clone();
    server.restart(&["--trusted-proxy", "127.0.0.0/8", "--public-url", &url]);
    assert!((0..60).all(|n| !is_limited(&server, &format!("192.0.2.{n}"))));
    assert!((0..60).any(|_| is_limited(&server, "192.0.2.1")));
}
