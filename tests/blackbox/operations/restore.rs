//! What a restore must not give back, and what a copy of a backup must not give away.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::console::Browser;
use crate::support::tls::restart;
use crate::support::*;

const CLOSED: &str = "closed until an admin has reviewed access";

/// The server is killed, so only what was recorded before each answer counts.
fn restore_with_record(server: &mut Server, place: &str) -> Server {
    server.kill();
    let mut restored = in_place_of(server);
    restored.run(&["restore", place, "--erasures-from", &store_of(server)]).exits(0);
    restored.up(&[]);
    restored
}

fn device_id(server: &Server, name: &str) -> String {
    server.sql(&format!("select id from devices where name = '{name}'"))
}

pub fn files_in(folder: impl AsRef<Path>) -> Vec<String> {
    let mut find = command("find", folder.as_ref());
    run(find.arg(folder.as_ref()).args(["-type", "f"]), "").text().lines().map(Into::into).collect()
}

/// All that can be read of a backup without a key.
pub fn readable_text(place: &str) -> String {
    let read = |file: &String| {
        let bytes = fs::read(file).unwrap();
        String::from_utf8_lossy(&zstd::decode_all(&*bytes).unwrap_or(bytes)).into_owned()
    };
    files_in(place).iter().map(read).collect()
}

#[test]
fn a_revocation_a_deactivation_a_rule_and_a_private_session_outlast_a_restore() {
    let (mut server, ana, bo) = team_of_two();
    let stolen = server.member("acme", "bo@acme.test", "stolen");
    let cy = server.member("acme", "cy@acme.test", "tower");
    ana.works_in("diary", "/gone/shop");
    ana.works_in("salaries", "/gone/hr");
    ana.works_in("shared", "/gone/shop");
    ana.sync();
    let place = folder_in(&ana);
    server.run(&["backup", &place]).exits(0);

    ana.run(&["admin", "devices", "revoke", &device_id(&server, "stolen")]).exits(0);
    ana.run(&["admin", "users", "deactivate", "cy@acme.test"]).exits(0);
    ana.set_policy(json!({ "path_rules": ["deny /gone/hr"] }));
    ana.works_in("kept-at-home", "/gone/hr");
    ana.works_in("later-diary", "/gone/shop");
    ana.sync();
    ana.run(&["visibility", "later-diary", "owner"]).exits(0);
    ana.run(&["visibility", "diary", "owner"]).exits(0);

    let restored = restore_with_record(&mut server, &place);
    stolen.run(&["sessions"]).fails_with("revoked");
    cy.run(&["sessions"]).fails_with("deactivated");
    ana.sync();
    assert_eq!(bo.sees(), ["shared"]);
    assert_eq!(ana.sees(), ["diary", "later-diary", "shared"]);
    assert_eq!(restored.sql("select count(*) from sessions where native_id = 'kept-at-home'"), "0");
}

#[test]
fn a_revocation_that_cannot_be_recorded_takes_effect_and_says_what_is_missing() {
    let (server, ana, bo) = team_of_two();
    server.sql(
        "create function refuse() returns trigger language plpgsql as $$ begin raise 'not now'; end $$;
         create trigger refuse before update of access_recorded_at on orgs execute function refuse()",
    );
    let device = bo.json(&["devices", "list"])["devices"][0]["id"].as_str().unwrap().to_owned();
    let path = format!("/v1/admin/devices/{device}");
    let reply =
        server.call("DELETE", &path, Some(&server.login("acme", "ana@acme.test")), Value::Null);
    assert_eq!(reply.status, 503);
    assert!(reply.body.to_string().contains("a restore would still undo it"));
    bo.run(&["sessions"]).fails_with("revoked");
    ana.run(&["sessions"]).exits(0);
}

