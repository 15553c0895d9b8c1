//! Storing, reading, editing and listing.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::*;

on_both_databases!(
    every_field_comes_back,
    defaults_are_those_of_0_10_but_for_the_tier,
    a_repeat_keeps_one_row_and_its_first_id,
    a_taken_title_is_a_conflict_a_version_or_a_merge_that_keeps_the_old_text,
    an_edit_keeps_the_fields_that_it_does_not_name,
    a_refused_edit_changes_nothing,
    of_racing_edits_with_one_version_exactly_one_wins,
    racing_creates_on_two_daemons_make_one_row,
    bulk_answers_for_each_row,
    every_row_appears_once_in_pages,
    lists_filter_and_order,
    ids_may_be_shortened,
    links_join_live_memories,
    opening_context_comes_by_priority_and_family,
);

fn every_field_comes_back(site: Site) {
    let daemon = site.serve_unsigned();
    let same_names = json!({
        "title": "  Größe 🧠 ",
        "content": "line one\r\nline 'two'; DROP TABLE memories; --\n\t? @tenant $1",
        "namespace": "shop/büro",
        "tier": "short",
        "tags": ["a,b", "100%"],
        "priority": 9,
        "confidence": 0.123456789012345,
        "source": "hook",
        "lifecycle_state": "active",
        "citations": [{ "uri": "doc:handbook", "accessed_at": "2026-01-02T03:04:05+01:00", "hash": "ab".repeat(32), "span": { "start": 1, "end": 9 } }],
        "source_uri": "file:notes.md",
        "source_span": { "start": 0, "end": 4 },
        "entity_id": "shop",
        "confidence_signals": { "corroborations": 2 },
        "expires_at": "2999-01-01T00:00:00.000000+00:00",
    });
    let more = json!({ "kind": "decision", "scope": "collective", "metadata": { "floor": 2, "attest_level": "agent_attested" } });
    let stored = daemon.agent("ana").post("/memories", with(same_names.clone(), more)).expect(201);
    assert_has(
        &stored,
        json!({ "agent_id": "ana", "tier": "short", "namespace": "shop/büro", "action": "stored" }),
    );

    let found = daemon.get(&format!("/memories/{}", text(&stored["id"]))).ok();
    let metadata = json!({ "floor": 2, "scope": "collective", "agent_id": "ana", "attest_level": "claimed", "kind_provenance": "declared" });
    let derived = json!({ "memory_kind": "decision", "confidence_source": "caller_provided", "metadata": metadata, "version": 1 });
    assert_has(&found["memory"], with(same_names.clone(), derived));
    assert_has(&found, with(same_names, json!({ "links": [] })));
}

fn defaults_are_those_of_0_10_but_for_the_tier(site: Site) {
    let daemon = site.serve_unsigned();
    let memory = daemon.memory(&daemon.store("Plain", "Nothing else was sent."));
    let defaults = json!({
        "tier": "long", "namespace": "global", "source": "api", "tags": [], "priority": 5, "confidence": 1.0, "access_count": 0,
        "memory_kind": "observation", "lifecycle_state": "open", "confidence_source": "default", "reflection_depth": 0,
    });
    assert_has(&memory, defaults);
    assert_eq!(text(&memory["id"]).parse::<uuid::Uuid>().unwrap().get_version_num(), 4);
    assert!(
        text(&memory["created_at"]).ends_with("+00:00") && seconds_from_now(&memory["created_at"]).abs() < 60
    );
}

fn a_repeat_keeps_one_row_and_its_first_id(site: Site) {
    let daemon = site.serve_unsigned();
    let van = json!({ "title": "Van", "content": "Van is parked on level 3" });
    let id = daemon.post("/memories", van.clone()).expect(201)["id"].take();
    assert_eq!(daemon.post("/memories", van.clone()).refused(409, "CONFLICT")["existing_id"], id);
    assert_eq!(daemon.post("/memories/bulk", json!([van, van])).ok()["ids"], json!([id, id]));
    assert_has(&mcp::Mcp::call(&mut daemon.clone(), "store", van), json!({ "id": id, "duplicate": true }));
    assert_eq!(column(&daemon.get("/memories").ok()["memories"], "id"), [text(&id)]);
}

