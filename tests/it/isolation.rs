//! Who sees and changes what.

use serde_json::json;

use crate::support::mcp::{Mcp, on_every_transport};
use crate::support::*;

on_both_databases!(
    the_operator_does_not_overwrite_an_agent_by_reusing_a_title,
    pages_of_history_are_full,
    private_rows_answer_like_missing_ones,
    nothing_on_a_side_path_reveals_a_private_row,
    scopes_follow_the_readers_position,
    readers_cannot_change_what_they_see,
    sharing_a_memory_does_not_share_its_private_past,
    a_name_in_the_input_never_raises_rights,
    another_tenants_rows_are_out_of_reach,
);

fn private_rows_answer_like_missing_ones(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.agent("ana").store("Allergy", "Allergic to sesame");
    let bo = daemon.agent("bo");
    let own = bo.store("Own", "Something else");
    assert!(bo.recall("sesame").is_empty() && bo.search("sesame").is_empty());
    assert_eq!(titles(&bo.get("/memories").ok()), ["Own"]);
    for answer in [
        bo.get(&format!("/memories/{id}")),
        bo.get(&format!("/memories/{id}/history")),
        bo.get(&format!("/links/{id}")),
        bo.put(&format!("/memories/{id}"), json!({ "content": "Mine now" })),
        bo.post(&format!("/memories/{id}/promote"), json!({})),
        bo.post("/links", json!({ "source_id": own, "target_id": id })),
        bo.delete(&format!("/memories/{id}")),
    ] {
        assert_eq!(answer.refused(404, "NOT_FOUND")["error"], format!("memory `{id}` not found"));
    }
    for mut client in on_every_transport(&site, &daemon, "bo") {
        assert_eq!(client.call("recall", json!({ "context": "sesame" }))["count"], 0);
        assert_eq!(client.call("search", json!({ "query": "sesame" }))["count"], 0);
        assert_eq!(titles(&client.call("list", json!({}))), ["Own"]);
        assert!(client.try_call("get", json!({ "id": id })).unwrap_err().contains("not found"));
    }
    assert_eq!(site.json(&["--agent-id", "bo", "stats"])["total"], 1);
    assert_eq!(
        site.json(&["--agent-id", "bo", "forget", "--pattern", "sesame", "--confirm-global"])["deleted"],
        0
    );
    assert_eq!(daemon.agent("ana").recall("sesame"), ["Allergy"]);
    assert_eq!(daemon.recall("sesame"), ["Allergy"], "the operator sees all");
}

fn nothing_on_a_side_path_reveals_a_private_row(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    let shared = bo.store_with("Menu", "Poppy rolls", json!({ "scope": "collective" }));
    bo.store("Shopping", "Sesame oil");
    let scores = || {
        let answer = bo.get("/recall?context=sesame+poppy").ok();
        answer["memories"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["score"].as_f64().unwrap())
            .collect::<Vec<_>>()
    };
    let scores_before = scores();

    let hers = ana.store("Allergy", "Allergic to sesame");
    ana.store_all((0..20).map(|n| json!({ "title": format!("Note {n}"), "content": "sesame" })));
    ana.post("/links", json!({ "source_id": hers, "target_id": shared })).expect(201);
    assert_eq!(scores(), scores_before, "hidden rows must not make a word look common");
    assert_eq!(bo.get(&format!("/memories/{shared}")).ok()["links"], json!([]));

    let his = bo
        .post(
            "/memories",
            json!({ "title": "Allergy", "content": "Not allergic to sesame", "on_conflict": "merge" }),
        )
        .expect(201);
    assert_has(&his, json!({ "title": "Allergy", "action": "stored", "version": 1 }));
    assert!(!his.to_string().contains(&hers));
    assert_eq!(ana.memory(&hers)["content"], "Allergic to sesame");
    for path in ["/stats", "/namespaces", "/archive?include_private=true", "/archive/stats", "/agents"] {
        bo.get(path).refused(403, "FORBIDDEN");
    }
    bo.post("/forget", json!({ "namespace": "global" })).refused(403, "FORBIDDEN");
}

fn scopes_follow_the_readers_position(site: Site) {
    let daemon = site.serve_unsigned();
    let author = daemon.agent("writer");
    for scope in ["private", "team", "unit", "org", "collective"] {
        author.store_with(scope, "fact", json!({ "scope": scope, "namespace": "acme/eng/web/docs" }));
    }
    author.store_with("addressed", "fact", json!({ "metadata": { "target_agent_id": "guest" } }));
    for (reader, expected) in [
        ("writer", &["addressed", "collective", "org", "private", "team", "unit"][..]),
        ("acme/eng/web/bot", &["collective", "org", "team", "unit"]),
        ("acme/eng/we/bot", &["collective", "org", "unit"]),
        ("acme/ops/net/bot", &["collective", "org"]),
        ("acme/eng/bot", &["collective", "team", "unit"]),
        ("ACME/eng/web/bot", &["collective"]),
        ("acm_/eng/web/bot", &["collective"]),
        ("guest", &["addressed", "collective"]),
    ] {
        let api = daemon.agent(reader);
        assert_eq!(sorted(titles(&api.get("/memories").ok())), expected, "list by {reader}");
        assert_eq!(sorted(api.recall("fact")), expected, "recall by {reader}");
        assert_eq!(
            sorted(daemon.recall_with("fact", json!({ "as_agent": reader }))),
            expected,
            "recall as {reader}"
        );
    }
}

