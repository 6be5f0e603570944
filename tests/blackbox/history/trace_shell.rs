//! `trace` finds work that was done through the shell, or only planned.

use serde_json::{Value, json};

use super::trace::{CodingSession, shop, source, traced};

#[test]
fn an_edit_through_the_shell_leads_to_its_session() {
    let (_server, laptop) = shop();
    let files = "for n in a b c d e f g h; do printf \"name = $n\\nlet timeout = 30; // seconds\\n\" > $n.txt; done";
    laptop.sh("shop", &format!("{files}; git add .; git commit -qm Files"));
    for (id, command, evidence) in [
        ("sed", "sed -i 's/30/60/' a.txt", "lines"),
        ("found", "echo b.txt | xargs sed -i 's/timeout/deadline/'", "lines"),
        ("echo", "echo 'let retries = 3;' >> c.txt", "lines"),
        (
            "apply",
            "git apply <<'P'\n--- a/d.txt\n+++ b/d.txt\n@@ -1,2 +1,2 @@\n-name = d\n+title = d\n let timeout = 30; // seconds\nP",
            "lines",
        ),
        ("move", "git mv e.txt 'new \"e\".txt'", "file"),
        ("remove", "rm f.txt", "file"),
        ("copy", "cp g.txt copy.txt", "file"),
        ("redirect", "seq 5 > numbers.txt", "file"),
    ] {
        CodingSession::start(&laptop, id, "shop").runs(command);
        laptop.sh("shop", "git add -A; git commit -qm 'By hand'");
        assert_eq!(traced(&laptop, "HEAD"), [format!("{id} likely {evidence}")]);
    }
    laptop.sh("shop", "echo 'typed = true' | tee -a a.txt c.txt >> h.txt; git commit -qam Typed");
    assert_eq!(traced(&laptop, "HEAD"), [""; 0]);
    laptop.sh("shop", "echo 'again = true' >> a.txt; git commit -qam Again");
    assert_eq!(traced(&laptop, "HEAD"), [""; 0]);
}

#[test]
fn a_file_that_is_renamed_before_its_first_commit_keeps_its_writer() {
    let (_server, laptop) = shop();
    CodingSession::start(&laptop, "writer", "shop").writes("draft");
    laptop.sh("shop", "mv draft final; git add .; git commit -qm Final");
    assert_eq!(traced(&laptop, "HEAD"), ["writer likely lines"]);
}

#[test]
fn a_plan_counts_only_where_nothing_else_explains_the_commit() {
    let (_server, laptop) = shop();
    let command = "git add .; git commit -qm 'Round every total to whole cents'";
    let prompt = json!({ "prompt": format!("Do it, and then run:\n{command}") });
    CodingSession::start(&laptop, "planner", "shop").calls("Agent", prompt, "Done", Value::Null);
    laptop.write("shop/cents", source("cents"));
    laptop.sh("shop", command);
    assert_eq!(traced(&laptop, "HEAD"), ["planner likely plan"]);
    CodingSession::start(&laptop, "writer", "shop").writes("cents");
    assert_eq!(traced(&laptop, "HEAD"), ["writer likely lines"]);
}
