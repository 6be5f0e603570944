//! Single sign-on, against a real provider.

mod client;
mod providers;
mod safety;
mod terminal;
mod vendor;

use serde_json::{Value, json};

use crate::support::*;
use client::{SECRET, Sso, SsoBrowser};

const ANA: &str = "ana@acme.test";
const BO: &str = "bo@acme.test";

/// The status of a request that asks for the password.
fn accept(server: &Server, bearer: &str, password: Option<&str>) -> u16 {
    server
        .call("POST", "/v1/bus/accept", Some(bearer), json!({ "user": ANA, "password": password }))
        .status
}

#[test]
fn a_sign_in_works_once_and_only_in_the_browser_that_began_it() {
    let sso = Sso::start();
    let mut browser = SsoBrowser::default();
    let callback = browser.authorize(&sso.start_url("&then=/sessions"), BO);
    let elsewhere = SsoBrowser::default().visit(&callback, &[]);
    elsewhere.says("used, expired or unknown");
    assert!(elsewhere.policy.unwrap().contains("frame-ancestors 'none'"));
    assert_eq!(browser.visit(&callback, &[]).location.unwrap(), "/sessions");
    let first = browser.cookies["rookery"].clone();
    let status =
        |token: &str| sso.server.call("GET", "/v1/devices", Some(token), Value::Null).status;
    assert_eq!(status(&first), 200);
    browser.visit(&callback, &[]).says("used, expired or unknown");

    assert_eq!(browser.sign_in(&sso.start_url("&then=//127.0.0.1/"), BO).location.unwrap(), "/");
    assert_eq!([status(&first), status(&browser.cookies["rookery"])], [401, 200]);
    let mixed_up = browser.authorize(&sso.start_url(""), BO).replace("iss=", "iss=x");
    browser.visit(&mixed_up, &[]).says("another provider answered");
    let late = browser.authorize(&sso.start_url(""), BO);
    sso.server.sql("update oidc_attempts set started_at = now() - interval '11 minutes'");
    browser.visit(&late, &[]).says("used, expired or unknown");
}

#[test]
fn only_members_and_the_invited_get_in_and_only_with_a_sound_token() {
    let sso = Sso::start();
    let refuses = |account: &str, why: &str| {
        let page = sso.sign_in(account, "&fresh=true").unwrap_err();
        assert!(page.contains(why), "{account}: {page}");
    };
    for (fault, why) in [
        ("issuer", "InvalidIssuer"),
        ("audience", "InvalidAudience"),
        ("party", "another client"),
        ("expired", "ExpiredSignature"),
        ("signature", "InvalidSignature"),
        ("nonce", "nonce"),
        ("stale", "afresh"),
        ("unverified", "no verified e-mail"),
    ] {
        refuses(&format!("{BO}#{fault}"), why);
    }
    sso.ana.run(&["admin", "service-account", "ci"]).exits(0);
    refuses("ci@service", "no active member");
    refuses("cy@acme.test", "no active member");
    let invite = sso.server.invite("acme", "cy@acme.test");
    sso.sign_in("cy@acme.test", "").unwrap();
    Device::new().run(&["enroll", &invite]).exits(0);

    sso.sign_in(BO, "").unwrap();
    refuses("bo@acme.test#successor", "bound to another account");
    sso.ana.run(&["admin", "users", "deactivate", BO]).exits(0);
    refuses(BO, "no active member");
    sso.ana.run(&["admin", "users", "activate", BO]).exits(0);
    sso.sign_in("bo@acme.test#successor", "").unwrap();
}

#[test]
fn a_browsers_sign_in_stands_in_for_the_password_for_five_minutes() {
    let sso = Sso::start();
    let token = sso.sign_in(BO, "&fresh=true").unwrap();
    assert_eq!(accept(&sso.server, &token, None), 200);
    sso.server.sql("update credentials set signed_in_at = signed_in_at - interval '5 minutes'");
    assert_eq!(accept(&sso.server, &token, None), 400);
    let remembered = sso.sign_in("ana@acme.test#stale", "").unwrap();
    let refusal =
        sso.server.call("POST", "/v1/bus/accept", Some(&remembered), json!({ "user": BO }));
    assert_eq!(refusal.body["code"], "password_required");
}

#[test]
fn settings_are_checked_and_audited_and_never_show_the_secret() {
    let sso = Sso::start();
    let Sso { server, ana, issuer, .. } = &sso;
    let set = |issuer: &str| ana.run(&["admin", "oidc", "set", issuer, "rookery"]);
    set("ftp://127.0.0.1").fails_with("no https URL");
    set(&format!("{issuer}/")).fails_with("calls itself");
    set(&server.url).fails_with("discovery document failed");
    set(issuer).exits(0);
    assert_eq!(
        ana.json(&["admin", "oidc", "get"]),
        json!({
            "issuer": issuer, "client_id": "rookery", "has_secret": true, "required": false, "trust_email": false,
            "hosted_domain": null, "redirect_url": format!("{}/v1/oidc/callback/acme", server.url), "trial_url": null,
        })
    );
    sso.sign_in(BO, "").unwrap();
    server.sql("update oidc_providers set issuer = issuer || '/former'");
    set(issuer).fails_with("belongs to another issuer");
    ana.pipe(&["admin", "oidc", "set", issuer, "rookery", "--secret-stdin"], "hush, wrong")
        .exits(0);
    assert!(sso.sign_in(BO, "").unwrap_err().contains("token endpoint failed"));

    ana.run(&["admin", "oidc", "remove"]).exits(0);
    SsoBrowser::default().visit(&sso.start_url(""), &[]).says("has single sign-on");
    let audit = ana.run(&["admin", "audit", "--export"]).text();
    assert!(
        ["oidc.set", "oidc.bind", "oidc.remove", "login.fail"]
            .iter()
            .all(|action| audit.contains(action))
    );
    assert!(!(audit + &server.log()).contains(&SECRET[..4]));
}

#[test]
fn a_server_with_a_public_address_takes_no_provider_in_clear() {
    let mut sso = Sso::start();
    sso.server.restart(&["--public-url", "https://rookery.test"]);
    sso.ana.run(&["admin", "oidc", "set", &sso.issuer, "rookery"]).fails_with("no https URL");
}
