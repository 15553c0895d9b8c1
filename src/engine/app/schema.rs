//! JSON Schemas of inputs and outputs, all derived from utoipa's `ToSchema`.

use ai_memory_core::model::{Object, json_size};
use serde_json::{Value, json};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};
use utoipa::{PartialSchema, ToSchema};

/// The schema of a field that accepts any JSON and returns it unchanged. CLI flags and MCP hosts see only its
/// first type, `object`, which is the usual one.
pub struct AnyJson;

impl ToSchema for AnyJson {}

impl PartialSchema for AnyJson {
    fn schema() -> RefOr<Schema> {
        let types = [Type::Object, Type::Array, Type::String, Type::Number, Type::Boolean, Type::Null];
        ObjectBuilder::new().schema_type(SchemaType::from_iter(types)).into()
    }
}

/// A type's schema, and the named schemas that it refers to.
#[derive(Clone)]
pub struct TypeSchema {
    pub schema: Value,
    pub components: Object,
}

impl TypeSchema {
    pub fn of<T: ToSchema>() -> Self {
        let mut components = Vec::new();
        T::schemas(&mut components);
        Self {
            schema: json!(T::schema()),
            components: components.into_iter().map(|(name, schema)| (name, json!(schema))).collect(),
        }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.components.extend(other.components);
        Self { schema: json!({ "allOf": [self.schema, other.schema] }), components: self.components }
    }

    /// Returns the schema without references, combinators or null types, which is the form that every MCP
    /// host accepts.
    pub fn flat(&self) -> Object {
        let mut flat = self.flatten(&self.schema);
        flat.remove("description");
        flat.entry("properties").or_insert_with(|| json!({}));
        flat
    }

    fn flatten(&self, schema: &Value) -> Object {
        let mut own = schema.as_object().cloned().unwrap_or_default();
        let mut parts: Vec<Value> = Vec::new();
        if let Some(Value::String(reference)) = own.remove("$ref") {
            parts.extend(reference.rsplit('/').next().and_then(|name| self.components.get(name)).cloned());
        }
        for combination in ["allOf", "oneOf"] {
            if let Some(Value::Array(members)) = own.remove(combination) {
                parts.extend(members.into_iter().filter(|member| member["type"] != "null"));
            }
        }
        if let Some(Value::Array(types)) = own.get("type") {
            own["type"] = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        }
        if let Some(items) = own.get_mut("items") {
            *items = self.flatten(items).into();
        }
        for property in
            own.get_mut("properties").and_then(Value::as_object_mut).into_iter().flat_map(Object::values_mut)
        {
            *property = self.flatten(property).into();
        }
        // Some MCP hosts reject `format`, and a null default would contradict the type.
        own.retain(|key, value| key != "format" && !value.is_null());
        parts.iter().map(|part| self.flatten(part)).chain([own]).fold(Object::new(), merge)
    }
}

fn merge(mut schema: Object, more: Object) -> Object {
    for (key, value) in more {
        match (key.as_str(), schema.get_mut(&key), value) {
            ("properties", Some(Value::Object(known)), Value::Object(more)) => known.extend(more),
            ("required", Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
            (.., value) => drop(schema.insert(key, value)),
        }
    }
    schema
}

/// Converts a value to the type that its flattened schema declares. Query strings and flags are always text,
/// and LLMs often quote numbers and arrays. A value that cannot be converted is left for decoding to reject.
pub fn coerce(schema: &Value, value: Value) -> Value {
    let declared = schema["type"].as_str().unwrap_or_default();
    match (declared, value) {
        ("string", Value::Number(number)) => number.to_string().into(),
        ("string", Value::Array(mut items)) if items.len() == 1 => items.remove(0),
        ("integer", Value::Number(number)) => match number.as_f64() {
            Some(float) if number.is_f64() && float.fract() == 0.0 => (float as i64).into(),
            _ => number.into(),
        },
        ("integer" | "number" | "boolean" | "object" | "array", Value::String(text)) => {
            from_text(declared, text)
        }
        (_, value) => value,
    }
}

fn from_text(declared: &str, text: String) -> Value {
    // The request's size check saw only a string here, so check the JSON inside it. If that is too large, it
    // stays a string and is rejected for its type.
    if json_size::check(text.as_bytes(), json_size::MAX_REQUEST_PARSED_BYTES / 8).is_err() {
        return text.into();
    }
    match (declared, text.trim(), serde_json::from_str::<Value>(&text)) {
        ("array", _, Ok(items @ Value::Array(_))) => items,
        ("array", list, _) => list.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
        (_, "", _) => Value::Null,
        ("boolean", "1" | "True" | "yes", _) => true.into(),
        ("boolean", "0" | "False" | "no", _) => false.into(),
        (.., Ok(value)) => value,
        (.., Err(_)) => text.into(),
    }
}
