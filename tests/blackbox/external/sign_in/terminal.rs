//! The CLI's way through the provider, and requiring it.

use serde_json::{Value, json};

use super::client::{Sso, SsoBrowser, WaitingCommand};
use super::{ANA, BO, accept};
use crate::support::*;

#[test]
fn a_terminal_needs_its_own_person_and_its_code() {
    let Sso { server, bo, .. } = &Sso::start();
    let waiting = WaitingCommand::on(bo, &["login", "--sso"]);
    SsoBrowser::default().sign_in(&waiting.url, ANA).says("someone else");
    let mut browser = SsoBrowser::default();
    let form = browser.sign_in(&waiting.url, BO);
    form.says("desktop");
    assert!(!form.text.contains(&waiting.code) && !browser.cookies.contains_key("rookery"));
    for _ in 0..5 {
        browser.enter(server, &form, "AAAA-AAAA").says("not the code");
    }
    browser.enter(server, &form, &waiting.code).says("used, expired or unknown");
    waiting.end().fails_with("used, expired or unknown");

    WaitingCommand::on(bo, &["login", "--sso"]).complete(server, BO);
    bo.run(&["devices", "add"]).exits(0);
}

#[test]
fn a_proof_passes_once_and_a_terminals_login_never() {
    let Sso { server, ana, bo, .. } = &Sso::start();
    let device = bo.credential();
    let post = |path, body| server.call("POST", path, Some(&device), body).body;
    let sign_in = |proof: bool| {
        let begun = post("/v1/oidc/terminal", json!({ "proof": proof }));
        let mut browser = SsoBrowser::default();
        let [url, code, secret] =
            ["url", "code", "secret"].map(|field| begun[field].as_str().unwrap());
        let form = browser.sign_in(url, BO);
        assert_eq!(accept(server, &device, Some(secret)), 401);
        for _tap in 0..2 {
            browser.enter(server, &form, code).says("You may close");
        }
        secret.to_owned()
    };
    let proof = sign_in(true);
    assert_eq!(
        post("/v1/oidc/poll", json!({ "secret": proof })),
        json!({ "done": true, "login": null })
    );
    let bearers = [ana.credential(), device.clone(), device.clone()];
    assert_eq!(bearers.map(|bearer| accept(server, &bearer, Some(&proof))), [401, 200, 401]);

    let secret = sign_in(false);
    assert_eq!(accept(server, &device, Some(&secret)), 401);
    let login = post("/v1/oidc/poll", json!({ "secret": secret }));
    assert_eq!(accept(server, login["login"]["token"].as_str().unwrap(), None), 400);
    assert_eq!(post("/v1/oidc/poll", json!({ "secret": secret }))["status"], 401);
}

#[test]
fn requiring_the_provider_refuses_passwords_until_the_operator_recovers() {
    let Sso { server, ana, bo, issuer, .. } = &Sso::start();
    let require = |client| ana.run(&["admin", "oidc", "set", issuer, client, "--required"]);
    let earlier = server.login("acme", BO);
    require("rookery").fails_with("came through this provider");
    WaitingCommand::on(ana, &["login", "--sso"]).complete(server, ANA);
    require("untried").fails_with("came through this provider");
    require("rookery").exits(0);

    assert_eq!(server.call("GET", "/v1/devices", Some(&earlier), Value::Null).status, 401);
    bo.pipe(&["login", "--password-stdin"], PASSWORD).fails_with("requires single sign-on");
    bo.pipe(&["accept", ANA, "--password-stdin"], PASSWORD).fails_with("requires single sign-on");
    WaitingCommand::on(bo, &["accept", ANA]).complete(server, BO);
    WaitingCommand::on(bo, &["settings", "--approve-messages", "never"]).complete(server, BO);

    let invite = ana.json(&["admin", "invite", "cy@acme.test"]);
    let cy = Device::new();
    cy.run(&["enroll", invite["enroll_token"].as_str().unwrap()]).exits(0);
    WaitingCommand::on(&cy, &["login"]).complete(server, "cy@acme.test");
    assert!(cy.sees().is_empty(), "a person, who may read, and no service account");

    server.run(&["org", "recover", "acme", ANA, "--password-stdin"]).exits(0);
    ana.pipe(&["login", "--password-stdin"], PASSWORD).exits(0);
    assert_eq!(ana.json(&["admin", "oidc", "get"])["required"], false);
    cy.pipe(&["login", "--password-stdin"], "").fails_with("is wrong");
}