#[test]
fn every_other_change_of_access_outlasts_a_restore_and_a_second_one() {
    let (mut server, ana, bo) = team_of_two();
    let admin = |arguments: &[&str]| ana.run(&[&["admin"], arguments].concat()).exits(0);
    admin(&["users", "role", "bo@acme.test", "admin"]);
    admin(&["teams", "set", "finance", "ana@acme.test", "bo@acme.test"]);
    admin(&["teams", "set", "legal", "bo@acme.test"]);
    bo.pipe(&["accept", "ana", "--password-stdin"], PASSWORD).exits(0);
    let ended_login = server.login("acme", "ana@acme.test");
    let bos_login = server.login("acme", "bo@acme.test");
    let [spent, unused] =
        ["cy@acme.test", "di@acme.test"].map(|email| server.invite("acme", email));
    server.sql(
        "insert into oidc_providers (org_id, issuer, client_id, client_secret, is_required)
        select id, 'https://idp.test', 'rookery', 'hush-hush', false from orgs",
    );
    let place = folder_in(&ana);
    server.run(&["backup", &place]).exits(0);

    admin(&["users", "role", "bo@acme.test", "member"]);
    admin(&["teams", "set", "finance", "ana@acme.test"]);
    admin(&["teams", "delete", "legal"]);
    bo.run(&["revoke", "ana"]).exits(0);
    assert_eq!(server.call("POST", "/v1/logout", Some(&ended_login), Value::Null).status, 204);
    let change = json!({ "current": PASSWORD, "new": "a newer password" });
    assert_eq!(server.call("PUT", "/v1/password", Some(&bos_login), change).status, 204);
    let cy = Device::enrolled(&spent, "tower");
    cy.works_in("newcomers", "/gone/shop");
    cy.sync();
    cy.run(&["visibility", "newcomers", "owner"]).exits(0);
    admin(&["users", "deactivate", "cy@acme.test"]);
    admin(&["users", "activate", "cy@acme.test"]);
    // Changes that no request makes are recorded in the background.
    server.sql("delete from invites where email = 'di@acme.test'; update oidc_providers set is_required = true");
    eventually("they were recorded", || server.sql("select count(*) from access_changes") == "0");

    let access = |server: &Server| {
        let tables = [
            "users",
            "devices",
            "invites",
            "teams",
            "team_members",
            "acceptances",
            "trust_groups",
            "oidc_providers",
        ];
        let rows = tables.map(|table| {
            format!("select to_jsonb(t) - 'version' - 'home' from {table} t order by 1;")
        });
        server.sql(&rows.concat())
    };
    let before = access(&server);
    let mut restored = restore_with_record(&mut server, &place);
    assert_eq!(access(&restored), before);
    let restored = restore_with_record(&mut restored, &place);
    assert_eq!(access(&restored), before);
    assert_eq!(restored.call("GET", "/v1/info", Some(&ended_login), Value::Null).status, 401);
    Device::new()
        .pipe(&["enroll", &unused, "--password-stdin"], PASSWORD)
        .fails_with("used, expired");
    assert_eq!(
        restored.sql("select visibility from sessions where native_id = 'newcomers'"),
        "owner"
    );
}

#[test]
fn without_the_record_it_stays_closed_until_the_chosen_admin_has_reviewed_it() {
    let (mut server, ana, bo) = team_of_two();
    let outsider = server.org("globex");
    ana.run(&["admin", "users", "role", "bo@acme.test", "admin"]).exits(0);
    let invite = server.invite("acme", "cy@acme.test");
    ana.prompts("s1", &["needle"]);
    ana.sync();
    let place = folder_in(&ana);
    server.run(&["backup", &place]).exits(0);
    ana.run(&["admin", "users", "deactivate", "bo@acme.test"]).exits(0);
    ana.age_credential();
    ana.sync();
    ana.run(&["sessions"]).exits(0);
    server.kill();

    let mut restored = in_place_of(&server);
    let outcome = restored.run(&["restore", &place, "--json"]).json();
    restored.up(&[]);
    let bo = bo.logged_in();
    let refused = |device: &Device, method, path| {
        let reply = restored.call(method, path, Some(&device.credential()), json!({}));
        assert!(
            reply.body["detail"].as_str().is_some_and(|detail| detail.contains(CLOSED)),
            "{path}"
        );
    };
    for path in ["/v1/query/sessions", "/v1/sync/appends", "/v1/bus/poll", "/v1/tokens", "/mcp"] {
        refused(&bo, "POST", path);
    }
    refused(&ana, "GET", "/v1/policy");
    assert_eq!(outcome["closed"], json!(["acme", "globex"]));
    Device::new().pipe(&["enroll", &invite, "--password-stdin"], PASSWORD).fails_with("expired");

    // Bo is an admin again, and must not be the one to decide that.
    restored.run(&["access", "delegate", "acme", "ana@acme.test"]).exits(0);
    let bos_login = restored.login("acme", "bo@acme.test");
    assert_eq!(
        restored.call("POST", "/v1/admin/access/open", Some(&bos_login), Value::Null).status,
        503
    );
    let page = Browser::signed_in(&restored, "bo@acme.test").open("/admin/access");
    assert!(page.status == 503 && page.html.contains(CLOSED));

    ana.run(&["admin", "access", "show"]).fails_with("expired");
    let ana = ana.logged_in();
    assert_eq!(
        ana.json(&["admin", "access", "show"])["admins"],
        json!(["ana@acme.test", "bo@acme.test"])
    );
    ana.run(&["admin", "users", "deactivate", "bo@acme.test"]).exits(0);
    let browser = Browser::signed_in(&restored, "ana@acme.test");
    assert_eq!(browser.open("/s/s1").status, 303);
    browser.send(&browser.open("/admin/access").form("open")).says(200, "It is open");
    ana.sync();
    assert_eq!(ana.grep(&["needle"]), ["needle"]);
    bo.run(&["sessions"]).fails_with("deactivated");

    refused(&outsider, "POST", "/v1/query/sessions");
    assert!(restored.run(&["access", "show", "globex"]).text().contains("ana@globex.test laptop"));
    restored.run(&["access", "open", "globex"]).exits(0);
    outsider.run(&["sessions"]).exits(0);
    assert_eq!(
        restored.sql("select count(*) from audit where action = 'policy.review_access'"),
        "3"
    );

    // The new record says nothing of the time before it.
    restored.stop();
    let again = ["restore", &place, "--erasures-from", &store_of(&restored), "--json"];
    assert_eq!(Server::stopped().run(&again).json()["closed"], json!(["acme", "globex"]));
}

