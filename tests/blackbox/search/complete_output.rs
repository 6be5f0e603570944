//! A script gets everything or exit status 3, and an agent keeps its byte budget.

use std::collections::HashSet;
use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

const PROMPTS: usize = 1_100;

fn prompt(number: usize) -> String {
    format!("needle {number} {} end", noise(number as u64, 400))
}

/// One session that is longer than two pages, and more sessions than one default page.
fn long_history() -> (Server, Device) {
    let (server, laptop) = team();
    let prompts: Vec<String> = (0..PROMPTS).map(prompt).collect();
    laptop.prompts("long", &prompts.iter().map(String::as_str).collect::<Vec<_>>());
    for number in 0..30 {
        laptop.prompts(&format!("short-{number}"), &[&format!("thimble {number}")]);
    }
    laptop.sync();
    (server, laptop)
}

fn count(text: &str, part: &str) -> usize {
    text.lines().filter(|line| line.contains(part)).count()
}

#[test]
fn a_script_gets_every_item_once_under_one_footer() {
    let (_server, laptop) = long_history();
    let cases: [(&[&str], &str, usize); 9] = [
        (&["grep", "needle"], " user: ", PROMPTS),
        (&["grep", "-o", "needle"], " user: ", PROMPTS),
        (&["grep", "-l", "thimble"], "## ", 30),
        (&["grep", "-c", "thimble|needle"], "## ", 31),
        (&["search", "needle", "zebra"], " user: ", PROMPTS),
        (&["sessions"], "## ", 31),
        (&["read", "long"], " end", PROMPTS),
        (&["read", "long", "--outline"], " user: ", PROMPTS),
        (&["diagnostics", "long"], "## ", 1),
    ];
    for (arguments, item, expected) in cases {
        let text = laptop.run(arguments).text();
        let items: HashSet<_> = text.lines().filter(|line| line.contains(item)).collect();
        assert_eq!((items.len(), count(&text, item)), (expected, expected), "{arguments:?}");
        assert!(text.ends_with("\nscope: team\n"), "{arguments:?}");
        assert_eq!((count(&text, "scope: "), count(&text, "more: ")), (1, 0), "{arguments:?}");
        assert_eq!(count(&text, "warning: "), usize::from(arguments.contains(&"zebra")));
    }
    assert!(laptop.run(&["grep", "needle 7 "]).text().contains(&prompt(7)));
    assert_eq!(count(&laptop.run(&["read", "long"]).text(), "## "), 1);
    assert_eq!(count(&laptop.run(&["read", "long/9"]).text(), " end"), 5);

    let limited = laptop.run(&["grep", "needle", "--limit", "200"]).text();
    assert_eq!((count(&limited, " user: "), count(&limited, "more: ")), (200, 1));
    assert!(laptop.json(&["grep", "needle"])["next_cursor"].is_string());
    let small = laptop.run(&["grep", "needle", "--max-bytes", "2000"]).exits(3);
    assert!(small.stdout.len() <= 2_000);

    let mut command = laptop.command(&["grep", "needle"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let closed = child.wait_with_output().unwrap();
    assert_eq!((closed.status.code(), closed.stderr), (Some(0), Vec::new()));
}

#[test]
fn an_agent_keeps_its_budget_and_learns_of_the_cut() {
    let (_server, laptop) = long_history();
    for arguments in [&["grep", "needle"][..], &["sessions"], &["read", "long"]] {
        let cut = laptop.run_as_agent(arguments).exits(3);
        let text = String::from_utf8(cut.stdout).unwrap();
        assert!(text.len() <= 10_000 && text.contains("more: repeat with --cursor"));
        assert!(cut.stderr.contains("--max-bytes 0"));
    }
    assert!(laptop.run_as_agent(&["search", "needle"]).text().len() <= 2_000);
    assert_eq!(count(&laptop.run_as_agent(&["grep", "thimble 1"]).text(), " user: "), 11);
    let all = laptop.run_as_agent(&["grep", "needle", "--max-bytes", "0"]).text();
    assert_eq!(count(&all, " user: "), PROMPTS);
    let text = laptop.tool_text("grep", json!({ "pattern": "needle", "limit": 500 }));
    assert!(text.len() <= 10_000 && text.contains("more: repeat with cursor="));
}

#[test]
fn a_script_gets_long_messages_and_the_whole_audit_log() {
    let (server, laptop) = team();
    let laptop = laptop.logged_in();
    let long = noise(1, 30_000);
    laptop.prompts("s1", &[&format!("first {long} last"), "second"]);
    laptop.sync();
    for address in ["s1", "s1/1", "s1/2"] {
        assert!(laptop.run(&["read", address]).text().contains(&long), "{address}");
    }
    assert!(laptop.run(&["grep", "first"]).text().contains(" user [cut]: first"));

    server.sql(
        "insert into audit (org_id, at, action, detail, sessions)
         select id, now(), 'policy.set', 'filler', '{}' from orgs, generate_series(1, 600)",
    );
    let log = laptop.run(&["admin", "audit"]).text();
    assert_eq!((count(&log, "filler"), count(&log, "ACTION")), (600, 1));
}

#[test]
fn a_script_is_told_when_search_has_more_than_its_best_hits() {
    let (_server, laptop) = team();
    let prompts = Vec::from_iter((0..5_001).map(|number| format!("needle {number}")));
    laptop.prompts("long", &Vec::from_iter(prompts.iter().map(String::as_str)));
    laptop.sync();
    let ran = laptop.run(&["search", "needle"]);
    assert_eq!(ran.status, Some(3));
    assert_eq!(count(&String::from_utf8_lossy(&ran.stdout), ": needle "), 5_000);
}
