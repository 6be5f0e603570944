//! Flow through the real relay, hooks and server.

pub mod agent;
mod digest;
mod history;

use agent::{Agent, GATE, assert_refused, passed, plan, word_after};
use serde_json::{Value, json};

use crate::support::*;

fn workshop() -> (Server, Device) {
    let (server, laptop) = team();
    laptop.repository("shop");
    (server, laptop)
}

fn flow(device: &Device, arguments: &[&str]) -> Ran {
    run(
        device.command(&[&["--json", "flow"], arguments].concat()).current_dir(device.path("shop")),
        PASSWORD,
    )
}

#[test]
fn only_an_observed_current_pass_allows_a_review() {
    let (_server, laptop) = workshop();
    let mut agent = Agent::start(&laptop, "worker", "shop");
    agent.begins();
    let refused = |agent: &mut Agent, cause| {
        assert_refused(&agent.asks_for_review(), cause, "`flow_validation_start`")
    };
    refused(&mut agent, "nothing has been validated");
    agent.does("validation_start", json!({ "command": GATE }));
    assert_refused(&agent.asks_for_review(), "has not been seen to end", "run exactly that");
    agent.runs("true");
    agent.runs(GATE);
    refused(&mut agent, "was not the armed `test ! -e");
    for cut in [
        json!({ "persistedOutputPath": "/x" }),
        json!({ "backgroundTaskId": "b" }),
        json!({ "interrupted": true }),
    ] {
        agent.does("validation_start", json!({ "command": "true" }));
        agent.runs_with("true", cut);
        refused(&mut agent, "its output was cut");
    }
    agent.does("validation_start", json!({ "command": "touch made" }));
    agent.runs("touch made");
    agent.runs("rm made");
    refused(&mut agent, "changed before `touch made` ended");
    agent.validates("true");
    agent.runs("touch cart");
    refused(&mut agent, "has changed since `true` passed");

    agent.validates(GATE);
    laptop.write("broken", "");
    agent.validates(GATE);
    refused(&mut agent, "failed with exit status 1");
    agent.validates("true");
    refused(&mut agent, "only the gate counts here");
    laptop.sh("", "rm broken");
    agent.completes_the_feature();

    agent.does("run_start", json!({}));
    agent.validates("true");
    refused(&mut agent, "only the gate counts here");
    let validations = &flow(&laptop, &["show"]).json()["flow"]["runs"][0]["validations"];
    let outcomes =
        "mismatched incomplete incomplete incomplete stale passed passed failed passed passed";
    assert_eq!(column(validations, "outcome").join(" "), outcomes);
    let output = laptop.json(&["read", validations[7]["output"].as_str().unwrap(), "-C", "0"]);
    assert_eq!(output["messages"][0]["text"], "Exit code 1");
}

#[test]
fn a_pass_that_only_a_hook_claims_authorizes_nothing() {
    let (_server, laptop) = workshop();
    let mut agent = Agent::start(&laptop, "worker", "shop");
    agent.begins();
    laptop.write("broken", "");
    agent.does("validation_start", json!({ "command": GATE }));
    let call =
        json!({ "tool_name": "Bash", "tool_input": { "command": GATE }, "tool_response": {} });
    agent.hook("PreToolUse", call.clone());
    agent.hook("PostToolUse", call);
    agent.runs(GATE);
    assert_refused(&agent.asks_for_review(), "failed with exit status 1", "arm the gate");
}

