//! The OpenAPI document is current, and true.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(every_example_works_and_its_answer_fits_the_schema);

const CHECKED_IN: &str = include_str!("../../openapi/openapi.json");

fn document() -> Value {
    serde_json::from_str(CHECKED_IN).unwrap()
}

/// A route, with the example from the document.
pub struct ExampleCall {
    pub id: String,
    pub fields: Vec<String>,
    pub example: Value,
    pub input: Value,
    method: Method,
    path: String,
    responses: Value,
}

impl ExampleCall {
    fn new(path: &str, method: &str, operation: &Value) -> Self {
        let body = &operation["requestBody"]["content"]["application/json"];
        let mut example = if body.is_null() { json!({}) } else { body["example"].clone() };
        let mut fields: Vec<String> = body["schema"]["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name.clone())
            .collect();
        for parameter in operation["parameters"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|parameter| parameter["name"].is_string())
        {
            fields.push(text(&parameter["name"]));
            if let Some(value) = parameter.get("example") {
                example[text(&parameter["name"])] = value.clone();
            }
        }
        let (id, method) = (text(&operation["operationId"]), method.to_uppercase().parse().unwrap());
        Self {
            id,
            fields,
            input: example.clone(),
            example,
            method,
            path: path.to_owned(),
            responses: operation["responses"].clone(),
        }
    }

    pub fn send(&self, api: &Api) -> Answer {
        let plain = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let (mut path, mut rest) = (self.path.clone(), self.input.as_object().unwrap().clone());
        rest.retain(|field, value| {
            let (parameter, encoded) = (
                format!("{{{field}}}"),
                plain(value).bytes().map(|byte| format!("%{byte:02X}")).collect::<String>(),
            );
            let is_in_path = path.contains(&parameter);
            path = path.replace(&parameter, &encoded);
            !is_in_path
        });
        let request = api.raw(self.method.clone(), &path);
        let query: Vec<_> = rest.iter().map(|(field, value)| (field, plain(value))).collect();
        Answer::of(if matches!(self.method, Method::GET | Method::DELETE) {
            request.query(&query)
        } else {
            request.json(&rest)
        })
        .unwrap()
    }
}

/// Each comes with the memories and the agent that its example speaks of.
pub fn example_calls(api: &Api) -> impl Iterator<Item = ExampleCall> {
    let document = document();
    let operations = document["paths"].as_object().unwrap().iter().flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .iter()
            .map(move |(method, operation)| ExampleCall::new(path, method, operation))
    });
    operations.collect::<Vec<_>>().into_iter().map(move |mut call| {
        api.post("/agents", json!({ "agent_id": "scribe", "agent_type": "ai:scribe" })).expect(201);
        let memory = |role: &str| {
            api.store_with(
                &format!("{} {role}", call.id),
                "Prices are integer cents",
                json!({ "namespace": "shop/billing" }),
            )
        };
        for (field, value) in call.example.as_object_mut().unwrap() {
            match field.as_str() {
                "id" | "source_id" | "target_id" => *value = memory(field).into(),
                "ids" => *value = json!([memory(field)]),
                "pubkey" => *value = agent::Agent::new("scribe").public_key().into(),
                _ => {}
            }
        }
        if call.id == "archive_restore" {
            api.post("/archive", json!({ "ids": [call.example["id"]] })).ok();
        }
        call.input = call.example.clone();
        call
    })
}

fn every_example_works_and_its_answer_fits_the_schema(site: Site) {
    let (daemon, components) = (site.serve_unsigned(), document()["components"].take());
    for call in example_calls(&daemon) {
        let answer = call.send(&daemon);
        let schema = &call.responses[answer.status.to_string()]["content"]["application/json"]["schema"];
        assert!(schema.is_object(), "{} answered {}: {}", call.id, answer.status, answer.body);
        let validator =
            jsonschema::draft202012::new(&with(schema.clone(), json!({ "components": components }))).unwrap();
        validator
            .validate(&answer.body)
            .unwrap_or_else(|why| panic!("{} at {}: {why}", call.id, why.instance_path()));
    }
}

#[test]
fn the_checked_in_document_is_current_and_is_served_with_a_page() {
    let site = Site::on_sqlite();
    assert!(
        site.json(&["openapi"]) == document(),
        "openapi/openapi.json is stale; run: cargo run -- openapi > openapi/openapi.json"
    );
    let daemon = site.set("API_KEY", "secret").serve();
    let fetch = |path| Answer::of(daemon.raw(Method::GET, path)).unwrap().ok();
    assert!(fetch("/openapi.json") == document());
    assert!(text(&fetch("/docs")).contains("swagger-ui-bundle.js"));
    assert!(text(&fetch("/docs/swagger-initializer.js")).contains("../openapi.json"));
}
