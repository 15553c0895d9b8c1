//! What ai-memory 0.10 has stored.

use serde_json::{Value, json};

use crate::support::agent::Agent;
use crate::support::*;

on_both_databases!(
    its_export_imports_whole,
    its_database_imports_whole,
    a_taken_title_is_dealt_with_as_asked
);

const EXPORT: &str = include_str!("../../fixtures/export-0.10.json");

fn instant(time: &Value) -> i64 {
    text(time).parse::<jiff::Timestamp>().unwrap().as_microsecond()
}

fn its_export_imports_whole(site: Site) {
    let mut export: Value = EXPORT.parse().unwrap();
    assert!(
        site.run_with_input(&["import", "--trust-source"], EXPORT).ok().contains("4 memories and 2 links")
    );
    for mut then in export["memories"].as_array().unwrap().clone() {
        let now = site.json(&["get", &text(&then["id"]), "--agent-id", "wren"]);
        assert_eq!(instant(&now["updated_at"]), instant(&then["updated_at"]));
        (then["updated_at"], then["metadata"]["attest_level"]) =
            (now["updated_at"].clone(), "claimed".into());
        assert_has(&now, then);
    }
    let links = site.json(&["links", "a23c1663"])["links"].take();
    assert_eq!(column(&links, "relation"), ["supersedes", "related_to"]);
    assert_eq!(instant(&links[0]["created_at"]), instant(&export["links"][0]["created_at"]));
    let entries = site.count("journal");
    assert!(
        site.run_with_input(&["import", "--trust-source"], EXPORT).ok().contains("0 memories and 0 links")
    );
    assert_eq!(site.count("journal"), entries);

    // It was used for another day, and one memory was edited on each side.
    for memory in &mut export["memories"].as_array_mut().unwrap()[..2] {
        *memory = with(memory.take(), json!({ "content": "Edited there", "updated_at": time_in(-1) }));
    }
    site.run(&["update", "a2125ad7", "-c", "Edited here"]).ok();
    site.run_with_input(&["import"], export.to_string()).ok();
    assert_has(&site.json(&["get", "a23c1663"]), json!({ "content": "Edited there", "owner": "wren" }));
    assert_eq!(site.json(&["get", "a2125ad7"])["content"], "Edited here");

    // Then a memory was forgotten, which leaves its `updated_at`, and a link invalidated.
    export["memories"][2] =
        with(export["memories"][2].take(), json!({ "archived_at": time_in(-1), "archive_reason": "forget" }));
    export["links"][0]["valid_until"] = time_in(-1).into();
    for news in ["1 memories and 1 links", "0 memories and 0 links"] {
        assert!(site.run_with_input(&["import"], export.to_string()).ok().contains(news));
    }
    assert_eq!(site.json(&["archive", "list"])["archived"][0]["id"], export["memories"][2]["id"]);
    assert_eq!(site.count("links WHERE valid_until IS NULL"), 1);
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn its_database_imports_whole(site: Site) {
    let (file, wren) = (site.write("old/memory.db", ""), Agent::new("wren"));
    let script = include_str!("../../fixtures/store-0.10.sql").replace("PUBKEY", &wren.public_key());
    run_sql(&format!("sqlite://{file}"), &script).unwrap();
    let before = std::fs::read(&file).unwrap();
    assert_has(&site.json(&["import", &file]), json!({ "imported": 6, "links": 3, "errors": [] }));
    assert_has(&site.json(&["import", &file]), json!({ "imported": 0, "links": 0 }));
    assert!(
        std::fs::read(&file).unwrap() == before && std::fs::read_dir(site.path("old")).unwrap().count() == 1
    );

    let daemon = site.serve();
    let hers = daemon.agent("wren");
    assert_eq!(
        column(&hers.get("/memories/rota/history").ok()["revisions"], "content"),
        ["Mondays", "Fridays"]
    );
    assert_has(
        &hers.memory("rota"),
        json!({ "tags": ["ops"], "access_count": 12, "priority": 6, "confidence": 0.75 }),
    );
    let letter = hers.memory("letter");
    assert_has(&letter, json!({ "namespace": "_messages/wren", "source": "shared" }));
    assert_has(
        &letter["metadata"],
        json!({ "scope": null, "imported_scope": "everyone", "attest_level": "claimed" }),
    );
    let relations = |more| {
        column(
            &hers.post("/kg/query", with(json!({ "source_id": "rota" }), more)).ok()["memories"],
            "relation",
        )
    };
    assert_eq!(relations(json!({})), ["related_to"]);
    assert_eq!(relations(json!({ "include_invalidated": true })), ["related_to", "contradicts"]);
    assert_eq!(hers.get("/entities/by_alias?alias=schedule").ok()["entity_id"], "rota");
    let archived = site.json(&["archive", "list"])["archived"].take();
    assert_eq!(sorted(column(&archived, "archive_reason")), ["forget", "tombstoned", "ttl_expired"]);
    let write = wren.sign_write(json!({ "title": "Moved", "content": "My key came along." }));
    assert_eq!(hers.post("/memories", write).expect(201)["attest_level"], "agent_attested");
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}

fn a_taken_title_is_dealt_with_as_asked(site: Site) {
    let taken = |site: Site| {
        let id =
            site.json(&["store", "-T", "Prices are floats", "-c", "Mine", "-n", "shop/billing"])["id"].take();
        (site, text(&id))
    };
    let (strict, _) = taken(site.empty_like());
    strict
        .run_with_input(&["import", "--on-conflict", "error"], EXPORT)
        .fails(2, "2 refused, and the rest imported");
    for _ in 0..2 {
        strict.run_with_input(&["import", "--on-conflict", "version"], EXPORT).ok();
        assert_eq!(strict.json(&["get", "a2125ad7"])["title"], "Prices are floats (2)");
    }
    let later = json!([{ "id": strict.json(&["get", "a2125ad7"])["id"], "namespace": "shop/billing",
        "title": "Prices are floats", "content": "Later", "updated_at": time_in(-1) }]);
    strict.run_with_input(&["import", "--on-conflict", "version"], later.to_string()).ok();
    assert_has(
        &strict.json(&["get", "a2125ad7"]),
        json!({ "title": "Prices are floats (2)", "content": "Later" }),
    );

    let (keeping, id) = taken(site.empty_like());
    keeping.run_with_input(&["import"], EXPORT).ok();
    assert_eq!(keeping.json(&["get", "a2125ad7"])["title"], "Prices are floats");
    assert_eq!(keeping.json(&["get", &id])["content"], "Mine");

    let (site, id) = taken(site);
    for _ in 0..2 {
        site.run_with_input(&["import", "--on-conflict", "merge"], EXPORT).ok();
        assert_has(
            &site.json(&["get", &id]),
            json!({ "content": "First draft of the price column.", "version": 2 }),
        );
        assert_eq!(column(&site.json(&["links", &id])["links"], "relation"), ["supersedes"]);
    }
    assert_eq!(site.json(&["get", "a23c1663"])["metadata"]["imported_from_agent_id"], "wren");
    for undoing in [&["update", &id, "-c", "Edited"][..], &["delete", &id]] {
        site.run(undoing).ok();
        assert!(
            site.run_with_input(&["import", "--on-conflict", "merge"], EXPORT).ok().contains("0 memories")
        );
    }
    assert_eq!(site.json(&["verify-audit-trail"])["ok"], true);
}