#[test]
fn a_failed_review_blocks_and_a_reset_carries_over_only_its_findings() {
    let (_server, laptop) = workshop();
    let mut agent = Agent::start(&laptop, "worker", "shop");
    let id = agent.begins();
    let review = agent.reaches_review();
    for subagent in [None, Some("general-purpose")] {
        agent.subagent = subagent;
        assert_refused(
            &agent.try_to("feature_complete", passed(&review)),
            "worked on what is under review",
            "`flow-reviewer`",
        );
    }
    agent.subagent = Some("rookery-flow:flow-reviewer");
    assert_refused(
        &agent.try_to("feature_reset", json!({ "feature": "cart" })),
        "nothing but its verdict",
        "submit",
    );
    let mut failed = json!({ "review": review, "verdict": "failed", "findings": [{ "severity": "blocking", "summary": "No total" }] });
    assert_refused(&agent.reviewer_says(failed.clone()), "no evidence", "file and line");
    failed["findings"][0]["evidence"] = "cart:1".into();
    assert!(agent.reviewer_says(failed).contains(": blocked"));
    assert_refused(&agent.try_to("run_start", json!({})), "blocked", "reset `cart`");

    agent.does("feature_reset", json!({ "feature": "cart" }));
    assert_refused(
        &agent.try_to("run_start", json!({ "feature": "tax" })),
        "depends on `cart`",
        "start `cart`",
    );
    assert!(agent.does("run_start", json!({})).contains("earlier finding [blocking]: No total"));
    assert_refused(&agent.asks_for_review(), "nothing has been validated", "arm");
    agent.completes_the_feature();
    let close = json!({ "flow": id, "kind": "completed" });
    assert_refused(
        &agent.try_to("session_close", close.clone()),
        "not every feature",
        "start `tax`",
    );
    agent.does("run_start", json!({}));
    agent.completes_the_feature();
    agent.runs("touch late");
    assert_refused(&agent.try_to("session_close", close), "changed since review", "reset `tax`");
    assert!(agent.does("feature_reset", json!({ "feature": "cart" })).contains("0 of 2 features"));
    agent.does("session_close", json!({ "flow": id, "kind": "deferred" }));
    assert!(agent.status().starts_with("no open flow"));
}

#[test]
fn a_repeat_replays_and_of_racing_callers_one_wins() {
    let (_server, laptop) = workshop();
    let mut agents = ["one", "two", "three"].map(|id| Agent::start(&laptop, id, "shop"));
    let mut first = plan();
    first["expected_revision"] = 0.into();
    let answers = std::thread::scope(|threads| {
        agents
            .each_mut()
            .map(|agent| threads.spawn(|| agent.try_to("plan_save", first.clone())))
            .map(|thread| thread.join().unwrap())
    });
    assert_eq!(
        answers.iter().filter(|answer| answer.contains("at revision 1, not 0")).count(),
        2,
        "{answers:?}"
    );
    assert_eq!(laptop.json(&["flow", "list"])["flows"].as_array().unwrap().len(), 1);

    let [agent, ..] = &mut agents;
    let mut call = |tool, revision| {
        agent.call(tool, json!({ "operation_id": "same", "expected_revision": revision }))
    };
    assert_refused(&call("run_start", 1), "while the flow is planning", "`flow_plan_approve`");
    let id = word_after(&call("plan_approve", 1), "flow ");
    assert!(call("plan_approve", 1).contains("nothing changed"));
    assert_refused(&call("plan_approve", 2), "named another request", "new `operation_id`");
    assert_refused(&agent.try_to("plan_save", plan()), "cannot change", "start `cart`");
    let close =
        json!({ "operation_id": "end", "expected_revision": 2, "flow": id, "kind": "abandoned" });
    assert!(agent.call("session_close", close.clone()).contains("closed as abandoned; revision 3"));
    agent.does("plan_save", plan());
    assert!(agent.call("session_close", close).contains("nothing changed"));
    assert!(agent.status().contains("planning; revision 1"));
}

