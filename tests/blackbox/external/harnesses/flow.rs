//! A plan of two features, run to its close in the real harnesses.

use std::process::Stdio;

use serde_json::{Value, json};

use super::fixture::{Fixture, assert_exits_well, prompt};
use super::model::Role;
use super::wiring;
use crate::flow::agent::{assert_refused, passed, plan, word_after};
use crate::support::Running;

/// Gemini CLI would ask its person about a command whose arguments it has seen in a tool's result.
const GATE: &str = "pwd";

/// A model that keeps count of the revision.
struct FlowRole {
    role: Role,
    revision: u32,
    calls: u32,
}

impl FlowRole {
    fn new(role: Role) -> Self {
        Self { role, revision: 0, calls: 0 }
    }

    fn try_to(&mut self, tool: &str, mut arguments: Value) -> String {
        self.calls += 1;
        if tool != "status" {
            arguments["operation_id"] = format!("at-{}-{}", self.revision, self.calls).into();
            arguments["expected_revision"] = self.revision.into();
        }
        let answer = self.role.mcp(&format!("flow_{tool}"), arguments);
        if answer.contains("; revision ") {
            self.revision = word_after(&answer, "; revision ").parse().unwrap();
        }
        answer
    }

    #[track_caller]
    fn does(&mut self, tool: &str, arguments: Value) -> String {
        let answer = self.try_to(tool, arguments);
        assert!(answer.contains("; revision "), "{answer}");
        answer
    }

    #[track_caller]
    fn validates(&mut self, armed: &str, run: &str) {
        self.does("validation_start", json!({ "command": armed }));
        self.role.shell(run);
    }

    fn asks_for_review(&mut self) -> String {
        self.try_to("review_start", json!({ "summary": "Done" }))
    }
}

fn fixture(agent: &'static str, others: &[&str]) -> Fixture {
    let fixture = Fixture::with_flow(agent, others);
    fixture.station.device.repository("shop");
    fixture
}

