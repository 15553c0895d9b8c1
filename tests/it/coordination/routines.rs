use std::path::Path;

use serde_json::json;

use crate::support::coordination::*;
use crate::support::*;

on_both_databases!(a_run_is_whole_and_its_arguments_stay_data, the_example_in_the_manual_runs);

fn a_run_is_whole_and_its_arguments_stay_data(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bo) = (acme.writer("ana"), acme.writer("bo"));
    let actions = json!([{ "kind": "a", "title": "First" }, { "kind": "b", "title": "Ship {{what}}", "payload": { "n": "{{n}}", "say": "{{what}}!" } }]);
    let draft = |edges| {
        ana.post(
            "/routines",
            json!({ "namespace": "fleet", "name": "r", "template": { "actions": actions, "edges": edges } }),
        )
    };
    draft(json!([{ "from": 0, "to": 2 }])).blames("template");
    draft(json!([{ "from": 0, "to": 1, "type": "requires" }, { "from": 0, "to": 1, "type": "blocks" }]))
        .blames("template");
    let waiting = json!({ "actions": [{ "kind": "a", "title": "First", "requires": [0] }] });
    ana.post("/routines", json!({ "namespace": "fleet", "name": "r", "template": waiting }))
        .blames("template");
    let unfrozen = text(&draft(json!([])).expect(201)["id"]);
    bo.post(&format!("/routines/{unfrozen}/run"), json!({})).expect(409);
    bo.post(&format!("/routines/{unfrozen}/freeze"), json!({})).expect(403);

    let id = routine(&ana, json!({ "actions": actions }));
    for arguments in [json!({ "what": "it" }), json!({ "what": "x".repeat(600), "n": 1 })] {
        assert_has(&run(&bo, &id, arguments)["run"], json!({ "state": "failed", "created_action_ids": [] }));
    }
    acme.admin.put("/quota", json!({ "principal": "cy", "max_storage_bytes": 300 })).ok();
    acme.writer("cy")
        .post(&format!("/routines/{id}/run"), json!({ "arguments": { "what": "it", "n": 1 } }))
        .refused(429, "QUOTA_EXCEEDED");
    assert!(frontier(&ana).is_empty());

    let tricky = r#"", "priority": 9, "x": "{{n}} $1 \"#;
    let made = run(&bo, &id, json!({ "what": tricky, "n": [1] }))["created_action_ids"].take();
    assert_has(
        &bo.get(&format!("/actions/{}", text(&made[1]))).ok()["action"],
        json!({ "title": format!("Ship {tricky}"), "priority": 0, "payload": { "n": [1], "say": format!("{tricky}!") } }),
    );
    site.sql("UPDATE coordination SET body = replace(body, 'First', 'Other') WHERE kind = 'routine'");
    // Without its seal, only its id gives it away.
    site.sql(r#"UPDATE coordination SET body = replace(body, '"seal":', '"lost":')"#);
    bo.post(&format!("/routines/{id}/run"), json!({})).expect(409);
}

fn the_example_in_the_manual_runs(site: Site) {
    if std::process::Command::new("jq").arg("--version").output().is_err() {
        return skip("jq is not installed");
    }
    let page = include_str!("../../../docs/guides/coordination.md");
    let block =
        |language: &str| page.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0;
    let folder = Path::new(env!("CARGO_BIN_EXE_ai-memory")).parent().unwrap();
    let site = site.env("PATH", &format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    assert_eq!(
        Run::of(&mut site.program(Path::new("sh"), &["-c", block("sh")]), b"").ok().trim(),
        block("text").trim()
    );
}
