//! An admin is shown the whole effect of a change, and nothing of what they cannot read.

use serde_json::{Value, json};

use crate::support::console::{Browser, Page};
use crate::support::*;

fn dry_run(admin: &Device, rules: &[&str]) -> Value {
    admin
        .pipe(
            &["admin", "policy", "set", "-", "--dry-run", "--json"],
            &json!({ "path_rules": rules }).to_string(),
        )
        .json()
}

#[test]
fn sessions_that_the_admin_cannot_see_are_counted_and_not_named() {
    let (server, ana, bo) = team_of_two();
    let clients = bo.clone_of("example.test/acme/clients", "clients");
    bo.works_in("one", &clients);
    bo.works_in("two", &clients);
    bo.sync();
    ana.set_policy(json!({ "path_rules": ["private repo:acme/clients"] }));
    let opened = dry_run(&ana, &[]);
    assert_eq!(
        [&opened["affected_count"], &opened["unseen_count"], &opened["widened_count"]],
        [2, 2, 2]
    );
    assert_eq!(opened["affected"], json!([]));
    let denied = dry_run(&ana, &["deny repo:acme/clients"]);
    assert_eq!([&denied["affected_count"], &denied["hidden_count"]], [2, 2]);

    ana.set_policy(json!({ "path_rules": ["deny repo:acme/clients"] }));
    assert_eq!(dry_run(&ana, &[])["affected"], json!([]));
    assert_eq!(bo.json(&["status"])["files"]["hidden"], 2);
    let login = server.login("acme", "ana@acme.test");
    let purge = |method, query| {
        server.call(method, &format!("/v1/admin/policy/purge{query}"), Some(&login), Value::Null)
    };
    assert_eq!(purge("GET", "").body["session_count"], 2);
    assert_eq!(purge("POST", "?at_most=1").status, 412);
    assert_eq!(purge("POST", "?at_most=2").body["session_count"], 2);
}

#[test]
fn no_rule_tells_an_admin_what_a_private_session_names() {
    let (_server, ana, bo) = team_of_two();
    let mut session = bo.works_in("diary", "/work");
    bo.append(&session.path(), session.shell("cat ~/offers/globex.pdf", "an offer"));
    bo.sync();
    bo.run(&["visibility", "diary", "owner"]).exits(0);
    let answers = ["deny globex*", "deny ~/offers", "deny initech*"].map(|guess| {
        let tried = dry_run(&ana, &[guess]);
        ana.set_policy(json!({ "path_rules": [guess] }));
        let purged = ana.json(&["admin", "policy", "purge", "--yes"])["session_count"].clone();
        let audited =
            ana.json(&["admin", "audit", "--action", "policy.set"])["records"][0]["sessions"]
                .clone();
        (tried, purged, audited)
    });
    assert!(answers.iter().all(|answer| *answer == answers[2]), "{answers:?}");
    ana.set_policy(json!({ "path_rules": ["deny ~/offers"] }));
    bo.run(&["visibility", "diary", "organization"]).fails_with("limits it");
}

/// Presses Save on the policy page, with this document in it.
fn save(browser: &Browser, page: &Page, document: &str) -> Page {
    let mut form = page.form("save").with("document", document);
    for name in ["shown_document", "shown_count"] {
        for field in page.html.split(&format!(r#"name="{name}" value=""#)).skip(1) {
            form = form.with(name, field.split('"').next().unwrap());
        }
    }
    browser.send(&form)
}

#[test]
fn the_console_does_no_more_than_it_has_shown() {
    let (server, ana, bo) = team_of_two();
    let cy = server.member("acme", "cy@acme.test", "desktop");
    let clients = bo.clone_of("example.test/acme/clients", "clients");
    bo.works_in("one", &clients);
    bo.works_in("two", &clients);
    bo.sync();
    ana.set_policy(json!({ "path_rules": ["private repo:acme/clients"] }));
    let browser = Browser::signed_in(&server, "ana@acme.test");
    let shown = save(&browser, &browser.open("/admin/policy"), "{}")
        .says(200, "2 sessions would be shown to more people");
    assert_eq!(cy.sees(), [""; 0]);
    let saved = save(&browser, &shown, "{}").says(200, "Saved");
    assert_eq!(cy.sees(), ["one", "two"]);

    let deny = r#"{"path_rules": ["deny repo:acme/clients", "deny /later"]}"#;
    bo.run(&["visibility", "one", "owner"]).exits(0);
    let shown = save(&browser, &saved, deny).says(200, "2 sessions would be hidden");
    bo.works_in("three", &clients);
    bo.works_in("four", "/other");
    bo.sync();
    let shown = save(&browser, &shown, deny).says(200, "3 sessions would be hidden");
    save(&browser, &shown, deny).says(200, "Saved");

    let deletions = browser.open("/admin/deletions");
    assert!(deletions.html.contains("Rules hide 3 sessions"));
    ana.set_policy(json!({ "path_rules": ["deny /"] }));
    let refused = browser.send(&deletions.form("hidden")).says(412, "would now erase 4 sessions");
    let asked = browser
        .send(&refused.form("person").with("target", "bo@acme.test"))
        .says(200, "would erase 4 sessions");
    assert_eq!(server.sql("select count(erased_at) from sessions"), "0");
    browser.send(&asked.form("person")).says(200, "Erasing 4 sessions");
}

#[test]
fn the_console_offers_the_admins_own_remotes_and_shares_a_repository() {
    let (server, ana, bo) = default_team(&[]);
    ana.works_in("s1", &ana.clone_of("example.test/acme/shop", "shop"));
    bo.works_in("s2", &bo.clone_of("example.test/startup/secret", "secret"));
    ana.sync();
    bo.sync();
    let browser = Browser::signed_in(&server, "ana@acme.test");
    let page = browser.open("/admin/policy");
    assert!(page.html.contains("Share example.test/acme/*") && !page.html.contains("startup"));
    browser.send(&page.form("save")).says(200, "Saved");
    assert!(browser.open("/").html.contains("Choose what to share"));
    let shown =
        browser.send(&browser.open("/sharing").form("preview")).says(200, "would share 1 session");
    assert_eq!(bo.sees(), ["s2"]);
    browser.send(&shown.form("share")).says(200, "Shared 1 session");
    assert_eq!(bo.sees(), ["s1", "s2"]);
}

#[test]
fn a_devices_counter_does_not_follow_other_peoples_sessions() {
    let (server, ana, bo) = team_of_two();
    ana.prompts("own", &["words"]);
    ana.sync();
    let counter = || {
        server.call("GET", "/v1/sync/backlog", Some(&ana.credential()), Value::Null).body["counter"]
            .clone()
    };
    let before = counter();
    bo.prompts("theirs", &["words"]);
    bo.sync();
    assert_eq!(counter(), before);
}