#[test]
fn policy_can_require_a_person_to_approve() {
    let (server, laptop) = workshop();
    let laptop = laptop.logged_in();
    let bo = server.member("acme", "bo@acme.test", "desktop");
    laptop.set_policy(json!({ "plan_approver": "person" }));
    let mut agent = Agent::start(&laptop, "worker", "shop");
    let id = word_after(&agent.does("plan_save", plan()), "flow ");
    assert_refused(
        &agent.try_to("plan_approve", json!({})),
        "only a person",
        "rookery flow approve",
    );
    flow(&laptop, &["approve"]).fails_with("password is needed");
    flow(&laptop, &["approve", "--password-stdin", "--revision", "7"]).fails_with("stale_revision");
    bo.pipe(&["flow", "approve", &id, "--password-stdin"], PASSWORD).fails_with("someone else's");
    let approval = &flow(&laptop, &["approve", "--password-stdin"]).json()["approval"];
    assert_eq!(
        (&approval["by"]["user"], &approval["by_person"]),
        (&json!("ana@acme.test"), &json!(true))
    );
    bo.run(&["flow", "abandon", &id]).fails_with("someone else's");
    assert!(laptop.run(&["flow", "abandon", &id]).text().contains("closed as abandoned"));
}

#[test]
fn a_teammates_agent_reviews_the_redacted_diff_once_its_person_lets_it() {
    const SECRET: &str = "Zq8vN2mKp4Xw7Lr9Tb3Y";
    let (server, laptop) = workshop();
    let bo = server.member("acme", "bo@acme.test", "desktop");
    laptop.write(".config/rookery/rules", "private ~/shop\ndeny ~/shop/vault\n");
    let mut agent = Agent::start(&laptop, "worker", "shop");
    let mut guest = Agent::start(&bo, "guest", "");
    let id = agent.begins();
    laptop.write(
        "shop/cart.env",
        format!("API_TOKEN={SECRET}\n{}last line\n", "a line of the cart\n".repeat(700)),
    );
    laptop.write("shop/vault/plans", "for no server");
    agent.validates("true");
    assert_refused(
        &agent.try_to("review_start", json!({ "summary": "Done", "reviewer": "nobody" })),
        "nobody",
        "",
    );
    let asked = agent.does("review_start", json!({ "summary": "Done", "reviewer": "guest" }));
    let message = word_after(&asked, "; message ");
    let review = word_after(&asked, "took review ");
    let mut view = json!({ "view": "reviewer", "flow": review });
    assert_refused(&guest.call("status", view.clone()), "there is no flow", "list");

    bo.pipe(&["approve", &message, "--password-stdin"], PASSWORD).exits(0);
    let first = guest.call("status", view.clone());
    assert!(
        first.len() <= 10_000
            && first.contains("+API_TOKEN=")
            && first.contains("rules withhold 1"),
        "{first}"
    );
    assert!(!first.contains(SECRET) && !first.contains("vault"), "{first}");
    view["cursor"] = first.split('"').nth_back(1).unwrap().into();
    assert!(guest.call("status", view).contains("+last line"));
    assert_refused(
        &guest.try_to(
            "session_close",
            json!({ "flow": id, "kind": "abandoned", "expected_revision": 5 }),
        ),
        "someone else's",
        "owner",
    );
    guest.does(
        "feature_complete",
        json!({ "review": review, "verdict": "passed", "expected_revision": 5 }),
    );

    assert!(agent.hook("PostToolUse", json!({})).contains(&format!("Review {review} passed")));
    agent.runs("touch late");
    assert_refused(
        &agent.try_to("feature_complete", json!({ "review": review })),
        "changed since review",
        "undo",
    );
    agent.runs("rm late");
    assert!(
        agent.does("feature_complete", json!({ "review": review })).contains("1 of 2 features")
    );
    let result = &flow(&laptop, &["show"]).json()["flow"]["runs"][0]["review"]["result"];
    assert_eq!(
        (&result["by"]["user"], &result["sandboxed"]),
        (&json!("bo@acme.test"), &json!(false))
    );
    assert_eq!(bo.json(&["flow", "list"])["flows"], json!([]));
    assert_eq!(laptop.sh("shop", "git diff --cached --name-only"), "");
}

