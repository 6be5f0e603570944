//! People and their devices over time, and the record of it.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::flow::agent::Agent;
use crate::support::console::Browser;
use crate::support::*;

#[test]
fn a_member_manages_their_own_devices_and_a_revoked_one_says_why() {
    let (server, _ana, bo) = team_of_two();
    bo.run(&["devices", "add"]).fails_with("needs a login");
    let bo = bo.logged_in();
    let second = Device::new();
    second
        .run(&[
            "enroll",
            bo.json(&["devices", "add"])["enroll_token"].as_str().unwrap(),
            "--name",
            "new",
        ])
        .exits(0);
    bo.run(&["devices", "rename", "new", "desktop"]).fails_with("you have a device named");
    bo.run(&["devices", "rename", "new", "travel"]).exits(0);
    assert_eq!(column(&bo.json(&["devices", "list"])["devices"], "name"), ["desktop", "travel"]);

    let mut daemon = second.daemon();
    bo.run(&["devices", "revoke", "travel"]).exits(0);
    second.prompts("s1", &["too late"]);
    second.run(&["sync"]).fails_with("this device has been revoked");
    eventually("the daemon stopped by itself", || daemon.0.try_wait().unwrap().is_some());
    assert_eq!(daemon.end_with(Signal::TERM), Some(0));

    let credential = bo.credential();
    bo.run(&["unenroll", "--yes"]).exits(0);
    bo.run(&["status"]).fails_with("not enrolled");
    assert_eq!(
        server.call("GET", "/v1/info", Some(&credential), Value::Null).body["code"],
        "revoked"
    );
}

#[test]
fn someone_who_leaves_loses_every_credential_and_keeps_their_name_on_their_work() {
    let (server, ana, bo) = team_of_two();
    bo.prompts("shared", &["work"]);
    bo.prompts("diary", &["private"]);
    bo.sync();
    bo.run(&["visibility", "diary", "owner"]).exits(0);
    let listing =
        |device: &Device| run(command("tar", &device.path("")).args(["-tf", "out.tar"]), "").text();
    bo.run(&["takeout", "out.tar"]).exits(0);
    assert_eq!(listing(&bo).lines().count(), 2);
    let login = server.login("acme", "bo@acme.test");
    let token = bo.run(&["token", "mint"]).text();

    ana.run(&["admin", "users", "deactivate", "ana@acme.test"]).fails_with("no admin");
    assert!(ana.run(&["admin", "users", "deactivate", "bo@acme.test"]).text().contains("export"));
    bo.run(&["sessions"]).fails_with("deactivated");
    run(bo.command(&["sessions"]).env("ROOKERY_TOKEN", token), "").fails_with("deactivated");
    bo.pipe(&["login", "--password-stdin"], PASSWORD).fails_with("wrong");
    assert_eq!(server.call("GET", "/v1/info", Some(&login), Value::Null).status, 401);
    assert_eq!(ana.session("shared")["user"], "bo@acme.test");

    ana.run(&["admin", "users", "export", "bo@acme.test", "out.tar"]).exits(0);
    assert!(
        listing(&ana).trim_end().ends_with("/shared.jsonl") && listing(&ana).lines().count() == 1
    );
    assert_eq!(
        run(command("tar", &ana.path("")).args(["-xOf", "out.tar"]), "").stdout,
        ana.raw("shared")
    );
    assert_eq!(ana.json(&["admin", "users", "erase", "bo@acme.test", "--yes"])["session_count"], 2);
    ana.run(&["admin", "users", "activate", "bo@acme.test"]).exits(0);
    bo.run(&["sessions"]).fails_with("revoked");
}

#[test]
fn a_password_is_changed_reset_and_recovered() {
    let (server, ana, bo) = team_of_two();
    let bo = bo.logged_in();
    let other_login = server.login("acme", "bo@acme.test");
    let log_in = |password: &str| bo.pipe(&["login", "--password-stdin"], password).status;
    bo.pipe(&["password", "change", "--password-stdin"], "wrong one\nsecond password\n")
        .fails_with("password is wrong");
    bo.pipe(&["password", "change", "--password-stdin"], &format!("{PASSWORD}\nsecond password\n"))
        .exits(0);
    assert_eq!(server.call("GET", "/v1/info", Some(&other_login), Value::Null).status, 401);
    assert_eq!([log_in(PASSWORD), log_in("second password")], [Some(1), Some(0)]);

    let token = ana.json(&["admin", "users", "reset", "bo@acme.test"])["reset_token"]
        .as_str()
        .unwrap()
        .to_owned();
    let reset =
        || Device::new().pipe(&["password", "reset", &token, "--password-stdin"], "third password");
    reset().exits(0);
    reset().fails_with("used");
    assert_eq!(log_in("third password"), Some(0));

    server.run(&["org", "recover", "acme", "bo@acme.test", "--password-stdin"]).exits(0);
    assert_eq!(
        column(&bo.logged_in().json(&["admin", "users", "list"])["users"], "role"),
        ["admin", "admin"]
    );
}

