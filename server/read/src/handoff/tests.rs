use rookery_protocol::Kind;
use rookery_transcript::block::{Entry, Origin};
use rookery_transcript::{Effect, Outcome};

use super::calls::Calls;

#[derive(Default)]
struct Session {
    calls: Calls,
    last_number: u32,
}

impl Session {
    fn call(
        mut self,
        tool: &str,
        text: &str,
        effect: Option<Effect>,
        outcome: Outcome,
        output: &str,
    ) -> Self {
        self.last_number += 1;
        let call = Entry {
            number: self.last_number,
            kind: Kind::ToolCall,
            time: 0,
            tool: Some(tool.into()),
            call: None,
            outcome: Outcome::default(),
            effects: Vec::from_iter(effect),
            copied: false,
            superseded: false,
            echo: false,
            original_checksum: 0,
            origin: Origin::default(),
        };
        self.calls.add_call(&call, text);
        self.calls.add_result(
            String::new(),
            &Entry { call: Some(call.number), outcome, ..call },
            output,
        );
        self
    }

    fn run(self, command: &str, code: i32, output: &str) -> Self {
        self.call("sh", command, Some(Effect::Ran), exit(code), output)
    }

    fn open(self) -> Vec<String> {
        self.calls.open_failures().into_iter().map(|failure| failure.call).collect()
    }
}

fn exit(code: i32) -> Outcome {
    Outcome { failed: code != 0, exit_code: Some(code), ..Outcome::default() }
}

fn is_fixed(failed: &str, output: &str, passed: &str) -> bool {
    Session::default().run(failed, 1, output).run(passed, 0, "ok").open().is_empty()
}

#[test]
fn a_check_that_passes_in_another_spelling_is_fixed() {
    for (failed, passed) in [
        ("cargo test", "cd /src/kiln && cargo test --quiet 2>&1 | tail -20"),
        ("cargo test -p kiln timer", "cargo test --workspace"),
        ("go test -v -run TestTimer ./kiln/timer", "CGO_ENABLED=0 go test -count=1 ./kiln/..."),
        ("python -m pytest tests/test_a.py::test_b -x", "uv run pytest tests"),
        ("npm test", "timeout 60 npm run test > out.log"),
        ("cd web && npx tsc --noEmit", "cd /src/kiln/web; tsc"),
        ("make lint", "make fmt && make lint && make test"),
        ("git commit -m one", "git add . && git commit -m two"),
        ("grep kiln notes.md", "cargo build"),
        ("npx vitest run a.test.ts", "npx vitest run"),
        ("cargo check", "cargo build"),
        ("go build ./...", "go test ./..."),
        ("cargo test -j 2 -- --test-threads=1", "cargo nextest run"),
        ("pytest -n 4 --maxfail=1", "pytest"),
        ("git merge topic", "git commit -m merged"),
    ] {
        assert!(is_fixed(failed, "wrong", passed), "{failed}");
    }
    assert!(is_fixed("mise run test", "[test] $ go test ./...\nFAIL", "go test ./..."));
    assert!(is_fixed("make fmt && make lint && make test", "lint: unused", "make lint"));
}

#[test]
fn a_smaller_or_different_check_fixes_nothing() {
    for (failed, passed) in [
        ("cargo test", "cargo build"),
        ("cargo test", "cargo test timer"),
        ("cargo test", "cargo test --no-run"),
        ("cargo test -p kiln", "cargo test -p glaze"),
        ("go test -tags=slow ./...", "go test ./..."),
        ("pytest tests/test_a.py", "pytest tests/test_b.py"),
        ("cd web && npm test", "cd api && npm test"),
        ("npm run lint", "npm run build"),
        ("cargo test", "echo 'cargo test'"),
        ("./deploy.sh live", "./deploy.sh staging"),
        ("pytest", "pytest --ignore=tests/bad.py"),
        ("cargo test", "cargo test -- --skip=bad"),
        ("python migrate.py up", "python migrate.py status"),
        ("git push origin main", "git push origin other"),
    ] {
        assert!(!is_fixed(failed, "wrong", passed), "{failed} and {passed}");
    }
    for output in ["1 FAILED", "1 failed, 3 passed", "  12 failing", "101"] {
        let hidden =
            Session::default().run("cargo test", 1, "").run("cargo test | tail", 0, output);
        assert_eq!(hidden.open(), ["sh: cargo test"], "{output}");
    }
    assert!(!is_fixed("pytest", "No such file or directory\n1 failed", "pytest tests/other.py"));
}

#[test]
fn a_corrected_command_is_fixed() {
    assert!(is_fixed("pyhton fire.py", "pyhton: command not found", "python3 fire.py"));
    assert!(is_fixed("npm run tset", "Missing script: tset", "npm test"));
    assert!(is_fixed("cd wbe && npm test", "cd: no such file or directory", "cd web && npm test"));
    assert!(!is_fixed("cargo test", "kiln.toml: No such file or directory", "cargo build"));
}

#[test]
fn only_the_latest_failure_of_a_check_is_open() {
    let session = Session::default().run("cargo test", 1, "").run("cargo test -q", 1, "");
    let declined = session.call("sh", "cargo test", Some(Effect::Ran), Outcome::DECLINED, "");
    assert_eq!(declined.open(), ["sh: cargo test -q"]);
}

#[test]
fn an_edit_is_fixed_by_any_later_change_to_its_file() {
    let edit = |session: Session, tool, path: &str, code| {
        session.call(tool, path, Some(Effect::Edited { path: path.into() }), exit(code), "")
    };
    let failed = edit(edit(Session::default(), "Edit", "/a.rs", 1), "Edit", "/b.rs", 1);
    assert_eq!(edit(failed, "Write", "/a.rs", 0).open(), ["Edit: /b.rs"]);
}

#[test]
fn a_long_command_counts_once_a_poll_has_seen_it_end() {
    let start = || {
        let running = "Process running with session ID 7\nOutput:";
        let session = Session::default().run("make test", 1, "");
        session.call("sh", "make test -s", Some(Effect::Ran), Outcome::default(), running)
    };
    let polled = |code| start().call("write_stdin", "session_id: 7", None, exit(code), "").open();
    assert_eq!(start().open(), ["sh: make test"]);
    assert_eq!(polled(0), [""; 0]);
    assert_eq!(polled(2), ["sh: make test -s"]);
}