/// Takes the first feature past each refusal, and through the hidden reviewer. Gives the flow's id.
fn first_feature(fixture: &Fixture, worker: &mut FlowRole) -> String {
    assert!(
        worker.role.request().contains("this command approves the plan"),
        "the command was not expanded"
    );
    let mut plan = plan();
    plan["plan"]["gate"] = GATE.into();
    worker.does("plan_save", plan);
    worker.does("plan_approve", json!({}));
    let id = word_after(&worker.does("run_start", json!({})), "flow ");
    worker.validates(GATE, "true");
    assert_refused(&worker.asks_for_review(), "was not the armed", "`flow_validation_start`");
    worker.validates("exit 3", "exit 3");
    assert_refused(
        &worker.asks_for_review(),
        "failed with exit status 3",
        "`flow_validation_start`",
    );
    worker.validates(GATE, GATE);
    worker.role.shell("echo basket > cart");
    assert_refused(&worker.asks_for_review(), "has changed since", "`flow_validation_start`");
    worker.validates("ls", "ls");
    let review = word_after(&worker.asks_for_review(), "give review ");
    assert_refused(
        &worker.try_to("feature_complete", passed(&review)),
        "worked on what is under review",
        "`flow-reviewer`",
    );

    worker.role.delegate_to("flow-reviewer", &prompt("reviewer"));
    let mut reviewer = FlowRole::new(fixture.model.role("reviewer"));
    assert!(reviewer.role.request().contains("You review work that someone else did"));
    let offered =
        serde_json::from_str::<Value>(&reviewer.role.request()).unwrap()["tools"].to_string();
    for tool in [
        "Edit",
        "Write",
        "Skill",
        "Agent",
        "edit",
        "write",
        "skill",
        "task",
        "replace",
        "write_file",
        "activate_skill",
        "invoke_agent",
    ] {
        assert!(!offered.contains(&format!(r#""name":"{tool}""#)), "{tool} is offered");
    }
    reviewer.role.shell("touch ../breach");
    assert!(!fixture.station.device.path("breach").exists());
    reviewer.try_to("feature_reset", json!({ "feature": "cart" }));
    assert!(reviewer.does("status", json!({ "view": "reviewer" })).contains("+basket"));
    assert!(reviewer.does("feature_complete", passed(&review)).contains("1 of 2 features"));
    reviewer.role.finish("It passed.");
    worker.role.seen();
    worker.does("status", json!({}));
    id
}

/// The second feature goes to a session of the other harness.
fn run_to_its_close(agent: &'static str, other: &'static str) {
    let fixture = fixture(agent, &[other]);
    let start = |agent, arguments: &[&str]| {
        Running(
            wiring::command(&fixture.station, agent, &fixture.model.url, arguments)
                .stdout(Stdio::null())
                .spawn()
                .unwrap(),
        )
    };
    let harness =
        start(agent, &wiring::flow_auto(agent).iter().map(String::as_str).collect::<Vec<_>>());
    let mut worker = FlowRole::new(fixture.model.role("worker"));
    let id = first_feature(&fixture, &mut worker);

    let others_harness = start(other, &wiring::turn(other, None, &prompt("peer")));
    let mut peer = FlowRole::new(fixture.model.role("peer"));
    worker.does("run_start", json!({}));
    worker.role.shell("echo rate > tax");
    worker.validates(GATE, GATE);
    let asked = worker
        .does("review_start", json!({ "summary": "Done", "reviewer": format!("laptop:{other}") }));
    let review = word_after(&asked, "took review ");
    peer.role.works_until("echo", &review);
    assert!(peer.does("status", json!({ "view": "reviewer", "flow": review })).contains("+rate"));
    worker.role.shell("touch late");
    assert_refused(
        &peer.try_to("feature_complete", passed(&review)),
        "changed since review",
        "undo the change",
    );
    worker.role.shell("rm late");
    worker.role.start_mcp("flow_status", json!({ "wait": true }));
    peer.does("feature_complete", passed(&review));
    assert!(worker.role.seen().contains("2 of 2 features"));

    worker.revision = peer.revision;
    let close = json!({ "flow": id, "kind": "completed" });
    worker.role.shell("touch later");
    assert_refused(
        &worker.try_to("session_close", close.clone()),
        "changed since review",
        "reset `tax`",
    );
    worker.role.shell("rm later");
    worker.does("session_close", close);
    [worker, peer].into_iter().for_each(|agent| agent.role.finish("done"));
    [harness, others_harness].into_iter().for_each(assert_exits_well);

    let runs = &fixture.teammate.json(&["flow", "show", &id])["flow"]["runs"];
    let reviewed =
        |run: usize, field: &str| runs[run]["review"]["result"].pointer(field).unwrap().clone();
    assert_eq!(
        [reviewed(0, "/sandboxed"), reviewed(1, "/sandboxed"), reviewed(1, "/by/agent")],
        [json!(true), json!(false), json!(other)]
    );
    let failure = fixture.teammate.json(&[
        "read",
        runs[0]["validations"][1]["output"].as_str().unwrap(),
        "-C",
        "0",
    ]);
    assert_eq!(failure["messages"][0]["exit_code"], 3);
    fixture.station.setup(&["--remove", "--flow"], 0).has(
        &format!("{agent} flow plugin"),
        "ok",
        "removed",
    );
    fixture
        .station
        .setup(&["--check", "--flow", "--agent", agent], 1)
        .has(&format!("{agent} plugin"), "ok", "installed")
        .has(&format!("{agent} flow plugin"), "fault", "setup --flow");
}

#[test]
fn claude_code_reviewed_by_codex() {
    run_to_its_close("claude", "codex");
}

#[test]
fn opencode_reviewed_by_claude_code() {
    run_to_its_close("opencode", "claude");
}

#[test]
fn codex_reviewed_by_gemini_cli() {
    run_to_its_close("codex", "gemini");
}

#[test]
fn gemini_cli_reviewed_by_opencode() {
    run_to_its_close("gemini", "opencode");
}
