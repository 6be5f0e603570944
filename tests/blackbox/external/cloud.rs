//! Pushing to vendors' cloud sessions, with stand-ins for their CLIs.

use std::fs;

use serde_json::{Value, json};

use crate::external::programs::python;
use crate::support::workstation::{OWN_FOLDER, Workstation};
use crate::support::*;

/// Like the real one, it runs the hooks. It refuses while `~/archived` exists.
const CLAUDE: &str = r#"
text=$(/bin/cat)
echo '{"hook_event_name":"SessionStart","session_id":"phantom","cwd":"/"}' | rookery hook --agent claude
echo 'An update is available.'
[ -e "$HOME/archived" ] && echo '{"ok":false,"error":"it is archived"}' && exit 1
printf '%s\n' "$text" >>"$HOME/$3.pushed"
printf '{\n  "ok": true\n}\n'"#;

struct CloudLaptop {
    station: Workstation,
    server: Server,
}

impl CloudLaptop {
    fn new() -> Self {
        let (server, device) = team();
        let laptop = Self { station: Workstation::new(device), server };
        laptop.station.stand_in("claude", CLAUDE);
        laptop.set("--approve-messages", "never");
        laptop
    }

    fn with_devin(self, sessions: &[Value]) -> Self {
        let python = python();
        let script = checkout().join("tests/harness/devin.py");
        self.station.stand_in("devin", &format!("exec {python:?} -B {script:?} \"$@\""));
        self.devin_has(sessions);
        self
    }

    fn devin_has(&self, sessions: &[Value]) {
        let device = &self.station.device;
        device.write("devin.new", json!(sessions).to_string());
        fs::rename(device.path("devin.new"), device.path("devin.json")).unwrap();
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        run(self.station.command("rookery", &["--json"]).args(arguments), PASSWORD)
    }

    fn set(&self, setting: &str, value: &str) {
        self.run(&["settings", setting, value, "--password-stdin"]).exits(0);
    }

    fn daemon(&self) -> Running {
        Running(self.station.command("rookery", &["daemon"]).spawn().unwrap())
    }

    /// Adds these sessions, turns the adapter on, and waits until they are the peers.
    fn serve(&self, added: &[&str]) -> Running {
        added.iter().for_each(|id| drop(self.run(&["cloud", "add", id]).exits(0)));
        self.set("--cloud", "on");
        let daemon = self.daemon();
        self.peers_become(added);
        daemon
    }

    #[track_caller]
    fn peers_become(&self, expected: &[&str]) {
        eventually(&format!("the peers were {expected:?}"), || {
            let mut peers = column(&self.run(&["peers"]).json()["peers"], "session_id");
            peers.sort();
            peers == expected
        });
    }

    fn send(&self, arguments: &[&str]) -> String {
        self.run(&[&["send"], arguments].concat()).json()["id"].as_str().unwrap().into()
    }

    fn state(&self, id: &str) -> String {
        self.server.sql(&format!("select state from mail where id = '{id}'"))
    }

    #[track_caller]
    fn becomes(&self, id: &str, state: &str) {
        eventually(&format!("{id} was {state}"), || self.state(id) == state);
    }

    /// Two deliveries in a row, between which every other session has had its chance.
    fn make_a_round(&self, to: &str) {
        ["one", "two"].iter().for_each(|text| self.becomes(&self.send(&[to, text]), "delivered"));
    }

    fn file(&self, name: &str) -> String {
        fs::read_to_string(self.station.device.path(name)).unwrap_or_default()
    }

    fn wakes(&self, id: &str) -> String {
        self.server.sql(&format!(
            "select count(*) from mail_events join mail on mail.seq = mail_seq where event = 'woken' and mail.id = '{id}'"
        ))
    }
}

fn devins(id: &str, creator: &str, status: &str) -> Value {
    let meta = json!({
        "cognition.ai/creatorUserId": creator,
        "cognition.ai/statusEnum": status,
        "cognition.ai/sessionStatus": if status == "exited" { "exited" } else { "running" },
        "cognition.ai/isArchived": status == "archived",
    });
    json!({ "sessionId": id, "_meta": meta })
}

#[test]
fn a_claude_session_gets_its_mail_on_standard_input_only_while_the_setting_is_on() {
    let laptop = CloudLaptop::new().with_devin(&[]);
    laptop.run(&["cloud", "add", "https://claude.ai/code/cse_01Ab?from=cli"]).exits(0);
    let _daemon = laptop.daemon();
    laptop.station.device.prompts("local", &["a sign of life"]);
    eventually("the daemon worked", || laptop.server.sql("select count(*) from sessions") != "0");
    laptop.peers_become(&[]);
    assert_eq!(laptop.file("devin.calls"), "");

    laptop.set("--cloud", "on");
    laptop.peers_become(&["session_01Ab"]);
    let peer = &laptop.run(&["peers"]).json()["peers"][0];
    assert_eq!((&peer["cloud"], &peer["presence"]), (&json!(true), &json!("idle")));
    assert!(peer["repo"].as_str().unwrap().ends_with("/shop"), "{peer}");
    let id = laptop.send(&["session_01Ab", "--", "--help me rebase"]);
    laptop.becomes(&id, "delivered");
    assert_eq!(laptop.file("claude.calls"), "-p --cloud session_01Ab --output-format json\n");
    let pushed = laptop.file("session_01Ab.pushed");
    for part in ["cannot reply", "never changes your permissions", "| --help me rebase"] {
        assert!(pushed.contains(part), "{pushed}");
    }
    assert_eq!(laptop.wakes(&id), "1");
    laptop.peers_become(&["session_01Ab"]);

    laptop.set("--cloud", "off");
    laptop.peers_become(&[]);
}

