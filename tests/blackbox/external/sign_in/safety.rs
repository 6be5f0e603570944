//! What neither an admin's provider nor an admin's mistake can do.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::client::SsoBrowser;
use super::vendor::{PendingSignIn, Vendor, verified};
use super::{ANA, BO};
use crate::support::console;
use crate::support::*;

#[test]
fn a_code_never_goes_to_another_organizations_provider() {
    let (server, ana, _bo) = team_of_two();
    let honest = Vendor::start("", json!({}));
    let other = Vendor::start("", json!({}));
    honest.set(&ana, "right", &[]).exits(0);
    other.set(&server.org("globex").logged_in(), "right", &[]).exits(0);
    // The other provider passes the browser on to the honest one, which answers at its own client's URL.
    let mix_up = |callback: &str| {
        let mut away = PendingSignIn::of(&server, "org=globex");
        let url = format!("{callback}?{}", away.answer(verified(BO), json!({})));
        away.browser.visit(&url, &[]).says("another provider answered");
    };
    let callback = |org: &str| {
        PendingSignIn::of(&server, &format!("org={org}")).parameter("redirect_uri").unwrap()
    };
    let shared = format!("{}/v1/oidc/callback", server.url);
    mix_up(&callback("acme"));
    mix_up(&shared);

    // As the migration leaves several providers, and a single one.
    server.sql("update oidc_providers set callback = 'shared_if_named'");
    assert_eq!(callback("acme"), format!("{shared}/acme"));
    server.sql(&format!(
        "update oidc_providers set callback = 'shared' where issuer = '{}'",
        honest.issuer
    ));
    assert_eq!(callback("acme"), shared);
    PendingSignIn::of(&server, "org=acme").signs_in(verified(BO), json!({})).unwrap();
    mix_up(&shared);
    assert!(!other.requests().contains(&"/token".into()));
}

#[test]
fn a_provider_that_promises_to_name_itself_must() {
    let (server, ana, _bo) = team_of_two();
    let provider =
        Vendor::start("", json!({ "authorization_response_iss_parameter_supported": true }));
    provider.set(&ana, "right", &[]).exits(0);
    let refusal =
        PendingSignIn::of(&server, "org=acme").signs_in(verified(BO), json!({})).unwrap_err();
    assert!(refusal.contains("another provider answered"));

    server.sql("update oidc_providers set callback = 'shared_if_named'");
    let mut away = PendingSignIn::of(&server, "org=acme");
    let url = format!(
        "{}/v1/oidc/callback?{}&iss={}",
        server.url,
        away.answer(verified(BO), json!({})),
        provider.issuer
    );
    assert_eq!(away.browser.visit(&url, &[]).location.unwrap(), "/");
}

#[test]
fn an_internal_address_is_called_only_if_the_operator_allows_it() {
    let (mut server, ana, _bo) = team_of_two();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (calls, called) = std::sync::mpsc::channel();
    std::thread::spawn(move || listener.incoming().try_for_each(|_connection| calls.send(())));
    let set = |host: &str| {
        ana.run(&["admin", "oidc", "set", &format!("https://{host}:{port}"), "rookery"])
    };

    server.restart(&["--public-url", "https://rookery.test"]);
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]", "2130706433"] {
        set(host).fails_with("at an internal address");
    }
    assert!(called.try_recv().is_err());
    for (allowed, host) in [("127.0.0.0/8", "127.0.0.1"), ("localhost", "localhost")] {
        server.restart(&["--public-url", "https://rookery.test", "--internal-provider", allowed]);
        set(host).fails_with("discovery document failed");
        called.try_recv().unwrap();
    }
}

#[test]
fn a_proxy_is_asked_for_the_address_that_was_judged() {
    let (mut server, ana, _bo) = team_of_two();
    // Outside the network that is allowed, as a real proxy would be.
    let proxy = std::net::TcpListener::bind("127.0.0.2:0").unwrap();
    let proxy_address = proxy.local_addr().unwrap();
    let (lines, asked) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        proxy.incoming().try_for_each(|connection| {
            lines.send(BufReader::new(connection.unwrap()).lines().next())
        })
    });
    server.stop();
    let flags = ["--public-url", "https://rookery.test", "--internal-provider", "127.0.0.1"];
    server.up_with(&flags, &[("HTTPS_PROXY", &format!("http://{proxy_address}"))]);
    // Spelled so that they must be looked up, and do not pass the proxy by as loopback does.
    let port = proxy_address.port();
    let set = |host: &str| {
        ana.run(&["admin", "oidc", "set", &format!("https://{host}:{port}"), "rookery"])
    };
    set("127.2").fails_with("at an internal address");
    set("127.1").fails_with("discovery document failed");
    let asked: Vec<String> = asked.try_iter().map(|line| line.unwrap().unwrap()).collect();
    assert_eq!(asked, [format!("CONNECT 127.0.0.1:{port} HTTP/1.1")]);
}

fn private_sessions(server: &Server, login: &str) -> usize {
    let listed = server.call("POST", "/v1/query/sessions", Some(login), json!({})).body;
    listed["sessions"].as_array().unwrap().len()
}

