use rookery_protocol::recall::Status;
use rookery_transcript::changes::{Edit, Extent, FileChange, Hunk};

use super::{Command, EpisodeFinder, evades_test};

const NO_CLAY: &str = "ModuleNotFoundError: No module named 'clay'";
const LINT: &str = "oven/heat.go:3:9: the heat is too high (maxheat)";

/// Each step is `edit PATH`, or a command with its output. An output that starts with `ok` passes.
/// Step N has the call 2N, counted from 0.
fn run(steps: &[(&str, &str)]) -> EpisodeFinder {
    let mut finder = EpisodeFinder::default();
    for ((script, output), call) in steps.iter().zip((0..).step_by(2)) {
        let is_hidden = script.contains("| tail");
        let status =
            if output.starts_with("ok") || is_hidden { Status::Passed } else { Status::Failed };
        match script.strip_prefix("edit ") {
            Some(path) => finder.edit(call, path),
            None => {
                finder.command(&Command { call, result: call + 1, time: 0, script, output, status })
            }
        }
    }
    finder
}

/// The steps that each distinct episode names as its fix.
fn fixes(steps: &[(&str, &str)]) -> Vec<Vec<u32>> {
    let in_steps = |calls: Vec<u32>| calls.into_iter().map(|call| call / 2).collect();
    let mut found: Vec<Vec<u32>> =
        run(steps).episodes.into_iter().map(|episode| in_steps(episode.changes)).collect();
    found.dedup();
    found
}

#[test]
fn a_fix_is_a_command_an_edit_or_a_corrected_command() {
    let installed =
        [("pytest", NO_CLAY), ("ls", "ok"), ("pip install clay", "ok"), ("pytest -q", "ok")];
    assert_eq!(fixes(&installed), [[2]]);
    let edited = [
        ("make lint | tail", LINT),
        ("edit /k/README.md", ""),
        ("edit /k/oven/heat.go", ""),
        ("make lint", "ok"),
    ];
    assert_eq!(fixes(&edited), [[2]]);
    let corrected = [
        ("cat -A a.txt", "cat: illegal option -- A"),
        ("edit /k/a.txt", ""),
        ("cat -v a.txt", "ok"),
    ];
    assert_eq!(fixes(&corrected), [[2]]);
    assert_eq!(fixes(&[("pytest", NO_CLAY), ("pip install clay && pytest", "ok")]), [[1]]);
    assert_eq!(fixes(&[("pytest", NO_CLAY), ("pip install clay || true; pytest", "ok")]), [[1]]);
    let nameless = ("git commit -m x", "fatal: unable to auto-detect email address");
    let named = [nameless, ("git config user.email a@acme.test", "ok"), ("git commit -m x", "ok")];
    assert_eq!(fixes(&named), [[1]]);
    let unformatted = ("npm run lint", "[warn] Code style issues found in 2 files.");
    assert_eq!(
        fixes(&[unformatted, ("npx prettier --write .", "ok"), ("npm run lint", "ok")]),
        [[1]]
    );
    assert_eq!(fixes(&[unformatted, ("npm run lint:fix", "ok")]), [[1]]);
    assert_eq!(fixes(&[("kiln fire", "error: no licence"), ("kiln cool", "ok")]), [[0; 0]; 0]);
}

#[test]
fn only_what_followed_the_last_failure_is_the_fix() {
    let steps = [
        ("pytest", NO_CLAY),
        ("pip install slip", "ok"),
        ("pytest", NO_CLAY),
        ("pip install clay", "ok"),
        ("pytest", "ok"),
    ];
    assert_eq!(fixes(&steps), [[3]]);
    let passes: Vec<bool> = run(&steps).sequels.iter().map(|sequel| sequel.has_passed).collect();
    assert_eq!(passes, [false, true]);
}

#[test]
fn a_pass_that_proves_nothing_is_no_fix() {
    for later in [
        &[("pytest", "ok")][..],
        &[("pip install clay", "ok")],
        &[("rm tests/test_clay.py", "ok"), ("pytest", "ok")],
        &[("pip install clay", "ok"), ("pytest | tail", "1 failed")],
        &[("pip install clay", "ok"), ("pytest --help", "ok")],
        &[("pytest tests/test_other.py", "ok")],
        &[("pytest || true", "ok")],
        &[("pytest 2>/dev/null; echo done", "ok")],
        &[("pytest &", "ok")],
        &[("edit README.md", ""), ("pytest", "ok")],
        &[("pytest --ignore=tests/test_clay.py", "ok")],
        &[("edit a", ""), ("edit b", ""), ("edit c", ""), ("edit d", ""), ("pytest", "ok")],
    ] {
        assert_eq!(fixes(&[&[("pytest", NO_CLAY)], later].concat()), [[0; 0]; 0], "{later:?}");
    }
    let skipped =
        [("git commit -m x", LINT), ("edit heat.go", ""), ("git commit --no-verify -m x", "ok")];
    let refused = ("git commit -m x", "error: the hook refuses this subject");
    let behind = ("git push origin x", "! [rejected] x -> x (fetch first)");
    let offline = ("npm ci", "npm error code ETIMEDOUT");
    for steps in [
        &skipped[..],
        &[refused, ("HUSKY=0 git commit -m x", "ok")],
        &[behind, ("git push --force origin x", "ok")],
        &[offline, ("edit a.js", ""), ("npm ci", "ok")],
    ] {
        assert_eq!(fixes(steps), [[0; 0]; 0], "{steps:?}");
    }
}

#[test]
fn an_edit_that_skips_or_removes_a_test_is_seen() {
    let evades = |removed: &str, added: &str| {
        let hunks = vec![Hunk { removed: removed.into(), added: added.into() }];
        evades_test(&FileChange::Edited(Edit { path: "a.py".into(), extent: Extent::Lines, hunks }))
    };
    assert!(evades("def test_a():", "@pytest.mark.skip\ndef test_a():"));
    assert!(evades("def test_a():\n  pass", ""));
    assert!(!evades("def test_a():\n  pass", "def test_a():\n  import clay"));
    assert!(evades_test(&FileChange::Deleted("/k/heat_test.go".into())));
}
