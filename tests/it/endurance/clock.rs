//! A clock that jumps, in either direction.

use serde_json::json;

use super::diagnosis;
use crate::support::mesh::Mesh;
use crate::support::*;

on_both_databases!(
    a_fast_spell_erases_nothing_and_is_cured,
    a_slow_spell_loses_no_edit_and_no_revocation,
    a_peer_takes_what_a_fast_clock_stamped,
    the_newest_backup_is_the_one_taken_last,
);

const YEAR: i64 = 365 * 86_400;

fn is_dated_now(memory: &serde_json::Value, field: &str) -> bool {
    seconds_from_now(&memory[field]).abs() < 600
}

fn a_fast_spell_erases_nothing_and_is_cured(site: Site) {
    let site = site.with_clock();
    let daemon = site.serve_tenants();
    let api = daemon.key(OPERATOR_TOKEN);
    sessions::work(&api, "shop", "s", "Finish the refunds", json!({}));
    let brief = api.store_with("Brief", "x", json!({ "ttl_secs": 86_400 }));

    site.move_clock(YEAR);
    let during = api.store_with("During", "x", json!({ "ttl_secs": 400 }));
    sessions::observe(
        &api,
        "den",
        "fast",
        vec![sessions::seen("user-prompt", "Hurry", 0), sessions::seen("session-end", "", 0)],
        json!({}),
    );
    (0..2).for_each(|_| drop(api.post("/gc", json!({})).ok()));
    site.move_clock(0);

    assert_eq!(api.get("/handoffs?project=shop").ok()["count"], 1);
    assert!(api.recall("brief").contains(&"Brief".to_owned()));
    assert!(is_dated_now(&api.memory(&api.store("After", "x")), "created_at"));
    api.put(&format!("/memories/{during}"), json!({ "content": "Edited" })).ok();
    assert!(is_dated_now(&api.memory(&during), "updated_at"));
    let copy = site.empty_like();
    copy.run_with_input(&["import"], site.run(&["export"]).ok()).ok();
    assert_eq!(copy.json(&["get", &during])["memory"]["content"], "Edited");

    assert!(text(&diagnosis(&site, "clock").1["detail"]).contains("ai-memory redate"));
    let correction = api.store_with("During", "Corrected", json!({ "on_conflict": "keep" }));
    assert!(site.json(&["redate"])["redated"].as_u64() > Some(1));
    assert_eq!(column(&api.recalled("during", json!({}))["memories"], "id"), [&*correction, &during]);
    assert!(is_dated_now(&api.memory(&during), "expires_at"));
    assert!(is_dated_now(&api.get("/handoffs?project=den").ok()["handoffs"][0], "written_at"));
    assert!(is_dated_now(&api.memory(&during), "created_at"));
    assert_eq!(diagnosis(&site, "clock").1["status"], "ok");
    api.post("/gc", json!({})).ok();
    api.memory(&brief);
    assert_eq!(site.json(&["verify-audit-trail"])["problems"], json!([]));

    // Time that has really passed still counts, once it has lasted.
    for seconds in [YEAR, YEAR + 7200] {
        site.move_clock(seconds);
        api.post("/gc", json!({})).ok();
    }
    assert_eq!(site.count("memories WHERE namespace = 'shop/_sessions' AND expires_at IS NOT NULL"), 0);
}

fn a_slow_spell_loses_no_edit_and_no_revocation(site: Site) {
    let site = site.with_clock();
    let daemon = site.serve_tenants();
    let acme = crate::sessions::shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let id = ana.store_with("Rota", "First", json!({ "namespace": "shop" }));

    site.move_clock(-YEAR);
    ana.put(&format!("/memories/{id}"), json!({ "content": "Second" })).ok();
    let during = ana.store("During", "x");
    acme.admin.put("/projects/shop", json!({ "remove": ["bo"] })).ok();
    acme.admin.post("/gc", json!({})).ok();
    site.move_clock(0);

    acme.admin.post("/gc", json!({})).ok();
    assert_eq!(ana.memory(&id)["content"], "Second");
    assert!(is_dated_now(&ana.memory(&during), "created_at"));
    assert_eq!(bo.recall("rota"), [""; 0]);
    acme.assert_trail_verifies();
}

fn a_peer_takes_what_a_fast_clock_stamped(site: Site) {
    let mesh = Mesh::of(site.with_clock(), 2, "writes = 1");
    mesh[0].store("Before", "x");
    mesh.heal();
    mesh.site(0).move_clock(YEAR);
    let during = mesh[0].store("During", "x");
    mesh.site(0).move_clock(0);
    let after = mesh[0].store("After", "x");
    mesh.heal();

    assert!(is_dated_now(&mesh[1].memory(&after), "created_at"));
    assert!(is_dated_now(&mesh[1].memory(&mesh[1].store("There", "x")), "created_at"));
    mesh[1].put(&format!("/memories/{during}"), json!({ "content": "Edited there" })).ok();
    mesh.heal();
    mesh[0].post("/redate", json!({})).ok();
    mesh.heal();
    for place in mesh.all() {
        let memory = mesh[place].memory(&during);
        assert!(memory["content"] == "Edited there" && is_dated_now(&memory, "created_at"), "{memory}");
        assert_eq!(mesh.quarantine(place).len(), 0);
    }
    mesh.assert_trails_verify();
}

fn the_newest_backup_is_the_one_taken_last(site: Site) {
    let site = site.with_clock();
    let folder = site.path("backups").display().to_string();
    for (seconds, title) in [(0, "First"), (YEAR, "Second"), (0, "Third"), (-YEAR, "Fourth")] {
        site.move_clock(seconds);
        site.run(&["store", title]).ok();
        site.run(&["backup", "--to", &folder, "--keep", "2"]).ok();
    }
    let restored = site.empty_like().with_keys_of(&site);
    restored.run(&["restore", "--from", &folder]).ok();
    assert_eq!(sorted(titles(&restored.json(&["list"]))), ["First", "Fourth", "Second", "Third"]);
}
