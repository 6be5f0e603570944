use serde_json::json;

use super::*;
use crate::Commit;

#[test]
fn it_sums_up_a_session() {
    let digest = parse(Agent::Claude, CLAUDE).digest;
    assert_eq!((digest.prompts, digest.commands, digest.failures), (4, 3, 1));
    assert_eq!(digest.files, ["/src/kiln/timer.rs"]);
    assert_eq!(*digest.commits, [Commit::new("1a2b3c4", "Keep the deadline")]);
    assert_eq!(digest.last_reply.as_deref(), Some("The timer now survives."));
    assert!(digest.started_at < digest.last_activity_at);
    assert_eq!(serde_json::from_value::<Digest>(json!(digest)).unwrap(), digest);
}

#[test]
fn revising_counts_only_what_is_new() {
    let Stored { mut digest, mut messages, .. } = parse(Agent::Claude, CLAUDE);
    let before = digest.clone();
    messages.iter().rev().for_each(|message| digest.revise(message));
    assert_eq!(digest, before);

    let result = messages.iter_mut().find(|message| message.kind == Kind::ToolResult).unwrap();
    result.outcome.failed = true;
    digest.revise(result);
    digest.revise(result);
    assert_eq!(digest.failures, before.failures + 1);
}

#[test]
fn a_weak_first_prompt_gives_way() {
    let intent = |prompts: &[&str], title| {
        let file: String = prompts.iter().copied().map(prompt).collect();
        parse(Agent::Claude, file).digest.intent(title).unwrap()
    };
    let strong = "Rename the ledger module";
    assert_eq!(intent(&[strong], Some("Title")), strong);
    assert_eq!(intent(&["hi", strong], Some("Title")), "Title");
    assert_eq!(intent(&["Continue from where you stopped", strong], None), strong);
    assert_eq!(intent(&["hi"], None), "hi");
    assert_eq!(intent(&[&"é\n".repeat(500)], None).chars().count(), 120);
}

#[test]
fn only_a_command_that_commits_can_report_a_commit() {
    let commits = |command: &str| {
        let call =
            json!({"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": command}});
        let banner = "[main (root-commit) 0123abc] Begin";
        let result = json!({"type": "tool_result", "tool_use_id": "t", "content": banner});
        let record = json!({"type": "assistant", "message": {"content": [call, result]}});
        !parse(Agent::Claude, record.to_string()).digest.commits.is_empty()
    };
    for command in [
        "cargo fmt && git -C a -c b=c commit -m 'x'",
        "# it's time\nA=1 /usr/bin/git cherry-pick 1",
        "bash -lc 'git commit'",
        "cat >m <<EOF\nit's\nEOF\ngit commit -F m",
    ] {
        assert!(commits(command), "{command}");
    }
    for command in [
        "git log --grep commit",
        "grep 'x; git commit' log",
        "echo git commit; cat log",
        "cat <<'EOF'\ngit commit\nEOF",
    ] {
        assert!(!commits(command), "{command}");
    }
}
