//! The organization's policy, and who sees what.

mod effects;
mod named_paths;
mod own_rules;
mod sharing;
mod unplaced;

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn an_allowlist_shares_only_what_it_names_and_is_a_floor() {
    let (server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "default_mode": "private", "path_rules": ["allow /work", "deny ~/vault", "local /work/lab"] }));
    bo.write(".config/rookery/rules", "allow ~/vault\nprivate /work/mine\n");
    let vault = bo.path("vault/x").display().to_string();
    for (id, directory) in [
        ("shared", "/work/shop"),
        ("mine", "/work/mine"),
        ("other", "/diary"),
        ("lab", "/work/lab"),
        ("vault", &vault),
    ] {
        bo.works_in(id, directory);
    }
    bo.write(
        ".claude/projects/-gone-shop/other/subagents/agent-kid.jsonl",
        Claude::new("kid").user("kid").replace("/gone/shop", "/work"),
    );
    bo.sync();
    ana.sync();
    assert_eq!(bo.sees(), ["kid", "mine", "other", "shared"]);
    assert_eq!(ana.sees(), ["shared"]);
    assert_eq!(server.sql("select count(*) from sessions"), "4");
    assert_eq!(bo.json(&["policy", "explain", "vault/y"])["rule"], "deny ~/vault (organization)");
    assert_eq!(bo.json(&["status"])["withheld_by"]["local /work/lab (organization)"], 1);

    bo.run(&["visibility", "other", "organization"]).fails_with("limits it to `owner`");
    bo.run(&["visibility", "mine", "organization"]).exits(0);
    assert_eq!(ana.sees(), ["mine", "shared"]);
    ana.run(&["visibility", "mine", "owner"]).fails_with("someone else's");
}

#[test]
fn a_new_deny_hides_at_once_can_be_reverted_and_is_purged() {
    let (mut server, ana, bo) = team_of_two();
    for id in ["a", "b", "c"] {
        bo.works_in(id, &format!("/{id}"));
    }
    bo.sync();
    let deny = |path: &str| json!({ "path_rules": [format!("deny {path}")] });
    let dry = ana
        .pipe(&["admin", "policy", "set", "-", "--dry-run", "--json"], &deny("/a").to_string())
        .json();
    assert_eq!(
        (&dry["affected_count"], &dry["affected"][0]["place"], &dry["affected"][0]["to"]),
        (&json!(1), &json!("/a"), &json!("hidden"))
    );
    assert_eq!(bo.sees(), ["a", "b", "c"]);

    ana.set_policy(deny("/a"));
    assert_eq!(bo.sees(), ["b", "c"]);
    ana.set_policy(deny("/b"));
    assert_eq!(bo.sees(), ["a", "c"]);
    assert_eq!(ana.json(&["admin", "policy", "purge", "--yes"])["session_count"], 1);
    ana.set_policy(deny("/c"));
    server.sql("update sessions set hidden_at = hidden_at - interval '8 days'");
    server.restart(&[]);
    eventually("the week-old one was purged", || server.sql("select count(*) from chunks") == "1");
    ana.set_policy(json!({}));
    bo.sync();
    assert_eq!(bo.sees(), ["a"]);
}

#[test]
fn a_session_that_strays_stops_being_shared_and_a_daemon_follows_the_policy() {
    let (_server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "path_rules": ["deny /vault"] }));
    let mut session = bo.works_in("s1", "/work");
    bo.sync();
    session.cwd = "/vault".into();
    bo.append(&session.path(), session.user("strayed"));
    assert_eq!(bo.sync()["withheld"], 1);
    assert_eq!(ana.sees(), [""; 0]);

    let _daemon = bo.daemon();
    ana.set_policy(json!({}));
    eventually("the rest was shipped and shared", || ana.grep(&["strayed"]) == ["strayed"]);
}

#[test]
fn a_policy_is_checked_field_by_field_and_against_its_version() {
    let (server, ana, _bo) = team_of_two();
    let wrong = json!({ "path_rules": ["deny /a", "dney /b"], "default_mode": "open", "retention": 1, "team_rules": [{ "repo": "a/b", "teams": ["x"] }] });
    let reply =
        server.call("PUT", "/v1/admin/policy", Some(&server.login("acme", "ana@acme.test")), wrong);
    assert_eq!(
        column(&reply.body["errors"], "field"),
        ["default_mode", "retention", "path_rules[1]", "team_rules[0].teams"]
    );

    let set = ["admin", "policy", "set", "-", "--if-match", "0"];
    ana.pipe(&set, "").fails_with("unusable");
    ana.pipe(&set, "\u{feff}{\r\n\"default_mode\": \" Private\"}\r\n").exits(0);
    ana.pipe(&set, "{}").fails_with("now at version 1");
    assert_eq!(ana.json(&["admin", "policy", "get"])["default_mode"], "private");
    assert_eq!(
        column(&ana.json(&["admin", "audit", "--action", "policy"])["records"], "user"),
        ["ana@acme.test"]
    );
}

