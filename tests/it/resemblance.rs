//! `check_duplicate`, and the warnings of a store.

use serde_json::json;

use crate::support::models::FakeEmbedder;
use crate::support::*;

on_both_databases!(a_duplicate_is_found_with_a_model_or_without, a_store_warns_and_never_overwrites_or_leaks);

fn a_duplicate_is_found_with_a_model_or_without(site: Site) {
    let embedder = FakeEmbedder::start();
    for (site, mode) in [(site.clone(), "keyword"), (embedder.serving(&site), "hybrid")] {
        let daemon = site.serve_unsigned();
        let check = |content: &str, more| {
            let body = json!({ "title": "Deploy day", "content": content, "namespace": mode });
            daemon.post("/check_duplicate", with(body, more))
        };
        assert_has(
            &check("Tuesday", json!({})).ok(),
            json!({ "is_duplicate": false, "nearest": null, "candidates_scanned": 0 }),
        );
        let id = daemon.store_with("Deploy day", "Tuesday after lunch", json!({ "namespace": mode }));
        let same = check("After lunch, Tuesday", json!({})).ok();
        assert_has(
            &same,
            json!({ "is_duplicate": true, "suggested_merge": id, "candidates_scanned": 1, "mode": mode }),
        );
        let other = check("Never during winter holidays or audits", json!({ "threshold": 0.1 })).ok();
        assert_has(&other, json!({ "is_duplicate": false, "suggested_merge": null, "threshold": 0.5 }));
        assert_eq!(other["nearest"]["id"], id);
        check("Tuesday", json!({ "threshold": 85 })).blames("threshold");
    }
}

fn a_store_warns_and_never_overwrites_or_leaks(site: Site) {
    let embedder = FakeEmbedder::start();
    let site = embedder.serving(&site);
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    let content = "Allergic to sesame, as the clinic found after two long tests last spring";
    let first = ana.store_with("Sesame allergy", content, json!({ "scope": "private" }));
    let store = |api: &Api, title: &str, content: &str, more| {
        api.post("/memories", with(json!({ "title": title, "content": content }), more)).expect(201)
    };
    let is_quiet = |answer: &serde_json::Value| {
        answer.get("near_duplicates").or(answer.get("potential_contradictions")).is_none()
    };

    let repeat = store(&ana, "Sesame allergy note", content, json!({}));
    assert_eq!(
        (column(&repeat["near_duplicates"], "id"), repeat.get("potential_contradictions")),
        (vec![first.clone()], None)
    );
    ana.delete(&format!("/memories/{}", text(&repeat["id"]))).ok();
    let denial = store(&ana, "No sesame allergy", "Eats it daily", json!({ "scope": "private" }));
    assert_eq!((&denial["potential_contradictions"], denial.get("near_duplicates")), (&json!([first]), None));
    assert_eq!(ana.memory(&first)["content"], content);
    assert!(is_quiet(&store(
        &ana,
        "Sesame allergy again",
        content,
        json!({ "force": true, "scope": "private" })
    )));
    assert!(is_quiet(&store(
        &ana,
        "Sesame allergy",
        content,
        json!({ "namespace": "other", "scope": "private" })
    )));

    let check = bo.post("/check_duplicate", json!({ "title": "Sesame allergy", "content": content })).ok();
    assert_has(&check, json!({ "nearest": null, "candidates_scanned": 0 }));
    assert!(is_quiet(&store(&bo, "Sesame allergy", content, json!({}))));
    let told =
        site.run(&["store", "--agent-id", "bo", "-n", "global", "-T", "Sesame allergy note", "-c", content]);
    assert!(told.stderr.contains("nearly the same as"), "{}", told.stderr);
}