fn a_taken_title_is_a_conflict_a_version_or_a_merge_that_keeps_the_old_text(site: Site) {
    let daemon = site.serve_unsigned();
    let first = json!({ "tier": "long", "priority": 8, "tags": ["cat"], "source_uri": "doc:diary", "metadata": { "mood": "calm" } });
    let id = daemon.store_with("Diary", "Fed the cat", first);
    let before = daemon.memory(&id);
    let rent = |on_conflict: &str| {
        daemon.post(
            "/memories",
            json!({ "title": "Diary", "content": "Paid rent", "on_conflict": on_conflict }),
        )
    };

    rent("error").refused(409, "CONFLICT");
    assert_eq!(rent("version").expect(201)["title"], "Diary (2)");
    assert_eq!(rent("version").expect(201)["title"], "Diary (3)");
    assert_eq!(daemon.memory(&id), before);
    daemon.store_with("Diary", "Another namespace is another diary", json!({ "namespace": "work" }));

    assert_has(
        &rent("merge").expect(201),
        json!({ "id": id, "action": "merged", "duplicate": true, "version": 2 }),
    );
    let merged = daemon.memory(&id);
    assert_has(
        &merged,
        json!({ "content": "Paid rent", "tags": [], "tier": "long", "expires_at": null, "priority": 8, "source_uri": "doc:diary" }),
    );
    assert_has(&merged, json!({ "cid": before["cid"], "created_at": before["created_at"] }));
    assert!(merged["metadata"]["mood"].is_null());
    let history = daemon.get(&format!("/memories/{id}/history")).ok()["revisions"].take();
    assert_eq!(column(&history, "content"), ["Paid rent", "Fed the cat"]);
    assert_eq!(history[0]["parents"], json!([history[1]["revision"]]));
}

fn an_edit_keeps_the_fields_that_it_does_not_name(site: Site) {
    let daemon = site.serve_unsigned();
    let mut ana = daemon.agent("ana");
    let id = ana.store_with(
        "Flat",
        "Old text",
        json!({ "tags": ["home"], "metadata": { "floor": 2 }, "priority": 7, "tier": "mid" }),
    );
    let before = ana.memory(&id);
    let over_rest = ana
        .put(&format!("/memories/{id}"), json!({ "content": "New text", "tags": null, "tier": "mid" }))
        .ok();
    let over_mcp =
        mcp::Mcp::call(&mut ana, "update", json!({ "id": id, "content": "Newer text" }))["memory"].take();
    for (after, content, version) in [(over_rest, "New text", 2), (over_mcp, "Newer text", 3)] {
        let changed = json!({ "content": content, "version": version, "updated_at": after["updated_at"], "revision": after["revision"] });
        assert_eq!(after, with(before.clone(), changed));
    }
    assert_eq!((ana.search("old"), ana.search("newer")), (vec![], vec!["Flat".to_owned()]));

    let replaced = ana
        .put(
            &format!("/memories/{id}"),
            json!({ "metadata": { "door": 4, "agent_id": "bo" }, "tier": "long" }),
        )
        .ok();
    assert_has(&replaced["metadata"], json!({ "door": 4, "floor": null, "agent_id": "ana" }));
    assert_has(&replaced, json!({ "tier": "long", "expires_at": null }));
}

fn a_refused_edit_changes_nothing(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.store("Goal", "Ship it");
    let (path, before) = (format!("/memories/{id}"), daemon.memory(&id));
    daemon.put(&path, json!({ "content": "Changed", "lifecycle_state": "done" })).refused(409, "CONFLICT");
    daemon.put(&path, json!({ "content": "Changed", "tier": "short" })).blames("tier");
    daemon
        .put(&path, json!({ "content": "Changed", "lifecycle_state": "tombstoned" }))
        .blames("lifecycle_state");
    let stale = daemon
        .header("if-match", "\"7\"")
        .put(&path, json!({ "content": "Changed" }))
        .refused(409, "VERSION_CONFLICT");
    assert_has(
        &stale,
        json!({ "status": "conflict", "id": id, "expected_version": 7, "current_version": 1 }),
    );
    assert_eq!(daemon.memory(&id), before);

    let etag = daemon.get(&path).headers["etag"].to_str().unwrap().to_owned();
    daemon.header("if-match", &etag).put(&path, json!({ "lifecycle_state": "active" })).ok();
    assert_eq!(
        daemon.header("if-match", "2").put(&path, json!({ "lifecycle_state": "done" })).ok()["lifecycle_state"],
        "done"
    );
}

