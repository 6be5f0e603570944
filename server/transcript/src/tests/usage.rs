//! The tokens, tiers and places of Claude Code's and Codex's model calls.

use serde_json::{Value, json};

use super::*;
use crate::{Reply, ServiceTier};

/// The last report of each reply, when the file grows a record at a time.
fn replies(agent: Agent, records: &[Value]) -> Vec<Reply> {
    let mut file = String::new();
    let mut lengths = Vec::new();
    for record in records {
        file += &format!("{record}\n");
        lengths.push(file.len());
    }
    let mut replies = Vec::<Reply>::new();
    for reply in parse_appends(agent, file.as_bytes(), &lengths).1.replies {
        replies.retain(|known| known.key != reply.key);
        replies.push(reply);
    }
    replies
}

fn counts(agent: Agent, records: &[Value]) -> Vec<(u64, u64)> {
    replies(agent, records).iter().map(|reply| (reply.tokens.input, reply.tokens.output)).collect()
}

fn used(input: u64, output: u64) -> Value {
    json!({ "input_tokens": input, "output_tokens": output })
}

fn iteration(kind: &str, model: Option<&str>, input: u64, output: u64) -> Value {
    json!({ "type": kind, "model": model, "input_tokens": input, "output_tokens": output })
}

fn assistant(uuid: &str, id: Option<&str>, request: Option<&str>, usage: Value) -> Value {
    let message = json!({ "id": id, "model": "small", "content": "Done.", "usage": usage });
    json!({ "type": "assistant", "uuid": uuid, "requestId": request, "message": message })
}

fn iterated(input: u64, output: u64, iterations: &[Value]) -> Vec<String> {
    let mut usage = used(input, output);
    usage["iterations"] = iterations.into();
    let records = ["a", "b"].map(|uuid| assistant(uuid, Some("m"), None, usage.clone()));
    let describe = |Reply { model, tokens, .. }: Reply| {
        format!("{} {} {}", model.unwrap(), tokens.input, tokens.output)
    };
    replies(Agent::Claude, &records).into_iter().map(describe).collect()
}

#[test]
fn advisors_compactions_and_declined_attempts_count_for_their_own_models() {
    let advised = [
        iteration("message", None, 1, 100),
        iteration("advisor_message", Some("large"), 50_000, 900),
        iteration("message", None, 3, 200),
    ];
    assert_eq!(iterated(4, 300, &advised), ["small 4 300", "large 50000 900"]);
    assert_eq!(iterated(1, 300, &advised), ["small 4 300", "large 50000 900"]);
    let compacted = [iteration("compaction", None, 9000, 80), iteration("message", None, 4, 300)];
    assert_eq!(iterated(4, 300, &compacted), ["small 4 300", "small 9000 80"]);
    let declined = |output| {
        let served = iteration("fallback_message", Some("small"), 4, 300);
        iterated(4, 300, &[iteration("message", Some("large"), 5, output), served])
    };
    assert_eq!(declined(2), ["small 4 300", "large 5 2"]);
    assert_eq!(declined(0), ["small 4 300"]);
}

#[test]
fn replies_with_a_repeated_or_missing_id_count_once_each() {
    let prompt = json!({ "type": "user", "message": { "content": "Again." } });
    for (id, requests, second_input) in [
        (Some("m"), [Some("r1"), Some("r2")], 10),
        (Some("m"), [None, None], 20),
        (None, [None, None], 10),
    ] {
        let records = [
            assistant("a", id, requests[0], used(10, 1)),
            assistant("b", id, requests[0], used(10, 5)),
            prompt.clone(),
            assistant("c", id, requests[1], used(second_input, 7)),
        ];
        assert_eq!(counts(Agent::Claude, &records), [(10, 5), (second_input, 7)], "{id:?}");
    }
}

fn event(total: (u64, u64), last: (u64, u64)) -> Value {
    let info = json!({ "total_token_usage": used(total.0, total.1), "last_token_usage": used(last.0, last.1) });
    json!({ "type": "event_msg", "payload": { "type": "token_count", "info": info } })
}

