//! A table of tools, which both lists them and parses calls to them.

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::schema;
use crate::Problem;

pub(super) type Arguments = Map<String, Value>;
type Parser<Call> = Box<dyn Fn(Arguments) -> Result<Call, Problem> + Send + Sync>;

/// The tools of one MCP server. `Call` is a parsed call to any of them.
pub struct ToolTable<Call>(pub(super) Vec<Tool<Call>>);

impl<Call> ToolTable<Call> {
    /// The list that answers `tools/list`.
    pub fn list(&self) -> Value {
        let describe = |tool: &Tool<Call>| {
            json!({
                "name": tool.name,
                "description": tool.description,
                "annotations": tool.effect.annotations(),
                "inputSchema": tool.schema,
            })
        };
        self.0.iter().map(describe).collect()
    }

    /// Returns `None` if no tool has this name.
    pub fn parse(&self, name: &str, arguments: Arguments) -> Result<Option<Call>, Problem> {
        let tool = self.0.iter().find(|tool| tool.name == name);
        tool.map(|tool| (tool.parse)(arguments)).transpose()
    }
}

pub(super) struct Tool<Call> {
    pub name: String,
    pub description: String,
    pub effect: ToolEffect,
    pub schema: Value,
    pub parse: Parser<Call>,
}

impl<Call: 'static> Tool<Call> {
    /// The type that `into_call` takes gives the tool both its schema and its parser.
    pub fn new<Parsed: JsonSchema + DeserializeOwned + 'static>(
        name: &str,
        effect: ToolEffect,
        description: &str,
        into_call: fn(Parsed) -> Call,
    ) -> Self {
        Self {
            name: name.into(),
            description: description.into(),
            effect,
            schema: schema::derive::<Parsed>(),
            parse: Box::new(move |arguments| super::arguments(arguments).map(into_call)),
        }
    }
}

/// What a call changes. Harnesses use this to decide whether to ask for permission.
#[derive(Clone, Copy)]
pub(super) enum ToolEffect {
    ReadOnly,
    Write,
    /// Repeating the call changes nothing more.
    IdempotentWrite,
}

impl ToolEffect {
    fn annotations(self) -> Value {
        match self {
            Self::ReadOnly => json!({ "readOnlyHint": true, "openWorldHint": false }),
            Self::Write => {
                json!({ "readOnlyHint": false, "destructiveHint": false, "openWorldHint": false })
            }
            Self::IdempotentWrite => {
                let mut annotations = Self::Write.annotations();
                annotations["idempotentHint"] = true.into();
                annotations
            }
        }
    }
}

/// Parses a flattened field so that it still refuses unknown arguments, which serde's own
/// flattening would ignore.
pub(super) fn deny_unknown<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    input: D,
) -> Result<T, D::Error> {
    serde_json::from_value(Arguments::deserialize(input)?.into()).map_err(D::Error::custom)
}
