//! A device behind a company's proxy.

use std::fs;

use serde_json::Value;

use crate::support::proxy::{HOST, Proxy};
use crate::support::tls::off_loopback;
use crate::support::*;

/// Makes the device know its server by a name that only a proxy can reach.
pub fn rename_server(device: &Device, folder: &str, host: &str) {
    let path = format!("{folder}/enrollment.json");
    let mut enrollment: Value =
        serde_json::from_slice(&fs::read(device.path(&path)).unwrap()).unwrap();
    enrollment["url"] = format!("https://{host}").into();
    device.write(&path, enrollment.to_string());
}

fn sync(device: &Device, variables: &[(&str, &str)]) -> Ran {
    let ran = run(device.command(&["sync", "--wait"]).envs(variables.iter().copied()), "");
    assert!(!ran.stderr.contains("hunter"), "{}", ran.stderr);
    ran
}

#[test]
fn an_inspecting_proxy_is_trusted_once_its_authority_is() {
    let (server, laptop, bo) = team_of_two();
    let proxy = Proxy::inspecting(&server);
    let url = proxy.url();
    rename_server(&laptop, ".config/rookery", HOST);
    laptop.write("authorities/acme.pem", &proxy.authority);
    laptop.write("stranger.pem", Proxy::inspecting(&server).authority);
    laptop.prompts("s1", &["needle"]);

    let said = sync(&laptop, &[("HTTPS_PROXY", &url)]).fails_with("not signed by an authority");
    assert!(said.contains("SSL_CERT_FILE"), "{said}");
    let trusting = |name, path| sync(&laptop, &[("https_proxy", &url), (name, path)]);
    trusting("SSL_CERT_FILE", "stranger.pem").fails_with("not signed by an authority");
    trusting("SSL_CERT_FILE", "mistyped.pem").fails_with("mistyped.pem");
    assert_eq!(bo.grep(&["needle"]), [""; 0]);

    trusting("SSL_CERT_FILE", "authorities/acme.pem").exits(0);
    trusting("SSL_CERT_DIR", "authorities").exits(0);
    assert_eq!(bo.grep(&["needle"]), ["needle"]);
}

#[test]
fn a_proxy_that_refuses_is_named_without_its_password() {
    let (server, laptop) = team();
    let proxy = Proxy::inspecting(&server);
    let through = |url: &str| sync(&laptop, &[("HTTPS_PROXY", url)]);
    rename_server(&laptop, ".config/rookery", "forbidden.test");

    let said = through(&proxy.url()).fails_with("refused to connect to it (status 403)");
    assert!(said.contains(&format!("the proxy {} from HTTPS_PROXY", proxy.address)), "{said}");
    through(&format!("http://ana:hunter3@{}", proxy.address)).fails_with("password (status 407)");
    through(&format!("http://ana:hunter2@127.0.0.1:{}", free_port())).fails_with("does not answer");
    through("http://ana:hunter2").fails_with("HTTPS_PROXY is not the address of a proxy");
}

#[test]
fn a_pinned_server_passes_through_a_tunnel_and_never_through_an_inspection() {
    let (server, _running) = off_loopback(&[]);
    let laptop = server.org("acme");
    rename_server(&laptop, ".config/rookery", HOST);
    let inspecting = Proxy::inspecting(&server);
    laptop.write("acme.pem", &inspecting.authority);
    let said = sync(&laptop, &[("HTTPS_PROXY", &inspecting.url()), ("SSL_CERT_FILE", "acme.pem")])
        .fails_with("not the pinned one");
    assert!(said.contains(&inspecting.address) && said.contains("NO_PROXY"), "{said}");

    let tunnel = Proxy::tunnelling(&server);
    sync(&laptop, &[("HTTPS_PROXY", &tunnel.url())]).exits(0);
    assert_eq!(tunnel.requests()[0], format!("CONNECT {HOST}:443 HTTP/1.1"));
}

#[test]
fn neither_program_sends_loopback_through_a_proxy() {
    let mut server = Server::stopped().alone();
    let proxy = Proxy::tunnelling(&server);
    let url = format!("http://{}", proxy.address);
    let variables = ["HTTPS_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, url.as_str()));
    let (asked, questions) = std::sync::mpsc::channel();
    let stub = http_stub::serve(move |request| {
        let _ = asked.send(request.path);
        (500, Vec::new())
    });
    let flags = ["--embedding-url", &stub, "--embedding-model", "any"];
    server.up_with(&flags, &variables);
    let laptop = server.org("acme");
    laptop.prompts("s1", &["needle"]);
    sync(&laptop, &variables).exits(0);
    laptop.run(&["search", "needle"]);
    eventually("the embedding endpoint was asked", || questions.try_recv().is_ok());
    assert_eq!(proxy.requests(), [""; 0]);
}
