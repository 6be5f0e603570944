//! Whoever recovers an account does not get its private sessions, and its person gets them back.

use serde_json::{Value, json};

use crate::flow::agent::Agent;
use crate::support::console::Browser;
use crate::support::*;

const BO: &str = "bo@acme.test";
const CHOSEN: &str = "chosen by an admin";

/// Bo has a shared session and a private one.
fn team_with_a_diary() -> (Server, Device, Device) {
    let (server, ana, bo) = team_of_two();
    bo.prompts("shared", &["work"]);
    uploads_privately(&bo, "diary");
    (server, ana, bo)
}

fn uploads_privately(device: &Device, id: &str) {
    device.prompts(id, &["a private thought"]);
    device.sync();
    device.run(&["visibility", id, "owner"]).exits(0);
}

fn enrolled(token: &Value) -> Device {
    let device = Device::new();
    device.run(&["enroll", token["enroll_token"].as_str().unwrap(), "--name", "new"]).exits(0);
    device
}

fn invited(admin: &Device) -> Device {
    enrolled(&admin.json(&["admin", "invite", BO]))
}

fn reset(admin: &Device, on: &Device, password: &str) {
    let token = admin.json(&["admin", "users", "reset", BO]);
    on.pipe(
        &["password", "reset", token["reset_token"].as_str().unwrap(), "--password-stdin"],
        password,
    )
    .exits(0);
}

fn login(server: &Server, password: &str) -> String {
    let request = json!({ "org": "acme", "email": BO, "password": password });
    server.call("POST", "/v1/login", None, request).body["token"].as_str().unwrap().into()
}

fn listed(server: &Server, bearer: &str) -> Vec<String> {
    let answer = server.call("POST", "/v1/query/sessions", Some(bearer), json!({}));
    let mut sessions = column(&answer.body["sessions"], "session_id");
    sessions.sort();
    sessions
}

fn confirm(new: &Device, earlier: &Device) {
    let code = new.json(&["devices", "unlock"]);
    earlier.run(&["devices", "confirm", code["code"].as_str().unwrap(), "--yes"]).exits(0);
}

#[test]
fn a_device_that_an_admin_invited_can_do_nothing_with_private_sessions() {
    let (server, ana, bo) = team_with_a_diary();
    let taken = invited(&ana);
    uploads_privately(&bo, "later");
    uploads_privately(&taken, "own");
    assert_eq!(taken.sees(), ["own", "shared"]);
    assert_eq!(column(&taken.json(&["search", "private thought"])["hits"], "session_id"), ["own"]);
    for command in [
        &["read", "diary"][..],
        &["raw", "diary"],
        &["resume", "diary"],
        &["diagnostics", "diary"],
        &["visibility", "diary", "organization"],
        &["redact", "diary/1", "--yes"],
        &["delete", "diary", "--yes"],
    ] {
        taken.run(command).fails_with("no session is named");
    }
    run(taken.command(&["read", "self"]).env("ROOKERY_SESSION", "diary"), "")
        .fails_with("not known");
    taken.run(&["takeout", "out.tar"]).exits(0);
    let files = run(command("tar", &taken.path("")).args(["-tf", "out.tar"]), "").text();
    assert!(files.lines().count() == 2 && !files.contains("diary"), "{files}");
    let minted = server.call(
        "POST",
        "/v1/tokens",
        Some(&taken.credential()),
        json!({ "device_name": "ci" }),
    );
    assert_eq!(
        listed(&server, minted.body["device"]["credential"].as_str().unwrap()),
        ["own", "shared"]
    );

    assert!(taken.run(&["sessions"]).text().contains("rookery devices unlock"));
    assert!(bo.run(&["grep", "work"]).text().contains("joined your account"));
    let devices = bo.json(&["devices", "list"])["devices"].clone();
    assert_eq!(column(&devices, "name"), ["ci", "desktop", "new"]);
    assert_eq!(column(&devices, "locked"), ["true", "false", "true"]);
}

