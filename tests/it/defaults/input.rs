use std::io::Write;

use reqwest::Method;
use serde_json::{Value, json};

use super::contents;
use crate::support::examples::{self, example_calls};
use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::{Answer, Site, assert_has, coordination, sorted, text};

on_both_databases!(
    every_operation_refuses_an_unknown_field_on_every_surface,
    a_slip_is_named_with_the_nearest_field_and_changes_nothing,
    an_unsigned_creation_time_has_its_effect,
    a_tags_filter_takes_a_list
    ; slow:
    a_short_id_works_wherever_an_id_does,
);

fn every_operation_refuses_an_unknown_field_on_every_surface(site: Site) {
    let daemon = site.serve_tenants();
    let (mut operator, mut stdio) = (daemon.key(crate::support::OPERATOR_TOKEN), StdioMcp::start(&site, &[]));
    let calls = example_calls();
    assert!(calls.len() > 200);
    for call in calls.iter().map(|call| call.with(json!({ "no_such_field": "x" }))) {
        call.send(&operator).blames("no_such_field");
        let Some(tool) = &call.tool else { continue };
        for client in [&mut operator as &mut dyn Mcp, &mut stdio] {
            let refusal = client.try_call(tool, call.input.clone()).unwrap_err();
            assert!(refusal.contains("no_such_field: is an unknown field"), "{}: {refusal}", call.id);
        }
    }
    let document = examples::document();
    let streams =
        document["paths"].as_object().unwrap().iter().filter(|(_, it)| it["get"]["x-stream"] == true);
    assert_eq!(
        streams
            .map(|(path, _)| operator.fetch(&format!("{path}?no_such_field=x")).blames("no_such_field"))
            .count(),
        3
    );
    assert_eq!(site.count("journal"), 0);
}

fn a_slip_is_named_with_the_nearest_field_and_changes_nothing(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.post("/archive", json!({ "ids": [daemon.store("Old", "x")] })).ok();
    let nearest = |answer: Answer| text(&answer.refused(400, "VALIDATION_FAILED")["error"]);
    assert!(nearest(daemon.get("/recall?context=x&namepsace=a")).ends_with("is `namespace`"));
    assert!(nearest(daemon.delete("/archive?dryrun=true")).ends_with("is `dry_run`"));
    daemon.delete("/archive").blames("all");
    daemon.get("/memories?namespace=").blames("namespace");
    daemon.get("/memories?namespace=a&namespace=b").blames("namespace");
    daemon.post("/forget?dry_run=true", json!({ "namespace": "a", "dry_run": false })).blames("dry_run");
    site.run(&["archive", "purge", "-n", ""]).fails(2, "must not be empty");
    let cited =
        json!({ "content": "x", "citations": [{ "uri": "doc:x", "accessed_at": "2024-01-01", "spn": 1 }] });
    daemon.post("/memories", cited).blames("citations[0].spn");
    let rows =
        json!([{ "content": "x", "tag": "a" }, { "content": "y", "metadata": { "any": 1 }, "unset": null }]);
    let stored = daemon.post("/memories/bulk", rows).ok();
    assert_eq!((&stored["created"], &stored["errors"][0]["field"]), (&json!(1), &json!("tag")));
    daemon.post("/recall", json!({ "context": "x", "session_id": "from ai-memory 0.10" })).ok();
    assert_eq!(daemon.delete("/archive?all=true").ok()["purged"], 1);
    assert!(site.run(&["forget", "-n", "global"]).ok().contains("moved 1 memories to the archive"));
}

