//! The person's rules, `status`, `doctor` and completions.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::*;

const RULES: &str = ".config/rookery/rules";

#[test]
fn a_rule_withholds_a_session_with_all_that_goes_with_it() {
    let (server, laptop) = team();
    laptop.write(RULES, "\u{feff}# clients\r\n\r\ndeny ~/Clients\r\n");
    std::fs::create_dir_all(laptop.path("clients/x")).unwrap();
    std::os::unix::fs::symlink(laptop.path("clients/x"), laptop.path("link")).unwrap();
    let mut strayed = laptop.prompts("strayed", &["secret start"]);
    strayed.cwd = laptop.path("link").display().to_string();
    laptop.append(&strayed.path(), strayed.user("secret"));
    laptop.write(".claude/projects/-gone-shop/strayed/tool-results/out.txt", "secret");
    laptop.write(
        ".claude/projects/-gone-shop/strayed/subagents/agent-kid.jsonl",
        Claude::new("kid").user("secret"),
    );
    let mut parent = Codex::new(1);
    let mut child = Codex::new(2);
    laptop.write(
        &parent.path(),
        parent.record("session_meta", json!({ "id": parent.id, "cwd": strayed.cwd })),
    );
    laptop.write(
        &child.path(),
        child.record(
            "session_meta",
            json!({ "id": child.id, "cwd": "/open", "parent_thread_id": parent.id }),
        ),
    );
    laptop.write(
        ".claude/projects/-gone-shop/deleted/tool-results/orphan.txt",
        "from who knows where",
    );
    laptop.prompts("open", &["shared"]);

    assert_eq!(laptop.sync()["withheld"], 6);
    let input = json!({ "hook_event_name": "UserPromptSubmit", "session_id": "unborn", "cwd": strayed.cwd });
    laptop.pipe(&["hook", "--agent", "claude"], &input.to_string()).exits(0);
    assert_eq!(server.sql("select native_id from sessions"), "open");
    let status = laptop.json(&["status"]);
    assert_eq!(
        (&status["withheld_by"], &status["files"]["waiting"]),
        (&json!({ "deny ~/Clients": 5, "unplaced deny": 1 }), &json!(0))
    );
    assert!(laptop.run(&["status"]).text().contains("5 by `deny ~/Clients`"));

    laptop.write(RULES, "\ndney ~/Clients\n");
    laptop.run(&["sync"]).fails_with("line 2: `dney` is no mode");
    let _daemon = laptop.daemon();
    eventually("the daemon stalled", || finding(&laptop, "daemon")["health"] == "fault");
    assert_eq!(server.sql("select native_id from sessions"), "open");
    laptop.write(RULES, "");
    eventually("it shipped what the rule had held", || {
        laptop.grep(&["secret", "--no-fold"]).len() == 3
    });
}

fn finding(device: &Device, name: &str) -> Value {
    let report: Value = serde_json::from_slice(&device.run(&["doctor", "--json"]).stdout).unwrap();
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .cloned()
        .unwrap_or_default()
}

#[track_caller]
fn assert_fault(device: &Device, name: &str, fix: &str) {
    let finding = finding(device, name);
    assert!(
        finding["health"] == "fault" && finding["fix"].as_str().unwrap().contains(fix),
        "{finding}"
    );
}

#[test]
fn doctor_names_the_fix_for_each_fault_and_changes_nothing() {
    assert_fault(&Device::new(), "enrollment", "rookery enroll");
    let (mut server, laptop) = team();
    let files = || {
        run(
            command("find", &laptop.path(""))
                .args([".", "-type", "f", "-exec", "cksum", "{}", "+", "-o", "-print"]),
            "",
        )
        .text()
    };
    let before = files();
    laptop.run(&["doctor"]).exits(1);
    assert_eq!(files(), before);
    assert_fault(&laptop, "daemon", "rookery setup");
    let daemon = laptop.daemon();
    for name in ["enrollment", "server", "clock", "version", "rules", "daemon"] {
        assert_eq!(finding(&laptop, name)["health"], "ok", "{name}");
    }
    drop(daemon);

    server.sql("delete from credentials");
    assert_fault(&laptop, "credential", "new token");
    server.stop();
    assert_fault(&laptop, "server", "check that it runs");

    let odd_server = TcpListener::bind("127.0.0.1:0").unwrap();
    laptop.point_at(&server, &odd_server);
    std::thread::spawn(move || {
        for mut request in odd_server.incoming().flatten() {
            BufReader::new(&request)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .for_each(drop);
            let body = json!({ "version": "0.0.1", "time": "2001-01-01T00:00:00Z" }).to_string();
            write!(request, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    assert_fault(&laptop, "clock", "time synchronization");
    assert_fault(&laptop, "version", "upgrade the server");
}

#[test]
fn completions_work_in_bash() {
    let device = Device::new();
    let script = device.run(&["completions", "bash"]).text();
    let ask = "COMP_WORDS=(rookery grep --no-f); COMP_CWORD=2; _rookery rookery --no-f grep; echo $COMPREPLY";
    assert_eq!(
        run(&mut command("bash", &device.path("")), &format!("{script}\n{ask}")).text(),
        "--no-fold\n"
    );
    assert!(
        ["zsh", "fish"]
            .iter()
            .all(|shell| device.run(&["completions", shell]).text().contains("include-self"))
    );
}
