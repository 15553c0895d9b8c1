//! Tiers, expiry, accesses, the archive and erasure.

use serde_json::json;

use crate::support::mcp::{Mcp, StdioMcp};
use crate::support::*;

on_both_databases!(
    a_recall_just_before_expiry_keeps_the_memory,
    tiers_set_lifetimes,
    an_expired_memory_is_hidden_at_once_and_can_be_restored,
    recalls_extend_promote_and_raise_without_a_revision,
    accesses_are_folded_by_whichever_process_ran,
    promotion_raises_a_tier_or_copies_upwards,
    forget_takes_only_what_it_is_told_to,
    the_archive_can_be_purged,
    without_an_archive_expiry_drops_the_text_and_leaves_no_tombstone,
    a_delete_leaves_no_trace_while_the_daemon_runs,
    a_one_shot_delete_scrubs_the_snapshot,
);

const HOUR: i64 = 3600;

fn tiers_set_lifetimes(site: Site) {
    site.configure("[ttl]\nshort_ttl_secs = 7200\n");
    let daemon = site.serve_unsigned();
    for (n, (fields, lifetime)) in [
        (json!({ "tier": "short" }), 2 * HOUR),
        (json!({ "tier": "mid" }), 7 * 24 * HOUR),
        (json!({ "tier": "long", "ttl_secs": 600 }), 600),
        (json!({ "ttl_secs": 600, "expires_at": time_in(5 * HOUR) }), 5 * HOUR),
    ]
    .into_iter()
    .enumerate()
    {
        let memory = daemon.memory(&daemon.store_with(&n.to_string(), "x", fields));
        assert!((seconds_from_now(&memory["expires_at"]) - lifetime).abs() < 60, "{memory}");
    }
    assert!(
        daemon.memory(&daemon.store_with("Long", "x", json!({ "tier": "long" })))["expires_at"].is_null()
    );
    assert_eq!(daemon.get("/stats").ok()["expiring_soon"], 1);
}

fn expire(api: &Api, id: &str) {
    api.put(&format!("/memories/{id}"), json!({ "expires_at": time_in(-1) })).ok();
}

fn an_expired_memory_is_hidden_at_once_and_can_be_restored(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.store_with("Milk", "Buy oat milk", json!({ "ttl_secs": 2 }));
    daemon.search("milk");
    eventually("it expires", || daemon.get(&format!("/memories/{id}")).status == 404);
    assert!(
        daemon.recall("milk").is_empty()
            && daemon.search("milk").is_empty()
            && titles(&daemon.get("/memories").ok()).is_empty()
    );
    assert_eq!(daemon.recall_with("milk", json!({ "include_archived": true })), ["Milk"]);

    assert_eq!(daemon.post("/gc", json!({ "dry_run": true })).ok()["collected"], 1);
    assert_eq!(daemon.post("/gc", json!({})).ok()["expired_deleted"], 1);
    assert_eq!(daemon.post("/gc", json!({})).ok()["expired_deleted"], 0);
    assert_has(
        &daemon.get("/archive").ok()["archived"][0],
        json!({ "id": id, "archive_reason": "ttl_expired" }),
    );

    let successor = daemon.store("Milk", "The title is free again");
    let restore = || daemon.post(&format!("/archive/{id}/restore"), json!({}));
    restore().ok();
    assert_eq!(daemon.search("milk").len(), 2);
    daemon.delete(&format!("/memories/{successor}")).ok();
    restore().refused(404, "NOT_FOUND");
    assert_has(&daemon.memory(&id), json!({ "expires_at": null, "content": "Buy oat milk" }));
    assert_eq!(daemon.recall("milk"), ["Milk"]);
}

fn recalls_extend_promote_and_raise_without_a_revision(site: Site) {
    site.configure("[ttl]\nshort_ttl_secs = 120\nmid_ttl_secs = 120\n");
    let daemon = site.set("ACCESS_FOLD_INTERVAL_SECS", "1").serve_unsigned();
    let short = daemon.store_with("Short", "kettle", json!({ "tier": "short" }));
    let mid = daemon.store_with("Mid", "kettle", json!({ "tier": "mid" }));
    let recall_until = |count: u64| {
        (daemon.memory(&mid)["access_count"].as_u64().unwrap()..count)
            .for_each(|_| drop(daemon.recall("kettle")));
        eventually("the accesses are folded", || daemon.memory(&mid)["access_count"] == count);
        (daemon.memory(&short), daemon.memory(&mid))
    };
    let (short_memory, mid_memory) = recall_until(4);
    assert!((seconds_from_now(&short_memory["expires_at"]) - HOUR).abs() < 100);
    assert!((seconds_from_now(&mid_memory["expires_at"]) - 24 * HOUR).abs() < 100);
    assert_eq!(mid_memory["tier"], "mid");

    assert_has(&recall_until(5).1, json!({ "tier": "long", "expires_at": null, "priority": 5 }));
    assert_eq!(titles(&daemon.get("/memories?tier=long").ok()), ["Mid"]);
    let (short_memory, mid_memory) = recall_until(10);
    assert_has(&short_memory, json!({ "tier": "short", "priority": 6 }));
    assert_has(&mid_memory, json!({ "priority": 6, "version": 1 }));

    // What an editor sets is not overridden by accesses from before.
    assert_eq!(daemon.put(&format!("/memories/{mid}"), json!({ "priority": 2 })).ok()["priority"], 2);
    assert_eq!(recall_until(11).1["priority"], 2);
    expire(&daemon, &short);
    daemon.get(&format!("/memories/{short}")).refused(404, "NOT_FOUND");
}