#[test]
fn many_notes_are_merged_and_a_damaged_or_stale_record_leaves_it_closed() {
    let (mut server, ana) = lone_team();
    let ana = ana.logged_in();
    let store = store_of(&server);
    let stale = ana.path("stale").display().to_string();
    run(command("cp", &ana.path("")).args(["-R", &store, &stale]), "").exits(0);
    ana.run(&["admin", "teams", "set", "team0", "ana@acme.test"]).exits(0);
    let place = folder_in(&ana);
    server.run(&["backup", &place]).exits(0);
    let login = server.login("acme", "ana@acme.test");
    for days in 1..=40 {
        let policy = json!({ "retention_days": 1000 + days });
        assert_eq!(server.call("PUT", "/v1/admin/policy", Some(&login), policy).status, 200);
    }
    server.restart(&[]);
    let notes = || {
        let mut files = files_in(format!("{store}/access"));
        files.retain(|file| !file.contains("/keys"));
        files
    };
    eventually("the notes were merged", || notes().len() == 1);
    server.stop();

    let restore_from = |former: &str| {
        let restored = Server::stopped();
        let outcome =
            restored.run(&["restore", &place, "--erasures-from", former, "--json"]).json();
        (
            outcome["closed"].clone(),
            restored.sql("select document::json -> 'retention_days' from policies"),
        )
    };
    assert_eq!(restore_from(&store), (json!([]), "1040".into()));
    assert_eq!(restore_from(&stale).0, json!(["acme"]));
    fs::write(&notes()[0], "damaged").unwrap();
    assert_eq!(restore_from(&store).0, json!(["acme"]));
}

#[test]
fn a_plain_backup_holds_no_key_and_devices_find_the_restored_server() {
    let server = Server::stopped().alone();
    let running = restart(&server, &[]);
    let laptop = server.org("acme");
    server.sql("insert into oidc_providers (org_id, issuer, client_id, client_secret, is_required)
        select id, 'https://idp.test', 'rookery', 'hush-hush', false from orgs;
        insert into acme (directory, name, account) values ('https://ca.test', 'rookery.test', 'acme-account')");
    let token = laptop.run(&["token", "mint"]).text();
    let place = folder_in(&laptop);
    server.run(&["backup", &place]).exits(0);
    let keys = server.sql(
        "select substr(value, 3) from instance, jsonb_each_text(to_jsonb(instance))
         where key in ('signing_key', 'token_key', 'certificate_key')",
    );
    let readable = readable_text(&place);
    let in_store = readable_text(&store_of(&server));
    for secret in keys.lines().chain(["hush-hush", "acme-account"]) {
        assert!(!readable.contains(secret) && !in_store.contains(secret), "{secret}");
    }
    assert_eq!(keys.lines().count(), 3);

    // What the holder of a copy mints does not work here, and their server cannot pass for this one.
    let copy = in_place_of(&server).alone();
    let new_key = copy.run(&["restore", &place, "--json"]).json()["new_server_key"].clone();
    copy.run(&["access", "open", "acme"]).exits(0);
    drop(running);
    let with_record = in_place_of(&server).alone();
    with_record.run(&["restore", &place, "--erasures-from", &store_of(&server)]).exits(0);
    let running = restart(&with_record, &[]);
    laptop.run(&["sessions"]).exits(0);
    let with_token =
        |token: &str| run(Device::new().command(&["sessions"]).env("ROOKERY_TOKEN", token), "");
    with_token(&token).fails_with("does not know this credential");
    drop(running);

    let _running = restart(&copy, &[]);
    laptop.run(&["sessions"]).fails_with("not the pinned one");
    let url = copy.url.replace("http:", "https:");
    laptop.run(&["relocate", &url]).fails_with("--server-key");
    laptop.run(&["relocate", &url, "--server-key", new_key.as_str().unwrap()]).exits(0);
    laptop.run(&["sessions"]).exits(0);
}

#[test]
fn a_pruned_devices_name_can_be_taken_again_between_a_backup_and_its_restore() {
    let (mut server, ana) = team();
    let ana = ana.logged_in();
    server.member("acme", "ana@acme.test", "runner");
    let place = folder_in(&ana);
    server.run(&["backup", &place]).exits(0);
    server.sql("update devices set revoked_at = now() - interval '31 days' where name = 'runner'");
    super::pruning::prune_device(&mut server, "runner");
    let second = server.member("acme", "ana@acme.test", "runner");

    let restored = restore_with_record(&mut server, &place);
    second.run(&["sessions"]).exits(0);
    assert_eq!(
        restored.sql("select count(*) from devices where name = 'runner' and revoked_at is null"),
        "1"
    );
}
