//! Which of Rookery's tools a real harness runs when nobody is there to be asked.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use super::fixture::{Fixture, TEAMMATES_TEXT, assert_exits_well, grep, prompt};
use super::wiring;
use crate::external::programs::installed;
use crate::support::workstation::Workstation;
use crate::support::{Running, command, run, team};

const SETTINGS: &str = ".claude/settings.json";
const PREFIX: &str = "mcp__plugin_rookery_rookery__";

fn settings(station: &Workstation) -> Value {
    serde_json::from_str(&station.read(SETTINGS)).unwrap()
}

/// The user's own rule denies `search`.
fn only_read_tools_run_unasked(fixture: &Fixture) {
    let name = format!("{} permissions", fixture.agent);
    let start = |role: &str| {
        let prompt = prompt(role);
        let mut arguments = wiring::turn(fixture.agent, None, &prompt);
        arguments.retain(|argument| *argument != "--yolo");
        (Running(fixture.harness(&arguments).spawn().unwrap()), fixture.model.role(role))
    };
    fixture.station.setup(&["--check"], 0).has(&name, "warning", "--allow-read-tools");
    let (harness, mut before) = start("before");
    assert!(!grep(&mut before).contains(TEAMMATES_TEXT));
    before.finish("done");
    assert_exits_well(harness);

    let allowed =
        "allowed without asking: grep, sessions, read, trace, recall, peers; left to your own";
    fixture.station.setup(&["--allow-read-tools"], 0).has(&name, "ok", allowed);
    let (harness, mut after) = start("after");
    assert!(grep(&mut after).contains(TEAMMATES_TEXT));
    assert!(!after.mcp("search", json!({ "query": "heron" })).contains(TEAMMATES_TEXT));
    let refusal = after.mcp("send", json!({ "to": "@bo", "text": "hello" }));
    assert!(refusal.contains("rookery_send") || refusal.contains("rookery__send"), "{refusal}");
    assert_eq!(fixture.server.sql("select count(*) from mail"), "0");
    after.finish("done");
    assert_exits_well(harness);

    fixture.station.setup(&["--remove", "--allow-read-tools"], 0).has(&name, "ok", "removed");
    fixture.station.setup(&["--check"], 0).has(&name, "warning", "--allow-read-tools");
}

#[test]
fn claude_code() {
    let fixture = Fixture::new("claude");
    let mut own = settings(&fixture.station);
    own["permissions"] = json!({ "defaultMode": "default", "deny": [format!("{PREFIX}search")] });
    let own = format!("{own:#}\n");
    fixture.station.device.write(SETTINGS, &own);
    only_read_tools_run_unasked(&fixture);
    assert_eq!(fixture.station.read(SETTINGS), own);
}

#[test]
fn gemini_cli() {
    let fixture = Fixture::new("gemini");
    let rule = "[[rule]]\ntoolName = 'mcp_rookery_search'\ndecision = 'deny'\npriority = 0\n";
    fixture.station.device.write(".gemini/policies/user.toml", rule);
    only_read_tools_run_unasked(&fixture);
    assert_eq!(fixture.station.device.path(".gemini/policies").read_dir().unwrap().count(), 1);
}

#[test]
fn codex_and_opencode_need_no_rule() {
    for agent in ["codex", "opencode"] {
        let fixture = Fixture::new(agent);
        let (file, lenient, usual) = match agent {
            "codex" => (".codex/config.toml", "danger-full-access", "workspace-write"),
            _ => (".config/opencode/opencode.json", "\"allow\"", "{}"),
        };
        fixture.station.device.write(file, fixture.station.read(file).replace(lenient, usual));
        let (harness, mut role) = fixture.start_turn("first", None);
        assert!(grep(&mut role).contains(TEAMMATES_TEXT), "{agent}");
        role.finish("done");
        assert_exits_well(harness);
    }
}

#[test]
fn setup_asks_at_a_terminal_and_takes_back_only_its_own_rules() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop).with_harness("claude");
    let device = &station.device;
    station.setup(&["--flow"], 0).has("claude flow permissions", "warning", "flow_status");
    let own =
        json!({ "allow": ["Bash(ls)", format!("{PREFIX}grep")], "ask": [format!("{PREFIX}tr*")] });
    let mut before = settings(&station);
    before["permissions"] = own.clone();
    let before = format!("{before:#}\n").replace('\n', "\r\n");
    device.write("dotfiles/claude.json", &before);
    let mode = || device.path(SETTINGS).metadata().unwrap().permissions().mode();
    fs::remove_file(device.path(SETTINGS)).unwrap();
    symlink("../dotfiles/claude.json", device.path(SETTINGS)).unwrap();
    let mode_before = mode();
    let answer = |input: &str| {
        let mut script = command(installed("script"), &device.path(""));
        let setup = station.command("rookery", &[]);
        script.envs(setup.get_envs().filter_map(|(name, value)| Some((name, value?))));
        run(script.args(["-qec", "rookery setup", "/dev/null"]), input).text()
    };

    assert!(answer("\n").contains("Let Claude Code use them without asking"));
    assert_eq!(station.read(SETTINGS), before);
    answer("y\n");
    let allowed = settings(&station)["permissions"]["allow"].clone();
    let tools = allowed.as_array().unwrap().iter();
    let tools: Vec<_> = tools.filter_map(|rule| rule.as_str()?.rsplit("__").next()).collect();
    let expected = "Bash(ls) grep search sessions read recall peers flow_guidance flow_status";
    assert_eq!(tools.join(" "), expected);
    assert!(device.path(SETTINGS).is_symlink() && mode() == mode_before);
    assert!(!answer("").contains("[y/N]"));

    station.setup(&["--remove"], 0).has("claude permissions", "ok", "removed");
    assert_eq!(settings(&station)["permissions"], own);
}

#[test]
fn a_project_gets_its_rules_in_its_own_settings() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop).with_harness("claude");
    let local = || station.read("shop/.claude/settings.local.json");
    station.setup(&["--project"], 0).has("claude permissions", "warning", "--project --allow-read");
    station.setup(&["--project", "--allow-read-tools"], 0).has("claude permissions", "ok", "grep");
    assert!(local().contains(PREFIX) && !station.read(SETTINGS).contains(PREFIX));
    station.setup(&["--project", "--remove"], 0);
    assert!(!local().contains("permissions"), "{}", local());
}
