//! `local` sessions, and the personal server that alone gets them.

use std::fs;
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::*;

const RULES: &str = ".config/rookery/rules";
const DATA: &str = ".local/share/rookery/local/server";

fn token(server: &Server) -> String {
    let create = ["org", "create", "own", "--admin", "me@own.test", "--password-stdin", "--json"];
    server.run(&create).json()["enroll_token"].as_str().unwrap().into()
}

/// The team's server, a personal one, and a laptop whose own rules keep `/lab` local.
fn two_scopes() -> (Server, Server, Device) {
    let (server, laptop) = team();
    let personal = Server::start();
    laptop.write(RULES, "local /lab\ndeny /vault\n");
    laptop.run(&["enroll", "--local", &token(&personal)]).exits(0);
    (server, personal, laptop)
}

fn held(server: &Server) -> String {
    server.sql("select string_agg(native_id, ' ' order by native_id) from sessions")
}

/// Whether or not the command succeeds.
fn printed(device: &Device, arguments: &[&str]) -> String {
    String::from_utf8(device.run(arguments).stdout).unwrap()
}

#[track_caller]
fn becomes_local(device: &Device, text: &str) {
    eventually(&format!("`{text}` reached the personal server"), || {
        printed(device, &["grep", "--local", text]).contains(&format!(": {text}"))
    });
}

fn call(name: &str, arguments: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name, "arguments": arguments } })
}

/// Stops the server that `local up` started, as a reboot would.
struct Reboot<'a>(&'a Device);

impl Drop for Reboot<'_> {
    fn drop(&mut self) {
        let mut down = command(binary("rookery-server"), &self.0.path(""));
        run(down.args(["down", "--data", DATA]), "");
    }
}

