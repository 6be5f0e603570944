//! Retries, quarantine, crashes, order, and rebuilding what is derived.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const NO_WORKERS: &[&str] = &["--parse-workers", "0"];
const QUICK_RETRIES: &[&str] = &["--retry-ms", "1"];

fn stalled_team() -> (Server, Device) {
    let mut server = Server::stopped().alone();
    server.up(NO_WORKERS);
    let laptop = server.org("acme");
    (server, laptop)
}

#[test]
fn a_failing_source_is_quarantined_alone_and_released_whole() {
    let (mut server, laptop) = stalled_team();
    let mut session = laptop.prompts("bad", &["needle one", &noise(1, 100_000)]);
    laptop.prompts("good", &["needle good"]);
    laptop.run(&["sync"]).exits(0);
    let [object] = &server.objects()[..] else { panic!("the large source is one object") };
    let intact = fs::read(object).unwrap();
    fs::write(object, &intact[..1000]).unwrap();
    server.restart(QUICK_RETRIES);
    assert_eq!(laptop.sync()["quarantined"], 1);
    assert_eq!(laptop.grep(&["needle"]), ["needle good"]);
    assert!(
        laptop
            .run(&["read", "bad"])
            .exits(3)
            .stdout
            .starts_with(b"warning: incomplete: this session is quarantined")
    );
    assert!(laptop.run(&["diagnostics"]).text().contains("quarantined: stored data is damaged"));

    laptop.append(&session.path(), session.user("needle two"));
    let during = laptop.sync();
    assert_eq!((&during["uploaded"], &during["quarantined"]), (&json!(1), &json!(1)));
    assert_eq!(laptop.json(&["status"])["files"]["quarantined"], 1);
    laptop.run(&["admin", "quarantine", "list"]).fails_with("needs a login");
    laptop.pipe(&["login", "--password-stdin"], PASSWORD).exits(0);
    let listed = &laptop.json(&["admin", "quarantine", "list"])["sources"][0];
    assert_eq!(
        (&listed["attempts"], &listed["path"]),
        (&json!(8), &json!("projects/-gone-shop/bad.jsonl"))
    );
    assert!(listed["reason"].as_str().unwrap().contains("does not decompress"));

    fs::write(object, intact).unwrap();
    laptop.run(&["admin", "quarantine", "release", "good"]).fails_with("not in quarantine");
    assert_eq!(
        laptop.json(&["admin", "quarantine", "release", listed["address"].as_str().unwrap()])["released"],
        1
    );
    assert_eq!(laptop.sync()["quarantined"], 0);
    assert_eq!(laptop.grep(&["needle", "--session", "bad"]), ["needle two", "needle one"]);
}

#[test]
fn a_failure_backs_off_and_an_outage_costs_no_attempt() {
    let (mut server, laptop) = stalled_team();
    laptop.prompts("s1", &["needle", &noise(1, 100_000)]);
    laptop.run(&["sync"]).exits(0);
    let fail_with = |server: &Server, code: &str| {
        server.sql(&format!(
            "create or replace function fail() returns trigger language plpgsql as $$ begin raise 'no' using errcode = '{code}'; end $$;
             create or replace trigger fail before insert on blocks execute function fail()"
        ))
    };
    fail_with(&server, "disk_full");
    server.restart(&["--retry-ms", "600000"]);
    eventually("it was tried twice", || server.log().matches("parsing failed").count() >= 2);
    fail_with(&server, "check_violation");
    eventually("a failure was recorded", || server.sql("select count(failure) from jobs") == "1");
    assert_eq!(server.sql("select attempts, run_at > now() + interval '8 min' from jobs"), "1|t");
}

#[test]
fn after_a_crash_suspects_retry_and_a_repeat_offender_is_quarantined() {
    let (mut server, laptop) = stalled_team();
    laptop.prompts("bystander", &["needle"]);
    laptop.prompts("killer", &["never parsed"]);
    laptop.run(&["sync"]).exits(0);
    server.kill();
    server.sql(
        "update jobs set lease = gen_random_uuid(), lease_holder = 1, lease_until = now() + interval '1h',
         attempts = (select case native_id when 'killer' then 8 else 1 end from sessions where id = session_id)",
    );
    server.up(&[]);
    assert_eq!(laptop.sync()["quarantined"], 1);
    assert_eq!(laptop.grep(&["."]), ["needle"]);
    assert_eq!(server.sql("select failure from jobs"), "the server stopped while parsing it");
}

