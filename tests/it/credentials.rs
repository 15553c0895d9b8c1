//! Issued keys, the fleet key beside them, and the end of either.

use std::io::Read;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::support::agent::Agent;
use crate::support::mcp::{Mcp, SseMcp};
use crate::support::*;

on_both_databases!(
    the_first_key_closes_a_keyless_daemon_for_good,
    a_key_decides_the_principal_and_a_name_only_labels_its_agent,
    a_revoked_key_stops_on_every_replica_and_its_streams_end,
    keys_expire_and_rotate,
    the_fleet_key_cannot_speak_for_one_who_has_a_key,
    one_who_leaves_loses_everything_and_their_memories_are_handed_over,
    a_principal_binds_its_own_key_only_with_proof,
    no_secret_reaches_a_log_an_error_or_a_table,
);

fn the_first_key_closes_a_keyless_daemon_for_good(site: Site) {
    let daemon = site.serve_unsigned();
    let mut stream = SseMcp::connect(&daemon);
    daemon.agent("ana").post("/keys", json!({ "principal": "ana" })).refused(403, "FORBIDDEN");
    site.run(&["tenants", "create", "acme"]).ok();
    let issued = site.json(&["keys", "create", "--tenant", "acme", "--principal", "ana"]);
    daemon.get("/memories").refused(401, "UNAUTHORIZED");
    stream.events.read_to_end(&mut Vec::new()).unwrap();
    daemon.key(&text(&issued["key"])).store("Hers", "x");
    site.set("REQUIRE_API_KEY", "1").serve().get("/health").ok();

    site.run(&["tenants", "erase", "acme", "--confirm"]).ok();
    site.serve().get("/memories").refused(401, "UNAUTHORIZED");
}

fn a_key_decides_the_principal_and_a_name_only_labels_its_agent(site: Site) {
    let daemon = site.set("ADMIN_AGENT_IDS", "root").serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bo) = (acme.writer("ana"), acme.writer("bo"));
    let id = ana.agent("ai:claude-code").store("Allergy", "sesame");
    assert_eq!(ana.agent("ai:codex").recall("sesame"), ["Allergy"]);
    let memory = ana.memory(&id);
    assert_eq!(
        (&memory["owner"], &memory["metadata"]["agent_id"]),
        (&json!("ana"), &json!("ai:claude-code"))
    );

    assert!(bo.agent("ana").recall("sesame").is_empty());
    bo.post("/recall", json!({ "context": "sesame", "as_agent": "ana" })).refused(403, "FORBIDDEN");
    bo.agent("root").get("/stats").refused(403, "FORBIDDEN");
    for forged in [bo.agent("ana").store("One", "x"), bo.store_with("Two", "x", json!({ "agent_id": "ana" }))]
    {
        assert_eq!(bo.memory(&forged)["metadata"]["agent_id"], "bo");
    }
    let reader = acme.member("ana", "reader");
    assert_eq!(reader.recall("sesame"), ["Allergy"]);
    reader.delete(&format!("/memories/{id}")).refused(403, "FORBIDDEN");
}

fn a_revoked_key_stops_on_every_replica_and_its_streams_end(site: Site) {
    let replicas = [site.serve_tenants(), site.serve_tenants()];
    let acme = Tenant::create(&replicas[0], "acme");
    let issued = acme.issue("ana", "writer");
    let holders = replicas.each_ref().map(|replica| replica.key(&text(&issued["key"])));
    let (mut streams, mut spared) =
        (holders.each_ref().map(SseMcp::connect), SseMcp::connect(&acme.writer("ana")));
    streams.iter_mut().for_each(|stream| assert_eq!(stream.call("whoami", json!({}))["principal"], "ana"));

    assert_eq!(acme.admin.delete(&format!("/keys/{}", text(&issued["id"]))).ok()["status"], "revoked");
    let revoked = Instant::now();
    for (holder, stream) in holders.iter().zip(&mut streams) {
        holder.get("/memories").refused(401, "UNAUTHORIZED");
        stream.events.read_to_end(&mut Vec::new()).unwrap();
    }
    // This is the promise itself, and five times the interval at which streams are checked.
    assert!(revoked.elapsed() < Duration::from_secs(5));
    assert_eq!(spared.call("whoami", json!({}))["principal"], "ana");
}

