//! Builds an operation's input from a request's path, query, headers and body.

use ai_memory_core::error::{Code, Error, Result};
use ai_memory_core::files::bom_len;
use ai_memory_core::model::{Object, USER_ID, lenient_json};
use ai_memory_engine::app::Op;
use axum::body::Body;
use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::HeaderMap;
use axum::http::header::{CONTENT_TYPE, IF_MATCH};
use axum::http::request::Parts;
use serde_json::Value;

use super::body;
use super::credentials::API_KEY_PARAMETER;

pub async fn from_request(op: &Op, request: &mut Parts, body: Body) -> Result<Object> {
    let pairs = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let pairs = pairs.filter(|(field, _)| field != API_KEY_PARAMETER);
    let mut input = Object::new();
    for (field, text) in pairs {
        let value = op.coerce(&field, text.into());
        match (input.get_mut(&*field), value) {
            (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
            (_, value) => insert_once(&mut input, field.into_owned(), value)?,
        }
    }
    for (field, value) in parse_body(op, &request.headers, &body::buffered(body).await?)? {
        insert_once(&mut input, field, value)?;
    }

    let parameters = RawPathParams::from_request_parts(request, &()).await;
    let parameters = parameters.map_err(|_| Error::invalid("path", "is not valid UTF-8"))?;
    for (field, value) in &parameters {
        if field == USER_ID {
            insert_once(&mut input, field.to_owned(), value.into())?;
        } else {
            input.insert(field.to_owned(), value.into());
        }
    }

    if let Some(tag) =
        request.headers.get(IF_MATCH).filter(|tag| *tag != "*" && op.has_field("expected_version"))
    {
        let version = tag
            .to_str()
            .ok()
            .and_then(|tag| tag.trim_start_matches("W/").trim_matches('"').parse::<i64>().ok());
        // An `If-Match` tag that is not a version number is ignored. ai-memory 0.10 ignores it too, and its
        // clients may rely on that.
        input.extend(version.map(|version| ("expected_version".to_owned(), version.into())));
    }
    if request.headers.get("accept-provenance").is_some_and(|wish| wish == "verbose")
        && op.has_field("verbose_provenance")
    {
        input.insert("verbose_provenance".to_owned(), true.into());
    }
    Ok(input)
}

/// Inserts a field into the input. Fails if the field already has a different value, since one of the two
/// would be silently ignored.
fn insert_once(input: &mut Object, field: String, value: Value) -> Result<()> {
    match input.get(&field).filter(|given| !given.is_null()) {
        None => drop(input.insert(field, value)),
        Some(given) if value.is_null() || *given == value => {}
        Some(_) => return Err(Error::invalid(&field, "is given twice, with different values")),
    }
    Ok(())
}

fn parse_body(op: &Op, headers: &HeaderMap, bytes: &[u8]) -> Result<Object> {
    let bytes = &bytes[bom_len(bytes)..];
    if bytes.trim_ascii().is_empty() {
        return Ok(Object::new());
    }
    // Require a JSON content type as a defence against CSRF, since an HTML form can post other types across
    // origins without a preflight.
    let media_type = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()?.split(';').next());
    if !media_type.is_some_and(|media_type| media_type.trim().to_lowercase().ends_with("json")) {
        return Err(Error::new(
            Code::UnsupportedMediaType,
            "send the body with content-type: application/json",
        ));
    }
    // A message that was cut in the middle of an emoji must not be lost.
    let bytes =
        if op.redacted_field.is_some() { lenient_json::replace_lone_surrogates(bytes) } else { bytes.into() };
    match (serde_json::from_slice(&bytes), op.rows) {
        (Ok(Value::Object(members)), _) => Ok(members),
        (Ok(rows @ Value::Array(_)), Some(field)) => Ok(Object::from_iter([(field.to_owned(), rows)])),
        (Ok(Value::Null), _) => Ok(Object::new()),
        (Ok(_), _) => Err(Error::invalid("body", "must be a JSON object")),
        (Err(why), _) => Err(Error::invalid("body", format_args!("is not valid JSON: {why}"))),
    }
}
