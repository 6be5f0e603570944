//! The daemon as a service, against stand-ins for the service managers.

use std::fs;

use crate::support::workstation::Workstation;
use crate::support::{run, team};

const SYSTEMCTL: &str = r#"case $2 in
  is-*) [ -s "$HOME/running.calls" ] ;;
  restart) echo yes >"$HOME/running.calls" ;;
  disable) : >"$HOME/running.calls" ;;
esac"#;

const LAUNCHCTL: &str = r#"case $1:$2 in
  print:*/dev.rookery.daemon) [ -s "$HOME/running.calls" ] ;;
  bootstrap:*) [ ! -s "$HOME/running.calls" ] && echo yes >"$HOME/running.calls" ;;
  bootout:*) : >"$HOME/running.calls" ;;
esac"#;

/// Returns the service's definition.
fn install_repair_and_remove(manager: &str, script: &str, start: &str, file: &str) -> String {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop);
    station.stand_in(manager, script);
    let starts = || station.read(&format!("{manager}.calls")).matches(start).count();

    station.setup(&[], 0).has("service", "ok", "the daemon runs");
    let definition = station.read(file);
    station.setup(&[], 0);
    assert_eq!(starts(), 1);

    fs::remove_file(station.device.path("running.calls")).unwrap();
    station.setup(&["--check"], 1).has("service", "fault", "stopped");
    station.setup(&[], 0);
    station.device.write(file, "edited");
    station.setup(&["--check"], 1).has("service", "fault", "outdated");
    station.setup(&[], 0);
    station.setup(&["--check"], 0);
    assert_eq!(starts(), 3);

    station.setup(&["--remove"], 0).has("service", "ok", "removed");
    assert_eq!(station.read("running.calls"), "");
    assert!(!station.device.path(file).exists() && !station.launcher().exists());
    definition
}

#[test]
fn systemd_gets_a_user_unit() {
    let file = ".config/systemd/user/rookery.service";
    let unit = install_repair_and_remove("systemctl", SYSTEMCTL, "--user restart", file);
    assert!(
        unit.contains(r#"/Ana's \"own\" <100%%> & co/setup/rookery-launcher" daemon"#),
        "{unit}"
    );
    assert!(unit.contains("Restart=on-failure"));
}

#[test]
fn launchd_gets_an_agent_when_systemd_does_not_answer() {
    let file = "Library/LaunchAgents/dev.rookery.daemon.plist";
    let agent = install_repair_and_remove("launchctl", LAUNCHCTL, "bootstrap gui/", file);
    assert!(agent.contains("&lt;100%&gt; &amp; co/setup/rookery-launcher</string>"), "{agent}");
}

#[test]
fn without_a_manager_setup_says_what_to_do() {
    let (_server, laptop) = team();
    Workstation::new(laptop)
        .setup(&[], 0)
        .has("service", "warning", "hooks still ship each finished turn")
        .has("service", "warning", "`rookery daemon`");
}

#[test]
fn setup_status_and_doctor_say_when_the_service_stops_at_logout() {
    let (_server, laptop) = team();
    let station = Workstation::new(laptop);
    station.stand_in("systemctl", SYSTEMCTL);
    station.stand_in("loginctl", "echo Linger=no");
    let said = |arguments: &[&str]| {
        String::from_utf8(run(&mut station.command("rookery", arguments), "").stdout).unwrap()
    };
    assert!(!said(&["status"]).contains("linger"));
    station.setup(&[], 0).has("logout", "warning", "`loginctl enable-linger`");
    let commands: [&[&str]; 4] = [&["setup"], &["status"], &["status", "--json"], &["doctor"]];
    assert!(commands.iter().all(|command| said(command).contains("loginctl enable-linger")));
    assert!(!station.read("loginctl.calls").contains("enable-linger"));

    station.stand_in("loginctl", "echo Linger=yes");
    assert!(commands.iter().all(|command| !said(command).contains("linger")));
}