fn keys_expire_and_rotate(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let works = |issued: &serde_json::Value| daemon.key(&text(&issued["key"])).get("/whoami").status == 200;
    let rotate = |issued: &serde_json::Value, input| {
        acme.admin.post(&format!("/keys/{}/rotate", text(&issued["id"])), input)
    };
    acme.admin.post("/keys", json!({ "principal": "ana", "expires_at": time_in(-1) })).blames("expires_at");
    let brief = acme.admin.post("/keys", json!({ "principal": "ana", "ttl_secs": 1 })).expect(201);
    eventually("the key expires", || !works(&brief));

    let first = acme
        .admin
        .post("/keys", json!({ "principal": "bo", "role": "reader", "name": "ci", "ttl_secs": 86_400 }))
        .expect(201);
    let second = rotate(&first, json!({})).expect(201);
    assert_has(&second, json!({ "principal": "bo", "role": "reader", "name": "ci" }));
    assert!(
        works(&first)
            && works(&second)
            && (86_000..=86_401).contains(&seconds_from_now(&second["expires_at"]))
    );
    let third = rotate(&second, json!({ "grace_secs": 0 })).expect(201);
    assert!(!works(&second) && works(&third));
    assert_eq!(
        column(&acme.admin.get("/keys?principal=bo").ok()["keys"], "status"),
        ["active", "expired", "active"]
    );
    acme.assert_trail_verifies();
}

fn the_fleet_key_cannot_speak_for_one_who_has_a_key(site: Site) {
    let daemon = site.set("API_KEY", "fleet").set("ADMIN_AGENT_IDS", "boss").serve_unsigned();
    let fleet = daemon.key("fleet");
    fleet.agent("ana").store("Hers", "sesame");
    let issued = fleet.agent("boss").post("/keys", json!({ "principal": "ana" })).expect(201);
    assert_eq!(daemon.key(&text(&issued["key"])).recall("sesame"), ["Hers"]);
    fleet.agent("ana").get("/memories").refused(403, "FORBIDDEN");
    fleet.get("/memories?as_agent=ana").refused(403, "FORBIDDEN");
    fleet
        .post("/memories", json!({ "title": "Forged", "content": "x", "agent_id": "ana" }))
        .refused(403, "FORBIDDEN");
    fleet.agent("boss").post("/tenants", json!({ "name": "mine" })).refused(403, "FORBIDDEN");
    fleet.agent("boss").post("/principals/bo/disable", json!({})).refused(404, "NOT_FOUND");
    fleet.agent("boss").post("/principals/bo/disable", json!({ "force": true })).ok();
    fleet.agent("bo").get("/memories").refused(401, "UNAUTHORIZED");
}

