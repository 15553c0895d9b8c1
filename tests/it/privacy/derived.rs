//! What is made from a memory follows that memory's readers, and goes when it does.

use serde_json::json;

use super::*;
use crate::sessions::shop;
use crate::support::llm::FakeLlm;
use crate::support::mesh::Mesh;

on_both_databases!(
    a_reflection_loses_the_readers_that_its_source_loses,
    erasing_a_source_withdraws_all_that_was_made_from_it,
    an_import_that_hides_a_source_hides_its_reflection,
    a_revoked_grant_takes_the_reflection_too,
    a_source_that_loses_nobody_changes_nothing,
    only_a_sources_owner_shares_what_was_made_from_it,
    what_is_forgotten_gives_no_excerpt,
    a_reflection_at_another_site_follows_too,
);

#[track_caller]
fn reflect(api: &Api, source: &str, title: &str) -> String {
    let insight = json!({ "source_ids": [source], "title": title, "content": "The marmot merger is near." });
    text(&api.post("/memory_reflect", insight).ok()["id"])
}

fn a_reflection_loses_the_readers_that_its_source_loses(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let source = share(&ana, "Merger", "We buy Marmot Ltd.", json!({}));
    let (hers, his) = (reflect(&ana, &source, "Hers"), reflect(&bo, &source, "His"));
    let deeper = reflect(&ana, &hers, "Deeper");
    assert!([&hers, &his, &deeper].iter().all(|id| sees(&ana, id) && sees(&bo, id)));

    ana.put(&format!("/memories/{source}"), json!({ "scope": "private" })).ok();
    assert_eq!(bo.recall("marmot"), [""; 0]);
    assert!(!sees(&bo, &hers) && !sees(&bo, &deeper));
    assert_eq!(sorted(ana.recall("marmot")), ["Deeper", "Hers", "Merger"]);
    assert_eq!(column(&bo.get("/archive").ok()["archived"], "archive_reason"), ["source_hidden"]);
    bo.get("/archive?include_private=true").refused(403, "FORBIDDEN");
    bo.post(&format!("/archive/{his}/restore"), json!({})).ok();
    assert!(sees(&bo, &his) && !sees(&ana, &his), "his own words are not lost, and stay with him");

    let other = share(&ana, "Payroll", "It is paid monthly.", json!({}));
    let insight = reflect(&ana, &other, "On pay");
    ana.put(&format!("/memories/{other}"), json!({ "classification": "secret" })).ok();
    assert!(!sees(&bo, &insight));
    acme.assert_trail_verifies();
}

fn an_import_that_hides_a_source_hides_its_reflection(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let source = share(&ana, "Merger", "We buy Marmot Ltd.", json!({}));
    let hers = reflect(&ana, &source, "Hers");
    assert!(sees(&bo, &hers));

    let mut row = ana.memory(&source);
    row["metadata"]["scope"] = "private".into();
    row["updated_at"] = jiff::Timestamp::now().to_string().into();
    // The other store edited the reflection too, and did so before this store hears of either change.
    let mut edited = ana.memory(&hers);
    edited["content"] = "The marmot merger is off.".into();
    edited["updated_at"] = row["updated_at"].clone();
    for row in [row, edited] {
        let report = acme.admin.post("/import", json!({ "memories": [row], "trust_source": true })).ok();
        assert_eq!((&report["imported"], &report["errors"]), (&json!(1), &json!([])));
    }
    assert_eq!(ana.memory(&hers)["content"], "The marmot merger is off.");
    assert!(!sees(&bo, &source) && !sees(&bo, &hers));
    acme.assert_trail_verifies();
}

fn erasing_a_source_withdraws_all_that_was_made_from_it(site: Site) {
    let llm = FakeLlm::start();
    let daemon = llm.serving(&site).serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let long = String::from_iter((0..9).map(|day| format!("The marmot slept well on day {day}. ").repeat(5)));
    let [source, whole] = [("Merger", "We buy Marmot Ltd."), ("Diary", &long)]
        .map(|(title, content)| share(&ana, title, content, json!({})));
    let first = reflect(&bo, &source, "First");
    let second = reflect(&bo, &first, "Second");
    ana.post("/memory_atomise", json!({ "memory_id": whole })).ok();

    let erased = ana.delete(&format!("/memories/{source}")).ok();
    let withdrawn = erased["withdrawn"].as_array().unwrap().iter().map(text);
    assert_eq!(sorted(withdrawn.collect()), sorted(vec![first, second]));
    assert_ne!(bo.recall("marmot"), [""; 0], "the diary's facts are still there");
    ana.delete(&format!("/memories/{whole}")).ok();
    for reader in [&ana, &bo] {
        assert_eq!(reader.recall("marmot"), [""; 0]);
    }
    acme.assert_trail_verifies();
}

