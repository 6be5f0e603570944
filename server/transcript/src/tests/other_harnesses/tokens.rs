use std::collections::BTreeMap;

use super::*;
use crate::Reply;

/// Input, output, cache read and cache write, by a label such as `2 opus` for the day and the model.
type Totals = BTreeMap<String, [u64; 4]>;

/// What a server counts for these sessions of one person.
fn replies(agent: Agent, sessions: &[&[Value]]) -> Vec<Reply> {
    let mut replies = HashMap::<Key, Reply>::new();
    for (number, records) in sessions.iter().enumerate() {
        let mut parser = Parser::new(agent, &number.to_string());
        let mut parsed = Parsed::default();
        parser.feed(lines(records).as_bytes(), &mut parsed);
        for reply in parsed.replies {
            let known = replies.entry(reply.key).or_insert_with(|| reply.clone());
            known.tokens = known.tokens.combine(reply.tokens, u64::max);
            if reply.revises {
                *known = reply;
            }
        }
    }
    replies.into_values().collect()
}

#[track_caller]
fn assert_totals(agent: Agent, sessions: &[&[Value]], expected: &[(&str, [u64; 4])]) {
    let mut totals = Totals::new();
    for reply in replies(agent, sessions).iter().filter(|reply| reply.tokens != Tokens::default()) {
        let day = reply.time.map(|time| time.strftime("%-d").to_string()).unwrap_or_default();
        let label = format!("{day} {}", reply.model.as_deref().unwrap_or_default());
        let Tokens { input, output, cache_read, cache_write, .. } = reply.tokens;
        let total = totals.entry(label).or_default();
        total
            .iter_mut()
            .zip([input, output, cache_read, cache_write])
            .for_each(|(sum, count)| *sum += count);
    }
    let expected: Totals =
        expected.iter().map(|(label, counts)| (label.to_string(), *counts)).collect();
    assert_eq!(totals, expected, "{agent}");
}

fn usage(input: u64, output: u64) -> Value {
    json!({ "model": "m", "inputTokens": input, "outputTokens": output })
}

fn shutdown(day: u8, input: u64, output: u64) -> Value {
    let metrics = json!({ "m": { "usage": usage(input, output) } });
    copilot(day, 9, "session.shutdown", json!({ "sessionStartTime": 1, "modelMetrics": metrics }))
}

fn message(day: u8, output: Option<u64>) -> Value {
    copilot(day, 2, "assistant.message", json!({ "model": "m", "outputTokens": output }))
}

#[test]
fn copilots_shutdown_counts_what_its_own_run_added() {
    let expected = [("1 m", [100, 10, 0, 0]), ("2 m", [300, 30, 0, 0])];
    let resume = copilot(2, 0, "session.resume", json!({}));
    let run = |first: Option<u64>, second: Option<u64>, last: Value| {
        vec![message(1, first), shutdown(1, 100, 10), resume.clone(), message(2, second), last]
    };
    let continued = run(Some(10), Some(30), shutdown(2, 400, 40));
    assert_totals(Agent::Copilot, &[&continued], &expected);
    assert_totals(Agent::Copilot, &[&run(None, None, shutdown(2, 400, 40))], &expected);
    // An older release starts its totals again.
    assert_totals(Agent::Copilot, &[&run(Some(10), Some(30), shutdown(2, 300, 30))], &expected);
    // A fork, and a file that holds its events twice.
    assert_totals(Agent::Copilot, &[&continued, &continued[..2]], &expected);
    assert_totals(Agent::Copilot, &[&[&continued[..], &continued].concat()], &expected);
    // It was closed two days after its last call.
    assert_totals(Agent::Copilot, &[&[message(1, Some(10)), shutdown(3, 100, 10)]], &expected[..1]);
}

#[test]
fn copilots_calls_count_once_wherever_they_are_reported() {
    let record =
        |minute, usage| copilot(1, minute, "session.usage_record", json!({ "usage": usage }));
    let compaction = copilot(
        1,
        5,
        "session.compaction_complete",
        json!({ "compactionTokensUsed": usage(50, 5) }),
    );
    let reply = message(1, Some(10));
    let end = shutdown(1, 100, 10);
    for records in [
        vec![reply.clone(), compaction.clone(), end.clone()],
        vec![record(1, usage(100, 10)), reply.clone(), compaction.clone()],
        vec![reply, record(3, usage(100, 10)), record(4, usage(50, 5)), compaction, end],
    ] {
        assert_totals(Agent::Copilot, &[&records], &[("1 m", [150, 15, 0, 0])]);
    }
    let mut shared = usage(100, 10);
    shared["accounting"] = json!({ "sourceSessionId": "child", "sequence": 1 });
    let sessions: [&[Value]; 2] = [&[record(1, shared.clone())], &[record(2, shared)]];
    assert_totals(Agent::Copilot, &sessions, &[("1 m", [100, 10, 0, 0])]);
}

#[test]
fn copilots_calls_follow_its_folder_and_branch() {
    let moved = json!({ "cwd": "/src/glaze", "branch": "blue" });
    let records = [
        copilot(
            1,
            0,
            "session.start",
            json!({ "context": { "cwd": "/src/kiln", "branch": "main" } }),
        ),
        copilot(1, 1, "session.context_changed", moved),
        message(1, Some(10)),
    ];
    let [reply] = &replies(Agent::Copilot, &[&records])[..] else { panic!("one reply") };
    assert_eq!(
        (reply.directory.as_deref(), reply.branch.as_deref()),
        (Some("/src/glaze"), Some("blue"))
    );
}

