//! An admin reaches a colleague's private text only by asking for it, and the journal shows that.

use serde_json::json;

use super::*;
use crate::sessions::shop;

on_both_databases!(
    a_held_text_is_for_its_approvers,
    private_text_takes_a_journalled_act,
    reown_leaves_what_is_private_unless_told
);

fn disclosures(acme: &Tenant) -> Vec<String> {
    column(&acme.admin.get("/audit?kind=disclosure&after=0").ok()["entries"], "action")
}

fn private_text_takes_a_journalled_act(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let (ana, boss) = (acme.writer("ana"), &acme.admin);
    let archived = ana.store_with("Marmot offer", "They pay more.", json!({ "classification": "secret" }));
    ana.post("/archive", json!({ "ids": [archived] })).ok();
    ana.store("Marmot interview", "On Friday.");
    let forget = json!({ "pattern": "marmot", "dry_run": true });

    for answer in [boss.get("/archive"), boss.post("/forget", forget.clone())] {
        assert!(!answer.ok().to_string().contains("Marmot"));
    }
    assert_eq!(disclosures(&acme), [""; 0]);

    assert_eq!(
        column(&boss.get("/archive?include_private=true").ok()["archived"], "title"),
        ["Marmot offer"]
    );
    let found = boss.post("/forget", with(forget, json!({ "include_private": true }))).ok();
    assert!(found.to_string().contains("Marmot interview"), "{found}");
    boss.post("/purge", json!({ "text": "They pay more", "dry_run": true })).ok();
    assert_eq!(disclosures(&acme), ["archive_list", "forget", "search_for_purge"]);
    acme.assert_trail_verifies();
}

fn a_held_text_is_for_its_approvers(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let policy = json!({ "write": "approve", "approver": { "agent": "bo" } });
    let standard = json!({ "id": acme.admin.store("Standard", "Ask first"), "governance": policy });
    acme.admin.post("/namespaces/vault/standard", standard).expect(201);
    let write = json!({ "title": "Held", "content": "A marmot", "namespace": "vault" });
    let id = text(&ana.post("/memories", write).expect(202)["pending_id"]);
    for path in ["/pending".to_owned(), format!("/pending/{id}")] {
        let is_shown = [&ana, &bo, &acme.admin].map(|api| api.get(&path).ok().to_string().contains("marmot"));
        assert_eq!(is_shown, [true, true, false]);
    }
}

fn reown_leaves_what_is_private_unless_told(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let (shared, private) = (share(&ana, "Shared", "x", json!({})), ana.store("Private", "x"));
    let handover = json!({ "from": "ana", "to": "bo" });
    assert_has(&acme.admin.post("/reown", handover.clone()).ok(), json!({ "reowned": 1, "left_private": 1 }));
    assert_eq!(bo.memory(&shared)["owner"], "bo");
    assert!(!sees(&bo, &private) && disclosures(&acme).is_empty());

    let all = acme.admin.post("/reown", with(handover, json!({ "include_private": true }))).ok();
    assert_has(&all, json!({ "reowned": 1, "left_private": 0 }));
    assert!(sees(&bo, &private));
    assert_eq!(disclosures(&acme), ["reown"]);
}
