//! Flow's tools, which the uploader answers. Each variant of [`Change`] is one tool.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::schema;
use super::tool::{Arguments, Tool, ToolEffect, ToolTable, deny_unknown};
use crate::flow::calls::{Change, StatusRequest};

/// A parsed call to one of [`FLOW_TOOLS`].
pub enum FlowToolCall {
    Guidance(GuidanceTopic),
    Status { request: StatusRequest, wait: bool },
    Change { operation_id: String, expected_revision: u32, change: Change },
}

pub static FLOW_TOOLS: LazyLock<ToolTable<FlowToolCall>> = LazyLock::new(|| {
    let mut tools = vec![
        Tool::new(
            "flow_guidance",
            ToolEffect::ReadOnly,
            "Read how to plan, run or review with Flow.",
            |GuidanceArguments { topic }| FlowToolCall::Guidance(topic),
        ),
        Tool::new(
            "flow_status",
            ToolEffect::ReadOnly,
            "Show this worktree's flow, its revision and the next step.",
            |StatusArguments { request, wait }| FlowToolCall::Status { request, wait },
        ),
    ];
    let changes = schema::derive::<Change>();
    tools.extend(changes["oneOf"].as_array().into_iter().flatten().filter_map(change_tool));
    ToolTable(tools)
});

/// The schema of a variant is an object whose one property has the variant's name and its fields.
fn change_tool(variant: &Value) -> Option<Tool<FlowToolCall>> {
    let (name, fields) = schema::properties(variant).into_iter().next()?;
    let mut schema = schema::derive::<ChangeArguments>();
    schema::merge(&mut schema, &fields);
    Some(Tool {
        name: format!("flow_{name}"),
        description: variant["description"].as_str().unwrap_or_default().into(),
        effect: ToolEffect::IdempotentWrite,
        schema,
        parse: Box::new(move |arguments| {
            let ChangeArguments { operation_id, expected_revision, fields } =
                super::arguments(arguments)?;
            let change = super::arguments(Arguments::from_iter([(name.clone(), fields.into())]))?;
            Ok(FlowToolCall::Change { operation_id, expected_revision, change })
        }),
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuidanceTopic {
    Plan,
    Run,
    Review,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GuidanceArguments {
    topic: GuidanceTopic,
}

#[derive(Deserialize, JsonSchema)]
struct StatusArguments {
    #[serde(flatten, deserialize_with = "deny_unknown")]
    request: StatusRequest,
    #[serde(default, deserialize_with = "is_true")]
    #[schemars(description = "Wait up to 10 minutes for a pending verdict")]
    wait: bool,
}

/// Any other value counts as false, since the caller loses nothing by not waiting.
fn is_true<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    Ok(Value::deserialize(input)? == true)
}

/// What every change takes, beside the fields of its own variant.
#[derive(Deserialize, JsonSchema)]
struct ChangeArguments {
    #[schemars(description = "New for each change; the same for a retry")]
    operation_id: String,
    expected_revision: u32,
    #[serde(flatten)]
    #[schemars(skip)]
    fields: Arguments,
}
