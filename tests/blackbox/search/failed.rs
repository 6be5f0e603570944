//! `--failed`, which keeps only the output of calls that failed.

use serde_json::json;

use crate::support::console::Browser;
use crate::support::*;

#[test]
fn only_the_output_of_failed_calls_is_found() {
    let (server, laptop) = team();
    let mut claude = Claude::new("s1");
    let records = [
        claude.user("why does the linker stop"),
        claude.shell("run linker", "Exit code 2\nlinker broke"),
        claude.shell("run linker again", "linker passed"),
    ];
    laptop.write(&claude.path(), records.concat());
    let mut codex = Codex::new(1);
    // The same text from a call that passed must not hide the one that failed.
    let calls = codex.start() + &codex.shell("ld", 0, "linker warned");
    laptop.write(&codex.path(), calls + &codex.shell("ld", 7, "linker warned"));
    laptop.prompts("s2", &["the linker is fine"]);
    laptop.sync();

    let browser = Browser::signed_in(&server, "ana@acme.test");
    for (command, field) in [("grep", "pattern"), ("search", "query")] {
        let hits = &laptop.json(&[command, "linker", "--failed"])["hits"];
        let mut found: Vec<_> =
            column(hits, "text").into_iter().zip(column(hits, "exit_code")).collect();
        found.sort();
        let expected = [("linker broke", "2"), ("linker warned", "7")];
        assert_eq!(found, expected.map(|(text, code)| (text.into(), code.into())));
        assert_eq!(column(hits, "failed"), ["true", "true"]);

        let text = laptop.tool_text(command, json!({ field: "linker", "failed": true }));
        assert!(text.contains("[exit 2]: linker broke") && !text.contains("passed"), "{text}");
        let page = browser.open(&format!("/search?q=linker&mode={command}&failed=1"));
        assert!(page.html.contains("exit 7") && !page.html.contains("passed"));
    }
    let counted = laptop.json(&["grep", "-c", "linker", "--failed"]);
    assert_eq!(column(&counted["sessions"], "count"), ["1", "1"]);
}
