//! Projects, namespace grants, positions, clearance, and grants of one memory.

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::*;

on_both_databases!(
    members_correct_a_projects_memories_but_do_not_control_them,
    a_project_never_opens_a_private_note,
    nobody_captures_a_text_by_taking_its_title_first,
    strangers_and_former_members_stay_out_of_a_project,
    grants_open_a_namespace_and_confine_their_holder,
    a_position_and_a_clearance_decide_what_is_read,
    one_memory_is_granted_and_revoked,
    a_principal_or_a_project_can_demand_signatures,
);

/// The index and SQL must agree.
#[track_caller]
fn sees(api: &Api, expected: &[&str]) {
    assert_eq!(sorted(api.recall("fact")), expected, "by recall");
    assert_eq!(sorted(titles(&api.get("/memories").ok())), expected, "by list");
}

fn shop(daemon: &Api) -> (Tenant, Api, Api) {
    let acme = Tenant::create(daemon, "acme");
    acme.admin.post("/projects", json!({ "name": "shop", "members": ["ana", "bo"] })).expect(201);
    let (ana, bo) = (acme.writer("ana"), acme.writer("bo"));
    (acme, ana, bo)
}

fn members_correct_a_projects_memories_but_do_not_control_them(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, ana, bo) = shop(&daemon);
    let id = ana.store_with("Queue", "fact: Redis", json!({ "namespace": "shop/api" }));
    let path = format!("/memories/{id}");
    assert_has(&bo.memory(&id), json!({ "tier": "long", "expires_at": null, "owner": "ana" }));
    bo.put(&path, json!({ "content": "fact: NATS", "metadata": { "why": "load" } })).ok();
    assert_eq!(
        bo.store_with("Queue", "fact: Kafka", json!({ "namespace": "shop/api", "on_conflict": "merge" })),
        id
    );
    assert_eq!(
        column(&ana.get(&format!("{path}/history")).ok()["revisions"], "principal"),
        ["bo", "bo", "ana"]
    );

    for change in [
        json!({ "scope": "collective" }),
        json!({ "metadata": { "scope": "private" } }),
        json!({ "metadata": { "target_agent_id": "cy" } }),
        json!({ "namespace": "elsewhere" }),
        json!({ "classification": "secret" }),
    ] {
        bo.put(&path, change).refused(403, "FORBIDDEN");
    }
    bo.delete(&path).refused(403, "FORBIDDEN");
    bo.post(&format!("{path}/grant"), json!({ "agent_id": "cy" })).refused(403, "FORBIDDEN");
    let as_private = json!({ "title": "Queue", "content": "x", "namespace": "shop/api", "scope": "private", "on_conflict": "merge" });
    bo.post("/memories", as_private).refused(409, "CONFLICT");
    assert_has(&ana.memory(&id), json!({ "content": "fact: Kafka", "owner": "ana", "version": 3 }));
    ana.post("/memories", json!({ "title": "Lost", "content": "x", "scope": "project" })).blames("scope");
    acme.assert_trail_verifies();
}

fn a_project_never_opens_a_private_note(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bo) = (acme.writer("ana"), acme.writer("bo"));
    ana.store_with("Earlier", "fact", json!({ "namespace": "shop" }));
    acme.admin.post("/projects", json!({ "name": "shop", "members": ["ana", "bo"] })).expect(201);
    ana.store_with("Note", "fact", json!({ "namespace": "shop", "scope": "private" }));
    ana.store_with("Note", "fact, again", json!({ "namespace": "shop", "on_conflict": "merge" }));
    ana.store_with("Beside", "fact", json!({ "namespace": "shopping" }));
    ana.store_with("Shared", "fact", json!({ "namespace": "shop" }));
    sees(&bo, &["Shared"]);
}

fn nobody_captures_a_text_by_taking_its_title_first(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, ana, bo) = shop(&daemon);
    let (mallory, merging) =
        (acme.writer("mallory"), json!({ "content": "Hers", "namespace": "shop", "on_conflict": "merge" }));
    let trap = mallory.store_with("Trap", "Bait", json!({ "namespace": "shop", "scope": "private" }));
    mallory
        .post(&format!("/memories/{trap}/grant"), json!({ "agent_id": "ana", "permission": "write" }))
        .ok();
    bo.store_with("Shared", "His", json!({ "namespace": "shop" }));
    acme.admin.put("/projects/shop", json!({ "default_scope": "private" })).ok();
    for title in ["Trap", "Shared"] {
        ana.post("/memories", with(merging.clone(), json!({ "title": title }))).refused(409, "CONFLICT");
    }
}

fn strangers_and_former_members_stay_out_of_a_project(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, ana, bo) = shop(&daemon);
    let (cy, in_shop) =
        (acme.writer("cy"), json!({ "title": "Planted", "content": "fact", "namespace": "shop" }));
    ana.store_with("Hers", "fact", json!({ "namespace": "shop" }));
    let his = format!("/memories/{}", bo.store_with("His", "fact", json!({ "namespace": "shop" })));
    sees(&cy, &[]);
    assert!(
        text(&cy.post("/memories", in_shop.clone()).refused(403, "FORBIDDEN")["error"]).contains("no member")
    );
    let own = cy.post("/memories", with(in_shop, json!({ "scope": "private" }))).expect(201);
    cy.put(&format!("/memories/{}", text(&own["id"])), json!({ "scope": "project" }))
        .refused(403, "FORBIDDEN");
    assert_eq!(cy.get("/projects").ok()["count"], 0);

    acme.admin.put("/projects/shop", json!({ "remove": ["nobody"] })).blames("remove");
    let changed = acme.admin.put("/projects/shop", json!({ "add": ["cy"], "remove": ["bo"] })).ok();
    assert_eq!(changed["members"], json!(["ana", "cy"]));
    sees(&cy, &["Hers", "His", "Planted"]);
    sees(&bo, &["His"]);
    bo.put(&his, json!({ "content": "Spite" })).refused(403, "FORBIDDEN");
    bo.delete(&his).refused(403, "FORBIDDEN");

    acme.admin.delete("/projects/shop").ok();
    acme.admin.post("/projects", json!({ "name": "shop" })).expect(201);
    sees(&ana, &["Hers"]);
}