#[test]
fn one_command_sets_up_a_personal_server_that_outlasts_reboots_and_unenrolling() {
    let (server, laptop) = team();
    let _at_the_end = Reboot(&laptop);
    let up = || {
        let mut up = laptop.command(&["--json", "local", "up"]);
        up.env("ROOKERY_PG_BIN", setting("ROOKERY_PG_BIN"));
        run(up.env("DATABASE_URL", server.database_url.as_ref().unwrap()), "").json()
    };
    laptop.write(RULES, "local /lab\n");
    let mut session = laptop.works_in("diary", "/lab");
    assert_eq!(laptop.sync()["lack_personal_server"], 1);
    assert!(laptop.run(&["status"]).text().contains("1 file withheld for lack of a personal"));
    laptop.run(&["grep", "--local", "diary"]).fails_with("no personal server");

    let first = up();
    assert_eq!(up(), first);
    assert_eq!(laptop.sync()["local"]["uploaded"], 1);
    assert_eq!(laptop.grep(&["--local", "diary"]), ["diary"]);
    assert_eq!(server.sql("select count(*) from orgs"), "1");

    drop(Reboot(&laptop));
    laptop.run(&["grep", "--local", "diary"]).fails_with("rookery local up");
    let _squatter =
        TcpListener::bind(&first["server"].as_str().unwrap()["http://".len()..]).unwrap();
    let daemon = laptop.daemon();
    laptop.append(&session.path(), session.user("rebooted"));
    eventually("the server moved", || {
        let enrollment = laptop.path(".config/rookery/local-enrollment.json");
        !fs::read_to_string(enrollment).unwrap().contains(&format!(r#""url": {}"#, first["server"]))
    });
    becomes_local(&laptop, "rebooted");
    laptop.run(&["local", "down"]).exits(0);
    assert!(printed(&laptop, &["doctor"]).contains("FAULT   personal server: cannot reach"));
    drop(daemon);

    assert!(laptop.run(&["unenroll", "--local", "--yes"]).text().contains("its data stays in"));
    assert!(laptop.json(&["status"])["local"].is_null());
    up();
    assert_eq!(laptop.grep(&["--local", "rebooted"]), ["rebooted"]);
    assert!(printed(&laptop, &["unenroll", "--yes"]).contains("stopped; its data stays in"));
    assert!(laptop.path(DATA).join("objects").is_dir());
    assert_eq!(held(&server), "");
}

#[test]
fn what_is_missing_or_off_loopback_is_refused() {
    let (server, laptop) = team();
    fs::copy(binary("rookery"), laptop.path("rookery")).unwrap();
    let mut alone = command(laptop.path("rookery"), &laptop.path(""));
    run(alone.args(["local", "up"]).env("PATH", laptop.path("")), "").fails_with("neither beside");
    run(laptop.command(&["local", "up"]).env("ROOKERY_PG_BIN", laptop.path("")), "")
        .fails_with("PostgreSQL 15 or later were not found");

    let enroll = |url: &str| {
        let invite =
            server.run(&["org", "invite", "acme", "ana@acme.test", "--json", "--public-url", url]);
        laptop.run(&["enroll", "--local", invite.json()["enroll_token"].as_str().unwrap()])
    };
    enroll("https://personal.invalid").fails_with("must be on loopback");
    enroll(&server.url).fails_with("cannot be both");
    enroll(&server.url.replace("127.0.0.1", "localhost")).fails_with("cannot be both");
    assert!(laptop.json(&["status"])["local"].is_null());
}

#[test]
fn each_session_goes_to_its_one_scope_and_each_answer_names_it() {
    let (server, personal, laptop) = two_scopes();
    let laptop = laptop.logged_in();
    laptop.set_policy(json!({ "path_rules": ["local /hr", "deny /lab/sealed"] }));
    for (id, directory) in [
        ("shared", "/work"),
        ("mine", "/lab"),
        ("staff", "/hr"),
        ("vault", "/vault"),
        ("sealed", "/lab/sealed"),
    ] {
        laptop.works_in(id, directory);
    }
    let synced = laptop.sync();
    assert_eq!([&synced["uploaded"], &synced["local"]["uploaded"], &synced["withheld"]], [1, 2, 2]);
    assert_eq!([held(&server), held(&personal)], ["shared", "mine staff"]);
    let status = laptop.json(&["status"]);
    assert_eq!([&status["files"]["withheld"], &status["local"]["files"]["searchable"]], [2, 2]);

    for (scope, flags, id) in [("team", &[][..], "shared"), ("local", &["--local"], "mine")] {
        for query in
            [["grep", id], ["search", id], ["sessions", id], ["read", id], ["diagnostics", id]]
        {
            let arguments = [&query, flags].concat();
            assert_eq!(laptop.json(&arguments)["scope"], scope);
            let text = laptop.run(&arguments).text();
            assert!(text.contains(id) && text.ends_with(&format!("\nscope: {scope}\n")), "{text}");
        }
    }
    laptop.run(&["read", "mine"]).fails_with("error (team scope)");
    laptop.run(&["--json", "raw", "--local", "shared"]).fails_with(r#""scope":"local""#);
    assert!(laptop.run(&["raw", "--local", "mine"]).text().contains("/lab"));
    assert_eq!(laptop.json(&["visibility", "--local", "mine", "owner"])["scope"], "local");
    assert_eq!(laptop.json(&["redact", "--local", "mine/1", "--yes"])["scope"], "local");
    assert_eq!(laptop.json(&["delete", "--local", "mine", "--yes"])["state"], "done");
    laptop.write(RULES, "deny /hr\n");
    assert_eq!(laptop.json(&["policy", "withdraw", "--local", "--yes"])["session_count"], 1);
    assert_eq!(laptop.json(&["sessions", "--local"])["sessions"], json!([]));
}

#[test]
fn a_scope_that_is_down_delays_only_itself_and_nothing_falls_back() {
    let (mut server, mut personal, laptop) = two_scopes();
    let laptop = laptop.logged_in();
    laptop.set_policy(json!({ "path_rules": ["local /hr"] }));
    laptop.sync();
    server.stop();
    laptop.works_in("shared", "/work");
    laptop.works_in("staff", "/hr");
    assert!(laptop.run(&["sync", "--wait"]).exits(1).stderr.contains("(team scope)"));
    assert_eq!(laptop.grep(&["--local", "."]), ["staff"]);
    laptop.run(&["grep", "."]).fails_with("(team scope): cannot reach");
    let status: Value =
        serde_json::from_slice(&laptop.run(&["--json", "status"]).exits(1).stdout).unwrap();
    assert_eq!([&status["files"]["waiting"], &status["local"]["files"]["searchable"]], [1, 1]);
    assert!(status["files"]["uploaded"].is_null());

    server.up(&[]);
    personal.stop();
    laptop.works_in("mine", "/lab");
    assert!(laptop.run(&["sync", "--wait"]).exits(1).stderr.contains("(local scope)"));
    laptop.run(&["grep", "--local", "."]).fails_with("(local scope): cannot reach");
    let _daemon = laptop.daemon();
    laptop.works_in("then", "/work");
    eventually("the daemon shipped to the team", || held(&server) == "shared then");
    eventually("it said why the other waits", || {
        printed(&laptop, &["status"]).contains("stalled: cannot reach the personal")
    });
    server.stop();
    personal.up(&[]);
    becomes_local(&laptop, "mine");
}

#[test]
fn a_session_that_turns_local_arrives_whole_and_presence_follows_the_scope() {
    let (server, personal, laptop) = two_scopes();
    let starts = |id: &str, cwd: &str| {
        let event = json!({ "hook_event_name": "UserPromptSubmit", "session_id": id, "cwd": cwd });
        laptop.pipe(&["hook", "--agent", "claude"], &event.to_string()).exits(0);
    };
    eventually("a hook alone told the personal server", || {
        starts("alone", "/lab");
        held(&personal) == "alone"
    });
    let mut session = laptop.works_in("strayed", "/work");
    laptop.write(
        ".claude/projects/-gone-shop/strayed/subagents/agent-kid.jsonl",
        Claude::new("kid").user("errand"),
    );
    laptop.sync();
    let _daemon = laptop.daemon();
    for (id, cwd) in [("denied", "/vault"), ("attended", "/lab"), ("open", "/work")] {
        starts(id, cwd);
    }
    laptop.works_in("first", "/lab");
    becomes_local(&laptop, "first");
    session.cwd = "/lab".into();
    laptop.append(&session.path(), session.user("turned"));
    becomes_local(&laptop, "turned");
    becomes_local(&laptop, "errand");
    assert_eq!(
        laptop.run(&["raw", "--local", "strayed"]).stdout,
        fs::read(laptop.path(session.path())).unwrap()
    );
    eventually("each heard of its own", || {
        held(&server) == "kid open strayed" && held(&personal) == "alone attended first kid strayed"
    });
    assert_eq!(laptop.grep(&["turned"]), [""; 0]);
}

#[test]
fn the_relay_routes_each_call_and_the_teams_server_refuses_a_local_one() {
    let (server, _personal, laptop) = two_scopes();
    let mut session = laptop.works_in("mine", "/lab");
    laptop.append(&session.path(), session.user(&"long\n".repeat(5000)));
    laptop.sync();
    let text = |answer: &Value| answer["result"]["content"][0]["text"].as_str().unwrap().to_owned();
    let relayed =
        |name, arguments| text(&laptop.pipe(&["mcp"], &call(name, arguments).to_string()).json());
    let grep = |local: Value| relayed("grep", json!({ "pattern": "mine", "local": local }));
    assert_eq!(grep(json!(true)), laptop.run(&["grep", "--local", "mine"]).text());
    assert_eq!(grep(json!(false)), "no matches\nscope: team\n");
    assert!(grep(json!("yes")).contains("give true or false"));
    assert!(
        relayed("read", json!({ "address": "mine/2", "local": true }))
            .contains("local=true cursor=")
    );
    assert!(
        laptop.run_as_agent(&["read", "--local", "mine/2"]).text().contains("--local --cursor")
    );
    let own = relayed("sessions", json!({ "local": true, "caller": "claude:mine" }));
    assert!(own.starts_with("note: your own session"), "{own}");
    let direct = server.call(
        "POST",
        "/mcp",
        Some(&laptop.credential()),
        call("sessions", json!({ "local": true })),
    );
    assert!(text(&direct.body).contains("not the local scope"));
}

#[test]
fn a_local_session_that_asks_the_team_is_not_named_to_it() {
    let (server, _personal, laptop) = two_scopes();
    laptop.works_in("s-diary", "/lab");
    laptop.works_in("s-shared", "/work");
    laptop.sync();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    laptop.point_at(&server, &listener);
    let heard = |arguments: &[&str], session: &str| {
        let mut request = call("sessions", json!({}));
        request["params"]["_meta"] = json!({ "workspace": session });
        laptop.write("request", request.to_string());
        let mut asking = laptop.command(arguments);
        asking.env("ROOKERY_SESSION", session).stdout(Stdio::null()).stderr(Stdio::null());
        let _asking =
            Running(asking.stdin(fs::File::open(laptop.path("request")).unwrap()).spawn().unwrap());
        whole_request(listener.accept().unwrap().0)
    };
    for subcommand in ["sessions", "mcp"] {
        assert!(heard(&[subcommand], "s-shared").contains("s-shared"));
        assert!(!heard(&[subcommand], "s-diary").contains("s-diary"));
    }
}

/// Up to the end of its JSON body.
fn whole_request(mut stream: TcpStream) -> String {
    let mut request = String::new();
    let mut buffer = [0; 4096];
    while request
        .split_once("\r\n\r\n")
        .is_none_or(|(_, body)| serde_json::from_str::<Value>(body).is_err())
    {
        let read = stream.read(&mut buffer).unwrap();
        assert!(read > 0, "{request}");
        request += &String::from_utf8_lossy(&buffer[..read]);
    }
    request
}
