//! Importing a zip file that Python has made.

use super::programs::python;
use crate::support::*;
use crate::upload::import::{import_with_status, sorted};

#[test]
fn a_zip_gives_each_file_its_own_session_or_a_reason() {
    let (_server, ana) = team();
    ana.write("old/a/chat.jsonl", format!("\u{feff}\r\n{}", fixture("cursor")));
    ana.write("old/b/chat.jsonl", fixture("cursor").replace("kiln", "oven") + "{ broken\n");
    ana.write("old/cut.jsonl", format!("\n{}", &fixture("custom")[5..]));
    ana.write("old/wide.jsonl", b"\xff\xfe{\0}\0");
    run(command(python(), &ana.path("")).args(["-m", "zipfile", "-c", "old.zip", "old"]), "")
        .exits(0);
    let receipt = import_with_status(&ana, 3, &[], "old.zip");
    assert_eq!(ana.sees().len(), 2);
    assert_eq!(
        sorted(&receipt["skipped"], "reason"),
        ["it is in UTF-16; save it as UTF-8", "line 2 is not JSON, from column 1"]
    );
    assert!(receipt["warnings"][0].as_str().unwrap().starts_with("old/b/chat.jsonl, lines [5]"));
}