fn accesses_are_folded_by_whichever_process_ran(site: Site) {
    let id = text(&site.json(&["store", "-T", "Kettle", "-c", "Descale monthly"])["id"]);
    site.run(&["recall", "kettle"]).ok();
    let mut server = StdioMcp::start(&site, &[]);
    (0..3).for_each(|_| drop(server.call("recall", json!({ "context": "kettle" }))));
    server.close();
    let daemon = site.serve();
    daemon.recall("kettle");
    daemon.stop();
    assert_has(&site.json(&["get", &id]), json!({ "access_count": 5, "tier": "long" }));
}

fn promotion_raises_a_tier_or_copies_upwards(site: Site) {
    let daemon = site.serve_unsigned();
    let id = daemon.store_with("Rule", "Tabs", json!({ "tier": "short", "namespace": "acme/eng/web" }));
    let path = format!("/memories/{id}/promote");
    assert_eq!(daemon.post(&path, json!({ "target_tier": "mid" })).ok()["tier"], "mid");
    assert!(seconds_from_now(&daemon.memory(&id)["expires_at"]) > 6 * 24 * HOUR);
    assert_has(
        &daemon.send(reqwest::Method::POST, &path, None).ok(),
        json!({ "promoted": true, "id": id, "tier": "long" }),
    );
    assert!(daemon.memory(&id)["expires_at"].is_null());
    daemon.post(&path, json!({ "target_tier": "mid" })).blames("target_tier");

    daemon.post(&path, json!({ "to_namespace": "acme/en" })).blames("to_namespace");
    let copy = text(&daemon.post(&path, json!({ "to_namespace": "acme" })).ok()["clone_id"]);
    let found = daemon.get(&format!("/memories/{copy}")).ok();
    assert_has(&found, json!({ "namespace": "acme", "content": "Tabs" }));
    assert_has(&found["links"][0], json!({ "source_id": copy, "relation": "derived_from", "target_id": id }));
    daemon.post(&path, json!({ "to_namespace": "acme" })).refused(409, "CONFLICT");
    assert_eq!(site.count("links"), 1);
}

fn forget_takes_only_what_it_is_told_to(site: Site) {
    let daemon = site.serve_unsigned();
    for namespace in ["red", "blue", "red/dark"] {
        for fruit in ["ripe plum", "ripe pear", "green plum"] {
            daemon.store_with(fruit, "In the bowl", json!({ "namespace": namespace }));
        }
    }
    let left = || daemon.get("/stats").ok()["total"].take();
    daemon.post("/forget", json!({})).blames("namespace");
    daemon.post("/forget", json!({ "namespace": "" })).blames("namespace");
    daemon.post("/forget", json!({ "pattern": " " })).blames("pattern");
    assert!(daemon.clone().try_call("forget", json!({})).unwrap_err().contains("at least one"));
    assert_eq!(daemon.post("/forget", json!({ "pattern": "*" })).ok()["deleted"], 0);
    assert_eq!(daemon.post("/forget", json!({ "pattern": "NOT ripe" })).ok()["deleted"], 0);
    assert_has(
        &daemon.post("/forget", json!({ "pattern": "plum", "dry_run": true })).ok(),
        json!({ "would_delete": 6, "deleted": 0 }),
    );
    assert_eq!(left(), 9);

    assert_has(
        &daemon.post("/forget", json!({ "namespace": "red" })).ok(),
        json!({ "deleted": 3, "archived": true }),
    );
    assert_eq!(daemon.get("/memories?namespace=blue").ok()["count"], 3);
    assert_eq!(
        daemon.clone().call("forget", json!({ "namespace": "blue", "pattern": "ripe plum" }))["deleted"],
        1
    );
    assert_eq!(daemon.post("/forget?namespace=red/dark", json!(null)).ok()["deleted"], 3);
    assert_eq!(left(), 2);
    assert_eq!(daemon.get("/archive/stats").ok()["archived_total"], 7);
    assert_eq!(column(&daemon.get("/archive?namespace=blue").ok()["archived"], "archive_reason"), ["forget"]);
}

