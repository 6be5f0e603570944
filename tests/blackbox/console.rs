//! The console: its guards over HTTP, and the rest in a real browser.

use std::fs;

use serde_json::json;

use crate::flow::agent::{Agent, plan};
use crate::support::*;

const MARKUP: &str = "<img src=x onerror=alert(1)></pre></title><script>alert(2)</script><style>*{color:red}</style>\n\n\
    [a](javascript:alert(3)) ![b](http://127.0.0.1:9/b.png) <iframe src=/></iframe>\n```\"><img src=x onerror=alert(4)>\nx\n```";

fn write_history(ana: &Device) {
    let mut work = ana.prompts("work", &["Mend the cart"]);
    let edit = json!({ "file_path": "/gone/shop/cart.rs", "old_string": "// Sum\nlet total = 1;", "new_string": "// Sum\nlet total = 2;" });
    ana.append(
        &work.path(),
        work.tool("Edit", edit, "Done")
            + &work.shell("make", "Exit code 2\nno such guillemot")
            + &work.say("## Done\n```rust\nlet a = \"b\"; // 3\n```"),
    );
    let mut hostile = Claude::new("hostile");
    hostile.cwd = "/gone/<img src=x onerror=alert(5)>".into();
    let write = json!({ "file_path": MARKUP.lines().next(), "content": MARKUP });
    ana.write(
        &hostile.path(),
        hostile.user(MARKUP)
            + &hostile.say(MARKUP)
            + &hostile.shell(MARKUP, MARKUP)
            + &hostile.tool("Write", write, MARKUP),
    );
    let mut secrets = Claude::new("secrets");
    let write = json!({ "file_path": "/gone/shop/a.txt", "content": "one\ntwo\nthree\nzyxwritten12 is line four\nthe fifth line\n" });
    let edit = json!({ "file_path": "/gone/shop/b.txt", "old_string": "zyxedited12 is kept\nold", "new_string": "zyxedited12 is kept\nnew" });
    ana.write(
        &secrets.path(),
        secrets.tool("Write", write, "Done")
            + &secrets.tool("Edit", edit, "Done")
            + &secrets.say("Keys:\n\n- The **zyxspoken** `key` one\n- Another")
            + &secrets.shell("env", "zyxprinted12 was printed"),
    );
    ana.prompts("long", &["again"; 300]);
}

#[test]
fn in_a_real_browser() {
    let mut server = Server::stopped().alone();
    server.up(&["--parse-workers", "0"]);
    let ana = server.org("acme").logged_in();
    let bo = server.member("acme", "bo@acme.test", "desktop").logged_in();
    server.org("globex");
    ana.prompts("bad", &[&noise(1, 100_000)]);
    ana.run(&["sync"]).exits(0);
    let [damaged] = &server.objects()[..] else { panic!("the large source is one object") };
    fs::copy(damaged, ana.path("intact")).unwrap();
    fs::write(damaged, "damaged").unwrap();
    server.restart(&["--retry-ms", "1"]);
    write_history(&ana);
    let mut live = ana.prompts("live", &["Stay a while"]);
    ana.hook("claude", "UserPromptSubmit", "live");
    ana.repository("shop");
    Agent::start(&ana, "planner", "shop").does("plan_save", plan());
    assert_eq!(ana.sync()["quarantined"], 1);

    let tools = setting("ROOKERY_TEST_TOOLS");
    let scratch = Device::new();
    let chromium = std::env::split_paths(&setting("PATH"))
        .map(|it| it.join("chromium"))
        .find(|it| it.exists());
    let scene = json!({
        "url": server.url, "password": PASSWORD, "tools": tools.join("browser"), "chromium": chromium.unwrap(),
        "rookery": binary("rookery"), "ana": ana.path(""), "bo": bo.path(""), "markup": "onerror <b>",
        "liveFile": ana.path(live.path()), "liveMore": live.say("a later remark"),
        "damagedObject": damaged, "intactObject": ana.path("intact"),
    });
    let mut node = command(tools.join("npm/bin/node"), &scratch.path(""));
    let node = node
        .arg("--test-reporter=spec")
        .arg(checkout().join("tests/console/browser.js"))
        .env("SCENE", scene.to_string());
    let ran = run(node, "");
    assert_eq!(ran.status, Some(0), "{}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr);
}

#[test]
fn a_form_needs_a_login_its_token_and_its_own_site() {
    let mut server = Server::stopped();
    server.up(&["--public-url", "https://rookery.test"]);
    server.run(&["org", "create", "acme", "--admin", "ana@acme.test", "--password-stdin"]).exits(0);
    let agent = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .build()
        .new_agent();
    let post = |path: &str, headers: &[(&str, &str)], form: &str| {
        let request = headers
            .iter()
            .fold(agent.post(format!("{}{path}", server.url)), |it, (name, value)| {
                it.header(*name, *value)
            });
        request.send(form).unwrap()
    };
    let login = format!("org=acme&email=ana@acme.test&password={PASSWORD}&then=//elsewhere.test");
    for elsewhere in [("sec-fetch-site", "same-site"), ("origin", "https://elsewhere.test")] {
        assert_eq!(post("/sign-in", &[elsewhere], &login).status(), 403);
    }
    let signed_in = post("/sign-in", &[], &login);
    let header = |name| signed_in.headers()[name].to_str().unwrap();
    assert_eq!(header("location"), "/");
    assert!(
        header("set-cookie").starts_with("__Host-") && header("set-cookie").ends_with("Secure")
    );
    assert!(header("content-security-policy").starts_with("default-src 'none'"));
    let cookie = [("cookie", header("set-cookie").split(';').next().unwrap())];
    assert_eq!(post("/account", &[], "action=enroll").status(), 303);
    assert_eq!(post("/account", &cookie, "action=enroll").status(), 403);
    assert_eq!(post("/v1/devices", &cookie, "").status(), 401);
    assert_eq!(server.sql("select count(*) from invites"), "1");
}
