//! Refuses the fields of an input that would have no effect. A misspelt filter must not select everything.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, cut};
use serde_json::Value;

const MAX_NAME_BYTES: usize = 64;

pub struct KnownFields<'a> {
    /// The input's flat schema.
    pub schema: &'a Object,
    /// The names that are accepted besides the schema's.
    pub others: &'a [&'a str],
    /// The fields whose own members are not checked.
    pub lenient_in: &'a [&'a str],
}

impl KnownFields<'_> {
    pub fn check(&self, input: &Object) -> Result<()> {
        self.check_at("", input)
    }

    fn check_at(&self, path: &str, input: &Object) -> Result<()> {
        let none = Object::new();
        let known = self.schema.get("properties").and_then(Value::as_object).unwrap_or(&none);
        // Models and typed clients send null for what they leave out.
        for (name, value) in input.iter().filter(|(_, value)| !value.is_null()) {
            match known.get(name) {
                Some(_) if self.lenient_in.contains(&name.as_str()) => {}
                Some(schema) => check_within(&format!("{path}{name}"), schema, value)?,
                None if self.others.contains(&name.as_str()) => {}
                None => return Err(unknown(path, cut(name, MAX_NAME_BYTES), known)),
            }
        }
        Ok(())
    }
}

/// An object whose schema names no members, such as `metadata`, may have any.
fn check_within(path: &str, schema: &Value, value: &Value) -> Result<()> {
    match (value, schema) {
        (Value::Array(items), _) => (0..)
            .zip(items)
            .filter(|(_, item)| item.is_object())
            .try_for_each(|(index, item)| check_within(&format!("{path}[{index}]"), &schema["items"], item)),
        (Value::Object(members), Value::Object(schema)) if schema.contains_key("properties") => {
            KnownFields { schema, others: &[], lenient_in: &[] }.check_at(&format!("{path}."), members)
        }
        _ => Ok(()),
    }
}

fn unknown(path: &str, name: &str, known: &Object) -> Error {
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
    let nearest = known.keys().max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    let advice =
        nearest.map_or("none is taken here".to_owned(), |it| format!("the nearest known one is `{it}`"));
    Error::invalid(&format!("{path}{name}"), format_args!("is an unknown field; {advice}"))
}