fn race(daemons: &[Daemon], request: impl Fn(&Api, usize) -> Answer + Sync) -> Vec<u16> {
    let request = &request;
    let mut statuses: Vec<u16> = std::thread::scope(|scope| {
        let racers: Vec<_> =
            (0..12).map(|n| scope.spawn(move || request(&daemons[n % daemons.len()], n).status)).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    statuses.sort();
    statuses
}

fn of_racing_edits_with_one_version_exactly_one_wins(site: Site) {
    let daemons = [site.serve_unsigned(), site.serve_unsigned()];
    let path = format!("/memories/{}", daemons[0].store("Counter", "0"));
    let statuses = race(&daemons, |api, n| {
        api.header("if-match", "1").put(&path, json!({ "content": format!("by {n}") }))
    });
    assert_eq!(statuses, [&[200][..], &[409; 11]].concat());
}

fn racing_creates_on_two_daemons_make_one_row(site: Site) {
    let daemons = [site.serve_unsigned(), site.serve_unsigned()];
    let statuses = race(&daemons, |api, n| {
        api.post("/memories", json!({ "title": "One", "content": format!("by {n}") }))
    });
    assert_eq!(statuses, [&[201][..], &[409; 11]].concat());
}

fn bulk_answers_for_each_row(site: Site) {
    let daemon = site.serve_unsigned();
    let rows = json!([
        { "title": "Good", "content": "first", "scope": "collective" },
        { "title": "No content" },
        { "title": "Good", "content": "second", "on_conflict": "error" },
        7,
        { "title": "NUL", "content": "a\u{0}b" },
        { "title": "Good", "content": "third", "on_conflict": "version" },
    ]);
    let answer = daemon.post("/memories/bulk", rows).ok();
    let outcomes: Vec<Value> = answer["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| json!([row["index"], row["title"], row["code"], row["field"]]))
        .collect();
    let expected = json!([
        [0, "Good", null, null],
        [1, null, "VALIDATION_FAILED", "content"],
        [2, null, "CONFLICT", null],
        [3, null, "VALIDATION_FAILED", "memories"],
        [4, null, "VALIDATION_FAILED", "content"],
        [5, "Good (2)", null, null],
    ]);
    assert_eq!(Value::from(outcomes), expected);
    assert_eq!((answer["created"].as_u64(), answer["errors"].as_array().unwrap().len()), (Some(2), 4));
    assert_eq!(daemon.agent("bo").recall("first third"), ["Good"]);

    assert_eq!(
        daemon.post("/memories/bulk", json!({ "memories": [{ "title": "Wrapped", "content": "x" }] })).ok()["created"],
        1
    );
    assert_eq!(daemon.post("/memories/bulk", json!([])).ok()["created"], 0);
    daemon
        .post("/memories/bulk", vec![json!({ "title": "t", "content": "c" }); 1001].into())
        .blames("memories");
    // Over the 2 MiB of other routes.
    daemon.store_all(
        (0..40).map(|n| json!({ "title": format!("Big {n}"), "content": "word ".repeat(13_000) })),
    );
}

fn every_row_appears_once_in_pages(site: Site) {
    let daemon = site.serve_unsigned();
    let ana = daemon.agent("ana");
    ana.store_all(
        (0..2500).map(|n| json!({ "title": format!("Row {n}"), "content": "x", "priority": 1 + n % 3 })),
    );
    daemon.agent("bo").store_all(
        (0..300).map(|n| json!({ "title": format!("Hidden {n}"), "content": "x", "priority": 2 })),
    );
    let by_offset: Vec<String> = (0..26)
        .flat_map(|page| titles(&ana.get(&format!("/memories?limit=100&offset={}", page * 100)).ok()))
        .collect();
    assert_eq!((by_offset.len(), BTreeSet::from_iter(&by_offset).len()), (2500, 2500));
    assert_eq!(ana.get("/memories?limit=99999").ok()["count"], 1000);

    let (mut by_cursor, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(after) = cursor {
        let page = ana.get(&format!("/memories?limit=100&cursor={after}")).ok();
        by_cursor.extend(titles(&page));
        cursor = page["next_cursor"].as_str().map(Into::into);
        ana.store_with(
            &format!("Newcomer {}", by_cursor.len()),
            "It would shift an offset.",
            json!({ "priority": 9 }),
        );
    }
    assert_eq!(by_cursor, by_offset);
}

fn lists_filter_and_order(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.agent("ana").store_with(
        "Low",
        "x",
        json!({ "priority": 2, "tags": ["tea", "a_b"], "namespace": "home", "tier": "mid" }),
    );
    daemon.agent("bo").store_with(
        "High",
        "x",
        json!({ "priority": 9, "tags": ["teapot", "aXb"], "tier": "long" }),
    );
    daemon.agent("bo").store_with(
        "Later",
        "x",
        json!({ "priority": 2, "tags": ["Tea"], "namespace": "home/attic", "tier": "mid" }),
    );
    for (query, expected) in [
        ("", &["High", "Later", "Low"][..]),
        ("tags=tea", &["Low"]),
        ("tags=a_b", &["Low"]),
        ("tags=tea,teapot", &[]),
        ("namespace=home", &["Low"]),
        ("tier=long", &["High"]),
        ("min_priority=3", &["High"]),
        ("agent_id=bo&limit=", &["High", "Later"]),
        ("until=2001-01-01", &[]),
    ] {
        assert_eq!(titles(&daemon.get(&format!("/memories?{query}")).ok()), expected, "list {query}");
        let found = titles(&daemon.get(&format!("/search?q=x&{query}")).ok());
        assert_eq!(
            sorted(found),
            sorted(expected.iter().map(|title| title.to_string()).collect()),
            "search {query}"
        );
    }
    let stats = daemon.get("/stats").ok();
    assert_has(
        &stats,
        json!({ "total": 3, "by_tier": [{ "tier": "mid", "count": 2 }, { "tier": "long", "count": 1 }], "expiring_soon": 0 }),
    );
    assert!(stats["db_size_bytes"].as_i64().unwrap() > 0);
    assert_eq!(
        column(&daemon.get("/namespaces").ok()["namespaces"], "namespace"),
        ["global", "home", "home/attic"]
    );
}

fn ids_may_be_shortened(site: Site) {
    let daemon = site.serve_unsigned();
    let ids = sorted((0..17).map(|n| daemon.store(&format!("Row {n}"), "x")).collect());
    assert_eq!(daemon.memory(&ids[3][..8])["id"], ids[3]);
    let shared = ids.windows(2).find(|pair| pair[0][..1] == pair[1][..1]).unwrap();
    daemon.delete(&format!("/memories/{}", &shared[0][..1])).blames("id");
    daemon.get("/memories/_").refused(404, "NOT_FOUND");
    assert_eq!(
        daemon.delete(&format!("/memories/{}", &ids[3][..8])).ok(),
        json!({ "deleted": true, "id": ids[3] })
    );
}

fn links_join_live_memories(site: Site) {
    let daemon = site.serve_unsigned();
    let (new, old) = (daemon.store("York", "Office is in York"), daemon.store("Leeds", "Office is in Leeds"));
    let ends = json!({ "source_id": new, "target_id": old });
    daemon.post("/links", with(ends.clone(), json!({ "relation": "supersedes" }))).expect(201);
    daemon.post("/links", json!({ "from": new, "to": old, "rel_type": "supersedes" })).expect(201);
    daemon.post("/links", ends.clone()).expect(201);
    daemon.post("/links", json!({ "source_id": new, "target_id": new })).blames("target_id");
    let relations = |id: &str| column(&daemon.get(&format!("/memories/{id}")).ok()["links"], "relation");
    assert_eq!(relations(&old), ["supersedes", "related_to"]);
    assert_eq!(daemon.get("/stats").ok()["links_count"], 2);

    daemon.post("/archive", json!({ "ids": [old] })).ok();
    assert!(relations(&new).is_empty());
    daemon.post(&format!("/archive/{old}/restore"), json!({})).ok();
    assert_eq!(daemon.get(&format!("/links/{new}")).ok()["count"], 2);
    assert_eq!(daemon.send(reqwest::Method::DELETE, "/links", Some(ends)).ok()["deleted"], true);
    assert!(relations(&new).is_empty());
}

fn opening_context_comes_by_priority_and_family(site: Site) {
    let daemon = site.serve_unsigned();
    daemon.store_with("How to restore", "x", json!({ "metadata": { "family": "archive" } }));
    daemon.store_with("How to store", "x", json!({ "metadata": { "family": "core" }, "priority": 9 }));
    assert_eq!(titles(&daemon.post("/session/start", json!({})).ok()), ["How to store", "How to restore"]);
    assert_eq!(
        titles(&daemon.post("/memory_load_family", json!({ "family": "core" })).ok()),
        ["How to store"]
    );
    let chosen = daemon.post("/memory_smart_load", json!({ "intent": "restoring what was archived" })).ok();
    assert_has(&chosen, json!({ "chosen_family": "archive", "chosen_family_source": "keyword", "count": 1 }));
    let unsure = daemon.post("/memory_smart_load", json!({ "intent": "bake bread" })).ok();
    assert_has(&unsure, json!({ "chosen_family": "core", "chosen_family_source": "fallback" }));
}
