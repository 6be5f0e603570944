//! `rookery setup`: the launcher, and what does not depend on a real harness.

mod plugins;
mod service;
mod stand_ins;

use std::fs;

use stand_ins::Findings;
pub use stand_ins::{OWN_FOLDER, Workstation, python};

use crate::support::{Device, command, run, team};

#[test]
fn only_checking_and_removing_work_without_an_enrollment() {
    let station = Workstation::new(Device::new()).with_harness("claude");
    let before = station.files();
    run(&mut station.command("rookery", &["setup"]), "").fails_with("not enrolled");
    station.setup(&["--check"], 1).has("launcher", "fault", "rookery setup").has(
        "claude plugin",
        "fault",
        "not installed",
    );
    station.setup(&["--remove"], 0).has("claude plugin", "ok", "was not installed");
    assert_eq!(station.files(), before);
}

#[test]
fn the_launcher_restores_folders_and_spares_hooks_when_the_binary_is_gone() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop);
    station.setup(&[], 0).has("harnesses", "warning", "none of");
    let launch = |arguments: &[&str]| {
        command(station.launcher(), &station.device.path("")).args(arguments).output().unwrap()
    };
    assert!(launch(&["status"]).status.success());
    let mut elsewhere = command(station.launcher(), &station.device.path(""));
    run(elsewhere.arg("status").env("ROOKERY_HOME", station.device.path("other")), "")
        .fails_with("not enrolled");

    fs::rename(station.device.path("bin/rookery"), station.device.path("bin/moved")).unwrap();
    let hook = launch(&["hook", "--agent", "claude"]);
    assert!(hook.status.success() && hook.stdout.is_empty() && hook.stderr.is_empty());
    assert_eq!(launch(&["mcp"]).status.code(), Some(127));
    let moved = |flags: &[&str], status| {
        Findings::of(station.command("moved", &["setup", "--json"]).args(flags), status)
    };
    moved(&["--check"], 1).has("launcher", "fault", "which is gone");
    moved(&[], 0).has("launcher", "ok", "bin/moved");
}

#[test]
fn a_failing_or_hanging_harness_does_not_stop_the_others() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop).with_harness("opencode");
    station.stand_in("claude", "/bin/sleep 600");
    station.stand_in("codex", "echo 'no such subcommand' >&2; exit 2");
    station.device.write(".gemini/extensions/extension-enablement.json", "{ half");
    station.stand_in("gemini", "");
    station
        .setup(&["--timeout", "3s"], 1)
        .has("claude plugin", "fault", "did not finish in 3 s")
        .has("codex plugin", "fault", "no such subcommand")
        .has("gemini plugin", "fault", "is broken")
        .has("opencode plugin", "ok", "installed");
}

#[test]
fn a_named_harness_must_exist_and_the_rest_are_left_alone() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop).with_harness("opencode");
    station.setup(&["--agent", "codex"], 1).has("codex plugin", "fault", "not on PATH");
    assert!(!station.device.path(".config/opencode").exists());
}

#[test]
fn the_skill_that_is_printed_is_the_one_installed() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop).with_harness("opencode");
    station.setup(&[], 0);
    let installed = station.read(&format!("{OWN_FOLDER}/setup/skills/rookery/SKILL.md"));
    assert_eq!(station.device.run(&["skill"]).text(), installed);
}
