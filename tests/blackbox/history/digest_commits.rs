//! A session's digest and handoff list the commits that `trace` finds for it.

use serde_json::{Value, json};

use super::trace::{CodingSession, shop, traced};
use crate::support::*;

#[test]
fn a_digest_has_quiet_hooked_merged_and_delegated_commits() {
    let (_server, laptop) = shop();
    let head = || laptop.sh("shop", "git rev-parse --short=7 HEAD");
    let mut top = CodingSession::start(&laptop, "top", "shop");
    let mut expected = Vec::new();
    for (command, subject) in [
        ("git commit -q --allow-empty -m Logged && git log --oneline -2", "Logged"),
        ("git commit -q --allow-empty -m Parsed && git rev-parse HEAD", "Parsed"),
        ("git commit -q --allow-empty -m Hooked", "Hooked"),
        (
            "git merge --no-ff --no-edit $(git commit-tree -p HEAD -m Side HEAD^{tree}) -m Joined",
            "Joined",
        ),
    ] {
        let has_hooks = ["Hooked", "Joined"].contains(&subject);
        if has_hooks {
            top.hook("PreToolUse", command);
        }
        top.runs(command);
        if has_hooks {
            top.hook("PostToolUse", command);
        }
        assert!(traced(&laptop, "HEAD")[0].starts_with("top exact"), "{command}");
        expected.push(format!("{} {subject}", head()));
    }
    top.runs("git commit -q --allow-empty -m 'Listed later'");
    top.runs("git log -1");
    expected.push(format!("{} Listed later", head()));
    top.runs("git commit -q --allow-empty -m Quiet");
    expected.push(" Quiet".into());
    top.runs("git commit -q -m Refused | cat");
    top.runs("git commit -q --allow-empty -m Unpushed && git push 2>&1 | cat");
    expected.push(" Unpushed".into());

    let mut subagent = Claude::new("kid");
    subagent.cwd = top.transcript.cwd.clone();
    subagent.is_now = true;
    let mut commit = |subject: &str| {
        let command = format!("git commit --allow-empty -m {subject}");
        let records = subagent.shell(&command, &laptop.sh("shop", &command));
        expected.push(format!("{} {subject}", head()));
        records
    };
    for record in commit("Relayed").lines() {
        let message: Value = serde_json::from_str(record).unwrap();
        let progress = top.transcript.record("progress", json!({ "data": { "message": message } }));
        laptop.append(&top.transcript.path(), progress);
    }
    assert_eq!(traced(&laptop, "HEAD"), ["top exact commit subject"]);
    laptop.write(
        &top.transcript.path().replace(".jsonl", "/subagents/agent-kid.jsonl"),
        commit("Delegated"),
    );
    laptop.sync();

    let handoff = laptop.json(&["handoff", "top"]);
    let commits = &handoff["session"]["commits"];
    let describe = |(id, subject): (String, String)| format!("{id:.7} {subject}");
    let listed = column(commits, "id").into_iter().zip(column(commits, "subject"));
    assert_eq!(listed.map(describe).collect::<Vec<_>>(), expected);
    let text = laptop.run(&["handoff", "top"]).text();
    assert!(text.contains(&head()), "{text}");
}
