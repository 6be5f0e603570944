//! A session begun on Ana's laptop goes on, in the real harness, in another folder of her desktop.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;

use super::fixture::{assert_exits_well, prompt};
use super::model::{Model, Role};
use super::wiring;
use crate::support::workstation::Workstation;
use crate::support::{Device, Running, Server, column, command, run, team};

struct Machine {
    station: Workstation,
    agent: &'static str,
    folder: PathBuf,
}

impl Machine {
    fn new(device: Device, agent: &'static str, model: &Model, folder: &str) -> Self {
        let station = Workstation::new(device).with_harness(agent);
        wiring::configure(&station, agent, &model.url);
        let folder = station.device.path("shop").join(folder);
        fs::create_dir_all(&folder).unwrap();
        Self { station, agent, folder }
    }

    fn rookery(&self, arguments: &[&str]) -> Value {
        run(self.station.command("rookery", arguments).arg("--json").current_dir(&self.folder), "")
            .json()
    }

    fn start(&self, model: &Model, arguments: &[&str], role: &str) -> (Running, Role) {
        let mut harness = wiring::command(&self.station, self.agent, &model.url, arguments);
        harness.arg(prompt(role)).current_dir(&self.folder).stdout(Stdio::null());
        (Running(harness.spawn().unwrap()), model.role(role))
    }

    /// Resumes, and starts what was printed: a shell splits it, and the harness gets no terminal.
    fn resume(&self, model: &Model, arguments: &[&str], role: &str) -> (Running, Role) {
        let resumed = self.rookery(&[&["resume"], arguments].concat());
        let agent = self.agent;
        let printed = resumed["command"].as_str().unwrap();
        let script = format!("{agent}() {{ pwd -P; printf '%s\\n' \"$@\"; }}; {printed}");
        let words =
            run(command("/bin/sh", &self.station.device.path("")).args(["-c", &script]), "").text();
        let mut words: Vec<&str> = words.lines().collect();
        assert_eq!(PathBuf::from(words[0]), self.folder.canonicalize().unwrap());
        words[0] = if agent == "claude" { "--print" } else { "exec" };
        self.start(model, &words, role)
    }

    fn finish(&self, (harness, role): (Running, Role), words: &str) {
        role.finish(words);
        assert_exits_well(harness);
        self.rookery(&["sync", "--wait"]);
    }

    fn read(&self, session: &str) -> Value {
        self.rookery(&["read", session, "--limit", "500"])
    }
}

/// The laptop has had one turn, whose folder is then gone.
fn begun(agent: &'static str, model: &Model) -> (Server, Machine, Machine, String) {
    let (server, laptop) = team();
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    let laptop = Machine::new(laptop, agent, model, "old");
    // Awkward for the shell, and so long that Claude Code hashes its name.
    let desktop =
        Machine::new(desktop, agent, model, &format!("Ana's $new é🐦 {}", "x".repeat(190)));
    let mut turn =
        laptop.start(model, &[if agent == "claude" { "--print" } else { "exec" }], "first");
    turn.1.shell("echo plover-$((6 * 7))");
    laptop.finish(turn, "the egret has landed");
    let id = column(&laptop.rookery(&["sessions"])["sessions"], "session_id").remove(0);
    (server, laptop, desktop, id)
}

#[track_caller]
fn assert_remembers(role: &Role, texts: &[&str]) {
    let request = role.request();
    for text in [&[&*prompt("first"), "plover-42", "the egret has landed"], texts].concat() {
        assert!(request.contains(text), "the model was not sent {text:?}");
    }
}

fn there_and_back(agent: &'static str) {
    let model = Model::start();
    let (_server, laptop, desktop, id) = begun(agent, &model);
    let before = laptop.read(&id);
    fs::remove_dir_all(&laptop.folder).unwrap();

    let turn = desktop.resume(&model, &[&id], "second");
    assert_remembers(&turn.1, &[]);
    desktop.finish(turn, "the stork has left");
    let after = desktop.read(&id);
    let [earlier, all] = [&before, &after].map(|answer| answer["messages"].as_array().unwrap());
    assert_eq!(all[..earlier.len()], earlier[..]);
    // The scripted model charges the same for each reply: two at first, and now a third.
    let output = |answer: &Value| answer["session"]["tokens"]["output"].as_u64().unwrap();
    assert!(output(&before) > 0);
    assert_eq!(output(&after) * 2, output(&before) * 3);

    fs::create_dir(&laptop.folder).unwrap();
    let turn = laptop.resume(&model, &[&id, "--append"], "third");
    assert_remembers(&turn.1, &["the stork has left"]);
    laptop.finish(turn, "the ibis is home");
    assert_eq!(column(&laptop.rookery(&["sessions"])["sessions"], "session_id"), [&*id]);
    let replies =
        laptop.rookery(&["grep", "--no-fold", "--kind", "assistant", "^the (egret|stork|ibis)"]);
    assert_eq!(
        column(&replies["hits"], "text"),
        ["the ibis is home", "the stork has left", "the egret has landed"]
    );
    assert_eq!(laptop.read(&id)["session"]["prompts"], 3);
}

#[test]
fn claude_code_continues_a_resumed_session() {
    there_and_back("claude");
}

#[test]
fn codex_continues_a_resumed_session() {
    there_and_back("codex");
}

#[test]
fn codex_continues_a_fork_with_the_history_that_it_rests_on() {
    let model = Model::start();
    let (_server, laptop, desktop, id) = begun("codex", &model);
    laptop.finish(laptop.start(&model, &["exec", "fork", &id], "fork"), "the crane went its way");
    let fork = column(&laptop.rookery(&["sessions"])["sessions"], "session_id").remove(0);
    assert_ne!(fork, id);
    fs::remove_dir_all(&laptop.folder).unwrap();

    let turn = desktop.resume(&model, &[&fork], "second");
    assert_remembers(&turn.1, &["the crane went its way"]);
    desktop.finish(turn, "done");
    assert_eq!(column(&desktop.rookery(&["sessions"])["sessions"], "session_id"), [fork, id]);
}
