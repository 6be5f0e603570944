//! What each model call costs, and the branch, repository and session that it counts for.

use serde_json::{Value, json};

use super::usage::{rows, usage};
use crate::support::*;

const SET: [&str; 4] = ["admin", "prices", "set", "-"];

fn message(id: &str, model: &str, usage: Value) -> Value {
    json!({ "id": id, "role": "assistant", "model": model, "content": id, "usage": usage })
}

fn call(session: &mut Claude, id: &str, model: &str, usage: Value) -> String {
    session.record("assistant", json!({ "message": message(id, model, usage) }))
}

fn input(tokens: u64) -> Value {
    json!({ "input_tokens": tokens })
}

fn set_prices(admin: &Device, models: Value) {
    admin.pipe(&SET, &json!({ "as_of": "2026-04-01", "models": models }).to_string()).exits(0);
}

fn cost(device: &Device, flags: &str) -> f64 {
    usage(device, flags)["total"]["cost_usd"].as_f64().unwrap()
}

#[test]
fn the_built_in_prices_cover_one_hour_writes_fast_mode_long_prompts_and_advisors() {
    let (_server, ana, _) = team_of_two();
    let written = json!({
        "cache_creation_input_tokens": 300_000,
        "cache_creation": { "ephemeral_5m_input_tokens": 100_000, "ephemeral_1h_input_tokens": 200_000 },
    });
    let advice = json!({ "type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 50_000, "output_tokens": 900 });
    let own = json!({ "type": "message", "input_tokens": 4, "output_tokens": 300 });
    let advised = json!({ "input_tokens": 4, "output_tokens": 300, "iterations": [own, advice] });
    let cases = [
        ("hour", "claude-opus-4-6", written, 2.625),
        ("fast", "claude-opus-4-6", json!({ "input_tokens": 1000, "speed": "fast" }), 0.03),
        ("short", "gpt-5.4", input(272_000), 0.68),
        ("long", "gpt-5.4", input(300_000), 1.5),
        ("retired", "claude-opus-4-20250514", input(1000), 0.015),
        ("advised", "claude-haiku-4-5", advised, 0.274_004),
    ];
    for (id, model, usage, _) in &cases {
        let mut session = Claude::new(id);
        ana.write(&session.path(), call(&mut session, id, model, usage.clone()));
    }
    ana.sync();
    for (id, .., dollars) in cases {
        assert_eq!(cost(&ana, &format!("--session {id}")), dollars, "{id}");
    }
    let tokens = &usage(&ana, "--session advised")["total"]["tokens"];
    assert_eq!((&tokens["input"], &tokens["output"]), (&json!(50_004), &json!(1200)));
}

#[test]
fn each_call_is_priced_by_its_own_length_wherever_an_admin_puts_the_threshold() {
    let (_server, ana, _) = team_of_two();
    let mut session = Claude::new("s1");
    let calls = [1000, 2000, 200_000, 300_000]
        .map(|tokens| call(&mut session, &tokens.to_string(), "m", input(tokens)));
    ana.write(&session.path(), calls.concat());
    ana.sync();
    for (above, dollars) in [(200_000, 3.203), (1000, 5.021), (300_000, 0.503)] {
        let tiers = json!([{ "above": above, "input": 10, "output": 0 }]);
        set_prices(&ana, json!({ "m": { "input": 1, "output": 0, "tiers": tiers } }));
        for flags in ["", "--by day", "--since 2026-02-28T12:00:00Z"] {
            assert_eq!(cost(&ana, flags), dollars, "{above} {flags}");
        }
    }
    let tiers = json!([{ "input": 10, "output": 0 }]);
    let table = json!({ "as_of": "2026-04-01", "models": { "m": { "input": 1, "output": 0, "tiers": tiers } } });
    ana.pipe(&SET, &table.to_string()).fails_with("sets it apart");
}

#[test]
fn calls_count_where_they_ran_and_every_grouping_has_the_same_total() {
    let (_server, ana, _) = team_of_two();
    // Each call costs a fraction of the smallest amount that is reported.
    set_prices(&ana, json!({ "m": { "input": 0.4, "output": 0 } }));
    let mut lead = Claude::new("lead");
    let mut file = lead.user("Mend the till");
    for (id, branch) in [("a", "main"), ("b", "fix"), ("c", "main"), ("d", "")] {
        lead.branch = branch;
        file += &call(&mut lead, id, "m", input(1));
    }
    ana.write(&lead.path(), file);
    let kid = call(&mut Claude::new("kid"), "e", "m", input(1));
    ana.write(".claude/projects/-gone-shop/lead/subagents/agent-kid.jsonl", kid);
    let mut wide = Claude::new("wide");
    let branches: String = (0..20)
        .map(|number| {
            wide.branch = format!("try-{number}").leak();
            call(&mut wide, &format!("w{number}"), "m", input(1))
        })
        .collect();
    ana.write(&wide.path(), branches);
    ana.sync();

    for (flags, replies) in
        [("--branch main", 3), ("--branch fix", 1), ("--branch try-19", 1), ("--branch try-*", 20)]
    {
        assert_eq!(usage(&ana, flags)["total"]["replies"], replies, "{flags}");
    }
    let by_session = usage(&ana, "--by session");
    assert_eq!(column(&by_session["rows"], "replies"), ["20", "5"]);
    let id = by_session["rows"][1]["group"]["session"].as_str().unwrap();
    assert_eq!(usage(&ana, &format!("--session {id}"))["total"]["replies"], 5);
    assert!(ana.run(&["usage", "--by", "session"]).text().contains("Mend the till"));
    for by in ["branch", "session", "repo", "day,branch,session,person,harness,model,repo"] {
        let report = usage(&ana, &format!("--by {by}"));
        let sum = |field: &str| -> f64 {
            report["rows"].as_array().unwrap().iter().map(|row| row[field].as_f64().unwrap()).sum()
        };
        assert_eq!((sum("replies"), (sum("cost_usd") * 1e6).round()), (25.0, 10.0), "{by}");
        assert_eq!(report["total"]["cost_usd"], 0.000_01, "{by}");
    }
}

#[test]
fn a_session_that_moves_between_repositories_is_split_between_them() {
    let (_server, ana, _) = team_of_two();
    let mut session = Claude::new("s1");
    let mut file = String::new();
    for (folder, calls) in [("shop", 1), ("shop/src", 1), ("till", 4), ("notes", 1)] {
        session.cwd = ana.folder(folder);
        if matches!(folder, "shop" | "till") {
            let remote =
                format!("[remote \"origin\"]\nurl = https://example.com/acme/{folder}.git\n");
            ana.write(&format!("{folder}/.git/config"), remote);
            ana.write(&format!("{folder}/.git/HEAD"), "ref: refs/heads/main\n");
        }
        file.extend((0..calls).map(|_| session.say("done")));
    }
    ana.write(&session.path(), file);
    ana.sync();
    let by_repo = rows(&usage(&ana, "--by repo"));
    assert_eq!(by_repo, ["example.com/acme/till 4", "example.com/acme/shop 3"]);
    assert_eq!(rows(&usage(&ana, "--by repo --repo till")), by_repo[..1]);
    assert_eq!(rows(&usage(&ana, "--by repo --repo shop")), by_repo[1..]);
}

#[test]
fn a_subagent_counts_from_its_parents_file_until_its_own_arrives() {
    let (server, ana, _) = team_of_two();
    let mut lead = Claude::new("lead");
    let mut file = call(&mut lead, "own", "m", input(1));
    let repeated = json!({ "type": "assistant", "uuid": "k", "message": message("first", "small", input(20)) });
    let data = json!({ "type": "agent_progress", "agentId": "kid", "message": repeated });
    file += &lead.record("progress", json!({ "data": data })).repeat(2);
    let result = json!({ "agentId": "kid", "usage": input(300) });
    file += &lead.record("user", json!({ "message": { "content": [] }, "toolUseResult": result }));
    ana.write(&lead.path(), file);
    ana.sync();
    let tokens = |flags| usage(&ana, flags)["total"]["tokens"]["input"].clone();
    assert_eq!(rows(&usage(&ana, "")), ["small 2", "m 1"]);
    assert_eq!((tokens(""), tokens("--no-subagents")), (json!(321), json!(1)));
    let own = server.call("GET", "/v1/sessions/lead/usage", Some(&ana.credential()), Value::Null);
    assert_eq!(own.body["tokens"]["input"], 1);

    let mut kid = Claude::new("kid");
    let calls = [("first", 20), ("between", 4000), ("last", 300)]
        .map(|(id, tokens)| call(&mut kid, id, "small", input(tokens)));
    ana.write(".claude/projects/-gone-shop/lead/subagents/agent-kid.jsonl", calls.concat());
    ana.sync();
    assert_eq!((tokens(""), tokens("--no-subagents")), (json!(4321), json!(1)));
}

#[test]
fn a_refresh_takes_the_lists_prices_and_keeps_an_admins_own() {
    let (server, ana, bo) = team_of_two();
    let get = || ana.json(&["admin", "prices", "get"]);
    let mut table = get();
    table["models"]["claude-opus-4-6"]["input"] = json!(3);
    table["models"]["homemade"] = json!({ "input": 0, "output": 0 });
    ana.pipe(&SET, &table.to_string()).exits(0);

    let listed = |dollars: f64| {
        let entry = json!({
            "litellm_provider": "openai", "mode": "chat",
            "input_cost_per_token": dollars / 1e6, "output_cost_per_token": 0,
        });
        let ids = ["claude-opus-4-6", "gpt-5.4", "novel"];
        Value::from_iter(ids.map(|id| (id, entry.clone()))).to_string()
    };
    let prices = || {
        let table = get();
        ["claude-opus-4-6", "homemade", "gpt-5.4", "novel", "claude-haiku-4-5"]
            .map(|id| table["models"][id]["input"].as_f64().unwrap())
    };
    let file = ana.path("list.json");
    let refresh = ["admin", "prices", "refresh", file.to_str().unwrap()];
    ana.write("list.json", format!("\u{feff}{}", listed(3.0)));
    let outcome = ana.json(&refresh);
    assert_eq!(
        [&outcome["added"], &outcome["changed"], &outcome["kept"]],
        [&json!(["novel"]), &json!(["gpt-5.4"]), &json!(["claude-opus-4-6", "homemade"])]
    );
    ana.pipe(&SET, &get().to_string()).exits(0);
    let list = listed(8.0);
    let url = http_stub::serve(move |_| (200, list.clone().into_bytes()));
    ana.run(&["admin", "prices", "refresh", &url]).exits(0);
    assert_eq!(prices(), [3.0, 0.0, 8.0, 8.0, 1.0]);

    let utf16 = Vec::from_iter("\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes));
    for (bytes, cause) in [
        (utf16, "UTF-16"),
        (br#"{"novel": {}, "novel": {}}"#.to_vec(), "twice"),
        (table.to_string().into_bytes(), "no list price"),
    ] {
        ana.write("list.json", bytes);
        ana.run(&refresh).fails_with(cause);
    }
    let as_member = server.call("POST", "/v1/admin/prices/refresh", Some(&bo.credential()), table);
    assert_eq!(as_member.status, 403);
    assert_eq!(prices(), [3.0, 0.0, 8.0, 8.0, 1.0]);

    // An earlier release stored only the document.
    let models = json!({ "gpt-5.4": { "input": 2.5, "output": 15, "cache_read": 0.25 }, "novel": { "input": 1, "output": 1 } });
    set_prices(&ana, models);
    server.sql("update prices set own_models = null");
    assert_eq!(ana.json(&["admin", "prices", "refresh", &url])["kept"], json!(["novel"]));
}
