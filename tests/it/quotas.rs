//! Quotas and rate limits.

use serde_json::json;

use crate::support::mcp::Mcp;
use crate::support::*;

on_both_databases!(
    replicas_that_race_stop_exactly_at_a_quota,
    a_tenants_quota_binds_all_its_principals_and_only_the_operator_sets_it,
    storage_counts_every_revision_and_is_given_back,
);

fn note(number: usize) -> serde_json::Value {
    json!({ "title": format!("Note {number}"), "content": "x" })
}

fn replicas_that_race_stop_exactly_at_a_quota(site: Site) {
    let replicas = [site.serve_tenants(), site.serve_tenants()];
    let acme = Tenant::create(&replicas[0], "acme");
    let mut ana = acme.writer("ana");
    acme.admin
        .put("/quota", json!({ "principal": "ana", "max_memories_per_day": 10, "max_links_per_day": 1 }))
        .ok();
    let statuses: Vec<u16> = std::thread::scope(|scope| {
        let post = |number: usize| {
            let (api, write) = (
                ana.at(&replicas[number % 2].url),
                with(note(number), json!({ "namespace": format!("n{}", number % 3) })),
            );
            scope.spawn(move || api.post("/memories", write).status)
        };
        (0..24).map(post).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!([201, 429].map(|status| statuses.iter().filter(|other| **other == status).count()), [10, 14]);

    let refusal = ana.post("/memories", note(99));
    assert!(refusal.headers.contains_key("retry-after"));
    let expected = json!({ "limit": "memories_per_day", "current": 10, "max": 10, "agent_id": "ana" });
    assert_has(&refusal.refused(429, "QUOTA_EXCEEDED"), expected);
    let ids = column(&ana.get("/memories").ok()["memories"], "id");
    ana.link(&ids[0], "related_to", &ids[1]);
    ana.post("/links", json!({ "source_id": ids[0], "target_id": ids[2] })).refused(429, "QUOTA_EXCEEDED");
    let status = ana.call("quota_status", json!({}));
    assert_has(
        &status["quota"],
        json!({ "current_memories_today": 10, "current_links_today": 1, "max_links_per_day": 1 }),
    );
    ana.post("/quota/status", json!({ "agent_id": "boss" })).refused(403, "FORBIDDEN");

    site.sql("UPDATE quota_usage SET day = day - 86400000000");
    ana.store("Tomorrow", "x");
    assert_has(
        &ana.post("/quota/status", json!({})).ok(),
        json!({ "current_memories_today": 1, "current_links_today": 0 }),
    );
}

fn a_tenants_quota_binds_all_its_principals_and_only_the_operator_sets_it(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, other) = (Tenant::create(&daemon, "acme"), Tenant::create(&daemon, "other"));
    acme.admin.put("/quota", json!({ "max_memories_per_day": 0 })).refused(403, "FORBIDDEN");
    site.run(&["quotas", "set", "--tenant", "acme", "--max-memories-per-day", "3"]).ok();
    acme.admin.put("/quota", json!({ "principal": "bo", "max_memories_per_day": 100 })).ok();
    acme.writer("ana").store("One", "x");
    let bulk = acme.writer("bo").post("/memories/bulk", (0..4).map(note).collect()).ok();
    assert_eq!(
        (&bulk["created"], column(&bulk["errors"], "scope")),
        (&json!(2), vec!["tenant".to_owned(); 2])
    );
    other.admin.store_all((0..4).map(note));
    let status = acme.admin.post("/quota/status", json!({})).ok();
    assert_eq!(
        (&status["tenant"]["current_memories_today"], column(&status["quotas"], "agent_id")),
        (&json!(3), vec!["ana".into(), "bo".into()])
    );
    assert!(site.run(&["quota-status", "--tenant", "acme", "--principal", "bo"]).ok().contains("2 of 100"));
    site.run(&["quotas", "set", "--tenant", "acme", "--reset"]).ok();
    acme.admin.store("Again", "x");
}

fn storage_counts_every_revision_and_is_given_back(site: Site) {
    site.configure("[storage]\narchive_on_gc = false\n[limits]\nmax_storage_bytes = 2500\n");
    let (daemon, text) = (site.serve_unsigned(), "x".repeat(1000));
    let ana = daemon.agent("ana");
    let used =
        || ana.post("/quota/status", json!({ "agent_id": "ana" })).ok()["current_storage_bytes"].take();
    let path = format!("/memories/{}", ana.store_with("Big", &text, json!({ "tier": "mid" })));
    ana.put(&path, json!({ "priority": 6 })).ok();
    assert_eq!(
        ana.put(&path, json!({ "priority": 7 })).refused(429, "QUOTA_EXCEEDED")["limit"],
        "storage_bytes"
    );
    ana.post(&format!("{path}/promote"), json!({})).refused(429, "QUOTA_EXCEEDED");
    ana.post(&format!("{path}/grant"), json!({ "agent_id": "bo" })).refused(429, "QUOTA_EXCEEDED");
    let wordy =
        json!({ "agent_id": "bot", "agent_type": "system", "capabilities": vec!["x".repeat(100); 10] });
    ana.post("/agents", wordy).refused(429, "QUOTA_EXCEEDED");
    site.run(&["store", "--agent-id", "ana", "-T", "More", "-c", &text]).fails(7, "quota");
    ana.delete(&path).ok();
    assert_eq!(used(), 0);
    ana.store_with("Brief", &text, json!({ "ttl_secs": 1 }));
    eventually("GC frees it", || daemon.post("/gc", json!({})).status == 200 && used() == 0);
}

#[test]
fn only_a_shared_store_has_limits_by_default() {
    let site = Site::on_sqlite();
    let limit = |api: &Api| api.post("/quota/status", json!({})).ok()["max_memories_per_day"].take();
    assert_eq!(limit(&site.serve().agent("ana")), 0);
    assert_eq!(limit(&site.set("API_KEY", "fleet").serve().key("fleet")), 5_000_000);
}

#[test]
fn a_rate_limit_holds_back_one_principal_or_one_tenant() {
    let daemon = Site::on_sqlite().serve_tenants();
    let (acme, other) = (Tenant::create(&daemon, "acme"), Tenant::create(&daemon, "other"));
    let (ana, bo) = (acme.writer("ana"), acme.writer("bo"));
    let first_refusal = |api: &Api| (0..200).map(|_| api.get("/whoami")).find(|answer| answer.status != 200);
    acme.admin.put("/quota", json!({ "principal": "ana", "max_requests_per_second": 2 })).ok();
    let refusal = first_refusal(&ana).unwrap();
    assert_eq!(refusal.headers["retry-after"], "1");
    assert_eq!(refusal.refused(429, "RATE_LIMITED")["max"], 2);
    assert!(first_refusal(&bo).is_none());
    eventually("she may again", || ana.get("/whoami").status == 200);

    acme.operator.put("/quota", json!({ "tenant": "acme", "max_requests_per_second": 3 })).ok();
    assert_eq!(first_refusal(&bo).unwrap().body["max"], 3);
    assert!(first_refusal(&other.admin).is_none());
}
