//! Decodes the JSON object that every surface produces into an operation's typed input.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, truncate_bytes};
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::signing::attestation::Signed;
use ai_memory_store::auth::signing::envelope::{ATTESTATION, Attestation};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::TypeSchema;

/// An operation's input type, which can be decoded from JSON and described by a schema.
pub trait Input: Sized + Send + 'static {
    fn decode(input: &Object) -> Result<Self>;
    fn describe() -> TypeSchema;
}

impl<T: DeserializeOwned + ToSchema + Send + 'static> Input for T {
    fn decode(input: &Object) -> Result<Self> {
        // Treat null as absent, since LLMs and typed clients send null for the fields that they leave out.
        let members =
            input.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.as_str(), value));
        let members = serde::de::value::MapDeserializer::<_, serde_json::Error>::new(members);
        serde_path_to_error::deserialize(members)
            .map_err(|error| field_error(&error.path().to_string(), &error.inner().to_string()))
    }

    fn describe() -> TypeSchema {
        TypeSchema::of::<T>()
    }
}

fn field_error(path: &str, problem: &str) -> Error {
    const MAX_PROBLEM_BYTES: usize = 400;
    match problem.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        Some(field) if path == "." => Error::invalid(field, "is required"),
        Some(field) => Error::invalid(&format!("{path}.{field}"), "is required"),
        None => Error::invalid(path, reword_serde_error(truncate_bytes(problem, MAX_PROBLEM_BYTES))),
    }
}

/// Replaces the Rust type names in a serde error with words that API users know.
fn reword_serde_error(problem: &str) -> String {
    let names = [
        ("expected usize", "expected a whole number from 0"),
        ("expected u32", "expected a whole number from 0"),
        ("expected u64", "expected a whole number from 0"),
        ("expected i64", "expected a whole number"),
        ("expected f64", "expected a number"),
        ("expected a sequence", "expected an array"),
        ("expected a map", "expected an object"),
        ("unknown variant", "unknown value"),
    ];
    names.iter().fold(problem.to_owned(), |problem, (rust, plain)| problem.replace(rust, plain))
}

/// Combines two groups of fields into one input. With `#[serde(flatten)]`, errors would lose the name of the
/// invalid field.
#[derive(Default)]
pub struct With<A, B>(pub A, pub B);

impl<A: Serialize, B: Serialize> Serialize for With<A, B> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Flat<'a, A, B> {
            #[serde(flatten)]
            first: &'a A,
            #[serde(flatten)]
            second: &'a B,
        }
        Flat { first: &self.0, second: &self.1 }.serialize(serializer)
    }
}

impl<A: Input, B: Input> Input for With<A, B> {
    fn decode(input: &Object) -> Result<Self> {
        Ok(Self(A::decode(input)?, B::decode(input)?))
    }

    fn describe() -> TypeSchema {
        A::describe().and(B::describe())
    }
}

/// No input.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct NoInput {}

/// Removes the attestation and any capability token from an input. Returns the attestation together with the
/// remaining input, which is the signed payload. It must be called before defaults are filled in.
pub fn take_signed(input: &mut Object) -> Result<Option<Signed>> {
    #[derive(Deserialize, ToSchema)]
    struct Envelope {
        attestation: Option<Attestation>,
    }
    input.remove(CAPABILITY);
    let Some(member) = input.remove_entry(ATTESTATION) else { return Ok(None) };
    let attestation = Envelope::decode(&Object::from_iter([member]))?.attestation;
    Ok(attestation.map(|attestation| Signed { attestation, input: input.clone() }))
}
