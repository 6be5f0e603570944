//! `rookery setup`: the launcher, and what does not depend on a real harness.

use std::fs;

use crate::support::workstation::{Findings, Workstation};
use crate::support::{command, run, team};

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
fn a_stand_in_for_devin_is_given_a_local_plugin() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop);
    station.stand_in("devin", "");
    station.setup(&[], 0).has("devin plugin", "ok", "");
    assert!(station.read("devin.calls").contains("plugins install --local "));
    station.setup(&["--remove"], 0).has("devin plugin", "ok", "removed");
    assert!(station.read("devin.calls").contains("plugins remove rookery"));
}