fn an_unsigned_creation_time_has_its_effect(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.store_with("Then", "x", json!({ "created_at": "2021-03-04T05:06:07Z" }));
    assert!(text(&daemon.memory(&id)["created_at"]).starts_with("2021-03-04T05:06:07"));
    daemon.post("/memories", json!({ "content": "x", "created_at": "2999-01-01" })).blames("created_at");
    site.run(&["identity", "generate", "--agent-id", "ana", "--bind"]).ok();
    site.run(&["store", "Signed", "--agent-id", "ana", "--sign", "--created-at", "2020-01-01"]).ok();
    assert_eq!(contents(&site.json(&["list", "--until", "2020-12-31"])), ["Signed"]);
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn a_tags_filter_takes_a_list(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store_with("Both", "quince both", json!({ "tags": ["a", "b"] }));
    daemon.store_with("One", "quince one", json!({ "tags": ["a"] }));
    assert_eq!(daemon.recall_with("quince", json!({ "tags": ["b", "a"] })), ["Both"]);
    assert_eq!(sorted(daemon.recall_with("quince", json!({ "tags": "a" }))), ["Both", "One"]);
    for query in ["tags=a,b", "tags=b&tags=a"] {
        assert_eq!(contents(&daemon.get(&format!("/memories?{query}")).ok()), ["quince both"]);
    }
    assert_eq!(contents(&site.json(&["search", "quince", "--tags", "a", "--tags", "b"])), ["quince both"]);
    assert_eq!(
        contents(&StdioMcp::start(&site, &[]).call("list", json!({ "tags": ["a", "b"] }))),
        ["quince both"]
    );
}

fn a_short_id_works_wherever_an_id_does(site: Site) {
    let daemon = examples::serve(&site);
    let is_a_uuid =
        |value: &Value| value.as_str().is_some_and(|it| it.len() == 36 && it.as_bytes()[8] == b'-');
    let mut tried = Vec::new();
    for call in
        example_calls().into_iter().filter(|call| call.input.as_object().unwrap().values().any(is_a_uuid))
    {
        let scene = examples::Scene::new(&daemon, &call.id, &call).furnished(&call);
        let mut call = scene.aim(&call);
        for id in call.input.as_object_mut().unwrap().values_mut().filter(|value| is_a_uuid(value)) {
            *id = text(id)[..8].into();
        }
        let answer = call.send(scene.rightful(&call));
        assert!(answer.status < 300, "{}: {}", call.id, answer.body);
        tried.push(call.id);
    }
    assert!(tried.len() > 50, "{tried:?}");
    let daemon = daemon.key(crate::support::OPERATOR_TOKEN);
    let first = coordination::action(&daemon, "First", json!({}));
    coordination::action(&daemon, "Second", json!({ "requires": [first[..8]] }));
}

#[test]
fn over_mcp_an_empty_text_is_absent_and_half_an_emoji_is_answered() {
    let site = Site::on_sqlite();
    let mut agent = StdioMcp::start(&site, &[]);
    let blanks =
        json!({ "title": "", "namespace": "", "tier": "", "kind": "", "expires_at": "", "source_uri": "" });
    let stored = agent.call("store", crate::support::with(blanks.clone(), json!({ "content": "Quince" })));
    assert_has(&stored, json!({ "title": "Quince", "namespace": "global" }));
    let row = crate::support::with(blanks, json!({ "content": "Medlar" }));
    assert_eq!(agent.call("bulk_store", json!({ "memories": [row] }))["created"], 1);
    assert_eq!(agent.call("recall", json!({ "context": "quince", "since": "", "tier": "" }))["count"], 1);
    let id = agent.call("store", json!({ "content": "Tagged", "tags": ["kept"] }))["id"].take();
    agent.call("update", json!({ "id": id, "priority": 9, "tags": "", "metadata": "" }));
    assert_has(&site.json(&["get", &text(&id)]), json!({ "priority": 9, "tags": ["kept"] }));
    assert!(agent.try_call("store", json!({ "content": "" })).unwrap_err().contains("must not be blank"));

    let call = r#"{"jsonrpc":"2.0","id":41,"method":"tools/call","params":{"name":"memory_store","_meta":{"any":1},"arguments":{"content":"Done \ud83d"}}}"#;
    let mut line = Vec::new();
    writeln!(line, "{call}").unwrap();
    let over_stdio: Value = serde_json::from_str(&site.run_with_input(&["mcp"], line).ok()).unwrap();
    let daemon = site.serve();
    let request = daemon.raw(Method::POST, "/mcp").header("content-type", "application/json");
    let over_http =
        Answer::of(request.header("accept", "application/json, text/event-stream").body(call)).unwrap();
    for reply in [over_stdio, over_http.ok()] {
        assert!(
            reply["id"] == 41 && text(&reply["result"]["content"][0]["text"]).contains("Done \u{fffd}"),
            "{reply}"
        );
    }
}

#[test]
fn a_flag_with_no_effect_is_refused() {
    let site = Site::on_sqlite();
    for (command, flag) in [
        ("list --url http://127.0.0.1:9 --db other.db", "db"),
        ("list --url http://127.0.0.1:9 --tier keyword", "tier"),
        ("backup --tier keyword", "tier"),
        ("serve --tenant red", "tenant"),
        ("openapi --agent-id ana", "agent-id"),
    ] {
        site.run(&Vec::from_iter(command.split(' '))).fails(2, &format!("--{flag} has no effect"));
    }
}

#[test]
fn a_command_on_the_whole_store_refuses_one_tenant() {
    let site = Site::on_sqlite();
    site.run(&["tenants", "create", "red"]).ok();
    site.run(&["backup"]).ok();
    site.run(&["store", "Since the backup"]).ok();
    site.run(&["backup", "--tenant", "red"]).fails(2, "takes every tenant");
    site.run(&["restore", "--from", "backups", "--tenant", "red"]).fails(2, "takes every tenant");
    site.set("TENANT", "red").run(&["restore", "--from", "backups"]).fails(2, "takes every tenant");
    assert_eq!(site.count("memories"), 1);
}
