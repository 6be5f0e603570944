//! TLS, proxies, and limits on guessing.

use serde_json::json;

use crate::support::tls::{off_loopback, restart};
use crate::support::*;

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
