//! `export`: a session as a document or as its own files.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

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

/// Every file below a folder, with the time of its last change and its bytes.
fn files(folder: &Path) -> BTreeMap<PathBuf, (SystemTime, Vec<u8>)> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path));
        } else {
            let modified = path.metadata().unwrap().modified().unwrap();
            found.insert(path.clone(), (modified, fs::read(path).unwrap()));
        }
    }
    found
}

#[test]
fn a_second_export_writes_only_what_changed() {
    let (server, ana) = team();
    let mut growing = ana.prompts("growing", &["first"]);
    ana.prompts("still", &["only"]);
    ana.sync();
    let export = |format: &str| {
        let report = ana.json(&["export", "growing", "still", "-f", format, "-o", "out"]);
        ["written", "unchanged", "removed"].map(|list| report[list].as_array().unwrap().len())
    };
    let formats = ["markdown", "json", "raw"];
    assert_eq!(formats.map(export), [[2, 0, 0]; 3]);
    ana.write("out/notes.md", "mine");
    let before = files(&ana.path("out"));
    assert_eq!(formats.map(export), [[0, 2, 0]; 3]);
    assert_eq!(files(&ana.path("out")), before);
    let said = ana.run(&["export", "still", "-o", "out"]).exits(0);
    assert_eq!((said.stdout.len(), said.stderr.trim()), (0, "0 written, 1 unchanged"));

    // The first release kept no list of what it wrote.
    for has_list in [false, true] {
        if !has_list {
            fs::remove_file(ana.path("out/.rookery-export")).unwrap();
        }
        ana.append(&growing.path(), growing.user("more"));
        ana.sync();
        assert_eq!(formats.map(export), [[1, 1, 0]; 3]);
    }
    server.sql("update sources set path = 'moved.jsonl' where path like '%still%'");
    assert_eq!(export("raw"), [1, 1, 1]);
    assert_eq!(files(&ana.path("out")).len(), before.len());
}

#[test]
fn a_takeout_and_an_organizations_export_can_be_repeated() {
    let (server, ana) = team();
    let mut session = ana.prompts("s1", &["first"]);
    ana.sync();
    let folder = ana.path("org");
    let export = || server.run(&["org", "export", "acme", folder.to_str().unwrap()]);
    let transcripts = || files(&folder.join("transcripts"));
    export().exits(0);
    ana.run(&["takeout", "all.tar"]).exits(0);
    let before = transcripts();
    assert!(!export().text().contains(" 0 unchanged"));
    assert_eq!(transcripts(), before);
    assert!(ana.run(&["takeout", "all.tar"]).text().contains("unchanged"));

    ana.append(&session.path(), session.user("second"));
    ana.sync();
    fs::remove_file(folder.join(".rookery-org-export")).unwrap();
    export().exits(0);
    assert_ne!(transcripts(), before);
    assert!(ana.run(&["takeout", "all.tar"]).text().contains("Wrote"));

    for name in ["org/records/teams.jsonl", "mine.tar"] {
        ana.write(name, "my notes");
    }
    export().fails_with("records/teams.jsonl");
    ana.run(&["takeout", "mine.tar"]).fails_with("exists");
    ana.run(&["delete", "s1", "--yes"]).exits(0);
    ana.run(&["takeout", "all.tar"]).fails_with("exists");
    fs::remove_file(folder.join("records/teams.jsonl")).unwrap();
    assert!(export().text().contains("1 removed") && transcripts().is_empty());
    server.org("globex");
    server.run(&["org", "export", "globex", folder.to_str().unwrap()]).fails_with("not empty");
}
