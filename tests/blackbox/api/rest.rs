//! The REST API's description and its errors.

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
