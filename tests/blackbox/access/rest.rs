//! Each REST route and MCP tool gets a valid request, first from those who must be refused and then
//! from someone who is allowed. Since that succeeds, only authorization can have refused the others.

use serde_json::{Value, json};

use super::requests::{RestRequest, valid_request};
use super::routes::ROUTES;
use super::team::{Credential, Person, Team};
use crate::support::*;

/// It is no credential at all.
const FORGED: &str = "rkd_forged";

fn send(team: &Team, route: &str, request: &RestRequest, bearer: Option<&str>) -> Reply {
    let method = route.split(' ').next().unwrap();
    let path = &request.path;
    team.server.send_as(method, path, bearer, request.calling_session, &request.body)
}

/// What is wrong with the answers to those who must be refused.
fn wrong_refusals(
    team: &Team,
    route: &str,
    allowed: &str,
    owner: &Person,
    request: &RestRequest,
) -> Vec<String> {
    let is_allowed = |credential: &&Credential| allowed.contains(credential.class);
    let mut callers = vec![
        ("nobody".to_owned(), None, [401, 401]),
        ("a forger".into(), Some(FORGED), [401, 401]),
    ];
    // An admin's route must refuse the member's login too.
    let insiders =
        owner.credentials.iter().chain([&team.member.credentials[0], &team.service_account]);
    for credential in insiders.filter(|credential| !is_allowed(credential)) {
        callers.push((credential.class.into(), Some(&credential.bearer), [403, 403]));
    }
    for stranger in team.strangers_to(request.target) {
        for credential in stranger.credentials.iter().filter(is_allowed) {
            let name = format!("{} of {}", credential.class, stranger.email);
            callers.push((name, Some(&credential.bearer), request.statuses_for_strangers));
        }
    }
    let check = |(name, bearer, expected): (String, _, [u16; 2])| {
        let Reply { status, body, .. } = send(team, route, request, bearer);
        (!expected.contains(&status))
            .then(|| format!("{route} gave {name} {status}, not {expected:?}: {body}"))
    };
    callers.into_iter().filter_map(check).collect()
}

fn wrong_admission(
    team: &Team,
    route: &str,
    request: &RestRequest,
    credential: Option<&Credential>,
) -> Option<String> {
    let bearer = request.spare_bearer.as_ref().or(credential.map(|credential| &credential.bearer));
    let Reply { status, body, .. } = send(team, route, request, bearer.map(String::as_str));
    let is_expected =
        request.unavoidable_status.map_or(status < 300, |expected| status == expected);
    let class = credential.map_or('*', |credential| credential.class);
    (!is_expected).then(|| format!("{route} did not admit {class}: {status} {body}"))
}

#[test]
fn every_route_refuses_the_very_request_that_it_takes_from_an_allowed_caller() {
    let team = Team::start();
    let mut faults = Vec::new();
    for (route, allowed) in ROUTES {
        if *allowed == "*" {
            let request = valid_request(&team, route, &team.member, &team.member.credentials[0]);
            faults.extend(wrong_admission(&team, route, &request, None));
            continue;
        }
        // Each class is admitted once, and the admin's other credentials are among those refused.
        let members = team.member.credentials.iter().chain([&team.service_account]);
        let callers = members.map(|credential| (&team.member, credential));
        let callers = callers.chain([(&team.admin, &team.admin.credentials[0])]);
        for (owner, credential) in
            callers.filter(|(_, credential)| allowed.contains(credential.class))
        {
            let request = valid_request(&team, route, owner, credential);
            faults.extend(wrong_refusals(&team, route, allowed, owner, &request));
            faults.extend(wrong_admission(&team, route, &request, Some(credential)));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_tool_refuses_the_very_call_that_it_takes_from_an_allowed_caller() {
    let team = Team::start();
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    let tools = team.as_admin("POST /mcp", list);
    assert_ne!(tools["result"]["tools"], json!([]));
    for tool in column(&tools["result"]["tools"], "name") {
        let (allowed, arguments) = match tool.as_str() {
            "grep" => ("AMDR", json!({ "pattern": "words" })),
            "search" => ("AMDR", json!({ "query": "words" })),
            "sessions" => ("AMDR", json!({})),
            "read" => ("AMDR", json!({ "address": team.member.session })),
            "trace" => ("AMDR", json!({ "target": "src/cart.rs" })),
            "recall" => ("AMDR", json!({ "command": "make", "output": "no" })),
            "lessons" => ("AMDR", json!({})),
            "peers" => ("AMDB", json!({})),
            "send" => ("AMDB", json!({ "to": team.teammate.session, "text": "hello" })),
            "inbox" => ("AMDB", json!({ "sent": true })),
            _ => panic!("the tool `{tool}` has no case; add one here"),
        };
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": tool, "arguments": arguments } });
        let others = [&team.admin.credentials[0], &team.service_account];
        for Credential { class, bearer } in team.member.credentials.iter().chain(others) {
            let Reply { status, body, .. } =
                team.server.call("POST", "/mcp", Some(bearer), call.clone());
            let is_as_expected = match allowed.contains(*class) {
                true => status == 200 && body["result"]["isError"] == Value::Bool(false),
                false => body.to_string().contains("lacks the scope"),
            };
            assert!(is_as_expected, "{tool} as {class}: {status} {body}");
        }
        assert_eq!(team.server.call("POST", "/mcp", Some(FORGED), call).status, 401);
    }
}