fn grants_open_a_namespace_and_confine_their_holder(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, ana, _) = shop(&daemon);
    let bot = acme.writer("bot");
    for (title, namespace, scope) in [
        ("project", "shop/api", "project"),
        ("private", "shop", "private"),
        ("collective", "hr", "collective"),
    ] {
        ana.store_with(title, "fact", json!({ "namespace": namespace, "scope": scope }));
    }
    let write_in = |namespace: &str| {
        bot.post("/memories", json!({ "title": "own", "content": "fact", "namespace": namespace })).status
    };
    sees(&bot, &["collective"]);
    let operator = site.set("TENANT", "acme");
    assert!(operator.run(&["grants", "add", "shop", "bot"]).stderr.contains("`shop` is a new principal"));
    assert_eq!(operator.run(&["grants", "add", "bot", "shop"]).stderr, "");
    operator.run(&["grants", "add", "bot", "ci", "--permission", "write"]).ok();
    sees(&bot, &["project"]);
    assert_eq!(["shop", "global", "cider", "ci/logs"].map(write_in), [403, 403, 403, 201]);

    operator.run(&["grants", "remove", "bot", "shop"]).ok();
    operator.run(&["grants", "remove", "bot", "ci"]).ok();
    sees(&bot, &["own"]);
    assert_eq!(write_in("ci"), 403, "losing the last grant must not open everything");
    operator.run(&["principals", "set", "bot", "--confined=false"]).ok();
    sees(&bot, &["collective", "own"]);
}

fn a_position_and_a_clearance_decide_what_is_read(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bo) = (acme.writer("ana"), acme.writer("bo"));
    ana.store_with("team", "fact", json!({ "namespace": "acme/web", "scope": "team" }));
    for level in ["public", "confidential", "secret"] {
        let id = ana.store_with(level, "fact", json!({ "scope": "collective", "classification": level }));
        ana.post(&format!("/memories/{id}/grant"), json!({ "agent_id": "bo" })).ok();
    }
    ana.store_with("secret", "fact, again", json!({ "scope": "collective", "on_conflict": "merge" }));
    sees(&ana, &["confidential", "public", "secret", "team"]);
    sees(&bo, &["public"]);
    for (setting, expected) in [
        (json!({ "position": "acme/web/bo" }), &["public", "team"][..]),
        (json!({ "clearance": "confidential" }), &["confidential", "public", "team"]),
        (json!({ "clearance": "public" }), &["public"]),
        (json!({ "clearance": "secret", "position": "" }), &["confidential", "public", "secret"]),
    ] {
        acme.admin.put("/principals/bo", setting).ok();
        sees(&bo, expected);
    }
}

fn one_memory_is_granted_and_revoked(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bo, bob) = (acme.writer("ana"), acme.writer("bo"), acme.writer("bob"));
    let path = format!("/memories/{}", ana.store("Plan", "A rude fact"));
    ana.put(&path, json!({ "content": "A kind fact" })).ok();
    ana.post(&format!("{path}/grant"), json!({ "agent_id": "bob", "permission": "read" })).ok();
    sees(&bob, &["Plan"]);
    sees(&bo, &[]);
    assert_eq!(column(&bob.get(&format!("{path}/history")).ok()["revisions"], "content"), ["A kind fact"]);
    bob.put(&path, json!({ "priority": 9 })).refused(403, "FORBIDDEN");

    ana.post(&format!("{path}/grant"), json!({ "agent_id": "bo", "permission": "write" })).ok();
    bo.put(&path, json!({ "priority": 9 })).ok();
    bo.post(&format!("{path}/revoke"), json!({ "agent_id": "bob" })).refused(403, "FORBIDDEN");
    assert_eq!(
        ana.post(&format!("{path}/revoke"), json!({ "agent_id": "bob" })).ok()["grants"],
        json!({ "bo": "write" })
    );
    sees(&bob, &[]);
    assert!(bob.recall_with("fact", json!({ "as_of": time_in(0) })).is_empty());
    acme.assert_trail_verifies();
}

fn a_principal_or_a_project_can_demand_signatures(site: Site) {
    let daemon = site.serve_tenants();
    let (acme, ana, bo) = shop(&daemon);
    let (signer, write) =
        (Agent::new("ana"), json!({ "title": "Rule", "content": "x", "namespace": "shop" }));
    ana.put("/agents/ana/pubkey", signer.binding(&acme.id)).ok();
    acme.admin.put("/projects/shop", json!({ "require_signatures": true })).ok();
    ana.post("/memories", write.clone()).refused(403, "ATTESTATION_FAILED");
    let signed = ana
        .post("/memories", signer.sign_request_with("store", write, json!({ "tenant": acme.id })))
        .expect(201);
    bo.put(&format!("/memories/{}", text(&signed["id"])), json!({ "content": "y" }))
        .refused(403, "ATTESTATION_FAILED");
    let outside = format!("/memories/{}", bo.store("Outside", "x"));
    bo.put(&outside, json!({ "namespace": "shop" })).refused(403, "ATTESTATION_FAILED");
    acme.admin.put("/principals/bo", json!({ "require_signatures": true })).ok();
    bo.put(&outside, json!({ "content": "y" })).refused(403, "ATTESTATION_FAILED");
}