#[test]
fn a_credential_rotates_safely_and_takes_its_tokens_along() {
    let (server, laptop) = team();
    let old = laptop.credential();
    let token = laptop.run(&["token", "mint"]).text();
    let works = |credential: &str| {
        server.call("GET", "/v1/info", Some(credential), Value::Null).status == 200
    };
    // An offer whose answer was lost changes nothing.
    assert_eq!(server.call("POST", "/v1/rotation", Some(&old), json!({})).status, 200);
    laptop.age_credential();
    laptop.sync();
    assert!(laptop.credential() != old && works(&old));
    server.sql("update credentials set rotated_at = rotated_at - interval '3 minutes'");
    assert!(!works(&old) && works(&laptop.credential()));
    run(laptop.command(&["sessions"]).env("ROOKERY_TOKEN", token), "").exits(0);
}

#[test]
fn a_token_gets_no_more_time_or_power_than_policy_and_its_parent_give() {
    let (server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "max_token_seconds": 7200 }));
    bo.run(&["token", "mint", "--ttl", "3h"]).fails_with("1 to 7200");
    let with = |token: &str, arguments: &[&str]| {
        run(bo.command(arguments).env("ROOKERY_TOKEN", token), "")
    };
    let brief = bo.run(&["token", "mint", "--ttl", "1s"]).text();
    eventually("it expired", || with(&brief, &["sessions"]).stderr.contains("expired"));

    let login = server.login("acme", "bo@acme.test");
    server.sql("update credentials set expires_at = date_trunc('second', now()) + interval '10 minutes' where device_id is null");
    server.call(
        "POST",
        "/v1/tokens",
        Some(&login),
        json!({ "device_name": "capped", "ttl_seconds": 7200 }),
    );
    assert_eq!(
        server.sql(
            "select expires_at < now() + interval '11 minutes' from devices where name = 'capped'"
        ),
        "t"
    );

    let service = ana.run(&["admin", "service-account", "nightly"]).text();
    bo.prompts("job", &["built"]);
    with(&service, &["sync", "--wait"]).exits(0);
    with(&service, &["sessions"]).fails_with("lacks the scope `read`");
    with(&service, &["token", "mint", "--scope", "read"]).fails_with("lacks the scope `read`");
    assert_eq!(ana.session("job")["user"], "nightly@service");
}

#[test]
fn a_copied_home_folder_duplicates_no_session() {
    let (server, laptop) = team();
    let mut session = laptop.prompts("s1", &["one"]);
    laptop.sync();
    let copy = Device::new();
    run(command("cp", &laptop.path("")).args(["-R", "."]).arg(copy.path("")), "").exits(0);
    copy.append(&session.path(), session.user("two"));
    copy.sync();
    copy.run(&["enroll", &server.invite("acme", "ana@acme.test")]).exits(0);
    copy.sync();
    assert_eq!(copy.grep(&[".", "--no-fold"]), ["two", "one"]);
}

#[test]
fn the_audit_log_says_who_read_what_and_never_the_words() {
    let (_server, ana, bo) = team_of_two();
    ana.prompts("s1", &["needle"]);
    ana.sync();
    bo.grep(&["needle"]);
    bo.raw("s1");
    bo.pipe(&["login", "--password-stdin"], "a wrong guess").exits(1);
    let actions = |filters: &[&str]| {
        column(&ana.json(&[&["admin", "audit"], filters].concat())["records"], "action")
    };
    assert_eq!(actions(&["--session", "s1", "--user", "bo@acme.test"]), ["read.raw", "read.grep"]);
    assert_eq!(actions(&["--action", "login", "--limit", "1"]), ["login.fail"]);
    assert_eq!(actions(&["--until", "2001-01-01"]), [""; 0]);
    let export = ana.run(&["admin", "audit", "--export"]).text();
    assert!(export.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()));
    assert!(
        export.contains("device.add") && !export.contains("needle") && !export.contains("guess")
    );
}

#[test]
fn a_newer_invite_replaces_the_older_and_an_admin_can_withdraw_it() {
    let (_server, ana, _bo) = team_of_two();
    let invite = |role: &str| {
        let invite = ana.json(&["admin", "invite", "cy@acme.test", "--role", role]);
        invite["enroll_token"].as_str().unwrap().to_owned()
    };
    let enroll = |token: &str| Device::new().pipe(&["enroll", token, "--password-stdin"], PASSWORD);
    let [as_admin, as_member] = ["admin", "member"].map(invite);
    enroll(&as_admin).fails_with("used, expired or unknown");
    enroll(&as_member).exits(0);
    assert_eq!(
        column(&ana.json(&["admin", "users", "list"])["users"], "role"),
        ["admin", "member", "member"]
    );

    let further = invite("member");
    ana.run(&["admin", "users", "uninvite", "cy@acme.test"]).exits(0);
    enroll(&further).fails_with("used, expired or unknown");
}