#[test]
fn live_goes_before_backfill_and_organizations_take_turns() {
    let (mut server, big) = stalled_team();
    let small = server.org("globex");
    for (device, ids) in [(&big, &["big", "big2", "big3", "big4"][..]), (&small, &["small"])] {
        ids.iter().for_each(|id| age(&device.path(device.prompts(id, &["x"]).path())));
        device.run(&["sync"]).exits(0);
    }
    big.prompts("live", &["x"]);
    big.run(&["sync"]).exits(0);
    server.restart(&["--parse-workers", "1"]);
    big.sync();
    let order = server.sql(
        "select native_id from blocks b join sessions s on s.id = session_id order by b.id limit 2",
    );
    assert_eq!(order, "live\nsmall");
}

fn everything(device: &Device) -> [Value; 3] {
    [
        device.json(&["grep", ".", "--no-fold"]),
        device.json(&["sessions"]),
        device.json(&["read", "s1"]),
    ]
}

#[test]
fn what_is_derived_rebuilds_to_the_same_answers() {
    let (mut server, laptop) = team();
    let mut session = laptop.prompts("s1", &["one"]);
    laptop.sync();
    laptop.append(&session.path(), session.shell("ls", "two") + &session.say("three"));
    laptop.sync();
    let before = everything(&laptop);

    server.run(&["reindex"]).exits(0);
    laptop.sync();
    assert!(server.log().contains("building the index anew"));
    assert_eq!(everything(&laptop), before);

    server.stop();
    fs::remove_dir_all(server.data().join("index")).unwrap();
    server.sql("delete from blocks; delete from digests; delete from parses; delete from replies");
    server.run(&["reparse", "--org", "acme"]).exits(0);
    server.up(&[]);
    laptop.sync();
    assert_eq!(everything(&laptop), before);
}

#[test]
fn a_new_parser_reparses_by_itself_and_keeps_the_old_rows_if_it_fails() {
    let (mut server, laptop) = team();
    laptop.prompts("s1", &["one", "two"]);
    laptop.prompts("unreadable", &["still here"]);
    laptop.sync();
    let before = everything(&laptop);
    server.stop();
    server.sql(
        "update sessions set parser_version = 0;
         update chunks set frame = 'x' where source_id = (select id from sources where path like '%unreadable%')",
    );
    server.up(QUICK_RETRIES);
    let outcome = "select native_id, parser_version > 0, quarantined_at is not null from sessions left join jobs on session_id = id order by 1";
    eventually("both were tried", || server.sql(outcome) == "s1|t|f\nunreadable|f|t");
    laptop.sync();
    assert_eq!(everything(&laptop), before);
}

#[test]
fn a_message_that_only_a_new_parser_finds_gets_a_new_number_but_reads_in_place() {
    let (server, laptop) = team();
    laptop.prompts("s1", &["first", "missed", "last"]);
    laptop.sync();
    server.sql("update message_keys set keys = substr(keys, 1, 8) || substr(keys, 17)");
    server.run(&["reparse"]).exits(0);
    laptop.sync();
    let messages = &laptop.json(&["read", "s1"])["messages"];
    assert_eq!(column(messages, "text"), ["first", "missed", "last"]);
    assert_eq!(
        column(messages, "address").iter().map(|address| &address[8..]).collect::<Vec<_>>(),
        ["1", "3", "2"]
    );
}

#[test]
fn an_index_that_is_behind_says_so() {
    let (mut server, laptop) = lone_team();
    laptop.prompts("s1", &["needle"]);
    laptop.sync();
    server.stop();
    let folder = server.data().join("index").join(server.sql("select id from orgs"));
    let mut tear = command("find", &folder);
    run(tear.args([".", "-name", "*.idx", "-exec", "cp", "/dev/null", "{}", ";"]), "").exits(0);
    server.sql("alter table blocks rename to out_of_reach");
    server.up_until("/livez", &[], &[]);
    assert!(
        laptop
            .run(&["grep", "needle", "--timeout", "200"])
            .exits(3)
            .stdout
            .starts_with(b"warning: incomplete: the index is catching up")
    );
    server.sql("alter table out_of_reach rename to blocks");
    laptop.sync();
    assert_eq!(laptop.grep(&["needle"]), ["needle"]);
}
