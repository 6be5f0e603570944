use proptest::prelude::*;

use super::ChangeLine::*;
use super::*;

/// Each change on one line: the path and its extent, then `-removed` and `+added`.
fn described(changes: Vec<FileChange>) -> Vec<String> {
    let describe = |change| match change {
        FileChange::Deleted(path) => format!("deleted {path}"),
        FileChange::Copied { from, to } => format!("{from} to {to}"),
        FileChange::Edited(Edit { path, extent, hunks }) => {
            let mut text = format!("{path} {extent:?}");
            for hunk in hunks {
                text.extend(hunk.removed.lines().map(|line| format!(" -{line}")));
                text.extend(hunk.added.lines().map(|line| format!(" +{line}")));
            }
            text
        }
    };
    changes.into_iter().map(describe).collect()
}

#[test]
fn every_form_of_edit_gives_its_lines() {
    let edited = [Effect::Edited { path: "/shop/src/a.rs".into() }];
    let replaced = "/shop/src/a.rs\n--- old (1 line)\n+++ new (9 lines)\n+++ new (1 line)\n- b";
    assert_eq!(
        changes(replaced, &edited),
        [File("/shop/src/a.rs"), Hunk, Removed("+++ new (9 lines)"), Added("- b")]
    );
    let patch = "*** Update File: src/a.rs\n@@\n same\n-a\n+b";
    assert_eq!(
        changes(patch, &edited),
        [File("/shop/src/a.rs"), Hunk, Other(" same"), Removed("a"), Added("b")]
    );
}

#[test]
fn a_script_gives_the_changes_of_its_commands() {
    let cases: &[(&str, &[&str])] = &[
        ("python <<EOF\ncat > no <<X\nEOF\ncat <<'EOF' >> \"a b\"\nb\nEOF\nls", &["a b Lines +b"]),
        ("cat <<EOF | sudo tee -a ../a >/dev/null\n\\$x\nEOF", &["a Lines +$x"]),
        ("f=src/a; echo 'x > y' >\"$f\" 2>&1\ndescription: a > b", &["src/a WholeFile +x > y"]),
        ("printf '%s\\n' a b >> $HOME/x/a", &["x/a Lines +a +b"]),
        ("make 2>log | sort > a", &["a Unknown"]),
        ("sed -i '' -e '3s|a/b|c|g' -e '$a\\z' a", &["a Unknown -a/b +c +z"]),
        (
            r"sed -Ei.bak '/x/ s/^(n = )1$/\12/' a b",
            &["a Unknown -n = 1 +n = 2", "b Unknown -n = 1 +n = 2"],
        ),
        (r"perl -0pi -e 's{\bold\(}{new(}g' -- -a", &["-a Unknown -old( +new("]),
        ("grep -l a . | xargs sed -i s/a/b/", &[" Unknown -a +b"]),
        ("sed -n 1p a; sed s/a/b/ a; git apply --check x; git rm -n a", &[]),
        ("git apply <<'P'\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n same\n-x\n+y\nP", &["a Lines -x +y"]),
        (
            "cat >/t/p <<P\n--- /dev/null\n+++ \"b/a\\\"b\"\n+y\nP\nbash -c 'ls'; patch -p1 -i /t/p",
            &["/t/p WholeFile +--- /dev/null ++++ \"b/a\\\"b\" ++y", "a\"b Lines +y"],
        ),
        (
            "git -C x mv a.rs lib && rm -rf -- -b",
            &["deleted a.rs", "a.rs to lib/a.rs", "deleted -b"],
        ),
        ("bash -lc 'cp a b'", &["a to b"]),
        (
            "python3 - <<'E'\np='a.py'  # it's here\ns=open(p).read().replace('x', \"\"\"y\nz\"\"\")\nopen(p,'w').write(s)\nE",
            &["a.py Unknown -x +y +z"],
        ),
        ("python3 -c \"print(open('a.py').read())\"", &[]),
    ];
    for (script, expected) in cases {
        assert_eq!(described(file_changes(script, &[Effect::Ran])), *expected, "{script}");
    }
}

#[test]
fn a_script_that_fails_keeps_the_edits_before_its_last_command() {
    let kept = |script, outcome, output| {
        described(changes_despite_failure(script, &[Effect::Ran], outcome, output))
    };
    let failed = Outcome::of_exit(Some(1));
    assert_eq!(kept("rm a && make test", failed, "1 failed"), ["deleted a"]);
    assert_eq!(kept("rm a && make test", Outcome::DECLINED, ""), [""; 0]);
    assert_eq!(kept("make && rm a", failed, ""), [""; 0]);
    assert_eq!(kept("sed -i s/a/b/ a && make", failed, "sed: can't read a"), [""; 0]);
}

#[test]
fn a_subject_is_found_however_it_is_given() {
    let script = "git add . && git commit -qam 'One' ; git -C x commit -m \"$(cat <<'EOF'\nTwo \")\n\nEOF\n)\"\n\
        echo git commit -m No\nrtk git commit -F - <<E\nThree\nE\ngit commit --message=Four; git commit -m \"$x\"\n\
        git merge --no-ff topic";
    assert_eq!(
        commit_subjects(script),
        ["One", "Two \")", "Three", "Four", "Merge branch 'topic'"]
    );
    assert_eq!(quoted_subjects("It's done with `git commit -m \"Five\"\n"), ["Five"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_script_panics(
        script in r#"(sed -i |perl -pi -e |python -c |git apply |git commit -m |cat |\.write\(|--- |\+\+\+ |s/|<<|\$\(|[éa1/\\'"`(){}$&;|>#\n ]){0,40}"#
    ) {
        file_changes(&script, &[Effect::Ran]);
        quoted_subjects(&script);
    }
}