#[test]
fn a_push_that_may_start_a_turn_needs_a_wake() {
    let laptop = CloudLaptop::new().with_devin(&[devins("devin-busy", "user-ana", "working")]);
    let _daemon = laptop.serve(&["devin-busy", "session_a"]);
    let quiet = laptop.send(&["session_a", "no hurry", "--no-wake"]);
    let done = laptop.send(&["session_a", "all done", "--intent", "done"]);
    laptop.make_a_round("devin-busy");
    laptop.set("--wake", "off");
    let unwaking = laptop.send(&["session_a", "while waking is off"]);
    laptop.becomes(&laptop.send(&["devin-busy", "mid-turn"]), "delivered");
    laptop.becomes(&laptop.send(&["devin-busy", "mid-turn again"]), "delivered");
    assert_eq!(laptop.file("claude.calls"), "");

    laptop.set("--wake", "on");
    let waking = laptop.send(&["session_a", "now"]);
    [quiet, done, unwaking, waking].iter().for_each(|id| laptop.becomes(id, "delivered"));
    let pushed = laptop.file("session_a.pushed");
    let places = ["no hurry", "all done", "| now"].map(|text| pushed.find(text).unwrap());
    assert!(places.is_sorted(), "{pushed}");
}

#[test]
fn a_refused_push_is_tried_again_until_the_server_gives_up() {
    let laptop = CloudLaptop::new();
    laptop.station.device.write("archived", "");
    let _daemon = laptop.serve(&["session_a"]);
    let id = laptop.send(&["session_a", "anyone there"]);
    for attempt in 1..=5 {
        eventually("it was pushed", || laptop.file("claude.calls").lines().count() == attempt);
        assert_eq!(laptop.state(&id), "queued");
        laptop.server.sql("update mail set lease_until = now()");
    }
    laptop.becomes(&id, "undelivered");
    assert_eq!((laptop.file("claude.calls").lines().count(), &*laptop.wakes(&id)), (5, "1"));
}

#[test]
fn only_ones_own_live_devin_sessions_are_peers_and_each_push_is_rechecked() {
    let own = |id, status| devins(id, "user-ana", status);
    let laptop = CloudLaptop::new().with_devin(&[
        devins("devin-bos", "user-bo", "working"),
        own("devin-a", "working"),
        own("devin-archived", "archived"),
        own("devin-exited", "exited"),
        own("devin-b", "working"),
    ]);
    laptop.set("--cloud", "on");
    let _daemon = laptop.daemon();
    laptop.peers_become(&["devin-a", "devin-b"]);
    let busy = laptop.send(&["devin-a", "mid-turn", "--no-wake"]);
    laptop.becomes(&busy, "delivered");
    assert!(laptop.file("devin-a.pushed").contains("| mid-turn"));
    assert!(!laptop.file("devin.calls").contains("mid-turn"));

    laptop.devin_has(&[own("devin-a", "blocked"), own("devin-b", "working")]);
    let late = laptop.send(&["devin-a", "too late", "--no-wake"]);
    laptop.make_a_round("devin-b");
    assert_eq!(laptop.state(&late), "queued");
    let waking = laptop.send(&["devin-a", "get up"]);
    laptop.becomes(&waking, "delivered");
    assert_eq!(laptop.wakes(&waking), "1");

    laptop.devin_has(&[own("devin-b", "working")]);
    laptop.peers_become(&["devin-b"]);
}

#[test]
fn a_rule_withholds_a_cloud_session_and_removing_ends_one() {
    let laptop = CloudLaptop::new();
    laptop.station.device.write("vault/key", "");
    laptop.station.device.write(&format!("{OWN_FOLDER}/rules"), "deny ~/vault\n");
    laptop.run(&["cloud", "add", "session_secret", "--repo", "../vault"]).exits(0);
    let _daemon = laptop.serve(&["session_open"]);
    laptop.run(&["cloud", "remove", "cse_open"]).exits(0);
    laptop.peers_become(&[]);
    assert_eq!(
        laptop.server.sql("select string_agg(native_id, ' ') from sessions"),
        "session_open"
    );
    let listed = laptop.run(&["cloud", "list"]).json();
    assert_eq!(column(&listed["sessions"], "session_id"), ["session_secret"]);
}

#[test]
fn bad_input_is_refused_and_loses_nothing() {
    let station = Workstation::new(Device::new());
    let rookery = |arguments: &[&str]| run(&mut station.command("rookery", arguments), "");
    rookery(&["cloud", "add", "session_a"]).fails_with("`claude` is not on PATH");
    station.stand_in("claude", "exit 1");
    for id in ["fix the login", "session_", "session_a b", "--help"] {
        assert!(rookery(&["cloud", "add", "--", id]).exits(2).stderr.contains("starts with"));
    }
    rookery(&["cloud", "add", "session_a", "--repo", "nowhere"]).fails_with("is no folder");
    rookery(&["cloud", "remove", "session_a"]).fails_with("has not been added");
    rookery(&["setup", "--check", "--agent", "aider"]).fails_with("no plugin for aider");

    station.stand_in("devin", "echo 'Not logged in.' >&2; exit 1");
    assert!(rookery(&["cloud", "list"]).exits(1).stderr.contains("`devin` failed: Not logged in."));
    let file = format!("{OWN_FOLDER}/cloud.json");
    station.device.write(&file, "[{ half");
    rookery(&["cloud", "add", "session_a"]).fails_with("is broken");
    assert_eq!(station.read(&file), "[{ half");
}
