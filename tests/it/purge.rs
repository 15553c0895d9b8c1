//! Erasing a secret that was stored.

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::*;

on_both_databases!(
    a_purge_leaves_the_text_nowhere_and_the_chain_whole,
    a_purge_can_delete_and_says_what_it_cannot_reach
);

const SECRET: &str = "zebu4917marzipan";

fn a_purge_leaves_the_text_nowhere_and_the_chain_whole(site: Site) {
    let site = site.set("INDEX_MAX_TAIL", "1");
    let replicas =
        [site.serve_tenants(), site.set("INDEX_DIR", site.path("second").to_str().unwrap()).serve_tenants()];
    let acme = Tenant::create(&replicas[0], "acme");
    let (ana, bo, signer) = (acme.writer("ana"), acme.writer("bo"), Agent::new("ana"));
    // Among many rows, a few that are replaced would not be reason enough to rewrite a segment.
    ana.store_all(
        (0..100).map(|number| json!({ "title": format!("Filler {number}"), "content": "harmless" })),
    );
    let live = ana.store("Login", &format!("The password is {SECRET}, for now"));
    let edited = bo.store("Setup", "First");
    for content in [&SECRET.to_uppercase(), "Third"] {
        bo.put(&format!("/memories/{edited}"), json!({ "content": content })).ok();
    }
    let labelled = json!({ "tags": [SECRET], "metadata": { SECRET: 1, "deep": [{ "note": SECRET }] }, "source_uri": format!("uri:{SECRET}") });
    let archived = bo.store_with(SECRET, "Labelled", labelled);
    bo.post("/archive", json!({ "ids": [archived], "reason": SECRET })).ok();
    ana.put("/agents/ana/pubkey", signer.binding(&acme.id)).ok();
    let stowaway = json!({ "title": "Signed", "content": "Clean", "metadata": { "attest_level": SECRET } });
    ana.post("/memories", signer.sign_request_with("store", stowaway, json!({ "tenant": acme.id })))
        .expect(201);
    replicas.iter().for_each(|replica| assert_eq!(ana.at(&replica.url).search(SECRET), ["Login"]));
    eventually("both indexes have it", || {
        site.places_holding(SECRET).iter().filter(|place| place.ends_with(".segment")).count() >= 2
    });

    let admin = site.set("URL", &replicas[0].url).set("API_KEY", &text(&acme.issue("boss", "admin")["key"]));
    let purge = |flags: &[&str]| {
        let said =
            admin.run_with_input(&[&["purge", "--json"], flags].concat(), format!("{SECRET}\r\n")).ok();
        assert!(!said.contains(SECRET));
        serde_json::from_str(&said).unwrap()
    };
    assert_has(&purge(&["--dry-run"]), json!({ "matched": 4, "revisions": 5, "purged": 0 }));
    assert_eq!(ana.search(SECRET), ["Login"]);
    assert_eq!(acme.admin.post("/purge", json!({ "text": "content", "dry_run": true })).ok()["matched"], 0);
    let cid = ana.memory(&live)["cid"].take();
    assert_has(&purge(&[]), json!({ "purged": 4, "remains_in": [] }));

    assert_has(&ana.memory(&live), json!({ "content": "The password is [purged], for now", "owner": "ana" }));
    assert_ne!(ana.memory(&live)["cid"], cid, "a hash of the old text would confirm a guess");
    let history = bo.get(&format!("/memories/{edited}/history")).ok();
    assert_eq!(column(&history["revisions"], "content"), ["Third", "Third", "First"]);
    assert_eq!(acme.admin.get("/audit?action=purge&actor=boss").ok()["count"], 4);
    assert_eq!(purge(&[])["matched"], 0);
    acme.assert_trail_verifies();
    eventually("it is nowhere", || {
        [SECRET, &SECRET.to_uppercase()].iter().all(|text| site.places_holding(text).is_empty())
    });
    site.sql("UPDATE revisions SET body = NULL WHERE body LIKE '%First%'");
    assert_eq!(
        column(&acme.admin.get("/audit/verify").ok()["problems"], "subject"),
        [edited],
        "a purge excuses only its own"
    );
}

fn a_purge_can_delete_and_says_what_it_cannot_reach(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, other) = (Tenant::create(&daemon, "acme"), Tenant::create(&daemon, "other"));
    let awkward = "p\"a\\ß.*\nword";
    acme.admin.store("Awkward", awkward);
    acme.admin.store_with("Kept", "The content has a title", json!({ "namespace": SECRET }));
    other.admin.store("Theirs", awkward);
    let purge = |text: &str| acme.admin.post("/purge", json!({ "text": text, "delete": true }));
    purge("abc").blames("text");
    assert_eq!(purge("memory_kind").ok()["matched"], 0, "only what callers wrote is searched");
    assert_eq!(purge(awkward).ok()["purged"], 1);
    assert_has(&purge(SECRET).ok(), json!({ "purged": 0, "remains_in": ["revisions", "quota_usage"] }));
    assert_eq!(acme.admin.get("/audit?action=purge").ok()["count"], 1);
    assert_eq!(
        [&acme, &other].map(|tenant| titles(&tenant.admin.get("/memories").ok())),
        [["Kept"], ["Theirs"]]
    );
    acme.assert_trail_verifies();
}
