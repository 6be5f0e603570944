//! Certificates by ACME.

use std::fs::{self, File};
use std::net::TcpStream;

use super::pebble::{NAME, Pebble, address_of};
use crate::support::*;

const DAY: u32 = 24 * 3600;
const ORDERS: &str = "/order-plz";
const ACCOUNTS: &str = "/sign-me-up";

fn start(server: &Server, pebble: &Pebble, flags: &[String]) -> Running {
    let log = File::create(server.data().with_file_name("log")).unwrap();
    let mut up = server.command(&["up", "--acme", "--listen", &address_of(server)]);
    up.args(["--public-url", &format!("https://{NAME}"), "--acme-contact", "ops@acme.test"]);
    up.env("ROOKERY_ACME_DIRECTORY", pebble.directory());
    let running = Running(up.args(flags).stderr(log).spawn().unwrap());
    eventually("it listened", || TcpStream::connect(address_of(server)).is_ok());
    running
}

/// Waits until the server presents a good certificate other than `old`.
fn next_certificate(server: &Server, pebble: &Pebble, old: Option<&str>) -> String {
    let mut served = None;
    eventually("a new certificate was served", || {
        served = pebble.certificate_of(server);
        served.is_some() && served.as_deref() != old
    });
    served.unwrap()
}

fn await_log(server: &Server, words: &str) {
    eventually(&format!("the log said `{words}`"), || server.log().contains(words));
}

#[test]
fn a_certificate_is_issued_once_and_a_restart_reuses_it() {
    let server = Server::stopped();
    let pebble = Pebble::start(&server, 90 * DAY);
    let running = start(&server, &pebble, &pebble.trust());
    let first = next_certificate(&server, &pebble, None);
    let in_tokens = server.sql("select public_url, pin is null from instance");
    assert_eq!(in_tokens, format!("https://{NAME}|t"));
    drop(running);

    fs::remove_dir_all(server.data()).unwrap();
    let _running = start(&server, &pebble, &pebble.trust());
    assert_eq!(next_certificate(&server, &pebble, None), first);
    let days_to_renewal = "select round(extract(epoch from due_at - now()) / 86400) from acme";
    assert_eq!(server.sql(days_to_renewal), "60");
    assert_eq!([pebble.calls(ACCOUNTS), pebble.calls(ORDERS)], [1, 1]);
}

#[test]
fn a_short_lived_certificate_is_renewed_while_the_server_runs() {
    let server = Server::stopped();
    let pebble = Pebble::start(&server, 12);
    let _running = start(&server, &pebble, &pebble.trust());
    let first = next_certificate(&server, &pebble, None);
    next_certificate(&server, &pebble, Some(&first));
    assert_eq!(pebble.calls(ACCOUNTS), 1);
    assert!(!server.log().contains("ERROR"));
}

#[test]
fn servers_share_a_certificate_and_only_one_orders_the_next() {
    let reached = Server::stopped();
    let pebble = Pebble::start(&reached, 90 * DAY);
    let mut running = vec![start(&reached, &pebble, &pebble.trust())];
    let first = next_certificate(&reached, &pebble, None);

    let others = [reached.beside(), reached.beside()];
    running.extend(others.iter().map(|other| start(other, &pebble, &pebble.trust())));
    for other in &others {
        assert_eq!(next_certificate(other, &pebble, None), first);
    }
    reached.sql("update acme set due_at = now()");
    let second = next_certificate(&reached, &pebble, Some(&first));
    for other in &others {
        assert_eq!(next_certificate(other, &pebble, Some(&first)), second);
    }
    assert_eq!([pebble.calls(ACCOUNTS), pebble.calls(ORDERS)], [1, 2]);
}

#[test]
fn failures_are_explained_and_retried_and_any_server_answers_the_challenge() {
    let reached = Server::stopped();
    let pebble = Pebble::start(&reached, 90 * DAY);
    let hidden = reached.beside();
    let running = start(&hidden, &pebble, &[]);
    await_log(&hidden, "needs `--acme-root`; trying again in 15 s");
    drop(running);

    let _running = start(&hidden, &pebble, &pebble.trust());
    await_log(&hidden, "must reach `--listen` with TLS untouched; trying again in 60 s");
    assert_eq!(pebble.certificate_of(&hidden), None);

    // This one cannot order, so it answers the challenge of the other's order.
    let _running = start(&reached, &pebble, &[]);
    await_log(&reached, "listening on");
    eventually("the other server obtained it", || {
        reached.sql("update acme set due_at = now() where failures > 0");
        hidden.log().contains("obtained a certificate")
    });
    assert_eq!(next_certificate(&reached, &pebble, None), next_certificate(&hidden, &pebble, None));
}

#[test]
fn unfit_settings_are_refused_at_the_start() {
    let server = Server::stopped();
    let up = |flags: &str| {
        let up = "up --listen 127.0.0.1:0 --acme --acme-directory https://127.0.0.1:1/dir";
        server.run(&up.split(' ').chain(flags.split_whitespace()).collect::<Vec<_>>())
    };
    for url in ["http://rookery.test", "https://127.0.0.1", "https://[::1]"] {
        up(&format!("--public-url {url}")).fails_with("ACME cannot certify");
    }
    for file in ["absent", "/dev/null"] {
        up(&format!("--public-url https://{NAME} --acme-root {file}")).fails_with("is unusable");
    }
    assert!(up("").exits(2).stderr.contains("--public-url"));
    assert!(up("--acme-contact ops").exits(2).stderr.contains("NAME@HOST"));
    assert!(up("--tls-cert a --tls-key b").exits(2).stderr.contains("cannot be used with"));
}
