//! The REST door and its description.

use std::fs;

use serde_json::Value;

use crate::support::*;

#[test]
fn the_committed_description_is_the_served_one() {
    let server = Server::start();
    let committed: Value =
        serde_json::from_slice(&fs::read(checkout().join("openapi/openapi.json")).unwrap())
            .unwrap();
    let served = server.call("GET", "/openapi.json", None, Value::Null).body;
    assert!(
        served == committed,
        "run: cargo run --bin rookery-server openapi > openapi/openapi.json"
    );
}

#[test]
fn schemathesis_finds_no_server_error_and_no_mismatch() {
    let (server, laptop) = team();
    laptop.prompts("s1", &["a needle"]);
    laptop.sync();
    let examples = std::env::var("ROOKERY_EXAMPLES").unwrap_or_else(|_| "5".into());
    let checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_headers_conformance,response_schema_conformance";
    let everyone =
        ["--include-path-regex", "^/v1/(sync|presence|rotation|tokens|bus|flows?|query)"];
    // Leaving out what would end the credential, or wait for long.
    let left_out = ["--exclude-path-regex", "/logout$|/poll$"];
    for (bearer, routes) in
        [(laptop.credential(), &everyone[..]), (server.login("acme", "ana@acme.test"), &[])]
    {
        let mut fuzz = command(
            setting("ROOKERY_TEST_TOOLS").join("python/bin/schemathesis"),
            &laptop.path(""),
        );
        fuzz.args([
            "--no-color",
            "run",
            &format!("{}/openapi.json", server.url),
            "--checks",
            checks,
        ]);
        fuzz.args([
            "--header",
            &format!("authorization: Bearer {bearer}"),
            "--max-examples",
            &examples,
        ]);
        fuzz.args([
            "--seed",
            "1",
            "--phases",
            "coverage,fuzzing",
            "--max-redirects",
            "0",
            "--warnings",
            "off",
        ]);
        let ran =
            run(fuzz.args(["--suppress-health-check", "all"]).args(routes).args(left_out), "");
        assert_eq!(ran.status, Some(0), "{}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
    }
}

#[test]
fn every_error_is_a_problem_with_a_code_and_a_hint() {
    let (server, laptop) = team();
    let huge = " ".repeat(1024 * 1024 + 1);
    let deep = format!("{{\"pattern\":{}", "[".repeat(9000));
    let cases = [
        ("GET", "/v1/nothing", "", 404),
        ("GET", "/v1/query/grep", "", 405),
        ("POST", "/v1/query/grep", "{", 400),
        ("POST", "/v1/query/grep", r#"{"pattern":"x","regex":true}"#, 400),
        ("POST", "/v1/query/grep", r#"{"pattern":"x","limit":0}"#, 400),
        ("POST", "/v1/query/grep", &deep, 400),
        ("POST", "/v1/query/grep", &huge, 413),
        ("POST", "/v1/query/read", r#"{"address":"nul\u0000/1"}"#, 404),
        ("GET", "/v1/sync/backlog?wait_ms=soon", "", 400),
    ];
    for (method, path, body, status) in cases {
        let reply = server.send(method, path, Some(&laptop.credential()), body.as_bytes());
        assert_eq!(
            (reply.status, reply.content_type.as_str()),
            (status, "application/problem+json"),
            "{path} {}",
            reply.body
        );
        assert!(["code", "detail", "hint"].iter().all(|field| reply.body[field].is_string()));
    }
}