#[test]
fn unused_device_tokens_end_with_the_password_and_can_be_withdrawn() {
    let (server, ana, bo) = team_of_two();
    let bo = bo.logged_in();
    let add = || bo.json(&["devices", "add"])["enroll_token"].as_str().unwrap().to_owned();
    let is_dead =
        |token: &str| Device::new().run(&["enroll", token]).fails_with("used, expired or unknown");
    let token = add();
    bo.pipe(&["password", "change", "--password-stdin"], &format!("{PASSWORD}\n{PASSWORD}\n"))
        .exits(0);
    is_dead(&token);

    let tokens = [add(), server.invite("acme", "bo@acme.test"), add()];
    let listed = bo.json(&["devices", "tokens"])["tokens"].clone();
    assert_eq!(column(&listed, "from_admin"), ["false", "true", "false"]);
    let first = listed[0]["id"].as_str().unwrap();
    ana.run(&["devices", "withdraw", first]).fails_with("no such unused token");
    bo.run(&["devices", "withdraw", first]).exits(0);
    is_dead(&tokens[0]);
    let browser = Browser::signed_in(&server, "bo@acme.test");
    browser.send(&browser.open("/account").form("withdraw")).says(200, "withdrawn");
    is_dead(&tokens[1]);

    let reset = ana.json(&["admin", "users", "reset", "bo@acme.test"]);
    bo.pipe(
        &["password", "reset", reset["reset_token"].as_str().unwrap(), "--password-stdin"],
        PASSWORD,
    )
    .exits(0);
    is_dead(&tokens[2]);
}

#[test]
fn a_team_form_never_replaces_members_that_it_did_not_show() {
    let (server, ana, _bo) = team_of_two();
    let members = || ana.json(&["teams"])["teams"][0]["members"].clone();
    let browser = Browser::signed_in(&server, "ana@acme.test");
    let page = browser.open("/admin/people");
    let add = page.form("add_team");
    ana.run(&["admin", "teams", "set", "core", "bo@acme.test"]).exits(0);
    browser.send(&add.with("target", "core").with("members", "ana@acme.test")).says(409, "exists");
    assert_eq!(members(), json!(["bo@acme.test"]));

    let stale = browser.open("/admin/people");
    ana.run(&["admin", "teams", "set", "core", "ana@acme.test", "bo@acme.test"]).exits(0);
    for action in ["team", "disband"] {
        browser.send(&stale.form(action)).says(409, "has changed");
    }
    browser
        .send(&browser.open("/admin/people").form("team").with("members", "ana@acme.test"))
        .says(200, "Saved");
    assert_eq!(members(), json!(["ana@acme.test"]));
}

#[test]
fn reading_a_flow_is_audited() {
    let (server, ana, bo) = team_of_two();
    ana.repository("shop");
    let mut agent = Agent::start(&ana, "worker", "shop");
    let flow = agent.begins();
    let reads = |user: &str, action: &str| {
        let found =
            ana.json(&["admin", "audit", "--user", user, "--action", action, "--session", &flow]);
        found["records"].as_array().unwrap().len()
    };
    bo.run(&["flow", "show", &flow]).exits(0);
    bo.run(&["flow", "list"]).exits(0);
    let browser = Browser::signed_in(&server, "bo@acme.test");
    for path in ["/flows".into(), format!("/flows/{flow}")] {
        assert_eq!(browser.open(&path).status, 200);
    }
    assert_eq!(["read.flow", "read.flows"].map(|action| reads("bo@acme.test", action)), [2, 2]);
    let before = reads("ana@acme.test", "read.flow");
    agent.status();
    assert!(reads("ana@acme.test", "read.flow") > before);
}

#[test]
fn a_list_is_invited_whole_or_not_at_all_and_admins_see_who_has_not_enrolled() {
    let (server, ana) = team();
    let ana = ana.logged_in();
    let invited = || column(&ana.json(&["admin", "invites"])["invites"], "email");
    ana.run(&["admin", "invite", "bo@acme.test", "cy"]).fails_with("`cy` is no e-mail address");
    assert_eq!(invited(), [""; 0]);
    ana.write(
        "team.csv",
        "\u{feff}Name,Email\r\nBo,Bo@acme.test\r\nCy,cy@acme.test\r\nBo,bo@acme.test\r\n",
    );
    let invites = ana.json(&["admin", "invite", "--file", "team.csv"])["invites"].clone();
    assert_eq!(column(&invites, "email"), ["bo@acme.test", "cy@acme.test"]);
    Device::enrolled(&column(&invites, "enroll_token")[0], "desktop");
    server.sql("update invites set expires_at = now()");
    assert_eq!(invited(), ["cy@acme.test"]);
}
