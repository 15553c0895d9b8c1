//! The OpenAPI document is current, and true.

use reqwest::Method;
use serde_json::json;

use crate::support::examples::{Scene, document, example_calls, serve};
use crate::support::*;

on_both_databases!(
    ;
    slow: every_example_works_and_its_answer_fits_the_schema,
);

fn every_example_works_and_its_answer_fits_the_schema(site: Site) {
    let (daemon, components) = (serve(&site), document()["components"].take());
    for call in example_calls() {
        let scene = Scene::new(&daemon, &call.id, &call).furnished(&call);
        let answer = scene.aim(&call).send(scene.rightful(&call));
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