fn readers_cannot_change_what_they_see(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    let id = ana.store_with("Rule", "Tabs", json!({ "scope": "collective" }));
    let (path, before) = (format!("/memories/{id}"), ana.memory(&id));
    bo.put(&path, json!({ "content": "Spaces" })).refused(403, "FORBIDDEN");
    bo.post(&format!("{path}/promote"), json!({})).refused(403, "FORBIDDEN");
    bo.delete(&path).refused(403, "FORBIDDEN");
    bo.post("/memories", json!({ "title": "Rule", "content": "Spaces", "on_conflict": "merge" }))
        .refused(409, "CONFLICT");
    assert_eq!(
        bo.post("/memories/bulk", json!([{ "title": "Rule", "content": "Spaces", "on_conflict": "merge" }]))
            .ok()["errors"][0]["code"],
        "CONFLICT"
    );
    assert_eq!(ana.memory(&id), before);

    let letter = format!(
        "/memories/{}",
        ana.store_with("For bo", "Hello", json!({ "metadata": { "target_agent_id": "bo" } }))
    );
    bo.put(&letter, json!({ "content": "Forged" })).refused(403, "FORBIDDEN");
    bo.delete(&letter).ok();
}

fn sharing_a_memory_does_not_share_its_private_past(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.agent("ana").store("Review", "A rude draft");
    daemon
        .agent("ana")
        .put(&format!("/memories/{id}"), json!({ "content": "A kind text", "scope": "collective" }))
        .ok();
    let seen_by = |agent| {
        column(&daemon.agent(agent).get(&format!("/memories/{id}/history")).ok()["revisions"], "content")
    };
    assert_eq!(seen_by("bo"), ["A kind text"]);
    assert_eq!(seen_by("ana"), ["A kind text", "A rude draft"]);
}

fn a_name_in_the_input_never_raises_rights(site: Site) {
    let daemon = site.set("ADMIN_AGENT_IDS", "boss").serve_unsigned();
    let id = daemon.agent("ana").store("Diary", "Private");
    let mut bo = daemon.agent("bo");
    bo.post("/recall", json!({ "context": "private", "as_agent": "ana" })).refused(403, "FORBIDDEN");
    bo.post("/memories", json!({ "title": "Diary", "content": "Forged", "agent_id": "ana" }))
        .refused(403, "FORBIDDEN");
    assert!(
        bo.try_call(
            "store",
            json!({ "title": "Diary", "content": "Forged", "metadata": { "agent_id": "ana" } })
        )
        .is_err()
    );
    assert_eq!(bo.get("/memories?agent_id=ana").ok()["count"], 0);

    let boss = daemon.agent("boss");
    assert_eq!(boss.get("/stats").ok()["total"], 1);
    boss.get(&format!("/memories/{id}")).refused(404, "NOT_FOUND");
    assert!(boss.recall("private").is_empty());
}

fn another_tenants_rows_are_out_of_reach(site: Site) {
    let id =
        text(&site.json(&["store", "-T", "Theirs", "-c", "Another tenant's secret", "-n", "global"])["id"]);
    for table in ["memories", "revisions"] {
        site.sql(&format!("UPDATE {table} SET tenant_id = '11111111-1111-1111-1111-111111111111'"));
    }
    let daemon = site.serve_unsigned();
    assert!(daemon.recall("secret").is_empty());
    daemon.get(&format!("/memories/{id}")).refused(404, "NOT_FOUND");
    assert_eq!(daemon.get("/stats").ok()["total"], 0);
    daemon.store("Theirs", "The title is free here");
}

fn the_operator_does_not_overwrite_an_agent_by_reusing_a_title(site: Site) {
    site.run(&["store", "--agent-id", "ana", "-T", "Plan", "-c", "Hers"]).ok();
    site.run(&["store", "-T", "Plan", "-c", "Merged", "--on-conflict", "merge"]).fails(5, "another agent's");
    site.run(&["store", "-T", "Plan", "-c", "The operator's"]).ok();
    assert_eq!(column(&site.json(&["list"])["memories"], "content"), ["The operator's", "Hers"]);
}

fn pages_of_history_are_full(site: Site) {
    let daemon = site.serve_unsigned();
    let ana = daemon.agent("ana");
    let id = ana.store_with("Plan", "0", json!({ "scope": "collective" }));
    for number in 1..=80 {
        let scope = if number % 20 == 0 { "collective" } else { "private" };
        ana.put(&format!("/memories/{id}"), json!({ "content": number.to_string(), "scope": scope })).ok();
    }
    let page = daemon.agent("bo").get(&format!("/memories/{id}/history?limit=3&offset=2")).ok();
    assert_eq!(column(&page["revisions"], "content"), ["40", "20", "0"]);
}
