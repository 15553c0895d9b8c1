//! Rejects unknown input fields, so that a misspelt filter cannot silently select everything.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, truncate_bytes};
use serde_json::Value;

const MAX_NAME_BYTES: usize = 64;

pub struct KnownFields<'a> {
    /// The input's flattened JSON Schema.
    pub schema: &'a Object,
    /// The field names that are accepted in addition to those in the schema.
    pub extra_names: &'a [&'a str],
    /// The fields whose nested members are not checked.
    pub lenient_in: &'a [&'a str],
}

impl KnownFields<'_> {
    pub fn check(&self, input: &Object) -> Result<()> {
        self.check_at("", input)
    }

    fn check_at(&self, path: &str, input: &Object) -> Result<()> {
        let none = Object::new();
        let known = self.schema.get("properties").and_then(Value::as_object).unwrap_or(&none);
        // Treat null as absent, since LLMs and typed clients send null for the fields that they leave out.
        for (name, value) in input.iter().filter(|(_, value)| !value.is_null()) {
            match known.get(name) {
                Some(_) if self.lenient_in.contains(&name.as_str()) => {}
                Some(schema) => check_nested(&format!("{path}{name}"), schema, value)?,
                None if self.extra_names.contains(&name.as_str()) => {}
                None => return Err(unknown_field_error(path, truncate_bytes(name, MAX_NAME_BYTES), known)),
            }
        }
        Ok(())
    }
}

/// Checks the members of a nested object, or of the objects in an array. An object whose schema lists no
/// properties, such as `metadata`, may have any members.
fn check_nested(path: &str, schema: &Value, value: &Value) -> Result<()> {
    match (value, schema) {
        (Value::Array(items), _) => (0..)
            .zip(items)
            .filter(|(_, item)| item.is_object())
            .try_for_each(|(index, item)| check_nested(&format!("{path}[{index}]"), &schema["items"], item)),
        (Value::Object(members), Value::Object(schema)) if schema.contains_key("properties") => {
            KnownFields { schema, extra_names: &[], lenient_in: &[] }.check_at(&format!("{path}."), members)
        }
        _ => Ok(()),
    }
}

fn unknown_field_error(path: &str, name: &str, known: &Object) -> Error {
    let similarity = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
    let nearest = known.keys().max_by(|one, other| similarity(one).total_cmp(&similarity(other)));
    let advice =
        nearest.map_or("none is taken here".to_owned(), |it| format!("the nearest known one is `{it}`"));
    Error::invalid(&format!("{path}{name}"), format_args!("is an unknown field; {advice}"))
}
