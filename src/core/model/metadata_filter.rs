//! Conditions on a memory's metadata, as `recall`, `search` and `list` take them in `filters`.

use std::cmp::Ordering;

use serde::Deserialize;
use serde_json::Value;

use super::{Object, Time, rules};
use crate::error::{Error, Result};

const FIELD: &str = "filters";
const OPERATORS: &str = "eq, ne, in, nin, gt, gte, lt, lte, range, exists, contains and icontains";

#[derive(Clone, Debug)]
pub enum MetadataFilter {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    Key(String, Test),
}

/// A test of one value. An array passes if any of its items does.
#[derive(Clone, Debug)]
pub enum Test {
    OneOf(Vec<Value>),
    /// The value is comparable with this one, and the function accepts their order.
    Compares(Value, fn(Ordering) -> bool),
    Exists,
    Contains(String),
    ContainsInAnyCase(String),
}

impl MetadataFilter {
    pub fn parse(conditions: &Object) -> Result<Self> {
        rules::object(FIELD, conditions)?;
        Self::parse_at(FIELD, conditions)
    }

    fn parse_at(path: &str, conditions: &Object) -> Result<Self> {
        let parse = |(key, value): (&String, &Value)| {
            let path = &format!("{path}.{key}");
            match (operator_name(key).as_str(), value) {
                ("and", _) => Self::parse_each(path, value).map(Self::All),
                ("or", _) => Self::parse_each(path, value).map(Self::Any),
                ("not", _) => Self::parse_each(path, value).map(|any| Self::Any(any).negated()),
                (_, Value::Object(tests)) => Self::parse_tests(path, key, tests),
                (_, Value::Array(values)) => Ok(Self::Key(key.clone(), Test::OneOf(values.clone()))),
                _ => Ok(Self::Key(key.clone(), Test::OneOf(vec![value.clone()]))),
            }
        };
        conditions.iter().map(parse).collect::<Result<_>>().map(Self::All)
    }

    fn parse_each(path: &str, value: &Value) -> Result<Vec<Self>> {
        let parse = |item: &Value| match item {
            Value::Object(conditions) => Self::parse_at(path, conditions),
            _ => Err(Error::invalid(path, "must be an object of conditions, or an array of them")),
        };
        value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(parse).collect()
    }

    fn parse_tests(path: &str, key: &str, tests: &Object) -> Result<Self> {
        rules::require(!tests.is_empty(), path, format_args!("has no operator; they are {OPERATORS}"))?;
        let test = |test| Self::Key(key.to_owned(), test);
        let parse = |(operator, value): (&String, &Value)| {
            let path = &format!("{path}.{operator}");
            let is_ordered = value.is_number() || value.is_string();
            let compares = |accepts| test(Test::Compares(value.clone(), accepts));
            Ok(match (operator_name(operator).as_str(), value) {
                ("eq", _) => test(Test::OneOf(vec![value.clone()])),
                ("ne", _) => test(Test::OneOf(vec![value.clone()])).negated(),
                ("in", Value::Array(values)) => test(Test::OneOf(values.clone())),
                ("nin", Value::Array(values)) => test(Test::OneOf(values.clone())).negated(),
                ("gt", _) if is_ordered => compares(Ordering::is_gt),
                ("gte", _) if is_ordered => compares(Ordering::is_ge),
                ("lt", _) if is_ordered => compares(Ordering::is_lt),
                ("lte", _) if is_ordered => compares(Ordering::is_le),
                ("range", Value::Object(bounds)) => Self::parse_tests(path, key, bounds)?,
                ("exists", Value::Bool(true)) => test(Test::Exists),
                ("exists", Value::Bool(false)) => test(Test::Exists).negated(),
                ("contains", Value::String(part)) => test(Test::Contains(part.clone())),
                ("icontains", Value::String(part)) => test(Test::ContainsInAnyCase(part.to_lowercase())),
                (name, _) => return Err(Error::invalid(path, problem_with(name))),
            })
        };
        tests.iter().map(parse).collect::<Result<_>>().map(Self::All)
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn matches(&self, metadata: &Object) -> bool {
        match self {
            Self::All(filters) => filters.iter().all(|filter| filter.matches(metadata)),
            Self::Any(filters) => filters.iter().any(|filter| filter.matches(metadata)),
            Self::Not(filter) => !filter.matches(metadata),
            Self::Key(key, test) => {
                let value = value_at(metadata, key).unwrap_or(&Value::Null);
                test.passes(value)
                    || value.as_array().is_some_and(|items| items.iter().any(|it| test.passes(it)))
            }
        }
    }
}

/// Accepts an operator in mem0's spelling (`AND`) and in MongoDB's (`$and`) too.
fn operator_name(key: &str) -> String {
    key.trim_start_matches('$').to_ascii_lowercase()
}

fn problem_with(operator: &str) -> String {
    match operator {
        "in" | "nin" => "must be an array".to_owned(),
        "gt" | "gte" | "lt" | "lte" => "must be a number, a time or a text".to_owned(),
        "range" => r#"must be an object such as {"gte": 1, "lt": 5}"#.to_owned(),
        "exists" => "must be true or false".to_owned(),
        "contains" | "icontains" => "must be a text".to_owned(),
        _ => format!("is no operator. They are {OPERATORS}, and a nested key is written `outer.inner`"),
    }
}

/// Finds the value of a key, or else of a path such as `pet.kind`.
fn value_at<'a>(metadata: &'a Object, key: &str) -> Option<&'a Value> {
    metadata.get(key).or_else(|| {
        let (outer, inner) = key.split_once('.')?;
        value_at(metadata.get(outer)?.as_object()?, inner)
    })
}