#[test]
fn pi_counts_summaries_and_tools_and_no_copies() {
    let usage = json!({ "input": 7, "output": 5, "cacheWrite": 3, "cacheWrite1h": 2 });
    let reply = json!({ "role": "assistant", "model": "m", "usage": usage });
    let records = [
        json!({ "type": "message", "id": "a", "timestamp": time(1, 0), "message": reply }),
        json!({ "type": "compaction", "id": "b", "timestamp": time(1, 1), "usage": usage }),
        json!({ "type": "message", "id": "c", "timestamp": time(1, 2), "message": { "role": "toolResult", "usage": usage } }),
        json!({ "type": "usage", "id": "d", "timestamp": time(2, 0), "model": "small", "usage": usage }),
    ];
    assert_totals(
        Agent::Pi,
        &[&records, &records],
        &[("1 m", [21, 15, 0, 9]), ("2 small", [7, 5, 0, 3])],
    );
    assert!(replies(Agent::Pi, &[&records]).iter().all(|reply| reply.tokens.cache_write_1h == 2));
}

#[test]
fn qwen_counts_thoughts_once_and_calls_that_only_its_telemetry_has() {
    let event = |id: &str, model: &str| {
        let event = json!({ "event.name": "qwen-code.api_response", "model": model, "input_token_count": 100,
            "output_token_count": 10, "thoughts_token_count": 4, "total_token_count": 110 });
        json!({ "type": "system", "subtype": "ui_telemetry", "uuid": id, "timestamp": time(1, 0), "systemPayload": { "uiEvent": event } })
    };
    let reply = |day: u8, total: u64| {
        let usage = json!({ "promptTokenCount": 100, "candidatesTokenCount": 10, "thoughtsTokenCount": 4, "totalTokenCount": total });
        json!({ "type": "assistant", "uuid": day, "timestamp": time(day, 1), "model": "m", "usageMetadata": usage })
    };
    let parent =
        [event("a", "m"), reply(1, 110), reply(2, 114), event("b", "m"), event("c", "small")];
    let subagent = [
        json!({ "type": "assistant", "isSidechain": true, "usageMetadata": { "promptTokenCount": 100 } }),
    ];
    let expected =
        [("1 m", [100, 10, 0, 0]), ("1 small", [100, 10, 0, 0]), ("2 m", [100, 14, 0, 0])];
    assert_totals(Agent::Qwen, &[&parent, &subagent], &expected);
}

#[test]
fn opencode_counts_every_step_of_a_message() {
    let tokens = |input: u64| json!({ "input": input, "output": 5 });
    let step = |id, input| {
        opencode_part(id, "assistant", json!({ "type": "step-finish", "tokens": tokens(input) }))
    };
    let data = json!({ "role": "assistant", "modelID": "m", "time": { "created": 1, "completed": 2 }, "tokens": tokens(20) });
    let message = json!({ "type": "message", "id": "msg_1", "created": time(1, 0), "data": data });
    let records = [step("prt_1", 10), step("prt_2", 20), message.clone(), message];
    assert_totals(Agent::Opencode, &[&records], &[("1 m", [30, 10, 0, 0])]);
}

#[test]
fn amp_counts_its_ledger_and_no_copies() {
    let stamped = |minute, output| {
        let mut usage = usage(7, output);
        usage["timestamp"] = time(1, minute).into();
        usage
    };
    let reply = |usage| row("1", json!({ "role": "assistant", "usage": usage }));
    let entry = |id, model, output| {
        let tokens = json!({ "input": 7, "output": output });
        let entry =
            json!({ "timestamp": time(1, 3), "model": model, "tokens": tokens, "toMessageId": 1 });
        row(id, json!({ "ledger": entry, "usage": stamped(2, 5) }))
    };
    let thread = [
        reply(stamped(1, 1)),
        reply(stamped(2, 5)),
        entry("ledger a", "m", 5),
        entry("ledger b", "small", 2),
    ];
    assert_totals(
        Agent::Amp,
        &[&thread, &thread[1..2]],
        &[("1 m", [7, 5, 0, 0]), ("1 small", [7, 2, 0, 0])],
    );
}

#[test]
fn cline_counts_a_restored_checkpoints_requests_once() {
    let request = |minute, kind| json!({ "say": kind, "ts": time(1, minute), "after": time(1, 0), "tokensIn": 7, "cacheWrites": 3 });
    let removed =
        row("a", json!({ "role": "assistant", "request": request(1, "api_req_started") }));
    let sum = row("b", json!({ "request": request(2, "deleted_api_reqs") }));
    let records = [removed, sum];
    assert_totals(Agent::Cline, &[&records], &[("1 ", [7, 0, 0, 3])]);
    assert_totals(Agent::Cline, &[&records[1..]], &[("1 ", [7, 0, 0, 3])]);
}

#[test]
fn aiders_edits_are_billed_to_its_editor_model() {
    let tokens = "> Tokens: 7 sent, 5 received.  \n";
    let records = [
        json!({ "type": "head", "time": time(1, 0) }),
        row(
            "0",
            json!(
                "> Main model: m with architect edit format  \n> Editor model: small with editor-diff edit format  \n"
            ),
        ),
        row("1", json!(format!("#### Fix it  \n\nA plan.\n\n{tokens}\nAn edit.\n\n{tokens}"))),
    ];
    assert_totals(Agent::Aider, &[&records], &[("1 m", [7, 5, 0, 0]), ("1 small", [7, 5, 0, 0])]);
}

#[test]
fn a_step_that_antigravity_writes_again_counts_once() {
    let step = |text: &str| json!({ "type": "PLANNER_RESPONSE", "step_index": 1, "created_at": time(1, 0), "model": "m", "content": text, "output_tokens": text.len() });
    assert_totals(Agent::Antigravity, &[&[step("Do"), step("Done")]], &[("1 m", [0, 4, 0, 0])]);
}
