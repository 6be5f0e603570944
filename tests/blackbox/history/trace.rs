//! `trace` and `blame`, with real git.

use serde_json::{Value, json};

use crate::support::*;

/// A session whose records are dated now, as git's are.
pub struct CodingSession<'a> {
    device: &'a Device,
    folder: &'a str,
    pub transcript: Claude,
}

impl<'a> CodingSession<'a> {
    pub fn start(device: &'a Device, id: &str, folder: &'a str) -> Self {
        let mut transcript = Claude::new(id);
        transcript.cwd = device.path(folder).to_str().unwrap().into();
        transcript.is_now = true;
        device.write(
            &transcript.path(),
            transcript.user(&format!("Please do the work that is called {id}"))
                + &transcript.user("yes"),
        );
        Self { device, folder, transcript }
    }

    /// Three lines that only this file has.
    pub fn writes(&mut self, name: &str) {
        let path = format!("{}/{name}", self.folder);
        let content = source(name);
        self.device.write(&path, &content);
        let input = json!({ "file_path": self.device.path(path), "content": content });
        self.device.append(&self.transcript.path(), self.transcript.tool("Write", input, "Done"));
    }

    pub fn runs(&mut self, command: &str) {
        let output = self.device.sh(self.folder, command);
        self.device.append(&self.transcript.path(), self.transcript.shell(command, &output));
    }

    /// Records a call without making it. `details` is what Claude Code adds to the result.
    pub fn calls(&mut self, tool: &str, input: Value, output: &str, details: Value) {
        let records = self.transcript.tool(tool, input, output);
        let (call, result) = records.split_once('\n').unwrap();
        let mut result: Value = serde_json::from_str(result).unwrap();
        result["toolUseResult"] = details;
        self.device.append(&self.transcript.path(), format!("{call}\n{result}\n"));
    }

    pub fn hook(&self, event: &str, command: &str) {
        let input = json!({
            "hook_event_name": event, "session_id": self.transcript.id, "cwd": self.transcript.cwd,
            "tool_name": "Bash", "tool_input": { "command": command },
        });
        self.device.pipe(&["hook", "--agent", "claude"], &input.to_string()).exits(0);
    }
}

pub fn source(name: &str) -> String {
    format!(
        "fn total_of_{name}(items: &[Item]) -> Money {{\n    items.iter().map(Item::{name}_price).sum()\n}}\n"
    )
}

pub fn ask(device: &Device, arguments: &[&str]) -> Ran {
    run(device.command(arguments).current_dir(device.path("shop")), "")
}

