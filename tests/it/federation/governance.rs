//! Links, policies, approvals and events across sites.

use serde_json::json;

use crate::support::events::Stream;
use crate::support::governance::{govern, held, note};
use crate::support::mesh::Mesh;
use crate::support::*;

on_both_databases!(
    a_request_is_decided_once_at_its_home,
    links_and_their_events_cross_sites,
    a_request_stays_within_its_namespaces_peers
);

fn a_request_is_decided_once_at_its_home(site: Site) {
    let mesh = Mesh::of(site, 2, "timeout_ms = 3000");
    let [ana, bo, cy] = ["ana", "bo", "cy"].map(|name| mesh.issue(0, name));
    govern(
        &mesh[1],
        "vault",
        json!({ "write": "approve", "approver": { "consensus": 1, "of": ["ana", "bo", "cy"] } }),
    );
    mesh.heal();
    let (mut stream, id) =
        (Stream::from_now(&bo(&mesh, 1), "/approvals/stream"), held(&ana(&mesh, 0), "Plan", "vault"));
    let path = format!("/pending/{id}/approve");
    assert_eq!(stream.take(1)[0]["pending_id"], id);
    ana(&mesh, 1).post(&path, json!({})).refused(403, "GOVERNANCE_REFUSED");
    mesh.split();
    bo(&mesh, 1).post(&path, json!({})).refused(503, "UNAVAILABLE");
    mesh.heal();

    let judges = [bo(&mesh, 1), cy(&mesh, 0), cy(&mesh, 1), bo(&mesh, 0)];
    let answers = std::thread::scope(|scope| {
        judges
            .each_ref()
            .map(|judge| scope.spawn(|| judge.post(&path, json!({ "remember": "forever" }))))
            .map(|racer| racer.join().unwrap())
    });
    assert_eq!(answers.iter().filter(|answer| answer.body["executed"] == true).count(), 1);
    assert_eq!(answers.iter().filter(|answer| answer.status == 409).count(), 3);
    mesh.heal();
    assert_has(&stream.take(1)[0], json!({ "event": "approval_decided", "status": "approved" }));
    ana(&mesh, 1).post("/memories", note("Remembered", "vault")).expect(201);
    assert_eq!(sorted(titles(&mesh[0].get("/memories?namespace=vault").ok())), ["Plan", "Remembered"]);
    assert_eq!(mesh.site(1).count("pending WHERE request IS NULL"), 1);
    mesh.assert_trails_verify();
}

fn links_and_their_events_cross_sites(site: Site) {
    let mesh = Mesh::of(site, 2, "");
    let (mut stream, [one, two]) = (
        Stream::from_now(&mesh[1], "/events"),
        ["One", "Two"].map(|title| mesh[0].store_with(title, "x", json!({ "tier": "mid" }))),
    );
    let edge = json!({ "source_id": one, "target_id": two });
    mesh[0].link(&one, "related_to", &two);
    assert_has(
        &mesh[1].post("/links/verify", edge.clone()).ok(),
        json!({ "attest_level": "unverified", "signature_present": true }),
    );
    mesh[0].post("/kg/invalidate", edge).ok();
    assert_eq!(mesh[1].post("/kg/query", json!({ "source_id": one })).ok()["count"], 0);
    mesh[0].post(&format!("/memories/{one}/promote"), json!({})).ok();
    mesh[0]
        .post("/entities", json!({ "canonical_name": "NATS", "namespace": "shop", "aliases": ["queue"] }))
        .expect(201);
    assert_eq!(mesh[1].get("/entities/by_alias?alias=queue").ok()["found"], true);
    mesh[0].delete(&format!("/memories/{two}")).ok();
    let due = ["store", "store", "link_created", "link_invalidated", "promote", "store", "delete"]
        .map(|name| format!("memory_{name}"));
    assert_eq!(column(&json!(stream.take(7)), "event"), due);

    mesh.site(0).run(&["rules", "keygen"]).ok();
    mesh.site(0).run(&["rules", "enable", "--id", "R002"]).ok();
    mesh.heal();
    let write = json!({ "kind": "filesystem_write", "path": "/var/tmp/x" });
    assert_eq!(mesh[1].post("/memory_check_agent_action", write).ok()["decision"]["rule_id"], "R002");
    mesh.assert_trails_verify();
}

fn a_request_stays_within_its_namespaces_peers(site: Site) {
    let mut mesh = Mesh::plan(site, 2, "");
    mesh.shares = [(0, 1), (1, 0)]
        .map(|pair| (pair, r#"{ tenant = "default", namespaces = ["shared"], identity = true }"#.to_owned()))
        .into();
    let mesh = mesh.started();
    govern(&mesh[0], "*", json!({ "write": "approve" }));
    let ana = mesh.issue(0, "ana")(&mesh, 0);
    held(&ana, "Marzipan", "home");
    held(&ana, "Liquorice", "shared");
    mesh.heal();
    assert_eq!(column(&mesh[1].get("/pending").ok()["pending"], "namespace"), ["shared"]);
    assert_eq!(mesh.site(1).places_holding("Marzipan"), Vec::<String>::new());
}
