//! What a form needs before the console acts on it.

use crate::support::*;

#[test]
fn a_form_needs_a_login_its_token_and_its_own_site() {
    let mut server = Server::stopped();
    server.up(&["--public-url", "https://rookery.test"]);
    server.run(&["org", "create", "acme", "--admin", "ana@acme.test", "--password-stdin"]).exits(0);
    let agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .build()
        .new_agent();
    let post = |path: &str, headers: &[(&str, &str)], form: &str| {
        let request = headers
            .iter()
            .fold(agent.post(format!("{}{path}", server.url)), |request, (name, value)| {
                request.header(*name, *value)
            });
        request.send(form).unwrap()
    };
    let login = format!("org=acme&email=ana@acme.test&password={PASSWORD}&then=//elsewhere.test");
    for elsewhere in [("sec-fetch-site", "same-site"), ("origin", "https://elsewhere.test")] {
        assert_eq!(post("/sign-in", &[elsewhere], &login).status(), 403);
    }
    let signed_in = post("/sign-in", &[], &login);
    let header = |name| signed_in.headers()[name].to_str().unwrap();
    assert_eq!(header("location"), "/");
    assert!(
        header("set-cookie").starts_with("__Host-") && header("set-cookie").ends_with("Secure")
    );
    assert!(header("content-security-policy").starts_with("default-src 'none'"));
    let cookie = [("cookie", header("set-cookie").split(';').next().unwrap())];
    assert_eq!(post("/account", &[], "action=enroll").status(), 303);
    assert_eq!(post("/account", &cookie, "action=enroll").status(), 403);
    assert_eq!(post("/v1/devices", &cookie, "").status(), 401);
    assert_eq!(server.sql("select count(*) from invites"), "1");
}