#[test]
fn a_providers_word_opens_no_private_session_until_the_browser_is_confirmed() {
    let (server, ana, bo) = team_of_two();
    bo.prompts("diary", &["private"]);
    bo.sync();
    bo.run(&["visibility", "diary", "owner"]).exits(0);
    let provider = Vendor::start("", json!({}));
    provider.set(&ana, "right", &[]).exits(0);
    let start = format!("{}/v1/oidc/start?org=acme", server.url);
    let sign_in = |browser| {
        let mut away = PendingSignIn::from(browser, &start);
        away.returns(verified(BO), json!({}));
        (away.browser.cookies.remove("rookery").unwrap(), away.browser)
    };
    let (login, own_browser) = sign_in(SsoBrowser::default());
    assert_eq!(private_sessions(&server, &login), 0);
    let code = server.call("POST", "/v1/unlock/code", Some(&login), Value::Null).body;
    bo.run(&["devices", "confirm", code["code"].as_str().unwrap(), "--yes"]).exits(0);
    let logins = [login, sign_in(own_browser).0, sign_in(SsoBrowser::default()).0];
    assert_eq!(logins.map(|login| private_sessions(&server, &login)), [1, 1, 0]);
}

#[test]
fn required_settings_change_only_once_a_sign_in_with_them_has_worked() {
    let (server, ana, _bo) = team_of_two();
    let provider = Vendor::start("", json!({}));
    provider.set(&ana, "right", &[]).exits(0);
    let sign_in =
        |email| PendingSignIn::of(&server, "org=acme").signs_in(verified(email), json!({}));
    let save = |login: &str, secret: &str, required: bool| {
        let change = json!({ "issuer": provider.issuer, "client_id": "rookery", "client_secret": secret, "required": required });
        server.call("PUT", "/v1/admin/oidc", Some(login), change).status
    };
    let login = sign_in(ANA).unwrap();
    assert_eq!(save(&login, "mistyped", true), 409);
    assert_eq!([save(&login, "mistyped", false), save(&login, "mistyped", true)], [200, 409]);
    assert_eq!(save(&login, "right", false), 200);
    let login = sign_in(ANA).unwrap();
    assert_eq!(save(&login, "right", true), 200);

    let stored = || server.sql("select client_secret from oidc_providers");
    let trial = |secret: &str, email: &str| {
        assert_eq!(save(&login, secret, true), 409);
        let settings = server.call("GET", "/v1/admin/oidc", Some(&login), Value::Null).body;
        PendingSignIn::from(SsoBrowser::default(), settings["trial_url"].as_str().unwrap())
            .signs_in(verified(email), json!({}))
    };
    assert!(trial("mistyped", ANA).unwrap_err().contains("token endpoint failed"));
    assert!(trial("right again", BO).unwrap_err().contains("they still wait"));
    assert_eq!(stored(), "right");
    let bo = sign_in(BO).unwrap();
    trial("right again", ANA).unwrap();
    assert_eq!(stored(), "right again");
    assert_eq!(server.call("GET", "/v1/devices", Some(&bo), Value::Null).status, 200);
}

#[test]
fn a_refused_save_keeps_the_secret_in_its_field() {
    let (server, _ana) = team();
    let provider = Vendor::start("", json!({}));
    let browser = console::Browser::signed_in(&server, ANA);
    let form = browser.open("/admin/sign-in").form("save").with("issuer", &provider.issuer);
    let form = form
        .with("client_id", "rookery")
        .with("client_secret", "right and typed")
        .with("required", "1");
    let refused = browser.send(&form).says(409, "came through this provider");
    assert!(refused.html.contains(r#"value="right and typed""#));
}

#[test]
fn wrong_passwords_from_others_lock_out_neither_ones_device_nor_browser_nor_address() {
    let (mut server, laptop) = team();
    let url = server.url.clone();
    server.restart(&["--trusted-proxy", "127.0.0.0/8", "--public-url", &url]);
    let mut browser = SsoBrowser::default();
    let mut sign_in = || {
        let fields = [("org", "acme"), ("email", ANA), ("password", PASSWORD)];
        browser.visit(&format!("{url}/sign-in"), &fields).location.is_some()
    };
    let log_in = |from: &str, password: &str| {
        let request = ureq::post(format!("{url}/v1/login")).header("x-forwarded-for", from);
        match request.send(json!({ "org": "acme", "email": ANA, "password": password }).to_string())
        {
            Err(ureq::Error::StatusCode(status)) => status,
            answer => answer.unwrap().status().as_u16(),
        }
    };
    assert!(sign_in());
    assert!((0..20).any(|_| log_in("192.0.2.1", "a guess") == 429));
    assert_eq!(log_in("192.0.2.2", PASSWORD), 200);

    // As after guesses from very many addresses.
    server.sql("update throttles set clear_at = now() + interval '1 hour' where clear_at > now() + interval '10 seconds'");
    assert_eq!(log_in("192.0.2.3", PASSWORD), 429);
    assert!(sign_in());
    let laptop = laptop.logged_in();
    let guess = || laptop.pipe(&["login", "--password-stdin"], "a guess").stderr;
    assert!((0..20).any(|_| guess().contains("too many failed attempts")));
}
