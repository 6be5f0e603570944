//! Installing, checking and removing, through the real harnesses' own commands.

use std::fs;

use crate::support::workstation::{Findings, OWN_FOLDER, Workstation};
use crate::support::{Device, Server, run, team};

fn station(agent: &str) -> (Server, Workstation) {
    let (server, laptop) = team();
    (server, Workstation::new(laptop).with_harness(agent))
}

/// `own` is a settings file and the user's text in it. `copy` is a file that the harness loads.
fn life_cycle(station: &Workstation, agent: &str, own: [&str; 2], by_hand: &str, copy: &str) {
    let plugin = format!("{agent} plugin");
    let [settings, own_text] = own;
    // Codex's hooks are still untrusted.
    let healthy = i32::from(agent == "codex");
    station.device.write(settings, own_text);
    station.setup(&[], 0).has(&plugin, "ok", "new sessions");
    let installed = station.files();
    assert!(station.read(copy).contains("setup/rookery-launcher"));
    station.setup(&[], 0).has(&plugin, "ok", "already");
    station.setup(&["--check"], healthy).has(&plugin, "ok", "every project");
    assert_eq!(station.files(), installed);

    station.device.write(copy, "{}");
    station.setup(&["--check"], 1).has(&plugin, "fault", "outdated");
    station.setup(&[], 0);
    station.setup(&["--check"], healthy).has(&plugin, "ok", "every project");

    station.setup(&["--remove"], 0).has(&plugin, "ok", "removed");
    station.setup(&["--check"], 1).has(&plugin, "fault", "not installed");
    assert!(station.read(settings).contains("MINE"));
    assert!(!station.read(settings).contains("rookery"), "{}", station.read(settings));
    assert!(!station.device.path(OWN_FOLDER).join("setup").exists());

    station.device.write(settings, by_hand);
    station.setup(&["--check"], 1).has(&format!("{agent} duplicate"), "fault", settings);
}

fn is_enabled_again(station: &Workstation, agent: &str) {
    station.setup(&["--check"], 1).has(&format!("{agent} plugin"), "fault", "disabled");
    station.setup(&[], 0).has(&format!("{agent} plugin"), "ok", "every project");
}

#[test]
fn claude_gets_a_plugin() {
    let (_server, station) = station("claude");
    life_cycle(
        &station,
        "claude",
        [".claude/settings.json", r#"{"env": {"MINE": "1"}}"#],
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "'/o p/rookery' hook"}]}]}}"#,
        ".claude/plugins/cache/rookery-local/rookery/1.0.0/hooks/hooks.json",
    );
    station.device.write(".claude/settings.json", r#"{"enabledPlugins": {"rookery@fork": true}}"#);
    station.setup(&[], 0).has("claude duplicate", "warning", "rookery@fork");
    run(&mut station.command("claude", &["plugin", "disable", "rookery@rookery-local"]), "")
        .exits(0);
    is_enabled_again(&station, "claude");
}

#[test]
fn codex_gets_a_plugin_but_no_trust() {
    let (_server, station) = station("codex");
    let config = ".codex/config.toml";
    let copy = ".codex/plugins/cache/rookery-local/rookery/1.0.0/hooks/hooks.json";
    let by_hand = "[mcp_servers.history]\ncommand = 'rookery'\nargs = ['mcp']\n";
    life_cycle(&station, "codex", [config, "# MINE\nmodel = 'm'\n"], by_hand, copy);

    station.device.write(config, "");
    station.setup(&[], 0).has("codex hooks", "warning", "Hooks need review");
    assert!(!station.read(config).contains("trust"));
    station.device.write(config, station.read(config).replace("enabled = true", "enabled = false"));
    is_enabled_again(&station, "codex");

    // As if the person had trusted an earlier plugin.
    station.device.append(copy, "\n");
    station.trust_codex_hooks();
    station.setup(&[], 0).has("codex hooks", "warning", "await your review");
    station.trust_codex_hooks();
    station.setup(&["--check"], 0).has("codex hooks", "ok", "trusted");
}

#[test]
fn gemini_gets_an_extension_and_no_folder_becomes_trusted() {
    let (_server, station) = station("gemini");
    life_cycle(
        &station,
        "gemini",
        [".gemini/settings.json", "{} // MINE"],
        r#"{"mcpServers": {"history": {"command": "rookery", "args": ["mcp"]}}}"#,
        ".gemini/extensions/rookery/hooks/hooks.json",
    );
    station.device.write(".gemini/settings.json", "{}");
    station.setup(&[], 0);
    run(&mut station.command("gemini", &["extensions", "disable", "rookery"]), "").exits(0);
    is_enabled_again(&station, "gemini");
    assert!(!station.device.path(".gemini/trustedFolders.json").exists());
}

#[test]
fn opencode_gets_one_file() {
    let (_server, station) = station("opencode");
    let settings = ".config/opencode/opencode.jsonc";
    let file = ".config/opencode/plugins/rookery.js";
    let by_hand = r#"{"mcp": {"history": {"command": ["rookery", "mcp"],},}, /* by hand */}"#;
    life_cycle(&station, "opencode", [settings, "{} // MINE"], by_hand, file);

    station.device.write(settings, "{}");
    station.setup(&[], 0);
    station.device.write("shop/.opencode/plugin/old.js", station.read(file));
    station.setup(&["--check"], 1).has("opencode duplicate", "fault", "old.js");
}

#[test]
fn a_project_install_reaches_no_other_project() {
    let (_server, station) = station("claude");
    let station = station.with_harness("codex").with_harness("opencode").with_harness("gemini");
    fs::create_dir(station.device.path("blog")).unwrap();
    let in_blog = |flag, status| {
        let mut setup = station.command("rookery", &["setup", "--json", flag]);
        Findings::of(setup.current_dir(station.device.path("blog")), status)
    };
    let here = station.setup(&["--project"], 0);
    here.has("codex plugin", "warning", "cannot install a plugin for one project");
    let there = in_blog("--check", 1);
    let removed = station.setup(&["--project", "--remove"], 0);
    let after = station.setup(&["--check"], 1);
    for plugin in ["claude plugin", "opencode plugin", "gemini plugin"] {
        here.has(plugin, "ok", "/shop");
        there.has(plugin, "warning", "only for other projects");
        removed.has(plugin, "ok", "removed");
        after.has(plugin, "fault", "rookery setup");
    }

    station.setup(&["--project"], 0).has("gemini plugin", "ok", "/shop");
    in_blog("--remove", 0);
    assert!(!station.device.path("shop/.opencode/plugins/rookery.js").exists());
    assert!(!station.read("shop/.claude/settings.local.json").contains("rookery"));
}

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
