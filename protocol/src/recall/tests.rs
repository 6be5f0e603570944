use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{NOTE_START, QUOTE_END, QUOTE_START, Status, path_in_repo, signatures};
use crate::redact::{Syntax, redact};

fn texts(command: &str, output: &str, status: Status) -> Vec<String> {
    signatures(command, output, status).into_iter().map(|signature| signature.text).collect()
}

fn first(command: &str, output: &str) -> Option<String> {
    texts(command, output, Status::Failed).into_iter().next()
}

#[test]
fn paths_numbers_times_ids_and_colours_do_not_count() {
    for [one, other] in [
        [
            "fatal: unable to read 1a2b3c4d5e6f",
            "\x1b[31mfatal:\x1b[0m unable to read 99ee00aa11bb\r\n",
        ],
        [
            "error: cannot lock /src/kiln/glaze.db",
            "2026-03-01T10:00:00Z error: cannot lock C:\\kiln\\x.db",
        ],
        [
            "error: lock held at a.rs:7 for 5ms (pid 12)",
            "error: lock held at b.rs:1204 for 1.2s (pid 99871)",
        ],
        [
            "/a/kiln.toml:3:1: the key `heat` is not allowed here",
            "/b/kiln.toml:90:4: the key `heat` is not allowed here",
        ],
        [
            "Error: connect ECONNREFUSED 127.0.0.1:41001",
            "Error: connect ECONNREFUSED 10.0.0.2:52777",
        ],
        ["Error: Cannot find module '../a/clay.js'", "Error: Cannot find module '/k/b/clay.js'"],
        ["bash: line 1: kiln: command not found", "zsh:3: command not found: kiln"],
        [
            "oven/a.go:3:9: heat is too high (maxheat)",
            "[lint] b.go:71:2: heat is too high (maxheat)",
        ],
        [
            "fatal: The current branch one has no upstream",
            "fatal: The current branch two has no upstream",
        ],
    ] {
        assert!(first("make lint", one).is_some(), "{one}");
        assert_eq!(first("make lint", one), first("make lint", other));
    }
}

#[test]
fn what_tells_errors_apart_is_kept() {
    for [one, other] in [
        ["sh: kiln: command not found", "sh: glaze: command not found"],
        [
            "ModuleNotFoundError: No module named 'clay'",
            "ModuleNotFoundError: No module named 'slip'",
        ],
        ["error: the oven refused with KX1041", "error: the oven refused with KX1042"],
        [
            "error: build failed because the glaze is too thin",
            "error: build failed because the clay is too wet",
        ],
        ["make: invalid option -- Z", "make: invalid option -- Y"],
        ["a.go:3:9: G101: a weak glaze (gosec)", "a.go:3:9: G102: a weak glaze (gosec)"],
        [
            "1 error in 0.08s\nE   ImportError: no clay here",
            "1 error in 0.08s\nE   ImportError: no slip here",
        ],
        ["Error: Cannot find module 'clay/fp'", "Error: Cannot find module 'slip/fp'"],
        ["error: pull access denied for acme/kiln", "error: pull access denied for acme/oven"],
        ["bash: ./fire.sh: Permission denied", "bash: /etc/kiln: Permission denied"],
        [
            "Error: connect ECONNREFUSED 127.0.0.1:5432",
            "Error: connect ECONNREFUSED 127.0.0.1:6379",
        ],
        [
            "OSError: failed to connect to ('db', 5432)",
            "OSError: failed to connect to ('db', 6379)",
        ],
        ["KeyError: 'KILN_URL'", "KeyError: 'OVEN_URL'"],
        ["Makefile:12: *** missing separator.  Stop.", "Makefile:12: *** missing 'endif'.  Stop."],
        ["a.py:3:9: F401 unused", "a.py:3:9: E501 too long"],
    ] {
        assert!(first("make", one).is_some() && first("make", other).is_some(), "{one}");
        assert_ne!(first("make", one), first("make", other));
    }
}

#[test]
fn a_generic_failure_has_no_signature() {
    for (command, output) in [
        ("grep kiln notes.md", ""),
        ("./fire.sh", "Exit code 1"),
        ("cat gone.txt", "cat: gone.txt: No such file or directory"),
        ("go build ./...", "# kiln\n./a.go:3:9: undefined: heat"),
        ("tsc", "a.ts(3,9): error TS2304: Cannot find name 'heat'."),
        ("cargo build", "error[E0425]: cannot find value `heat`\nerror: could not compile `kiln`"),
        (
            "go test ./...",
            "Error: the oven is cold\n--- FAIL: TestHeat\n    a_test.go:9: got 3, want 4\nFAIL",
        ),
        ("pytest", "E   AssertionError: assert 3 == 4\nFAILED a.py::test_heat\n1 failed"),
        ("pytest", "ImportError while importing test module '/k/a.py'.\n=== 1 error in 0.3s ==="),
        (
            "pytest",
            "E   SyntaxError: invalid syntax\n!!! Interrupted: 1 error during collection !!!",
        ),
        ("python a.py", "KeyError: 'heat'"),
        ("make test", "make: *** [Makefile:3: test] Error 1"),
    ] {
        assert_eq!(first(command, output), None, "{command}");
    }
}

#[test]
fn a_pipe_hides_no_error_and_a_log_that_is_only_read_is_none() {
    let error = "error: the kiln is not licensed";
    assert_eq!(texts("kiln fire 2>&1 | tail -3", error, Status::Passed).len(), 1);
    assert_eq!(texts("kiln fire", error, Status::Unknown).len(), 1);
    assert_eq!(texts("kiln fire", error, Status::Passed), [""; 0]);
    assert_eq!(texts("cat kiln.log | tail", error, Status::Passed), [""; 0]);
}

#[test]
fn a_note_is_not_read_as_an_error_and_its_quotes_are_masked() {
    let note = format!("{NOTE_START}error: cannot fire {QUOTE_START}kiln \"a\\b\" é{QUOTE_END}.");
    assert_eq!(first("kiln", &note), None);
    let mut record = serde_json::json!([note, [["kept"]]]).to_string().into_bytes();
    assert_eq!(redact(&mut record, Syntax::Json), 1);
    let record: serde_json::Value = serde_json::from_slice(&record).unwrap();
    assert!(record[0].as_str().unwrap().ends_with("[[data: [REDACTED:quote] ]]."), "{record}");
    let mut unclosed = serde_json::json!([QUOTE_START, QUOTE_END]).to_string().into_bytes();
    assert_eq!(redact(&mut unclosed, Syntax::Json), 0);
}

#[test]
fn a_file_has_one_path_in_every_clone() {
    for (root, path) in [
        ("/src/kiln", "/src/kiln/./lib/x/../a.rs"),
        ("D:\\kiln\\", "D:\\kiln\\lib\\a.rs"),
        ("/src/kiln", "/src/kiln/.claude/worktrees/fix/lib/a.rs"),
    ] {
        assert_eq!(path_in_repo(root, path).as_deref(), Some("lib/a.rs"));
    }
    assert_eq!(path_in_repo("/src/kiln", "/src/kiln2/a.rs"), None);
    assert_eq!(path_in_repo("/src/kiln", "/src/kiln/../a.rs"), None);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_output_panics(output in "(error: |a\\.go:1:2: |\\(|\\)|\\[|\\]|: |é|İ|\n| |zsh|'|/|1|x){0,40}") {
        prop_assert!(signatures("make lint | tail", &output, Status::Failed).len() <= 16);
    }
}
