//! A flow is history, and goes the way of its sessions.

use serde_json::json;

use super::agent::Agent;
use super::workshop;
use crate::support::*;

fn listed(device: &Device) -> Vec<String> {
    column(&device.json(&["flow", "list"])["flows"], "id")
}

#[test]
fn a_closed_flow_is_searchable_and_follows_each_of_its_sessions() {
    let (server, laptop) = workshop();
    let bo = server.member("acme", "bo@acme.test", "desktop");
    let id = Agent::start(&laptop, "planner", "shop").begins();
    let mut worker = Agent::start(&laptop, "worker", "shop");
    worker.completes_the_feature();
    worker.does(
        "session_close",
        json!({ "flow": id, "kind": "deferred", "summary": "Tax waits for the accountant" }),
    );
    laptop.sync();
    let found = || column(&bo.json(&["grep", "accountant", "--agent", "flow"])["hits"], "address");
    assert_eq!(found(), [format!("{id}/4:2")]);
    let sessions = ["planner", "worker"].map(|id| bo.session(id)["address"].clone());
    assert_eq!(
        bo.json(&["flow", "list", "--session", "worker"])["flows"][0]["sessions"],
        json!(sessions)
    );
    assert_eq!(bo.json(&["flow", "list", "--open"])["flows"], json!([]));

    for session in ["planner", "worker"] {
        laptop.run(&["visibility", session, "owner"]).exits(0);
    }
    laptop.run(&["visibility", "planner", "organization"]).exits(0);
    assert_eq!((found(), listed(&bo), listed(&laptop)), (vec![], vec![], vec![id.clone()]));
    bo.run(&["flow", "show", &id]).fails_with("there is no flow");
    laptop.run(&["visibility", "worker", "organization"]).exits(0);
    assert!(bo.run(&["flow", "show", &id]).text().contains("sandboxed"));

    laptop.run(&["delete", "worker", "--yes"]).exits(0);
    assert_eq!((found(), listed(&laptop)), (vec![], vec![]));
    assert_eq!(server.sql("select count(*) from flows"), "0");
}

#[test]
fn an_open_flow_obeys_masks_and_later_rules() {
    let (server, laptop) = workshop();
    let laptop = laptop.logged_in();
    let mut agent = Agent::start(&laptop, "worker", "shop");
    let id = agent.begins();
    laptop.write("shop/cart", "kittiwake feathers");
    agent.reaches_review();
    let admin = server.login("acme", "ana@acme.test");
    let masked = server.call(
        "POST",
        "/v1/admin/redactions/value",
        Some(&admin),
        json!({ "value": "kittiwake feathers" }),
    );
    assert!(masked.status < 300, "{}", masked.body);
    eventually("the flow was masked", || {
        server.sql("select (document || diff) like '%kittiwake%' from flows") == "f"
    });
    assert!(agent.status().contains("running"));
    laptop.set_policy(json!({ "path_rules": ["deny ~/shop"] }));
    laptop.run(&["flow", "show", &id]).fails_with("there is no flow");
    laptop.set_policy(json!({}));
    assert_eq!(listed(&laptop), [id]);
}
