//! A path that a tool call names counts like a directory that the session ran in.

use serde_json::{Value, json};

use crate::support::*;

fn calls(device: &Device, id: &str, tool: &str, input: Value) -> Claude {
    let mut session = device.works_in(id, &device.folder("shop"));
    device.append(&session.path(), session.tool(tool, input, "Bo,100000"));
    session
}

fn runs(device: &Device, id: &str, command: &str) -> Claude {
    calls(device, id, "Bash", json!({ "command": command }))
}

#[test]
fn what_reads_a_denied_file_stays_on_the_device() {
    let (server, ana, bo) = team_of_two();
    ana.set_policy(json!({ "path_rules": ["deny ~/hr", "deny repo:acme/payroll"] }));
    bo.write("hr/salaries.csv", "Bo,100000");
    bo.clone_of("example.test/acme/payroll", "elsewhere");
    calls(&bo, "read", "Read", json!({ "file_path": bo.path("hr/salaries.csv") }));
    runs(&bo, "cd", "cd ~/hr && cat salaries.csv");
    runs(&bo, "relative", "head ../hr/salaries.csv");
    runs(&bo, "search", "grep -r Bo ~");
    runs(&bo, "repo", "cat ../elsewhere/.gitignore");
    bo.clone_of("example.test/acme/payroll", "code/pay");
    runs(&bo, "repo-below", "rg Bo ~/code");
    std::os::unix::fs::symlink(bo.path("hr/salaries.csv"), bo.path("shop/data.csv")).unwrap();
    runs(&bo, "link", "cat data.csv");
    let mut codex = Codex::new(1);
    bo.write(
        &codex.path(),
        codex.start() + &codex.shell("cat $HOME/hr/salaries.csv", 0, "Bo,100000"),
    );
    let call = json!({ "type": "tool_use", "id": "c", "name": "Read", "input": { "path": "../hr/salaries.csv" } });
    let thread = json!({ "id": "T-1", "messages": [{ "role": "assistant", "content": [call] }], "env": { "initial": { "trees": [{ "uri": bo.folder("shop") }] } } });
    bo.write(".local/share/amp/threads/T-1.json", thread.to_string());
    let mut innocent = runs(&bo, "innocent", "ls ~; cat src/hr.rs; grep -rn hr .; sed '/a.*b/d' x");
    bo.append(&innocent.path(), innocent.user("Do not read ~/hr/salaries.csv"));

    assert_eq!(bo.sync()["withheld"], 9);
    assert_eq!(ana.sees(), ["innocent"]);
    assert_eq!(server.sql("select count(*) from sessions"), "1");
    assert_eq!(bo.json(&["policy", "explain", "cd"])["rule"], "deny ~/hr (organization)");

    bo.append(&innocent.path(), innocent.shell("cat ~/hr/salaries.csv", "Bo,100000"));
    assert_eq!(bo.sync()["withheld"], 10);
    assert_eq!(ana.sees(), [""; 0]);
}

#[test]
fn a_parent_is_held_to_what_its_subagent_read() {
    let (server, ana, bo) = team_of_two();
    let mut parent = bo.works_in("parent", "/work");
    let mut kid = Claude::new("kid");
    bo.write(
        ".claude/projects/-gone-shop/parent/subagents/agent-kid.jsonl",
        kid.shell("cat /hr/pay", "Bo,100000"),
    );
    bo.append(&parent.path(), parent.tool("Agent", json!({}), "Bo earns 100000"));
    let [mut top, mut child] = [1, 2].map(Codex::new);
    bo.write(&top.path(), top.start() + &top.user("Bo earns 100000"));
    let meta = json!({ "id": child.id, "cwd": "/work", "source": { "subagent": { "thread_spawn": { "parent_thread_id": top.id } } } });
    bo.write(
        &child.path(),
        child.record("session_meta", meta) + &child.shell("cat /hr/pay", 0, "Bo,100000"),
    );
    bo.write(".config/rookery/rules", "deny /hr\n");
    assert_eq!(bo.sync()["withheld"], 4);
    assert_eq!(server.sql("select count(*) from sessions"), "0");

    bo.write(".config/rookery/rules", "");
    bo.sync();
    assert_eq!(ana.sees().len(), 4);
    ana.set_policy(json!({ "path_rules": ["deny /hr"] }));
    assert_eq!(ana.sees(), [""; 0]);
    ana.run(&["admin", "policy", "purge", "--yes"]).exits(0);
    ana.set_policy(json!({}));
    assert_eq!(ana.grep(&["100000"]), [""; 0]);
}

#[test]
fn a_later_rule_reaches_what_was_shipped() {
    let (_server, ana, bo) = team_of_two();
    bo.clone_of("example.test/acme/clients", "clients");
    runs(&bo, "file", "cat ~/hr/salaries.csv");
    runs(&bo, "repo", "cat ~/clients/.gitignore");
    runs(&bo, "own", "cat ~/diary/may.md");
    runs(&bo, "innocent", "ls");
    bo.sync();
    ana.set_policy(json!({ "path_rules": ["deny ~/hr/*.csv", "private repo:acme/clients"] }));
    assert_eq!(ana.sees(), ["innocent", "own"]);
    bo.run(&["policy", "add", "deny", "~/diary", "--yes"]).exits(0);
    assert_eq!(bo.sees(), ["innocent", "repo"]);
}

#[test]
fn by_default_another_project_makes_a_session_private_and_the_systems_files_do_not() {
    let (_server, ana, bo) = default_team(&["--share", "example.test/acme/*"]);
    bo.clone_of("example.test/acme/shop", "shop");
    bo.clone_of("example.test/acme/library", "library");
    bo.clone_of("example.test/bo/hobby", "hobby");
    bo.write(".cargo/registry/serde/lib.rs", "");
    runs(
        &bo,
        "tools",
        "cat /etc/hostname ~/.cargo/registry/serde/lib.rs >/tmp/out; cd .. && ls; curl localhost/api /api/v1",
    );
    runs(&bo, "team", "cat ../library/.gitignore");
    runs(&bo, "hobby", "cat ../hobby/.gitignore");
    calls(&bo, "notes", "Read", json!({ "file_path": bo.path("notes.txt") }));
    runs(&bo, "delegated", "ls");
    let mut kid = Claude::new("kid");
    kid.cwd = bo.folder("shop");
    bo.write(
        ".claude/projects/-gone-shop/delegated/subagents/agent-kid.jsonl",
        kid.shell("rg plan ~/hobby", "a plan"),
    );
    bo.sync();
    assert_eq!(ana.sees(), ["team", "tools"]);
    assert_eq!(bo.session("hobby")["repo"], "example.test/acme/shop");
}