/// `SESSION CONFIDENCE EVIDENCE...` for each match.
#[track_caller]
pub fn traced(device: &Device, target: &str) -> Vec<String> {
    device.sync();
    let describe = |found: &Value| {
        let words = [
            column(&json!([found]), "session_id"),
            column(&json!([found]), "confidence"),
            column(&found["evidence"], "kind"),
        ];
        words.concat().join(" ")
    };
    ask(device, &["trace", "--json", target]).json()["matches"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

pub fn shop() -> (Server, Device) {
    let (server, laptop) = team();
    laptop.repository("shop");
    laptop.sh("shop", "git remote add origin https://example.test/acme/shop");
    (server, laptop)
}

#[test]
fn a_commit_is_followed_through_a_worktree_a_rebase_and_an_amend() {
    let (_server, laptop) = shop();
    laptop.sh("shop", "git worktree add -q ../side");
    let mut author = CodingSession::start(&laptop, "author", "side");
    author.writes("cart");
    author.runs("git add .; git commit -m 'Add up the items of a shopping cart'");
    CodingSession::start(&laptop, "reader", "side").runs("git log --oneline; git show");
    let made = laptop.sh("shop", "git worktree remove ../side; git rev-parse --short side");
    assert_eq!(traced(&laptop, &made), ["author exact commit subject lines"]);
    assert_eq!(column(&laptop.json(&["trace", &made])["matches"], "confidence"), ["exact"]);

    laptop
        .sh("shop", "echo notes > notes; git add .; git commit -qm Notes; git rebase -q main side");
    assert_eq!(traced(&laptop, "HEAD"), ["author likely patch subject lines"]);
    laptop.sh("shop", "echo '// by hand' >> cart; git commit -qa --amend -m Reworded");
    assert_eq!(traced(&laptop, "HEAD"), ["author likely lines"]);
    assert_eq!(traced(&laptop, "main..side"), ["author likely lines"]);
    assert_eq!(ask(&laptop, &["trace", "main"]).text(), "no evidence\nscope: team\n");
    ask(&laptop, &["trace", "--", "--output=x"]).fails_with("is no commit, range");
    ask(&laptop, &["trace", "0123456789abcdef"]).exits(3);
}

#[test]
fn a_subagents_commit_counts_for_its_top_session() {
    let (_server, laptop) = shop();
    let top = CodingSession::start(&laptop, "top", "shop");
    let mut subagent = Claude::new("kid");
    subagent.cwd = top.transcript.cwd.clone();
    subagent.is_now = true;
    let command = "echo notes > notes; git add .; git commit -m 'Keep notes on the shopping cart'";
    laptop.write(
        &top.transcript.path().replace(".jsonl", "/subagents/agent-kid.jsonl"),
        subagent.user("commit the notes") + &subagent.shell(command, &laptop.sh("shop", command)),
    );
    laptop.sync();
    let found = ask(&laptop, &["trace", "--json", "HEAD"]).json();
    assert_eq!(column(&found["matches"], "session_id"), ["top"]);
}

#[test]
fn a_squash_names_each_session_and_a_commit_by_hand_only_its_writer() {
    let (server, laptop) = shop();
    laptop.sh("shop", "git checkout -qb topic");
    let mut one = CodingSession::start(&laptop, "one", "shop");
    let mut two = CodingSession::start(&laptop, "two", "shop");
    one.writes("tax");
    one.writes("duty");
    one.runs("git add .; git commit -m Tax");
    two.writes("fee");
    two.runs("git add .; git commit -m Fee");
    laptop.append(
        &two.transcript.path(),
        two.transcript.shell("gh pr create", "https://example.test/acme/shop/pull/7"),
    );
    laptop.sh(
        "shop",
        "git checkout -q main; git merge -q --squash topic; git commit -qm 'Charges (#7)'",
    );
    assert_eq!(traced(&laptop, "HEAD"), ["one likely lines lines", "two likely lines"]);
    for pull_request in ["#7", "https://example.test/acme/shop/pull/7/files"] {
        assert_eq!(
            traced(&laptop, pull_request),
            ["two exact pull_request lines", "one likely lines lines"]
        );
    }

    CodingSession::start(&laptop, "writer", "shop").writes("tip");
    assert_eq!(traced(&laptop, "tip"), ["writer likely lines"]);
    laptop.sh("shop", "git add .; git commit -qm Later --date \"@$(($(date +%s) + 200000))\"");
    assert_eq!(traced(&laptop, "HEAD"), ["writer likely lines"]);
    laptop.sh(
        "shop",
        "printf 'fn round_to_whole_cents() {\\n}\\n' >> tip; git commit -qam Unrelated",
    );
    assert_eq!(traced(&laptop, "HEAD"), [""; 0]);

    let bo = server.member("acme", "bo@acme.test", "desktop");
    bo.sh("", &format!("git clone -q {} shop", laptop.path("shop").display()));
    assert_eq!(traced(&bo, "HEAD~"), ["writer likely lines"]);
    laptop.run(&["visibility", "writer", "owner"]).exits(0);
    assert_eq!(traced(&bo, "HEAD~"), [""; 0]);
    laptop.run(&["delete", "writer", "--yes"]).exits(0);
    eventually("its clues were erased", || {
        server.sql("select count(distinct session_id) from clues") == "2"
    });
    bo.write(".config/rookery/rules", "deny ~/shop");
    ask(&bo, &["trace", "HEAD"]).fails_with("nothing of it was sent");
}

#[test]
fn a_hook_records_a_commit_that_prints_nothing() {
    let (_server, laptop) = shop();
    let mut quiet = CodingSession::start(&laptop, "quiet", "shop");
    for (command, found) in [
        ("git commit -q --allow-empty -m A", &["quiet exact hook subject"][..]),
        ("echo git commit", &[]),
    ] {
        quiet.hook("PreToolUse", command);
        quiet.runs(command);
        if found.is_empty() {
            laptop.sh("shop", "git commit -q --allow-empty -m 'By hand, meanwhile'");
        }
        quiet.hook("PostToolUse", command);
        assert_eq!(traced(&laptop, "HEAD"), found);
    }
}

#[test]
fn blame_shows_the_edit_and_the_prompt_of_committed_and_uncommitted_lines() {
    let (_server, laptop) = shop();
    let mut first = CodingSession::start(&laptop, "first", "shop");
    first.writes("cart");
    first.runs("git add .; git commit -m Cart");
    laptop.sh("shop", "git mv cart 'my cart'; echo 'const TYPED_BY_A_PERSON: bool = true;' >> 'my cart'; git commit -qam Moved");
    let mut second = CodingSession::start(&laptop, "second", "shop");
    second.runs(&format!("cat >> 'my cart' <<EOF\n{}EOF", source("tax")));
    laptop.hook("claude", "UserPromptSubmit", "second");
    laptop.sync();

    let spans = &ask(&laptop, &["blame", "--json", "my cart"]).json()["spans"];
    assert_eq!(
        [column(spans, "last_line"), column(spans, "confidence"), column(spans, "live")],
        [["3", "4", "7"], ["exact", "null", "likely"], ["false", "false", "true"]]
    );
    assert_eq!(
        (&spans[0]["prompt"]["text"], &spans[2]["commit"]),
        (&json!("Please do the work that is called first"), &Value::Null)
    );
    let edit = laptop.json(&["read", spans[0]["edit"]["address"].as_str().unwrap(), "-C", "0"]);
    assert!(edit["messages"][0]["text"].as_str().unwrap().contains("total_of_cart"));
    let text = ask(&laptop, &["blame", "my cart:6"]).text();
    assert!(
        text.starts_with("line 6: not committed") && text.contains("live; ask it: rookery send"),
        "{text}"
    );
    ask(&laptop, &["blame", "my cart:90"]).fails_with("none of the file's 7 lines");

    for (arguments, shown) in [
        (json!({ "target": "my cart", "lines": "1-2" }), "called first"),
        (json!({ "target": "HEAD~" }), "[exact]"),
    ] {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "trace", "arguments": arguments } });
        let mut relay = laptop.command(&["mcp"]);
        let answer = run(
            relay.current_dir(laptop.path("shop")).env("ROOKERY_SESSION", "first"),
            &call.to_string(),
        )
        .text();
        assert!(answer.contains(shown), "{answer}");
    }
}

#[test]
fn a_file_name_that_every_repository_has_is_traced_within_the_commits_own() {
    let (_server, laptop) = shop();
    laptop.clone_of("example.test/acme/till", "till");
    CodingSession::start(&laptop, "author", "shop").writes("README");
    for number in 0..101 {
        CodingSession::start(&laptop, &format!("elsewhere-{number}"), "till").writes("README");
    }
    laptop.sh("shop", "git add .; git commit -qm 'Describe the shop'");
    assert_eq!(traced(&laptop, "HEAD"), ["author likely lines"]);
}
