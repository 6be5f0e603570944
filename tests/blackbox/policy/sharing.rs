//! Sessions are private until a rule names their repository, and sharing them takes one step.

use serde_json::json;

use crate::support::*;

#[test]
fn a_new_organization_shares_nothing_and_says_how_to() {
    let (_server, ana, bo) = default_team(&[]);
    let shop = bo.clone_of("example.test/acme/shop", "shop");
    bo.works_in("earlier", &shop);
    bo.works_in("hobby", &bo.clone_of("example.test/bo/hobby", "hobby"));
    bo.works_in("second", &shop);
    let said = bo.run(&["sync", "--wait"]).text();
    assert_eq!(ana.sees(), [""; 0]);
    for text in [said, bo.run(&["status"]).text()] {
        assert!(text.contains("3 sessions are private"), "{text}");
        assert!(text.contains("rookery admin policy share 'example.test/acme/*'"), "{text}");
    }
    bo.run(&["share", "--repo", "acme/shop", "--yes"]).fails_with("does not allow");

    ana.run(&["admin", "policy", "share", "example.test/acme/*"]).exits(0);
    bo.works_in("later", &shop);
    let said = bo.run(&["sync", "--wait"]).text();
    assert!(said.contains("rookery share --repo example.test/acme/shop"), "{said}");
    assert_eq!(ana.sees(), ["later"]);
    bo.run(&["share", "--repo", "acme/shop"]).fails_with("--yes");
    assert_eq!(bo.json(&["share", "--repo", "./shop", "--yes"])["shared"], 2);
    assert_eq!(ana.sees(), ["earlier", "later", "second"]);
    assert_eq!(column(&bo.json(&["share"])["repos"], "repo"), ["example.test/bo/hobby"]);

    ana.set_policy(json!({ "retention_days": 9000 }));
    assert_eq!(ana.json(&["admin", "policy", "get"])["default_mode"], "private");
}

#[test]
fn an_organization_can_be_created_with_what_it_shares() {
    let (server, ana, bo) = default_team(&["--share", "example.test/acme/*", "--share", "/work"]);
    bo.works_in("repo", &bo.clone_of("example.test/acme/shop", "shop"));
    bo.works_in("folder", "/work/a");
    bo.works_in("other", "/diary");
    bo.sync();
    assert_eq!(ana.sees(), ["folder", "repo"]);
    let create = ["org", "create", "x", "--admin", "a@x.test", "--password-stdin", "--share", "."];
    assert!(server.run(&create).exits(2).stderr.contains("is relative"));
}

#[test]
fn sharing_a_repository_leaves_what_the_person_or_the_policy_keeps_back() {
    let (server, ana, bo) = default_team(&[]);
    let shop = bo.clone_of("example.test/acme/shop", "shop");
    bo.write(".config/rookery/rules", "private ~/shop/mine\n");
    let mut plain = bo.works_in("plain", &shop);
    bo.write(
        ".claude/projects/-gone-shop/plain/subagents/agent-kid.jsonl",
        Claude::new("kid").user("kid").replace("/gone/shop", &shop),
    );
    bo.works_in("chosen", &shop);
    bo.works_in("own-rule", &bo.folder("shop/mine"));
    let mut roaming = bo.works_in("roaming", &shop);
    bo.append(
        &roaming.path(),
        roaming.tool("Read", json!({ "file_path": bo.path("diary/may.md") }), "dear diary"),
    );
    bo.sync();
    bo.run(&["visibility", "chosen", "owner"]).exits(0);
    ana.run(&["admin", "policy", "share", "acme/*"]).exits(0);

    // Without the device, the server still knows which of them a rule of Bo's kept private.
    let login = server.login("acme", "bo@acme.test");
    let dry = server
        .call("POST", "/v1/sharing", Some(&login), json!({ "repo": "acme/shop", "dry_run": true }))
        .body;
    let stale = server.call(
        "POST",
        "/v1/sharing",
        Some(&login),
        json!({ "repo": "acme/shop", "at_most": 0 }),
    );
    assert_eq!((stale.status, ana.sees().len()), (412, 0));
    let shared = bo.json(&["share", "--repo", "acme/shop", "--yes"]);
    assert_eq!(shared, dry);
    assert_eq!(
        [&shared["shared"], &shared["kept_by_policy"], &shared["kept_by_choice"]],
        [1, 1, 2]
    );
    assert_eq!(ana.sees(), ["kid", "plain"]);

    plain.cwd = bo.folder("shop/mine");
    bo.append(&plain.path(), plain.user("now under a rule"));
    bo.sync();
    assert_eq!(ana.sees(), [""; 0]);
}

#[test]
fn an_unreadable_choice_of_audience_counts_as_private() {
    let (server, ana, bo) = team_of_two();
    let mut session = bo.prompts("s1", &["one"]);
    bo.sync();
    server.sql("update sessions set chosen_visibility = 'friends'");
    bo.append(&session.path(), session.user("two"));
    bo.sync();
    assert_eq!((ana.sees().len(), bo.sees().len()), (0, 1));
}

#[test]
fn what_shipped_as_private_for_want_of_a_directory_stays_so() {
    let (_server, ana, bo) = default_team(&["--share", "/work"]);
    bo.works_in("never", "");
    let mut later = bo.works_in("later", "");
    bo.sync();
    later.cwd = "/work".into();
    bo.append(&later.path(), later.user("placed"));
    bo.sync();
    ana.set_policy(json!({ "default_mode": "allow" }));
    assert_eq!(ana.sees(), ["later"]);
}

#[test]
fn a_new_rule_of_ones_own_overrides_an_earlier_choice() {
    let (_server, ana, bo) = default_team(&[]);
    let mut session = bo.works_in("s1", "/work");
    bo.sync();
    ana.run(&["admin", "policy", "share", "/work"]).exits(0);
    bo.run(&["visibility", "s1", "organization"]).exits(0);
    bo.run(&["policy", "add", "private /work/hr"]).exits(0);
    bo.append(&session.path(), session.shell("cat hr/pay.csv", "Bo,100000"));
    bo.sync();
    assert_eq!(ana.sees(), [""; 0]);
}