fn one_who_leaves_loses_everything_and_their_memories_are_handed_over(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, second_key, bo, signer) =
        (acme.writer("ana"), acme.writer("ana"), acme.writer("bo"), Agent::new("ana"));
    ana.put("/agents/ana/pubkey", signer.binding(&acme.id)).ok();
    let write = signer.sign_request_with(
        "store",
        json!({ "title": "Runbook", "content": "Restart it" }),
        json!({ "tenant": acme.id }),
    );
    let id = text(&ana.post("/memories", write).expect(201)["id"]);
    ana.post("/archive", json!({ "ids": [ana.store_with("Old", "x", json!({ "namespace": "attic" }))] }))
        .ok();
    let proof = ana.get(&format!("/memories/{id}/history")).ok()["revisions"][0]["proof"].take();
    let mut stream = SseMcp::connect(&ana);

    let disabled = acme.admin.post("/principals/ana/disable", json!({})).ok();
    assert_has(&disabled, json!({ "api_keys_revoked": 2, "signing_keys_revoked": 1 }));
    second_key.get("/memories").refused(401, "UNAUTHORIZED");
    stream.events.read_to_end(&mut Vec::new()).unwrap();
    acme.admin.post("/keys", json!({ "principal": "ana" })).refused(409, "CONFLICT");

    acme.admin.post("/reown", json!({ "to": "bo" })).blames("from");
    acme.admin.post("/reown", json!({ "from": "ana", "to": "boo" })).blames("to");
    let dry = acme
        .admin
        .post("/reown", json!({ "from": "ana", "to": "bo", "namespace": "attic", "dry_run": true, "include_private": true }))
        .ok();
    assert_has(&dry, json!({ "matched": 1, "reowned": 0 }));
    assert!(bo.recall("restart").is_empty());
    assert_eq!(
        acme.admin.post("/reown", json!({ "from": "ana", "to": "bo", "include_private": true })).ok()["reowned"],
        2
    );
    assert_eq!(bo.recall("restart"), ["Runbook"]);
    let memory = bo.memory(&id);
    assert_has(&memory, json!({ "owner": "bo", "signed_by": "ana" }));
    assert_has(&memory["metadata"], json!({ "agent_id": "ana", "attest_level": "agent_attested" }));
    assert_eq!(bo.get(&format!("/memories/{id}/history")).ok()["revisions"][1]["proof"], proof);
    assert_eq!(
        acme.admin.post("/quota/status", json!({ "agent_id": "ana" })).ok()["current_storage_bytes"],
        0
    );
    acme.assert_trail_verifies();

    acme.admin.post("/principals/ana/enable", json!({})).ok();
    ana.get("/memories").refused(401, "UNAUTHORIZED");
    assert!(acme.writer("ana").recall("restart").is_empty());
}

fn a_principal_binds_its_own_key_only_with_proof(site: Site) {
    let daemon = site.serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let (ana, bo, signer) = (acme.writer("ana"), acme.writer("bo"), Agent::new("ana"));
    ana.put("/agents/ana/pubkey", json!({ "pubkey": signer.public_key() })).refused(403, "FORBIDDEN");
    ana.put("/agents/ana/pubkey", signer.binding(agent::DEFAULT_TENANT)).refused(403, "ATTESTATION_FAILED");
    bo.put("/agents/bo/pubkey", signer.binding(&acme.id)).refused(403, "ATTESTATION_FAILED");
    bo.put("/agents/ana/pubkey", signer.binding(&acme.id)).refused(403, "FORBIDDEN");
    ana.put("/agents/ana/pubkey", signer.binding(&acme.id)).ok();
    assert_eq!(ana.delete("/agents/ana/pubkey").ok()["revoked"], 1);
}

fn no_secret_reaches_a_log_an_error_or_a_table(site: Site) {
    let daemon = site.set("LOG", "trace").serve_tenants();
    let acme = Tenant::create(&daemon, "acme");
    let key = text(&acme.issue("ana", "writer")["key"]);
    let (secret, wrong) = (key.rsplit('_').next().unwrap(), format!("{key}0"));
    daemon.get(&format!("/memories?api_key={key}")).ok();
    daemon.bearer(&key).get("/memories").ok();
    for refusal in [
        daemon.key(&wrong).get("/memories").refused(401, "UNAUTHORIZED"),
        daemon
            .key(&key)
            .post("/memories", json!({ "title": "Mine", "content": key }))
            .refused(400, "SECRET_DETECTED"),
        acme.admin.post("/keys", json!({ "principal": "ana", "name": key })).refused(400, "SECRET_DETECTED"),
        acme.admin.delete(&format!("/keys/{key}")).refused(400, "VALIDATION_FAILED"),
        acme.admin.get("/keys").ok(),
        acme.admin.get("/audit").ok(),
    ] {
        assert!(!refusal.to_string().contains(secret), "{refusal}");
    }
    let run = site.set("LOG", "trace").set("API_KEY", &wrong).run(&["--url", &daemon.url, "list"]);
    assert!(!run.fails(4, "wrong").contains(secret));
    for secret in [secret, OPERATOR_TOKEN] {
        assert_eq!(site.places_holding(secret), Vec::<String>::new());
    }
}