impl Test {
    fn passes(&self, value: &Value) -> bool {
        match self {
            Self::OneOf(wanted) => wanted
                .iter()
                .any(|it| it == value || (it.is_number() && compare(value, it) == Some(Ordering::Equal))),
            Self::Compares(bound, accepts) => compare(value, bound).is_some_and(accepts),
            Self::Exists => !value.is_null(),
            Self::Contains(part) => value.as_str().is_some_and(|text| text.contains(part)),
            Self::ContainsInAnyCase(part) => {
                value.as_str().is_some_and(|it| it.to_lowercase().contains(part))
            }
        }
    }
}

/// Orders two numbers, two times or two texts. Values of different types have no order.
fn compare(one: &Value, other: &Value) -> Option<Ordering> {
    match (one, other) {
        // Long ids that differ may be equal as floats.
        (Value::Number(one), Value::Number(other)) => match one.as_i128().zip(other.as_i128()) {
            Some((one, other)) => Some(one.cmp(&other)),
            None => one.as_f64()?.partial_cmp(&other.as_f64()?),
        },
        (Value::String(text), Value::String(other_text)) => {
            Some(match (Time::deserialize(one), Time::deserialize(other)) {
                (Ok(time), Ok(other_time)) => time.cmp(&other_time),
                _ => text.cmp(other_text),
            })
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::into_object;

    #[test]
    fn each_operator_selects_what_it_says() {
        let metadata = into_object(json!({
            "team": "web", "seats": 3, "labels": ["vip", "eu"], "pet": { "kind": "dog" },
            "order": 9_007_199_254_740_993_u64, "at": "2026-03-01T23:30:00-02:00",
        }));
        let cases = [
            (json!({}), true),
            (json!({ "team": "web", "seats": 3.0 }), true),
            (json!({ "team": "Web" }), false),
            (json!({ "seats": "3" }), false),
            (json!({ "order": 9_007_199_254_740_992_u64 }), false),
            (json!({ "labels": "eu", "pet.kind": "dog" }), true),
            (json!({ "team": { "in": ["api", "web"] }, "labels": { "nin": ["us"] } }), true),
            (json!({ "team": { "in": [] } }), false),
            (json!({ "seats": { "gt": 2, "lte": 3 } }), true),
            (json!({ "seats": { "range": { "gte": 1, "lt": 3 } } }), false),
            (json!({ "team": { "gt": 1 } }), false),
            (json!({ "at": { "gte": "2026-03-02T00:00:00Z" } }), true),
            (json!({ "plan": { "exists": false, "ne": "pro" }, "team": { "exists": true } }), true),
            (json!({ "team": { "icontains": "WE" } }), true),
            (json!({ "or": [{ "team": "api" }, { "and": [{ "seats": 3 }] }] }), true),
            (json!({ "NOT": [{ "team": "api" }, { "seats": 3 }] }), false),
        ];
        for (conditions, expected) in cases {
            let filter = MetadataFilter::parse(&into_object(conditions.clone())).unwrap();
            assert_eq!(filter.matches(&metadata), expected, "{conditions}");
        }
    }

    #[test]
    fn a_mistake_is_named_and_selects_nothing() {
        let mistakes = [
            (json!({ "pet": { "kind": "dog" } }), "filters.pet.kind"),
            (json!({ "or": ["team"] }), "filters.or"),
            (json!({ "team": { "in": "web" } }), "filters.team.in"),
            (json!({ "team": {} }), "filters.team"),
        ];
        for (conditions, path) in mistakes {
            let error = MetadataFilter::parse(&into_object(conditions)).unwrap_err();
            assert!(error.message.starts_with(path), "{error}");
        }
    }
}
