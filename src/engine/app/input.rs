//! From the JSON object that every surface produces to an operation's typed input.

use ai_memory_core::error::{Error, Result};
use ai_memory_core::model::{Object, cut};
use ai_memory_store::auth::capability::CAPABILITY;
use ai_memory_store::auth::signing::attestation::Signed;
use ai_memory_store::auth::signing::envelope::{ATTESTATION, Attestation};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::ToSchema;

use super::Described;

pub trait Input: Sized + Send + 'static {
    fn decode(input: &Object) -> Result<Self>;
    fn describe() -> Described;
}

impl<T: DeserializeOwned + ToSchema + Send + 'static> Input for T {
    fn decode(input: &Object) -> Result<Self> {
        // Models and typed clients send null for what they leave out.
        let members =
            input.iter().filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.as_str(), value));
        let members = serde::de::value::MapDeserializer::<_, serde_json::Error>::new(members);
        serde_path_to_error::deserialize(members)
            .map_err(|error| blame(&error.path().to_string(), &error.inner().to_string()))
    }

    fn describe() -> Described {
        Described::of::<T>()
    }
}

fn blame(path: &str, problem: &str) -> Error {
    const MAX_PROBLEM_BYTES: usize = 400;
    match problem.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`')) {
        Some(field) if path == "." => Error::invalid(field, "is required"),
        Some(field) => Error::invalid(&format!("{path}.{field}"), "is required"),
        None => Error::invalid(path, plain_words(cut(problem, MAX_PROBLEM_BYTES))),
    }
}

/// serde speaks of Rust's types.
fn plain_words(problem: &str) -> String {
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

/// Two groups of fields in one input. `#[serde(flatten)]` would lose the name of a bad field.
pub struct With<A, B>(pub A, pub B);

impl<A: Input, B: Input> Input for With<A, B> {
    fn decode(input: &Object) -> Result<Self> {
        Ok(Self(A::decode(input)?, B::decode(input)?))
    }

    fn describe() -> Described {
        A::describe().and(B::describe())
    }
}

/// No input.
#[derive(Deserialize, ToSchema)]
pub struct Nothing {}

/// Takes the attestation and any token out of an input. What is left, before any default, is what was signed.
pub fn take_signed(input: &mut Object) -> Result<Option<Signed>> {
    #[derive(Deserialize, ToSchema)]
    struct Carrier {
        attestation: Option<Attestation>,
    }
    input.remove(CAPABILITY);
    let Some(member) = input.remove_entry(ATTESTATION) else { return Ok(None) };
    let attestation = Carrier::decode(&Object::from_iter([member]))?.attestation;
    Ok(attestation.map(|attestation| Signed { attestation, input: input.clone() }))
}
