//! A preview shows just what the redaction then does.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::*;

/// Each line as `read` prints it, by its address.
fn numbered_lines(device: &Device, session: &str) -> BTreeMap<String, String> {
    let mut lines = BTreeMap::new();
    let mut message = String::new();
    for printed in device.run(&["read", session]).text().lines().skip(1) {
        match printed.split_at_checked(5).filter(|_| printed.starts_with(' ')) {
            Some((number, text)) => {
                _ = lines.insert(format!("{message}:{}", number.trim()), text.into())
            }
            None => message = printed.split(' ').next().unwrap().into(),
        }
    }
    lines
}

#[test]
fn the_address_that_read_prints_is_previewed_and_masked() {
    let (_server, laptop) = team();
    let mut claude = Claude::new("talk");
    let write = json!({ "file_path": "/gone/shop/a.txt", "content": format!("one\r\ntwo\r\nthree\r\n{MARKER} written\r\nfive\r\n") });
    let edit = json!({ "file_path": "/gone/shop/b.txt", "old_string": "same\nold", "new_string": format!("same\n{MARKER} edited") });
    let spilled = "<persisted-output>\nOutput too large (50KB). Full output saved to: /x/tool-results/out.txt\n\nPreview (first 2KB):\nstart\n</persisted-output>";
    let file = claude.tool("Write", write, "done")
        + &claude.tool("Edit", edit, "done")
        + &claude.say(&format!("## Keys\n\n- **{MARKER}** said\n- other"))
        + &claude.shell(&format!("echo {MARKER}"), &format!("first\n\n{MARKER} printed"))
        + &claude.shell("make", spilled);
    laptop.write(&claude.path(), file);
    laptop.write(
        ".claude/projects/-gone-shop/talk/tool-results/out.txt",
        format!("start\n{MARKER} spilled\n"),
    );
    let mut codex = Codex::new(1);
    laptop.write(
        &codex.path(),
        codex.start()
            + &codex.user(&format!("use\n{MARKER} now"))
            + &codex.shell("env", 0, &format!("a\n{MARKER} there")),
    );
    laptop.sync();

    for (session, count) in [("talk", 6), (&codex.id, 2)] {
        let mut expected = numbered_lines(&laptop, session);
        let mut marked = expected.clone();
        marked.retain(|_, text| text.contains(MARKER));
        assert_eq!(marked.len(), count);
        for (address, text) in marked {
            let preview = laptop.json(&["redact", &address, "--dry-run"]);
            assert_eq!(column(&preview["changed"], "address"), [address.as_str()]);
            assert_eq!(preview["changed"][0]["before"], text);
            assert_eq!(numbered_lines(&laptop, session), expected);
            laptop.run(&["redact", &address, "--yes"]).exits(0);
            expected.insert(address, preview["changed"][0]["after"].as_str().unwrap().into());
        }
        assert_eq!(numbered_lines(&laptop, session), expected);
    }
    assert_eq!(laptop.grep(&[MARKER]), [""; 0]);
}

#[test]
fn a_redaction_that_would_do_more_than_its_preview_is_refused() {
    let (server, laptop) = team();
    laptop.prompts("talk", &[MARKER]);
    laptop.sync();
    let credential = laptop.credential();
    let ask = |route: &str, preview: &Value| {
        let request = json!({ "address": "talk/1", "all_copies": true, "preview": preview["id"] });
        server.call("POST", route, Some(&credential), request)
    };
    let preview = || ask("/v1/redactions/preview", &Value::Null).body;
    let early = preview();
    laptop.prompts("later", &[MARKER]);
    laptop.sync();
    assert_eq!(ask("/v1/redactions", &early).status, 409);
    assert_eq!(preview()["changed_count"], 2);
    assert_eq!(ask("/v1/redactions", &preview()).status, 202);
}