#[test]
fn a_reset_or_recovered_password_and_all_that_it_gets_stay_outside() {
    let (server, ana, bo) = team_with_a_diary();
    reset(&ana, &ana, CHOSEN);
    let taken = login(&server, CHOSEN);
    assert_eq!(listed(&server, &taken), ["shared"]);
    let change = json!({ "current": CHOSEN, "new": "changed by an admin" });
    assert_eq!(server.call("PUT", "/v1/password", Some(&taken), change).status, 204);
    let taken = login(&server, "changed by an admin");
    let device = enrolled(&server.call("POST", "/v1/devices", Some(&taken), Value::Null).body);
    assert_eq!(device.sees(), ["shared"]);
    device
        .pipe(&["devices", "unlock", "--password-stdin"], "changed by an admin")
        .fails_with("opens nothing");

    run(&mut server.command(&["org", "recover", "acme", BO, "--password-stdin"]), CHOSEN).exits(0);
    assert_eq!(listed(&server, &login(&server, CHOSEN)), ["shared"]);
    assert_eq!(
        enrolled(&server.run(&["org", "invite", "acme", BO, "--json"]).json()).sees(),
        ["shared"]
    );
    assert_eq!(bo.sees(), ["diary", "shared"]);
}

#[test]
fn the_former_password_leads_back_when_every_device_is_gone() {
    let (server, ana, _bo) = team_with_a_diary();
    for step in ["deactivate", "activate"] {
        ana.run(&["admin", "users", step, BO]).exits(0);
    }
    for password in [CHOSEN, "chosen once more"] {
        reset(&ana, &ana, password);
    }
    let new = invited(&ana);
    assert_eq!(new.sees(), ["shared"]);
    let unlock = |password| new.pipe(&["devices", "unlock", "--password-stdin"], password);
    unlock("a guess").fails_with("password is wrong");
    unlock(PASSWORD).exits(0);
    assert_eq!(new.sees(), ["diary", "shared"]);
    assert!(!new.run(&["sessions"]).text().contains("locked"));
    new.pipe(&["login", "--password-stdin"], PASSWORD).fails_with("is wrong");
    assert_eq!(server.member("acme", BO, "with-password").sees(), ["diary", "shared"]);
}

#[test]
fn an_earlier_device_confirms_a_new_one_and_nothing_else_of_its_group() {
    let (server, ana, bo) = team_with_a_diary();
    reset(&ana, &ana, CHOSEN);
    let taken = login(&server, CHOSEN);
    let add = || enrolled(&server.call("POST", "/v1/devices", Some(&taken), Value::Null).body);
    let kept_by_admin = add();
    let handed_over = add();
    uploads_privately(&handed_over, "own");

    bo.pipe(&["devices", "unlock", "--password-stdin"], CHOSEN).fails_with("was there before");
    let backwards = bo.json(&["devices", "unlock"]);
    let confirm_backwards = ["devices", "confirm", backwards["code"].as_str().unwrap(), "--yes"];
    kept_by_admin.run(&confirm_backwards).fails_with("was there before");

    let code = handed_over.json(&["devices", "unlock"]);
    let code = code["code"].as_str().unwrap();
    ana.run(&["devices", "confirm", code, "--yes"]).fails_with("shows that code");
    bo.run(&["devices", "confirm", code]).fails_with("not confirmed");
    assert_eq!(handed_over.sees(), ["own", "shared"]);
    confirm(&handed_over, &bo);
    assert_eq!([handed_over.sees(), bo.sees()], [["diary", "own", "shared"]; 2]);
    assert_eq!([kept_by_admin.sees(), listed(&server, &taken)], [["shared"]; 2]);
}

#[test]
fn ones_own_reset_and_next_device_need_no_further_step() {
    let (server, ana, bo) = team_with_a_diary();
    reset(&ana, &bo, "my next password");
    assert_eq!(listed(&server, &login(&server, "my next password")), ["diary", "shared"]);
    reset(&ana, &ana, CHOSEN);
    bo.pipe(&["login", "--password-stdin"], CHOSEN).exits(0);
    assert_eq!(enrolled(&bo.json(&["devices", "add"])).sees(), ["diary", "shared"]);
    invited(&ana).pipe(&["devices", "unlock", "--password-stdin"], PASSWORD).fails_with("is wrong");

    uploads_privately(&ana, "admins");
    let created = server.run(&[
        "org",
        "create",
        "globex",
        "--admin",
        "gus@globex.test",
        "--password-stdin",
        "--json",
    ]);
    let first = enrolled(&created.json());
    uploads_privately(&first, "first");
    assert_eq!(listed(&server, &server.login("globex", "gus@globex.test")), ["first"]);
    assert_eq!(
        enrolled(&ana.json(&["admin", "invite", "ana@acme.test"])).sees(),
        ["admins", "shared"]
    );
}