#[test]
fn a_team_rule_shows_a_repository_to_its_teams_alone() {
    let (server, ana, bo) = team_of_two();
    let cy = server.member("acme", "cy@acme.test", "desktop");
    ana.run(&["admin", "teams", "set", "finance", "cy@acme.test"]).exits(0);
    ana.set_policy(json!({ "team_rules": [{ "repo": "acme/billing", "teams": ["finance"] }] }));
    let mut codex = Codex::new(1);
    bo.write(&codex.path(), codex.start() + &codex.user("payroll"));
    bo.sync();
    assert_eq!([ana.sees().len(), bo.sees().len(), cy.sees().len()], [0, 1, 1]);
    ana.run(&["admin", "teams", "delete", "finance"]).fails_with("the policy names this team");
    ana.run(&["admin", "teams", "set", "finance", "ana@acme.test"]).exits(0);
    assert_eq!([ana.sees().len(), cy.sees().len()], [1, 0]);
}

#[test]
fn over_quota_or_paused_uploads_wait_and_lose_nothing() {
    let (_server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "user_quota_bytes": 10_000 }));
    let session = bo.prompts("s1", &[&noise(1, 100_000)]);
    assert!(bo.run(&["sync"]).exits(1).stderr.contains("your storage quota of 10 kB"));
    ana.set_policy(json!({}));
    bo.run(&["pause"]).exits(0);
    bo.run(&["sync"]).fails_with("paused");
    assert_eq!(bo.json(&["status"])["paused"], true);
    bo.run(&["unpause"]).exits(0);
    bo.sync();
    assert!(bo.raw("s1") == std::fs::read(bo.path(session.path())).unwrap());
}

#[test]
fn a_persons_new_rule_withdraws_what_it_covers() {
    let (_server, ana, bo) = team_of_two();
    for id in ["a", "b", "c"] {
        bo.works_in(id, &format!("/{id}"));
    }
    bo.sync();
    assert!(bo.run(&["policy", "add", "private", "/a"]).text().contains("policy withdraw"));
    bo.run(&["policy", "add", "deny /b", "--yes"]).exits(0);
    assert_eq!((bo.sees(), ana.sees()), (vec!["a".into(), "c".into()], vec!["c".into()]));
}

#[test]
fn sessions_past_the_retention_age_are_erased() {
    let (mut server, ana, bo) = team_of_two();
    for (id, day) in [("old", "2001-01-01"), ("young", "2999-01-01")] {
        let mut session = Claude::new(id);
        session.day = day;
        bo.write(&session.path(), session.user(id));
    }
    bo.sync();
    ana.set_policy(json!({ "retention_days": 30 }));
    server.restart(&[]);
    eventually("the old one went", || server.sql("select count(*) from chunks") == "1");
    assert_eq!(bo.sees(), ["young"]);
    assert_eq!(
        ana.json(&["admin", "audit", "--action", "session.erase"])["records"][0]["user"],
        Value::Null
    );
}

#[test]
fn a_rule_reaches_a_recorded_remote_and_a_commands_own_directory() {
    let (server, laptop) = team();
    let [mut gone, mut visiting] = [1, 2].map(Codex::new);
    laptop.write(&gone.path(), gone.start() + &gone.user("in a folder that is gone"));
    let call = json!({ "type": "function_call", "name": "exec_command", "call_id": "c", "arguments": r#"{"cmd":"ls","workdir":"/vault"}"# });
    laptop.write(
        &visiting.path(),
        visiting.record("session_meta", json!({ "id": visiting.id, "cwd": "/open" }))
            + &visiting.record("response_item", call),
    );
    laptop.write(".config/rookery/rules", "deny repo:acme/billing\ndeny /vault\n");
    assert_eq!(laptop.sync()["withheld"], 2);
    assert_eq!(server.sql("select count(*) from sessions"), "0");
}

#[test]
fn what_shipped_as_private_stays_so_until_its_owner_says_otherwise() {
    let (server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "path_rules": ["private /hr"] }));
    bo.write(".config/rookery/rules", "private /diary\n");
    bo.works_in("by-policy", "/hr");
    bo.works_in("by-own-rule", "/diary");
    bo.works_in("chosen", "/later");
    bo.sync();
    let dry = ["admin", "policy", "set", "-", "--dry-run", "--json"];
    assert_eq!(ana.pipe(&dry, r#"{"path_rules":["deny /h*"]}"#).json()["affected"], json!([]));
    ana.set_policy(json!({}));
    let second = server.member("acme", "bo@acme.test", "second");
    second.works_in("by-own-rule", "/diary");
    second.sync();
    bo.run(&["visibility", "chosen", "organization"]).exits(0);
    bo.run(&["policy", "add", "private /later", "--yes"]).exits(0);
    assert_eq!(ana.sees(), [""; 0]);
    bo.run(&["visibility", "by-policy", "organization"]).exits(0);
    assert_eq!(ana.sees(), ["by-policy"]);
}

#[test]
fn a_mask_in_a_directory_never_widens_an_audience() {
    let (server, ana, bo) = team_of_two();
    let mut sessions = ["/srv/client-yorpco", "/srv/orion77", "/srv/orion78"]
        .map(|place| bo.works_in(&place[5..].replace('o', "0"), place));
    bo.sync();
    ana.set_policy(json!({ "path_rules": ["private /srv/client-*", "private orion*"], "redaction_patterns": [r"orion\d+"] }));
    ana.pipe(&["redact", "--value-stdin", "--yes"], "client-yorpco").exits(0);
    ana.run(&["redact", "--patterns", "--yes"]).exits(0);
    assert_eq!(server.sql("select count(*) from places where directory ~ 'orion|yorpco'"), "0");
    bo.append(&sessions[0].path(), sessions[0].user("more"));
    bo.sync();
    assert_eq!((ana.sees().len(), bo.sees().len()), (0, 3));
}
