use serde_json::{Value, json};

use super::*;

fn parse<Call>(tools: &ToolTable<Call>, name: &str, arguments: Value) -> Result<Call, String> {
    let call = tools.parse(name, serde_json::from_value(arguments).unwrap());
    call.map(Option::unwrap).map_err(|problem| problem.detail)
}

/// A value that fits `schema`, with every property given.
fn example(name: &str, schema: &Value) -> Value {
    match (name, schema["type"].as_str().unwrap()) {
        ("agent", _) => json!("claude, codex"),
        (_, "boolean") => json!(true),
        (_, "integer") => json!(1),
        (_, "array") => json!([example(name, &schema["items"])]),
        (_, "object") => schema::properties(schema)
            .iter()
            .map(|(name, property)| (name.clone(), example(name, property)))
            .collect(),
        _ if schema["enum"].is_array() => schema["enum"][1].clone(),
        _ => json!("user"),
    }
}

fn assert_accepts_all_that_it_lists<Call>(tools: &ToolTable<Call>) {
    for tool in tools.list().as_array().unwrap() {
        let name = tool["name"].as_str().unwrap();
        let mut arguments = example(name, &tool["inputSchema"]);
        take_scope(arguments.as_object_mut().unwrap()).unwrap();
        assert_eq!(parse(tools, name, arguments.clone()).err(), None, "{name}");

        arguments["mistyped"] = true.into();
        let error = parse(tools, name, arguments).err().unwrap();
        assert!(error.contains("unknown field `mistyped`"), "{name}: {error}");
    }
}

#[test]
fn every_listed_argument_is_accepted_and_an_unknown_one_is_not() {
    assert_accepts_all_that_it_lists(&SERVER_TOOLS);
    assert_accepts_all_that_it_lists(&FLOW_TOOLS);
}

#[test]
fn the_lists_stay_small() {
    assert!(SERVER_TOOLS.list().to_string().len() <= 7_300);
    assert!(FLOW_TOOLS.list().to_string().len() <= 6_074);
}

#[test]
fn a_schema_has_no_nulls_defaults_or_doc_comments() {
    let expected = json!({
        "type": "object",
        "required": ["operation_id", "expected_revision", "review"],
        "properties": {
            "operation_id": { "type": "string", "description": "New for each change; the same for a retry" },
            "expected_revision": { "type": "integer" },
            "review": { "type": "string", "description": "Its id" },
            "verdict": { "type": "string", "enum": ["passed", "failed"] },
            "summary": { "type": "string" },
            "findings": { "type": "array", "items": {
                "type": "object",
                "required": ["severity", "summary"],
                "properties": {
                    "severity": { "type": "string", "enum": ["blocking", "advisory"] },
                    "summary": { "type": "string" },
                    "evidence": { "type": "string", "description": "Required if blocking" },
                },
            } },
        },
    });
    let list = FLOW_TOOLS.list();
    let tool = list.as_array().unwrap().iter().find(|tool| tool["name"] == "flow_feature_complete");
    assert_eq!(tool.unwrap()["inputSchema"], expected);
}

#[test]
fn unlisted_arguments_are_accepted_and_empty_ones_are_ignored() {
    let arguments = json!({
        "pattern": ["a", "b"], "before": 3, "no_subagents": true, "repo": "", "limit": null,
    });
    let Ok(ServerToolCall::Grep(request)) = parse(&SERVER_TOOLS, "grep", arguments) else {
        panic!()
    };
    assert_eq!(request.pattern, ["a", "b"]);
    assert_eq!(request.before, Some(3));
    assert!(request.filters.no_subagents && request.filters.repo.is_empty());
}

#[test]
fn read_asks_for_a_handoff_by_a_flag() {
    let read =
        |handoff| parse(&SERVER_TOOLS, "read", json!({ "address": "s1", "handoff": handoff }));
    assert!(matches!(read(true), Ok(ServerToolCall::Handoff(request)) if request.session == "s1"));
    assert!(matches!(read(false), Ok(ServerToolCall::Read(request)) if request.address == "s1"));
}

#[test]
fn an_unknown_tool_is_no_call() {
    assert!(matches!(FLOW_TOOLS.parse("flow_publish", Map::new()), Ok(None)));
}
