//! `usage` and the price table. Each reply here has 10 input tokens, 5 output, 100 read and 7 written.

use serde_json::{Value, json};

use crate::support::*;

fn reply(session: &mut Claude, model: &str) -> String {
    session.say("done").replace(r#""model":"m""#, &format!(r#""model":{}"#, json!(model)))
}

fn works(device: &Device, id: &str, cwd: &str, day: &'static str, model: &str) {
    let mut session = Claude::new(id);
    session.cwd = cwd.into();
    session.day = day;
    device.write(&session.path(), session.user("go") + &reply(&mut session, model));
    device.sync();
}

pub fn usage(device: &Device, flags: &str) -> Value {
    device.json(&Vec::from_iter(["usage"].into_iter().chain(flags.split_whitespace())))
}

/// Each row's values and its count of replies.
pub fn rows(report: &Value) -> Vec<String> {
    let line = |row: &Value| {
        let by = report["by"].as_array().unwrap().iter();
        let values =
            by.map(|dimension| row["group"][dimension.as_str().unwrap()].as_str().unwrap());
        format!("{} {}", Vec::from_iter(values).join(" "), row["replies"])
    };
    report["rows"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn copies_count_once_subagents_count_and_replies_go_by_their_own_day() {
    let (server, ana, bo) = team_of_two();
    assert_eq!(usage(&ana, "")["total"]["cost_usd"], 0.0);
    let opus = "claude-opus-4-5-20251101";
    let mut first = Claude::new("first");
    let history = first.user("go") + &reply(&mut first, opus);
    first.day = "2026-03-02";
    ana.write(&first.path(), history.clone() + &reply(&mut first, opus));
    let mut fork = Claude::new("fork");
    fork.day = "2026-03-03";
    let copy = history.replace(r#""sessionId":"first""#, r#""sessionId":"fork""#);
    ana.write(&fork.path(), copy + &reply(&mut fork, opus));
    let kid = reply(&mut Claude::new("kid"), "homemade");
    ana.write(".claude/projects/-gone-shop/first/subagents/agent-kid.jsonl", kid);
    ana.sync();
    works(&bo, "other", "/gone/till", "2026-03-02", "claude-haiku-4-5");

    let report = usage(&ana, "");
    assert_eq!(rows(&report), [&format!("{opus} 3"), "claude-haiku-4-5 1", "homemade 1"]);
    assert_eq!(column(&report["rows"], "cost_usd"), ["0.000806", "0.000054", "null"]);
    let tokens = json!({ "input": 50, "output": 25, "cache_read": 500, "cache_write": 35 });
    let total =
        json!({ "replies": 5, "tokens": tokens, "cost_usd": 0.00086, "unpriced_tokens": 122 });
    assert_eq!(report["total"], total);
    assert_eq!(rows(&usage(&ana, "--by day")), ["2026-03-01 2", "2026-03-02 2", "2026-03-03 1"]);
    assert_eq!(
        rows(&usage(
            &ana,
            "--by repo,person --by harness,repo --since 2026-03-02 --until 2026-03-03"
        )),
        ["/gone/shop ana@acme.test claude 1", "/gone/till bo@acme.test claude 1"]
    );
    for (flags, replies) in [
        ("--session first", 3),
        ("--since 2026-03-01T23:00:00Z", 3),
        ("--no-subagents", 4),
        ("--model *HAIKU*", 1),
        ("--user bo", 1),
    ] {
        assert_eq!(usage(&ana, flags)["total"]["replies"], replies, "{flags}");
    }
    let own = server.call("GET", "/v1/sessions/first/usage", Some(&bo.credential()), Value::Null);
    assert_eq!((&own.body["replies"], &own.body["cost_usd"]), (&json!(2), &json!(0.000538)));

    let table = ana.run(&["usage"]).text();
    let words = Vec::from_iter(table.split_whitespace()).join(" ");
    assert!(
        words.contains("homemade 1 10 5 100 7 unpriced total 5 50 25 500 35 <$0.01+"),
        "{table}"
    );
    assert!(table.contains("122 tokens are unpriced (homemade)"), "{table}");
    assert!(ana.run(&["usage", "--by", "week"]).exits(2).stderr.contains("use one of person"));
    ana.run(&["usage", "--csv", "--json"]).fails_with("choose one");
    ana.run(&["usage", "--since", "soon"]).fails_with("no time");
}

#[test]
fn private_sessions_count_in_totals_only_and_hidden_ones_nowhere() {
    let (server, ana, bo) = team_of_two();
    works(&ana, "open", "/gone/shop", "2026-03-01", "m");
    works(&bo, "secret", "/gone/diary", "2026-03-17", "skunkworks");
    works(&bo, "denied", "/vault", "2026-03-01", "m");
    works(&bo, "erased", "/gone/shop", "2026-03-01", "m");
    bo.run(&["visibility", "secret", "owner"]).exits(0);
    bo.run(&["delete", "erased", "--yes"]).exits(0);
    ana.set_policy(json!({ "path_rules": ["deny /vault"] }));

    for format in [&[][..], &["--json"], &["--csv"]] {
        let answer = ana
            .run(&[&["usage", "--by", "person,repo,model,day,branch,session"], format].concat())
            .text();
        assert!(answer.contains("private"), "{answer}");
        assert!(
            !["bo@", "diary", "skunkworks", "03-17"].iter().any(|word| answer.contains(word)),
            "{answer}"
        );
    }
    for (flags, private) in
        [("", 1), ("--since 2026-03 --until 2026-04", 1), ("--since 2026-04", 0)]
    {
        let report = usage(&ana, flags);
        assert_eq!(report["private"]["replies"], private, "{flags}");
        assert_eq!(report["total"]["replies"], 2 * private, "{flags}");
    }
    for flags in [
        "--user bo",
        "--model skunk*",
        "--branch main --user bo",
        "--since 2026-03-17",
        "--agent codex",
        "--live",
    ] {
        let report = usage(&ana, flags);
        assert_eq!(
            (&report["private"], &report["total"]["replies"]),
            (&Value::Null, &json!(0)),
            "{flags}"
        );
    }
    for filter in [["--repo", "diary"], ["--device", "desktop"], ["--tool", "x"]] {
        ana.run(&[&["usage"][..], &filter].concat()).fails_with("no session that you can see");
    }
    ana.run(&["usage", "--session", "secret"]).fails_with("no session is named");
    let theirs =
        server.call("GET", "/v1/sessions/secret/usage", Some(&ana.credential()), Value::Null);
    assert_eq!(theirs.body["code"], "not_found");
    assert_eq!(rows(&usage(&bo, "")), ["m 1", "skunkworks 1"]);
    assert_eq!(usage(&server.org("other"), "")["total"]["replies"], 0);
}

#[test]
fn prices_are_checked_audited_and_kept_by_organization() {
    let (server, ana, bo) = team_of_two();
    works(&bo, "s1", "/gone/shop", "2026-03-01", "=cmd|x,y");
    let set = ["admin", "prices", "set", "-"];
    let built_in = bo.run(&["admin", "prices", "get"]).text();
    ana.pipe(&set, &built_in).exits(0);

    let price = json!({ "input": 1, "output": 1 });
    let models = json!({ "a": { "input": -1, "output": 1 }, "b": { "input": 1 }, "c-1": price, "c.1": price, "d*": price });
    let wrong = json!({ "as_of": "2026-02-30", "currency": "EUR", "models": models });
    let said = ana.pipe(&set, &wrong.to_string()).exits(1).stderr;
    for part in [
        "as_of: ",
        "currency: ",
        "a: `input` must",
        "b: missing field `output`",
        "same model",
        "no glob",
    ] {
        assert!(said.contains(part), "{said}");
    }
    ana.pipe(&set, "").fails_with("unusable");

    let models = json!({ "=cmd|x,y": { "input": 1000, "output": 2000, "cache_read": 0 } });
    ana.pipe(&set, &format!("\u{feff}{}\r\n", json!({ "as_of": "2026-04-01", "models": models })))
        .exits(0);
    assert_eq!(
        bo.run(&["usage", "--csv"]).text().trim_end(),
        "model,replies,input,output,cache_read,cache_write,cost_usd,unpriced_tokens,prices_as_of\r\n\
         \"'=cmd|x,y\",1,10,5,100,7,0.020000,7,2026-04-01"
    );
    assert_eq!(server.org("other").run(&["admin", "prices", "get"]).text(), built_in);
    ana.run(&["admin", "prices", "reset"]).exits(0);
    assert_eq!(usage(&bo, "")["total"]["cost_usd"], Value::Null);
    let audited =
        |action| column(&ana.json(&["admin", "audit", "--action", action])["records"], "action");
    assert_eq!(audited("prices"), ["prices.reset", "prices.set", "prices.set"]);
    eventually("both reads were audited", || audited("read.usage").len() == 2);
}