fn record(id: &str, total: (u64, u64), usage: (u64, u64)) -> Value {
    let payload = json!({
        "response_id": id, "usage": used(usage.0, usage.1), "thread_token_usage": used(total.0, total.1),
    });
    json!({ "type": "token_usage_record", "payload": payload })
}

#[test]
fn a_codex_compaction_counts_though_the_events_leave_it_out() {
    let records = [
        record("a", (10, 1), (10, 1)),
        event((10, 1), (10, 1)),
        record("compaction", (910, 51), (900, 50)),
        event((10, 1), (10, 1)),
        event((10, 1), (0, 0)),
        record("b", (930, 53), (20, 2)),
        event((30, 3), (20, 2)),
    ];
    assert_eq!(counts(Agent::Codex, &records), [(10, 1), (900, 50), (20, 2)]);
}

#[test]
fn codex_totals_may_repeat_skip_restart_or_continue_another_file() {
    let first = event((10, 1), (10, 1));
    let records = [first.clone(), first.clone(), event((60, 6), (30, 3)), first.clone()];
    assert_eq!(counts(Agent::Codex, &records), [(10, 1), (20, 2), (30, 3), (10, 1)]);
    assert_eq!(counts(Agent::Codex, &[first, record("a", (10, 1), (10, 1))]), [(10, 1)]);

    let payload = json!({ "id": "s", "history_base": { "thread_id": "earlier" } });
    let header = json!({ "type": "session_meta", "payload": payload });
    let records = [header, event((60, 6), (30, 3)), event((100, 10), (40, 4))];
    assert_eq!(counts(Agent::Codex, &records), [(40, 4)]);
}

#[test]
fn codex_calls_follow_the_branch_the_folder_and_the_tier() {
    let line = |kind: &str, payload: Value| json!({ "type": kind, "payload": payload });
    let header = |branch: &str| {
        vec![line(
            "session_meta",
            json!({ "id": "s", "cwd": "/kiln", "git": { "branch": branch } }),
        )]
    };
    let turn = |cwd: &str| vec![line("turn_context", json!({ "cwd": cwd }))];
    let tier = |tier: Option<&str>| {
        let settings = json!({ "service_tier": tier });
        vec![line(
            "event_msg",
            json!({ "type": "thread_settings_applied", "thread_settings": settings }),
        )]
    };
    let run = |command: &str, workdir: &str| {
        let arguments = json!({ "cmd": command, "workdir": workdir }).to_string();
        let call = json!({ "type": "function_call", "name": "exec_command", "call_id": "c", "arguments": arguments });
        let output = "Switched to a new branch 'glaze'\n";
        let output = json!({ "type": "function_call_output", "call_id": "c", "output": output });
        vec![line("response_item", call), line("response_item", output)]
    };
    let steps = [
        (header("main"), "/kiln", "main", ServiceTier::Standard),
        (tier(Some("priority")), "/kiln", "main", ServiceTier::Fast),
        (tier(None), "/kiln", "main", ServiceTier::Standard),
        (header("fire"), "/kiln", "fire", ServiceTier::Standard),
        (turn("/kiln-two"), "/kiln-two", "", ServiceTier::Standard),
        (turn("/kiln/src"), "/kiln/src", "fire", ServiceTier::Standard),
        (turn("/kiln"), "/kiln", "fire", ServiceTier::Standard),
        (run("cat build.log", "/kiln"), "/kiln", "fire", ServiceTier::Standard),
        (run("git switch -c glaze", "/mill"), "/kiln", "fire", ServiceTier::Standard),
        (run("git switch -c glaze", "/kiln"), "/kiln", "glaze", ServiceTier::Standard),
        (header("fire"), "/kiln", "glaze", ServiceTier::Standard),
    ];
    let mut records = Vec::new();
    for (calls, (step, directory, branch, tier)) in (1..).zip(steps) {
        records.extend(step);
        records.push(event((calls, calls), (1, 1)));
        let reply = replies(Agent::Codex, &records).pop().unwrap();
        let found = (reply.directory.as_deref(), reply.branch.as_deref(), reply.tier);
        assert_eq!(found, (Some(directory), Some(branch), tier), "step {calls}");
    }
}