#[test]
fn with_the_server_away_or_the_repository_denied_it_refuses_and_loses_nothing() {
    let (mut server, laptop) = workshop();
    let mut agent = Agent::start(&laptop, "worker", "shop");
    agent.begins();
    agent.does("validation_start", json!({ "command": GATE }));
    server.stop();
    agent.runs(GATE);
    let review = json!({ "summary": "Done", "expected_revision": 4 });
    assert_refused(
        &agent.try_to("review_start", review.clone()),
        "cannot reach the server",
        "try again",
    );
    server.up(&[]);
    laptop.write(".config/rookery/rules", "deny ~/shop\n");
    assert_refused(
        &agent.try_to("review_start", review.clone()),
        "nothing of it was sent",
        "policy explain",
    );
    laptop.write(".config/rookery/rules", "");
    Agent::start(&laptop, "successor", "shop").does("review_start", review);
    assert_refused(
        &Agent::start(&laptop, "lost", "").status(),
        "needs a git worktree",
        "work in one",
    );
}

#[test]
fn unreadable_state_is_set_aside_and_reported() {
    let (server, laptop) = workshop();
    let mut agent = Agent::start(&laptop, "worker", "shop");
    for damage in ["'{'", r#"replace(document, '"active"', '"completed"')"#] {
        let id = agent.begins();
        let damaged = server.sql(&format!(
            "update flows set document = {damage} where state = 'open' returning document"
        ));
        assert!(agent.status().contains(&format!("flow {id} cannot be read")));
        assert_eq!(
            server.sql("select document from flows order by record_id desc limit 1"),
            damaged
        );
        let listed: Value = laptop.json(&["flow", "list"]);
        assert_eq!(listed["flows"][0]["status"], "set_aside");
    }
}

#[test]
fn the_diff_has_all_that_the_digest_covers_and_the_rules_let_through() {
    let (server, laptop) = workshop();
    laptop.write(".config/rookery/rules", "private ~/shop/staff\ndeny ~/shop/library/vault\n");
    laptop.repository("library");
    laptop.sh("shop", "git -c protocol.file.allow=always submodule -q add ../library; touch quiet; git add .; git commit -qm More");
    let mut agent = Agent::start(&laptop, "worker", "shop");
    let mut single = plan();
    single["plan"]["features"].as_array_mut().unwrap().pop();
    agent.does("plan_save", single);
    laptop.sh(
        "shop",
        r"echo early > early; git add .; git commit -qm Early; git update-index --assume-unchanged quiet; echo hushed > quiet
          mkdir staff library/vault; echo SECRET | tee staff/pay library/vault/key $(printf 'staff/\377')
          echo inner > library/new; git init -q nested; echo unborn > nested/file",
    );
    agent.does("plan_approve", json!({}));
    agent.does("run_start", json!({}));
    let review = agent.reaches_review();
    let diff = agent.call("status", json!({ "view": "reviewer" }));
    for shown in ["+early", "+hushed", "b/library/new", "+unborn", "rules withhold 3"] {
        assert!(diff.contains(shown) && !diff.contains("SECRET"), "{shown}: {diff}");
    }
    let bo = server.member("acme", "bo@acme.test", "desktop");
    let seen = Agent::start(&bo, "onlooker", "")
        .call("status", json!({ "view": "reviewer", "flow": review }));
    assert!(seen.contains("shown only to"), "{seen}");
    agent.subagent = Some("flow-reviewer");
    assert_refused(
        &agent.try_to("feature_complete", passed(&review)),
        "worked on",
        "another session",
    );
}

#[test]
fn the_gate_counts_only_in_its_own_folder_and_no_worker_gives_the_last_verdict() {
    let (_server, laptop) = workshop();
    laptop.write("shop/lib/file", "");
    let mut first = Agent::start(&laptop, "first", "shop");
    let mut below = Agent::start(&laptop, "below", "shop/lib");
    first.begins();
    assert_refused(
        &below.try_to("validation_start", json!({ "command": GATE })),
        "where the plan was saved",
        "go to ./",
    );
    first.completes_the_feature();
    let mut second = Agent::start(&laptop, "second", "shop");
    second.does("run_start", json!({}));
    let review = second.reaches_review();
    assert_refused(
        &first.try_to("feature_complete", passed(&review)),
        "worked on",
        "another session",
    );
    below.does("feature_complete", passed(&review));
}
