//! `resume`: a session goes on from another device. `external/harnesses` does it for real.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

fn two_devices() -> (Server, Device, Device) {
    let (server, laptop) = team();
    let desktop = server.member("acme", "ana@acme.test", "desktop");
    (server, laptop, desktop)
}

fn main_file(resumed: &Value) -> String {
    resumed["written"].as_array().unwrap().last().unwrap().as_str().unwrap().into()
}

#[test]
fn side_files_come_along_and_syncing_them_changes_nothing() {
    let (_server, laptop, desktop) = two_devices();
    let mut session = laptop.prompts("s1", &["begun"]);
    laptop.append(&session.path(), session.say("noted"));
    let sides = [
        ("subagents/agent-a1.jsonl", Claude::new("a1").user("look around")),
        ("subagents/agent-a1.meta.json", "{\"agentType\":\"Explore\"}\n".into()),
        ("tool-results/long.txt", "all of it\n".into()),
    ];
    for (name, text) in &sides {
        laptop.write(&format!(".claude/projects/-gone-shop/s1/{name}"), text);
    }
    laptop.sync();
    let before = laptop.json(&["sessions"]);

    desktop.write("work/README", "");
    let work = desktop.path("work").display().to_string();
    let resumed = desktop.json(&["resume", "s1", "--directory", &work]);
    assert_eq!(resumed["command"], format!("cd {work} && claude --resume s1"));
    let main = main_file(&resumed);
    assert!(main.ends_with("-work/s1.jsonl"), "{main}");
    assert_eq!(fs::read(&main).unwrap(), laptop.raw("s1"));
    for (name, text) in &sides {
        assert_eq!(fs::read_to_string(main.replace(".jsonl", &format!("/{name}"))).unwrap(), *text);
    }
    assert_eq!(fs::read_dir(desktop.path(".claude")).unwrap().count(), 1, "a draft was left");
    desktop.sync();
    assert_eq!(desktop.json(&["sessions"]), before);
    let again = desktop.json(&["resume", "s1", "--directory", &work]);
    assert_eq!((&again["written"], again["kept"].as_array().unwrap().len()), (&json!([]), 4));
    laptop.append(&session.path(), session.user("not yet synced"));
    assert!(laptop.json(&["resume", "s1"])["warnings"].to_string().contains("this copy lacks"));
    desktop.run(&["resume", "a1"]).fails_with("is a subagent");
    desktop.run(&["resume", "s1", "--directory", "/gone/too"]).fails_with("cannot work in");
}

#[test]
fn copies_that_part_ways_stay_one_session_and_neither_is_overwritten() {
    let (server, laptop, desktop) = two_devices();
    let mut session = laptop.prompts("s1", &["begun"]);
    laptop.append(&session.path(), session.say("shared"));
    laptop.sync();
    let before = laptop.json(&["read", "s1"]);
    let main = main_file(&desktop.json(&["resume", "s1"]));

    laptop.append(&session.path(), session.say("on the laptop"));
    age(&laptop.path(session.path()));
    laptop.sync();
    desktop.sync();
    // The desktop's copy is the newer, but the laptop's continues it.
    desktop.run(&["resume", "s1"]).fails_with("--append");
    desktop.append(&main, session.say("on the desktop"));
    let own = fs::read(&main).unwrap();
    desktop.run(&["resume", "s1", "--append"]).fails_with("differs from the archived copy");
    assert_eq!(fs::read(&main).unwrap(), own);
    desktop.sync();

    let after = laptop.json(&["read", "s1"]);
    assert_eq!(laptop.sees(), ["s1"]);
    assert_eq!(
        column(&after["messages"], "text"),
        ["begun", "shared", "on the laptop", "on the desktop"]
    );
    assert_eq!(column(&after["messages"], "address")[..2], column(&before["messages"], "address"));
    assert_eq!(after["session"]["tokens"]["output"], 15);

    let third = server.member("acme", "ana@acme.test", "third");
    let latest = third.json(&["resume", "s1"]);
    assert!(latest["warnings"].to_string().contains("--from laptop"), "{latest}");
    assert_eq!(fs::read(main_file(&latest)).unwrap(), own);
    fs::remove_file(main_file(&latest)).unwrap();
    let chosen = main_file(&third.json(&["resume", "s1", "--from", "laptop"]));
    assert_eq!(fs::read(chosen).unwrap(), fs::read(laptop.path(session.path())).unwrap());
    third.run(&["resume", "s1", "--from", "phone"]).fails_with("no copy");
}

#[test]
fn a_masked_secret_is_no_difference_and_stays_in_the_original() {
    let (_server, laptop, desktop) = two_devices();
    let mut session = Codex::new(1);
    let secret = format!("ghp_{}", "aB3xK9".repeat(6));
    let original = session.start() + &session.user(&format!("use {secret} here"));
    laptop.write(&session.path(), &original);
    laptop.sync();
    let main = main_file(&desktop.json(&["resume", &session.id]));
    assert!(!fs::read_to_string(&main).unwrap().contains(&secret));
    let later = session.user("later");
    desktop.append(&main, &later);
    desktop.sync();
    laptop.run(&["resume", &session.id, "--append"]).exits(0);
    assert_eq!(fs::read_to_string(laptop.path(session.path())).unwrap(), original + &later);
    laptop.sync();
    assert_eq!(laptop.session(&session.id)["prompts"], 2);
}

#[test]
fn a_codex_fork_needs_every_rollout_that_it_rests_on() {
    let (_server, laptop, desktop) = two_devices();
    let [mut first, mut second, mut third] = [1, 2, 3].map(Codex::new);
    let fork = |session: &mut Codex, base: &str| {
        let header = json!({ "id": session.id, "history_base": { "thread_id": base } });
        laptop.write(&session.path(), session.record("session_meta", header) + &session.user("on"));
    };
    fork(&mut second, &first.id);
    fork(&mut third, &second.id);
    laptop.sync();
    desktop.run(&["resume", &third.id]).fails_with("which is not archived");
    assert!(!desktop.path(".codex/sessions").exists());

    laptop.write(&format!(".codex/archived_sessions/{}", first.file()), first.start());
    laptop.sync();
    let printed = desktop.run(&["resume", &third.id]).text();
    assert!(printed.ends_with(&format!(" && codex resume {}\n", third.id)), "{printed}");
    assert!([first, second, third].iter().all(|session| desktop.path(session.path()).exists()));
}

#[test]
fn what_cannot_be_resumed_is_refused_before_anything_is_written() {
    let (server, laptop, desktop) = two_devices();
    laptop.prompts("s1", &["begun"]);
    laptop.write(".claude/projects/-gone-shop/s1/tool-results/long.txt", "text\n");
    laptop.sync();
    let bo = server.member("acme", "bo@acme.test", "bos");
    bo.run(&["resume", "s1"]).fails_with("rookery handoff");

    let outside = desktop.path("outside.txt").display().to_string();
    for path in [
        "projects/p/s1/tool-results/../../../../../outside.txt",
        &outside,
        "settings.json",
        "projects/p/memory/MEMORY.md",
    ] {
        server.sql(&format!("update sources set path = '{path}' where role = 'output'"));
        desktop.run(&["resume", "s1"]).fails_with("no place for a session's file");
        assert!(
            !desktop.path(".claude/projects").exists() && !desktop.path("outside.txt").exists()
        );
    }
    server.sql("update sessions set agent = 'gemini'");
    desktop.run(&["resume", "s1"]).fails_with("rookery handoff");
}
