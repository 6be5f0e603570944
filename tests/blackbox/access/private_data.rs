//! Every route and every MCP tool, against every kind of caller.

use serde_json::{Value, json};

use crate::support::*;

const SECRET: &str = "classified";

/// Who may call each route. A letter stands for a credential: the Admin's login, a Member's login,
/// a Device, a token to Read, a token to Upload, one for the Bus, a Service account; `*` is anyone at all.
const ROUTES: &[(&str, &str)] = &[
    ("GET /livez", "*"),
    ("GET /readyz", "*"),
    ("GET /openapi.json", "*"),
    ("GET /v1/address", "*"),
    ("GET /install.sh", "*"),
    ("GET /v1/releases", "*"),
    ("GET /v1/releases/{version}/{file}", "*"),
    ("POST /v1/login", "*"),
    ("POST /v1/enroll", "*"),
    ("POST /v1/password/reset", "*"),
    ("GET /v1/oidc/start", "*"),
    ("GET /v1/oidc/callback", "*"),
    ("GET /v1/oidc/terminal", "*"),
    ("GET /v1/oidc/callback/{org}", "*"),
    ("GET /v1/oidc/trial", "*"),
    ("POST /v1/oidc/unverified", "*"),
    ("POST /v1/oidc/code", "*"),
    ("POST /v1/oidc/terminal", "AMD"),
    ("POST /v1/oidc/poll", "AMD"),
    ("GET /v1/oidc/method", "AMD"),
    ("GET /v1/admin/oidc", "A"),
    ("PUT /v1/admin/oidc", "A"),
    ("DELETE /v1/admin/oidc", "A"),
    ("GET /v1/info", "AMDRUBS"),
    ("GET /v1/policy", "AMDRUBS"),
    ("POST /v1/tokens", "AMDS"),
    ("POST /v1/rotation", "DS"),
    ("POST /v1/presence", "DUS"),
    ("POST /v1/sync/appends", "DUS"),
    ("GET /v1/sync/sources", "DUS"),
    ("GET /v1/sync/backlog", "DUS"),
    ("POST /v1/sync/withheld", "DUS"),
    ("POST /v1/sync/withdraw", "D"),
    ("POST /v1/query/grep", "AMDR"),
    ("POST /v1/query/search", "AMDR"),
    ("POST /v1/query/trace", "AMDR"),
    ("POST /v1/query/blame", "AMDR"),
    ("GET /v1/semantic", "AMDR"),
    ("POST /v1/query/sessions", "AMDR"),
    ("POST /v1/query/read", "AMDR"),
    ("POST /v1/query/raw", "AMDR"),
    ("POST /v1/query/files", "AMDR"),
    ("POST /v1/query/handoff", "AMDR"),
    ("POST /v1/query/diagnostics", "AMDR"),
    ("GET /v1/users/{email}/export", "AMDR"),
    ("POST /v1/bus/peers", "AMDB"),
    ("POST /v1/bus/name", "AMDB"),
    ("POST /v1/bus/send", "AMDB"),
    ("POST /v1/bus/inbox", "AMDB"),
    ("POST /v1/bus/log", "AMDB"),
    ("POST /v1/bus/cancel", "AMDB"),
    ("POST /v1/bus/lease", "AMDB"),
    ("POST /v1/bus/confirm", "AMDB"),
    ("POST /v1/bus/wake", "AMDB"),
    ("POST /v1/bus/poll", "DB"),
    ("POST /v1/bus/pending", "AMD"),
    ("POST /v1/bus/approve", "AMD"),
    ("POST /v1/bus/deny", "AMD"),
    ("POST /v1/bus/accept", "AMD"),
    ("POST /v1/bus/revoke", "AMD"),
    ("POST /v1/bus/restart", "AMD"),
    ("GET /v1/bus/settings", "AMD"),
    ("PATCH /v1/bus/settings", "AMD"),
    ("POST /v1/flows/list", "AMDR"),
    ("POST /v1/flows/status", "AMDRB"),
    ("POST /v1/flows/change", "AMDB"),
    ("POST /v1/flows/observe", "AMDB"),
    ("POST /v1/flows/{flow}/approval", "AMD"),
    ("GET /v1/teams", "AMD"),
    ("GET /v1/devices", "AMD"),
    ("POST /v1/devices", "AM"),
    ("PATCH /v1/devices/{device}", "AMD"),
    ("DELETE /v1/devices/{device}", "AMD"),
    ("GET /v1/device-tokens", "AMD"),
    ("DELETE /v1/device-tokens/{id}", "AM"),
    ("POST /v1/unlock/code", "AMD"),
    ("POST /v1/unlock/password", "AMD"),
    ("POST /v1/unlock/confirm", "AMD"),
    ("PUT /v1/password", "AM"),
    ("PUT /v1/sessions/{session}/visibility", "AMD"),
    ("GET /v1/sharing", "AMD"),
    ("POST /v1/sharing", "AMD"),
    ("DELETE /v1/sessions/{session}", "AMD"),
    ("GET /v1/erasures/{id}", "AMD"),
    ("POST /v1/redactions", "AMD"),
    ("GET /v1/redactions/{id}", "AMD"),
    ("POST /v1/redactions/preview", "AMD"),
    ("POST /v1/admin/redactions", "A"),
    ("POST /v1/admin/redactions/preview", "A"),
    ("GET /v1/admin/access", "A"),
    ("POST /v1/admin/access/open", "A"),
    ("DELETE /v1/admin/users/{email}/invites", "A"),
    ("POST /v1/admin/redactions/value", "A"),
    ("POST /v1/admin/redactions/patterns", "A"),
    ("POST /v1/admin/invites", "A"),
    ("GET /v1/admin/invites", "A"),
    ("POST /v1/admin/invites/batch", "A"),
    ("GET /v1/admin/users", "A"),
    ("PATCH /v1/admin/users/{email}", "A"),
    ("POST /v1/admin/users/{email}/reset", "A"),
    ("POST /v1/admin/service-accounts", "A"),
    ("PUT /v1/admin/teams/{team}", "A"),
    ("DELETE /v1/admin/teams/{team}", "A"),
    ("GET /v1/admin/devices", "A"),
    ("GET /v1/admin/policy", "A"),
    ("PUT /v1/admin/policy", "A"),
    ("POST /v1/admin/policy/dry-run", "A"),
    ("GET /v1/admin/policy/purge", "A"),
    ("POST /v1/admin/policy/purge", "A"),
    ("POST /v1/query/usage", "AMDR"),
    ("GET /v1/sessions/{session}/usage", "AMDR"),
    ("GET /v1/prices", "AMDR"),
    ("PUT /v1/admin/prices", "A"),
    ("DELETE /v1/admin/prices", "A"),
    ("GET /v1/admin/quarantine", "A"),
    ("POST /v1/admin/quarantine/release", "A"),
    ("POST /v1/admin/audit", "A"),
    // These end what the others need, so they come last.
    ("DELETE /v1/admin/devices/{device}", "A"),
    ("DELETE /v1/admin/sessions/{session}", "A"),
    ("DELETE /v1/admin/users/{email}/sessions", "A"),
    ("POST /v1/logout", "AM"),
];