fn the_archive_can_be_purged(site: Site) {
    let daemon = site.serve_unsigned();
    let (ana, bo) = (daemon.agent("ana"), daemon.agent("bo"));
    let (hers, his) =
        (ana.store("Hers", "quince"), bo.store_with("His", "medlar", json!({ "scope": "collective" })));
    ana.store("Live", "Stays");
    assert_has(
        &ana.post("/archive", json!({ "ids": [hers, his, "nope"], "reason": "old" })).ok(),
        json!({ "archived": [hers], "missing": [his, "nope"] }),
    );
    bo.post("/archive", json!({ "ids": [his] })).ok();
    assert_eq!(ana.delete("/archive?older_than_days=1").ok()["purged"], 0);
    assert_eq!(ana.delete("/archive?namespace=elsewhere").ok()["purged"], 0);
    assert_has(&ana.delete("/archive?dry_run=true").ok(), json!({ "purged": 0, "would_purge": 1 }));
    assert_eq!(ana.delete("/archive?all=true").ok(), json!({ "purged": 1, "owner_scope": "caller" }));
    assert_eq!(daemon.delete("/archive?all=true").ok(), json!({ "purged": 1, "owner_scope": "admin" }));
    assert_eq!((site.count("revisions"), site.count("tombstones")), (1, 2));
}

fn without_an_archive_expiry_drops_the_text_and_leaves_no_tombstone(site: Site) {
    site.configure("archive_on_gc = false\n[ttl]\ngc_interval_secs = 1\n");
    let daemon = site.serve_unsigned();
    expire(&daemon, &daemon.store("Brief", "ephemeral quince"));
    eventually("the daemon collects it by itself", || site.count("memories") == 0);
    assert_eq!((site.count("revisions WHERE body IS NULL"), site.count("tombstones")), (2, 0));
    daemon.stop();
    assert_eq!(site.places_holding("quince"), Vec::<String>::new());
}

fn a_delete_leaves_no_trace_while_the_daemon_runs(site: Site) {
    let daemon = site.set("INDEX_MAX_TAIL", "1").serve_unsigned();
    daemon.store_all((0..50).map(|n| json!({ "title": format!("Filler {n}"), "content": "Gate" })));
    let (id, other) =
        (daemon.store("Gate", "Gate word is marzipan"), daemon.store("Gatehouse", "By the gate"));
    daemon.post("/links", json!({ "source_id": other, "target_id": id })).expect(201);
    assert_eq!(daemon.recall("marzipan"), ["Gate", "Gatehouse"]);
    eventually("the snapshot has the word", || {
        site.places_holding("marzipan").iter().any(|place| place.ends_with(".segment"))
    });
    daemon.put(&format!("/memories/{id}"), json!({ "content": "Gate word was marzipan" })).ok();

    daemon.delete(&format!("/memories/{id}")).ok();
    assert!(daemon.recall_with("marzipan", json!({ "include_archived": true })).is_empty());
    daemon.get(&format!("/memories/{id}/history")).refused(404, "NOT_FOUND");
    daemon.post(&format!("/archive/{id}/restore"), json!({})).refused(404, "NOT_FOUND");
    assert_eq!((site.count("links"), site.count("tombstones")), (0, 1));
    eventually("no file or table has the word", || site.places_holding("marzipan").is_empty());
}

fn a_one_shot_delete_scrubs_the_snapshot(site: Site) {
    let id = text(&site.json(&["store", "-T", "Gate", "-c", "Gate word is marzipan"])["id"]);
    site.set("INDEX_MAX_TAIL", "1").run(&["search", "gate"]).ok();
    assert!(site.places_holding("marzipan").iter().any(|place| place.ends_with(".segment")));
    site.run(&["delete", &id]).ok();
    assert_eq!(site.places_holding("marzipan"), Vec::<String>::new());
}

fn a_recall_just_before_expiry_keeps_the_memory(site: Site) {
    site.configure("[ttl]\nmid_ttl_secs = 30\n");
    let daemon = site.serve_unsigned();
    let id = daemon.store_with("Fleeting", "kettle", json!({ "tier": "mid" }));
    daemon.recall("kettle");
    assert!(seconds_from_now(&daemon.memory(&id)["expires_at"]) > 23 * HOUR);
    let before_year_0 = json!({ "expires_at": "0000-01-01T00:00:00+01:00" });
    daemon.put(&format!("/memories/{id}"), before_year_0).blames("expires_at");
}