#[test]
fn a_browser_is_unlocked_on_the_account_page() {
    let (server, ana, bo) = team_with_a_diary();
    server.run(&["org", "recover", "acme", BO, "--password-stdin"]).exits(0);
    let browser = Browser::signed_in(&server, BO);
    assert_eq!(browser.open("/s/diary").status, 404);
    browser
        .send(&browser.open("/account").form("unlock").with("former", PASSWORD))
        .says(200, "unlocked");
    assert_eq!(browser.open("/s/diary").status, 200);

    let new = invited(&ana);
    let code = new.json(&["devices", "unlock"]);
    let look = browser.open("/account").form("look").with("code", code["code"].as_str().unwrap());
    let asked = browser.send(&look).says(200, "the device `new`");
    assert_eq!(new.sees(), ["shared"]);
    browser.send(&asked.form("confirm")).says(200, "are open");
    assert_eq!(new.sees(), bo.sees());
}

#[test]
fn an_unconfirmed_device_cannot_write_into_a_private_session_or_open_one_below_a_shared_one() {
    let (server, ana, bo) = team_with_a_diary();
    let taken = invited(&ana);
    taken.prompts("diary", &["planted"]);
    taken.prompts("foreseen", &["planted"]);
    let synced = taken.run(&["sync", "--wait"]);
    assert!(
        (String::from_utf8_lossy(&synced.stdout).into_owned() + &synced.stderr)
            .contains("have not confirmed")
    );
    assert_eq!(column(&bo.json(&["grep", "planted"])["hits"], "session_id"), ["foreseen"]);

    // A session whose id the other device took first does not become that device's to read.
    taken.run(&["visibility", "foreseen", "owner"]).exits(0);
    bo.prompts("foreseen", &["a later thought"]);
    bo.run(&["sync", "--wait"]);
    assert_eq!(taken.grep(&["later thought"]), [""; 0]);

    server.sql("update sessions set parent_id = (select id from sessions where native_id = 'shared') where native_id = 'diary'");
    taken.run(&["visibility", "shared", "organization"]).fails_with("have not confirmed");
}

#[test]
fn private_messages_and_flows_stay_locked_too() {
    let (server, ana, bo) = team_with_a_diary();
    let bo = bo.trusting();
    bo.repository("shop");
    let flow = Agent::start(&bo, "worker", "shop").begins();
    bo.sync();
    let address = bo.session("worker")["address"].as_str().unwrap().to_owned();
    bo.run(&["send", "worker", "from my terminal"]).exits(0);
    server.call(
        "POST",
        "/v1/bus/send",
        Some(&server.login("acme", BO)),
        json!({ "to": address, "text": "from my browser" }),
    );
    ana.run(&["send", &address, "held for approval"]).exits(0);
    bo.run(&["visibility", "worker", "owner"]).exits(0);

    let taken = invited(&ana);
    let texts = |device: &Device| {
        [&["messages"][..], &["pending"], &["inbox", "--sent"], &["flow", "list"]]
            .map(|command| device.run(command).text())
            .concat()
    };
    let private = ["from my terminal", "from my browser", "held for approval", &flow];
    let shown = texts(&taken);
    assert!(private.iter().all(|text| !shown.contains(text)), "{shown}");
    taken.run(&["flow", "show", &flow]).fails_with("there is no flow");
    taken.run(&["send", "worker", "hello"]).fails_with("no session goes by");
    taken.hook("claude", "SessionStart", "worker");
    run(taken.command(&["inbox"]).env("ROOKERY_SESSION", "worker"), "").exits(1);

    confirm(&taken, &bo);
    let shown = texts(&taken);
    assert!(private.iter().all(|text| shown.contains(text)), "{shown}");
}

#[test]
fn the_audit_log_does_not_say_which_private_sessions_a_query_found() {
    let (_server, ana, bo) = team_with_a_diary();
    let diary = bo.session("diary")["address"].as_str().unwrap().to_owned();
    assert_eq!(bo.grep(&["private thought"]).len(), 1);
    let named = |flags: &[&str]| {
        ana.json(&[&["admin", "audit"], flags].concat())["records"].to_string().contains(&diary)
    };
    assert!(!named(&["--action", "read.grep"]));
    assert_eq!(
        ana.json(&["admin", "audit", "--action", "read.grep", "--session", &diary])["records"],
        json!([])
    );
    assert!(named(&["--action", "read.messages"]) && named(&["--action", "session.visibility"]));
}
