//! Logins, invites and enrollment.

use std::os::unix::fs::MetadataExt;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn a_token_enrolls_one_device_and_a_refusal_does_not_spend_it() {
    let (server, laptop) = team();
    laptop.pipe(&["login", "--password-stdin"], &format!("\u{feff}{PASSWORD}\r\n")).exits(0);
    let invite = laptop.json(&["admin", "invite", " Bo@Acme.test "]);
    let token = invite["enroll_token"].as_str().unwrap();
    let desktop = Device::new();

    desktop.run(&["enroll", token]).fails_with("needs a password");
    desktop.pipe(&["enroll", token, "--password-stdin"], "short").fails_with("too short");
    desktop.run(&["enroll", &token[..token.len() - 9]]).fails_with("not a whole enrollment token");
    desktop.pipe(&["enroll", token, "--password-stdin"], PASSWORD).exits(0);
    Device::new()
        .pipe(&["enroll", token, "--password-stdin"], PASSWORD)
        .fails_with("used, expired or unknown");
    assert_eq!(desktop.json(&["status"])["user"], "bo@acme.test");
    assert_eq!(
        desktop.path(".config/rookery/enrollment.json").metadata().unwrap().mode() & 0o777,
        0o600
    );

    let expired = server.invite("acme", "cy@acme.test");
    server.sql("update invites set expires_at = now()");
    Device::new().pipe(&["enroll", &expired, "--password-stdin"], PASSWORD).fails_with("expired");
}

#[test]
fn a_second_device_changes_neither_password_nor_role() {
    let (server, _laptop) = team();
    let second = Device::new();
    let token = server.invite("acme", "ana@acme.test");
    let enrolled = second.pipe(
        &["enroll", &token, "--name", "laptop", "--password-stdin", "--json"],
        "another password",
    );
    assert_eq!(enrolled.json()["device"], "laptop-2");
    let login = server.login("acme", "ana@acme.test");
    assert_eq!(server.call("GET", "/v1/admin/quarantine", Some(&login), Value::Null).status, 200);
}

#[test]
fn a_wrong_login_does_not_say_which_part_is_wrong() {
    let (server, _laptop) = team();
    let attempts = [
        ("acme", "ana@acme.test", "wrong"),
        ("acme", "eve@acme.test", PASSWORD),
        ("no\0ne", "ana@acme.test", PASSWORD),
    ];
    let replies = attempts.map(|(org, email, password)| {
        server.call(
            "POST",
            "/v1/login",
            None,
            json!({ "org": org, "email": email, "password": password }),
        )
    });
    assert!(replies.iter().all(|reply| reply.status == 401 && reply.body == replies[0].body));
}

#[test]
fn a_login_ends_by_logging_out_or_by_age() {
    let (server, _laptop) = team();
    let [first, second] = [(); 2].map(|()| server.login("acme", "ana@acme.test"));
    let status = |path, bearer: &str| server.call("POST", path, Some(bearer), json!({})).status;
    assert_eq!([status("/v1/logout", &first), status("/v1/query/sessions", &first)], [204, 401]);
    assert_eq!(status("/v1/query/sessions", &second), 200);
    server.sql("update credentials set expires_at = now() where device_id is null");
    assert_eq!(status("/v1/query/sessions", &second), 401);
}

#[test]
fn the_database_holds_no_secret_in_clear() {
    let (server, laptop) = team();
    let login = server.login("acme", "ana@acme.test");
    let dump = server.sql("select users::text from users; select credentials::text from credentials; select invites::text from invites");
    assert!(dump.contains("$argon2id$"));
    for secret in [PASSWORD, &login, &laptop.credential()] {
        let hex: String = secret.bytes().map(|byte| format!("{byte:02x}")).collect();
        assert!(!dump.contains(secret) && !dump.contains(&hex));
    }
}

#[test]
fn no_credential_is_sent_in_clear_off_loopback() {
    let server = Server::start();
    let create = [
        "org",
        "create",
        "acme",
        "--admin",
        "a@b.test",
        "--password-stdin",
        "--json",
        "--public-url",
        "http://rookery.invalid",
    ];
    let created = server.run(&create).json();
    Device::new()
        .run(&["enroll", created["enroll_token"].as_str().unwrap()])
        .fails_with("neither HTTPS nor on loopback");
    server.run(&create).fails_with("exists");
}
