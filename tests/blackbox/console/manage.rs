//! What a session's owner does on its page.

use serde_json::json;

use crate::support::console::Browser;
use crate::support::*;

fn shared_session_and_two_teams() -> (Server, Device, Browser) {
    let (server, ana, bo) = team_of_two();
    ana.run(&["admin", "teams", "set", "web", "bo@acme.test"]).exits(0);
    ana.run(&["admin", "teams", "set", "ops", "ana@acme.test"]).exits(0);
    ana.prompts("talk", &["hello"]);
    ana.sync();
    let browser = Browser::signed_in(&server, "ana@acme.test");
    (server, bo, browser)
}

#[test]
fn ticking_a_team_limits_the_session_to_it_and_the_tick_stays() {
    let (server, _bo, browser) = shared_session_and_two_teams();
    let audience = || server.sql("select visibility, teams from sessions");
    let form = |chosen| browser.open("/s/talk").form("visibility").with("visibility", chosen);

    let page = browser.send(&form("organization").with("teams", "ops"));
    assert_eq!(audience(), "teams|{ops}");
    assert!(page.html.contains(r#"value="ops" checked"#) && page.html.contains(r#"value="web">"#));
    browser.send(&form("teams")).says(400, "No team is ticked");
    browser.send(&form("owner").with("teams", "ops").with("teams", "web")).says(200, "you alone");
    browser.send(&form("owner").with("teams", "web")).says(200, "teams: web");
    browser.send(&form("organization").with("teams", "web")).says(200, "whole organization");
    assert_eq!(audience(), "organization|{}");
}

#[test]
fn a_stale_manage_form_is_refused() {
    let (_server, bo, browser) = shared_session_and_two_teams();
    let [stale, fresh] = ["/s/talk"; 2].map(|path| browser.open(path).form("visibility"));
    assert_eq!(browser.send(&fresh.with("visibility", "owner")).status, 200);
    browser.send(&stale.with("visibility", "organization")).says(409, "has changed since");
    assert_eq!(bo.sees(), [""; 0]);
}

#[test]
fn nothing_is_masked_without_a_preview() {
    let (server, laptop) = team();
    let mut claude = Claude::new("talk");
    let write = json!({ "file_path": "/gone/a.txt", "content": format!("one\nline two\nthree\n{MARKER}\nfive") });
    laptop.write(&claude.path(), claude.tool("Write", write, "done"));
    laptop.sync();
    let browser = Browser::signed_in(&server, "ana@acme.test");
    let mut by_number = browser.open("/s/talk/1").form("delete");
    by_number.fields.retain(|(name, _)| name == "token");
    let by_number = by_number.with("action", "redact").with("lines", "1:4").with("line", "4");
    assert_eq!(browser.send(&by_number).status, 409);

    let choice = browser.open("/s/talk/1?redact=1").form("preview");
    let preview = browser.send(&choice.with("line", "6"));
    assert!(preview.html.contains(&format!("<del>{MARKER}</del><ins>[REDACTED]**</ins>")));
    assert_eq!(server.sql("select count(*) from redactions"), "0");
    assert_eq!(browser.send(&preview.form("redact")).status, 200);
    eventually("it was masked", || places_with_marker(&server).is_empty());
    assert_eq!(laptop.grep(&["line two"]).len(), 1);
}

#[test]
fn selected_text_alone_is_masked_and_stays_masked() {
    let (server, laptop) = team();
    let mut claude = Claude::new("talk");
    let prompt = format!("The door opens to **{MARKER}** 77, and the safe to zyxsafecode, thanks");
    let title = json!({ "customTitle": format!("{}…", &prompt[..57]) });
    let edit = json!({ "file_path": "/gone/a.rs", "old_string": format!("key {MARKER};\nold"), "new_string": format!("key {MARKER};\nnew line") });
    let output = json!({ "user": "ana-the-admin", "note": format!("it is {MARKER}") }).to_string();
    let file = claude.user(&prompt)
        + &claude.record("custom-title", title)
        + &claude.tool("Edit", edit, "done")
        + &claude.shell("curl", &output);
    laptop.write(&claude.path(), &file);
    laptop.sync();
    let browser = Browser::signed_in(&server, "ana@acme.test");
    let preview = |number: u32, text: &str| {
        let choice = browser.open(&format!("/s/talk/{number}?redact=1")).form("preview");
        browser.send(&choice.with("text", text))
    };
    preview(1, "not in there").says(404, "does not have that text");
    assert!(preview(5, MARKER).html.contains("still be readable"));

    let on_screen = [
        (1, format!("{MARKER} 77")),
        (1, "zyxsafecode".into()),
        (2, format!("key {MARKER};\r\nold\r\nnew line")),
        (5, MARKER.into()),
    ];
    for (number, text) in &on_screen {
        assert_eq!(browser.send(&preview(*number, text).form("redact")).status, 200);
        let pending = "select count(*) from redactions where state <> 'index'";
        eventually("it was masked", || server.sql(pending) == "0");
    }
    laptop.write(&claude.path(), claude.user("now comes first") + &file);
    laptop.sync();
    eventually("the index was purged", || places_with_marker(&server).is_empty());
    assert_eq!(
        laptop.grep(&["door"]),
        ["The door opens to **[REDACTED:line]**, and the safe to [REDACTED]*, thanks"]
    );
    assert_eq!(
        laptop.grep(&["ana-the-admin"]),
        [r#"{"user":"ana-the-admin","note":"it is [REDACTED]**"}"#]
    );
    assert!(!String::from_utf8(laptop.raw("talk")).unwrap().contains("zyx"));
}
