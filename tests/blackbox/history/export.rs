//! `export`: a session as a document or as its own files.

use std::fs;

use serde_json::json;

use crate::support::*;

#[test]
fn documents_are_whole_and_text_stays_inside_its_fence() {
    let (_server, laptop) = team();
    let mut session = laptop.prompts("s1", &["````\n# loose <script>\n\u{1b}[2J"]);
    let call = session.tool("x`<img>", json!({}), "done");
    let many: String = (0..600).map(|n| session.user(&format!("prompt {n}"))).collect();
    laptop.append(&session.path(), call + &many);
    laptop.sync();

    let markdown = laptop.run(&["export", "s1"]).text();
    assert!(markdown.contains("\n`````text\n````\n# loose <script>\n␛[2J\n`````\n"), "{markdown}");
    assert!(markdown.contains("tool_call `x??img?`") && markdown.contains("\nprompt 599\n"));
    let texts = column(&laptop.json(&["export", "s1"])["messages"], "text");
    assert_eq!((texts.len(), &*texts[0]), (603, "````\n# loose <script>\n\u{1b}[2J"));
    let results = laptop.json(&["export", "s1", "--kind", "tool_result"]);
    assert_eq!(column(&results["messages"], "text"), ["done"]);
    assert_eq!(laptop.run(&["export", "s1", "--format", "raw"]).stdout, laptop.raw("s1"));
    laptop.run(&["export"]).fails_with("nothing was chosen");
    laptop.run(&["export", "nobody"]).fails_with("no session is named");
}

#[test]
fn a_folder_gets_what_was_chosen_and_keeps_what_it_has() {
    let (server, ana, bo) = team_of_two();
    ana.prompts("s1", &["open"]);
    ana.prompts("s2", &["private"]);
    ana.write(
        ".claude/projects/-gone-shop/s1/subagents/agent-a1.jsonl",
        Claude::new("a1").user("sub"),
    );
    ana.write(".claude/projects/-gone-shop/s1/tool-results/long.txt", "all of it\n");
    ana.sync();
    ana.run(&["visibility", "s2", "owner"]).exits(0);
    let folder = bo.path("out").display().to_string();
    let export = |more: &[&str]| bo.run(&[&["export", "--output", &folder], more].concat());
    let address = bo.session("s1")["address"].as_str().unwrap().to_owned();

    assert_eq!(export(&["--user", "ana"]).text().lines().count(), 2);
    let document = format!("{folder}/{address}.md");
    fs::write(&document, "my notes").unwrap();
    export(&["s1"]).fails_with("exists");
    assert_eq!(fs::read_to_string(&document).unwrap(), "my notes");

    assert_eq!(export(&["s1", "--format", "raw"]).text().lines().count(), 3);
    let output = format!("{folder}/{address}/projects/-gone-shop/s1/tool-results/long.txt");
    assert_eq!(fs::read_to_string(output).unwrap(), "all of it\n");
    bo.run(&["export", "--user", "ana", "--format", "raw"]).fails_with("--output");
    server.sql("update sources set path = '../../outside' where role = 'output'");
    export(&["s1", "--format", "raw"]).fails_with("no place for");
    assert!(!bo.path("outside").exists());
}
