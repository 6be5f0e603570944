//! Requests that Schemathesis makes up from the OpenAPI description.

use super::programs::tool;
use crate::support::*;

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
        let mut fuzz = command(tool("python/bin/schemathesis"), &laptop.path(""));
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