/// A request that aims at Cy's private session wherever it can.
fn body(route: &str, session: &str) -> Value {
    match route.rsplit('/').next().unwrap() {
        _ if route.starts_with("GET") => Value::Null,
        "grep" => json!({ "pattern": "classif" }),
        "trace" if !route.contains('/') => json!({ "target": "file" }),
        "search" => json!({ "query": "words" }),
        "read" => json!({ "address": session }),
        "redactions" | "preview" => json!({ "address": format!("{session}/1") }),
        "send" => json!({ "to": session, "text": "x", "refs": [session] }),
        "raw" | "files" | "handoff" => json!({ "session": session }),
        "tokens" => json!({ "device_name": "x" }),
        "visibility" => json!({ "visibility": "organization" }),
        "sharing" => json!({ "repo": "*" }),
        "withdraw" => json!({ "keys": [] }),
        "{device}" => json!({ "name": "renamed" }),
        "dry-run" => json!({ "default_mode": "deny" }),
        "usage" => json!({ "by": "person,repo,harness,model,day" }),
        _ => json!({}),
    }
}

#[test]
fn every_route_and_tool_admits_only_whom_it_should_and_leaks_nothing() {
    let (server, _ana, bo) = team_of_two();
    let cy = server.member("acme", "cy@acme.test", "victim");
    let mut private = Claude::new("theirs");
    private.cwd = format!("/gone/{SECRET}");
    cy.write(
        &format!(".claude/projects/{SECRET}/theirs.jsonl"),
        private.user(&format!("{SECRET} words")) + "malformed\n",
    );
    cy.sync();
    cy.hook("claude", "UserPromptSubmit", "theirs");
    cy.run(&["send", "theirs", SECRET]).exits(0);
    cy.run(&["visibility", "theirs", "owner"]).exits(0);
    let session = cy.session("theirs")["address"].as_str().unwrap().to_owned();
    let device = cy.json(&["devices", "list"])["devices"][0]["id"].as_str().unwrap().to_owned();

    let admin = server.login("acme", "ana@acme.test");
    let mint = |scope| {
        server
            .call(
                "POST",
                "/v1/tokens",
                Some(&bo.credential()),
                json!({ "device_name": "t", "scopes": [scope] }),
            )
            .body["device"]
            .clone()
    };
    let service = server
        .call("POST", "/v1/admin/service-accounts", Some(&admin), json!({ "name": "ci" }))
        .body;
    let [read, upload, bus, service] = [mint("read"), mint("upload"), mint("bus"), service]
        .map(|minted| minted["credential"].as_str().unwrap().to_owned());
    let outsider = server.org("globex");
    let callers = [
        ('A', server.login("globex", "ana@globex.test"), false),
        ('D', outsider.credential(), false),
        ('M', server.login("acme", "bo@acme.test"), true),
        ('D', bo.credential(), true),
        ('R', read, true),
        ('U', upload, true),
        ('B', bus, true),
        ('S', service, true),
        ('-', "rkd_forged".into(), false),
        ('A', admin, true),
    ];

    let tools =
        Device::new().pipe(&["mcp"], r#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#).json();
    assert_eq!(
        column(&tools["result"]["tools"], "name"),
        ["grep", "search", "sessions", "read", "trace", "peers", "send", "inbox"],
        "each tool needs a case"
    );
    for tool in column(&tools["result"]["tools"], "name") {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": body(&tool, &session) } });
        for (class, bearer, _) in &callers {
            let reply = server.call("POST", "/mcp", Some(bearer), call.clone());
            let allowed =
                if ["peers", "send", "inbox"].contains(&&*tool) { "AMDB" } else { "AMDR" };
            assert_eq!(
                reply.status == 200 && !reply.body.to_string().contains("lacks the scope"),
                allowed.contains(*class),
                "{tool} as {class}: {}",
                reply.body
            );
            assert!(!reply.body.to_string().contains(SECRET), "{tool} as {class}");
        }
    }

    let described = server.call("GET", "/openapi.json", None, Value::Null).body;
    for (path, methods) in described["paths"].as_object().unwrap() {
        for route in methods
            .as_object()
            .unwrap()
            .keys()
            .map(|method| format!("{} {path}", method.to_uppercase()))
        {
            assert!(ROUTES.iter().any(|(known, _)| *known == route), "{route} has no case");
        }
    }
    for (route, allowed) in ROUTES {
        let (method, template) = route.split_once(' ').unwrap();
        let targets = [
            ("{session}", &*session),
            ("{email}", "cy@acme.test"),
            ("{device}", &device),
            ("{id}", &device),
            ("{team}", "t"),
            ("{org}", "acme"),
            ("{version}", "1.0.0"),
            ("{file}", "SHA256SUMS"),
            ("{flow}", &session),
        ];
        let path = targets
            .iter()
            .fold(template.to_owned(), |path, (name, value)| path.replace(name, value));
        for (class, bearer, is_inside) in &callers {
            let reply = server.call(method, &path, Some(bearer), body(route, &session));
            let context = format!("{route} as {class}: {} {}", reply.status, reply.body);
            assert_eq!(
                [401, 403].contains(&reply.status),
                *allowed != "*" && !allowed.contains(*class),
                "{context}"
            );
            assert!(reply.status < 500 && !reply.body.to_string().contains(SECRET), "{context}");
            let is_admins_right = *is_inside && route.contains("/admin/");
            let is_allowed_export = *is_inside && route.ends_with("export");
            let aims_at_cy = path != template
                && !route.contains("{team}")
                && !route.contains("{org}")
                && !is_allowed_export;
            assert!(!aims_at_cy || is_admins_right || reply.status >= 400, "{context}");
        }
    }
}