fn a_source_that_loses_nobody_changes_nothing(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let source = share(&ana, "Merger", "We buy Marmot Ltd.", json!({ "namespace": "shop/deals" }));
    let insight = reflect(&ana, &source, "Hers");
    for change in
        [json!({ "scope": "org" }), json!({ "namespace": "shop/plans" }), json!({ "content": "We do." })]
    {
        ana.put(&format!("/memories/{source}"), change).ok();
        assert_eq!(bo.memory(&insight)["version"], 1);
    }
    let copy =
        text(&ana.post(&format!("/memories/{source}/promote"), json!({ "to_namespace": "shop" })).ok()["id"]);
    assert_eq!(ana.delete(&format!("/memories/{source}")).ok()["withdrawn"], json!([insight]));
    assert!(sees(&bo, &copy));
}

fn a_revoked_grant_takes_the_reflection_too(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let [ana, bo] = ["ana", "bo"].map(|name| acme.writer(name));
    let source = ana.store("Merger", "We buy Marmot Ltd.");
    let insight = reflect(&ana, &source, "Hers");
    for id in [&source, &insight] {
        ana.post(&format!("/memories/{id}/grant"), json!({ "agent_id": "bo", "permission": "read" })).ok();
    }
    assert_eq!(bo.recall("marmot").len(), 2);
    ana.post(&format!("/memories/{source}/revoke"), json!({ "agent_id": "bo" })).ok();
    assert_eq!(bo.recall("marmot"), [""; 0]);
}

fn only_a_sources_owner_shares_what_was_made_from_it(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let [ana, bo, cy] = ["ana", "bo", "cy"].map(|name| acme.writer(name));
    let source = share(&ana, "Merger", "We buy Marmot Ltd.", json!({}));
    let (his, to_cy) = (reflect(&bo, &source, "His"), json!({ "agent_id": "cy", "permission": "read" }));
    bo.put(&format!("/memories/{his}"), json!({ "scope": "collective" })).refused(403, "FORBIDDEN");
    bo.post(&format!("/memories/{his}/grant"), to_cy.clone()).refused(403, "FORBIDDEN");
    assert_eq!(cy.recall("marmot"), [""; 0]);

    ana.post(&format!("/memories/{}/grant", reflect(&ana, &source, "Hers")), to_cy).ok();
    assert_eq!(cy.recall("marmot"), ["Hers"]);
}

fn what_is_forgotten_gives_no_excerpt(site: Site) {
    let daemon = site.serve_tenants();
    let acme = shop(&daemon);
    let ana = acme.writer("ana");
    let [kept, forgotten] = [("Kept", "Plain."), ("Forgotten", "We buy Marmot Ltd.")]
        .map(|(title, content)| ana.store_with(title, content, json!({ "scope": "collective" })));
    ana.link(&kept, "related_to", &forgotten);
    let around = |id: &str| ana.get(&format!("/neighbourhood?id={id}")).body.to_string();
    assert!(around(&kept).contains("Marmot"));
    let insight = reflect(&ana, &forgotten, "On it");
    acme.admin.post("/forget", json!({ "pattern": "buy marmot" })).ok();
    assert!(!sees(&ana, &insight));
    for id in [&kept, &forgotten, ""] {
        assert!(!around(id).contains("Marmot"), "{}", around(id));
    }
}

fn a_reflection_at_another_site_follows_too(site: Site) {
    let mesh = Mesh::of(site, 2, "writes = 1");
    let (ana, bo) = (mesh.issue(1, "ana"), mesh.issue(1, "bo"));
    let [hidden, erased] = ["Hidden", "Erased"]
        .map(|title| ana(&mesh, 1).store_with(title, "We buy Marmot Ltd.", json!({ "scope": "collective" })));
    mesh.heal();
    mesh.split();
    let insights = [&hidden, &erased].map(|source| reflect(&ana(&mesh, 0), source, &format!("On {source}")));
    insights.iter().for_each(|id| {
        drop(ana(&mesh, 0).put(&format!("/memories/{id}"), json!({ "scope": "collective" })).ok())
    });
    assert!(insights.iter().all(|id| sees(&bo(&mesh, 0), id)));
    ana(&mesh, 1).put(&format!("/memories/{hidden}"), json!({ "scope": "private" })).ok();
    ana(&mesh, 1).delete(&format!("/memories/{erased}")).ok();
    mesh.heal();
    for place in mesh.all() {
        assert_eq!(bo(&mesh, place).recall("marmot"), [""; 0]);
    }
    mesh.assert_trails_verify();
}
