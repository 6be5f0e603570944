//! Derives a JSON schema from a type, and keeps only what a model needs from it.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

/// Titles, defaults, number formats and ranges cost context and do not help a model.
const KEPT_KEYWORDS: [&str; 7] =
    ["type", "description", "enum", "items", "required", "properties", "oneOf"];

/// The schema of `T`, with no references, since not every harness follows them.
pub fn derive<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::default()
        .with(|settings| settings.inline_subschemas = true)
        .with_transform(RecursiveTransform(shorten));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    // This is the type's doc comment, which is written for programmers.
    schema.remove("description");
    schema.to_value()
}

fn shorten(schema: &mut Schema) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.retain(|keyword, value| KEPT_KEYWORDS.contains(&keyword.as_str()) && value != "");
    // An optional argument can be left out, so there is no need to offer null as well.
    if let Some(Value::Array(variants)) = keywords.get_mut("enum") {
        variants.retain(|variant| !variant.is_null());
    }
    if let Some(types) = keywords.get_mut("type")
        && let Some(main) = types.as_array().into_iter().flatten().find(|name| *name != "null")
    {
        *types = main.clone();
    }
}

/// The properties of an object's schema.
pub fn properties(schema: &Value) -> Map<String, Value> {
    schema["properties"].as_object().cloned().unwrap_or_default()
}

/// Adds the properties of one object's schema to another's.
pub fn merge(schema: &mut Value, other: &Value) {
    for (name, property) in properties(other) {
        schema["properties"][name] = property;
    }
    if let Some(required) = schema["required"].as_array_mut() {
        required.extend(other["required"].as_array().into_iter().flatten().cloned());
    }
}
