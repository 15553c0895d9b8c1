//! Signed writes, in both envelopes.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::agent::{Agent, enrol};
use crate::support::mcp::{Mcp, StdioMcp, on_every_transport};
use crate::support::*;

on_both_databases!(
    a_refused_request_does_not_use_up_its_signature,
    all_that_was_signed_is_screened_and_bounded,
    a_memory_names_its_signer_whatever_the_agent_is_called,
    the_vectors_of_0_10_verify,
    the_policy_decides_which_surfaces_must_sign,
    a_forgery_is_refused_on_every_surface_under_every_policy,
    each_bulk_row_is_verified,
    the_full_envelope_covers_everything,
    a_replay_changes_nothing_even_after_a_delete,
    edits_decide_whether_the_head_stays_attested,
    malformed_and_stale_signatures_are_bad_input,
    a_versioned_title_is_signed_as_it_is_stored,
    keys_are_bound_by_admins_and_revoked_for_good,
    the_cli_and_stdio_server_sign_locally_and_remotely,
    a_redacted_write_keeps_neither_secret_nor_signature,
);

fn note(title: &str) -> Value {
    json!({ "title": title, "content": "Something true" })
}

fn the_vectors_of_0_10_verify(site: Site) {
    let vectors: Value = serde_json::from_str(include_str!("../fixtures/signing-vectors.json")).unwrap();
    let daemon = site.set("MAX_CLOCK_SKEW_SECS", "4000000000").serve();
    assert_eq!(vectors["write"].as_array().unwrap().len(), 5);
    for vector in vectors["write"].as_array().unwrap() {
        let agent_id = text(&vector["agent_id"]);
        enrol(&daemon, &agent_id, &text(&vector["public_key_b64url"]));
        let (api, request) = (
            daemon.agent(&agent_id),
            with(vector["request"].clone(), json!({ "signature": vector["signature_b64"] })),
        );
        let memory = api.memory(&text(&api.post("/memories", request.clone()).expect(201)["id"]));
        assert_has(
            &memory,
            json!({ "cid": vector["cid"], "created_at": request["created_at"], "title": request["title"] }),
        );
        assert_eq!(memory["metadata"]["attest_level"], "agent_attested");
    }
}

fn the_policy_decides_which_surfaces_must_sign(site: Site) {
    for (policy, rest_create_passes, others_pass) in
        [("", false, true), ("1", false, false), ("0", true, true)]
    {
        let site = site.set("REQUIRE_AGENT_ATTESTATION", policy);
        let daemon = site.serve();
        let name = format!("agent{policy}");
        let (agent, api) = (Agent::enrolled(&daemon, &name), daemon.agent(&name));
        let id = text(&api.post("/memories", agent.sign_write(note("Signed"))).expect(201)["id"]);

        let bulk = json!([agent.sign_write(note("Signed row")), note("Unsigned row")]);
        for answer in [api.post("/memories", note("Unsigned")), api.post("/memories/bulk", bulk)] {
            assert_eq!(answer.status < 300, rest_create_passes, "policy `{policy}`: {}", answer.body);
            if !rest_create_passes {
                assert!(
                    text(&answer.refused(403, "ATTESTATION_FAILED")["error"])
                        .contains("ai-memory store --sign")
                );
                assert!(api.search("row").is_empty());
            }
        }
        assert_eq!(
            api.put(&format!("/memories/{id}"), json!({ "content": "Edited" })).status == 200,
            others_pass
        );
        assert_eq!(site.run(&["store", "-T", "By CLI", "-c", "x"]).code, if others_pass { 0 } else { 4 });
        for mut client in on_every_transport(&site, &daemon, &name) {
            let stored = client.try_call("store", note("By MCP"));
            assert!(stored.map_or_else(
                |why| !others_pass && why.contains("ATTESTATION_FAILED"),
                |said| others_pass && said.contains("claimed")
            ));
            let rows = client.call("bulk_store", json!({ "memories": [note("Row by MCP")] }));
            assert_eq!(rows["errors"].as_array().unwrap().is_empty(), others_pass, "{rows}");
            assert_eq!(
                client.call("store", agent.sign_write(note("Signed by MCP")))["attest_level"],
                "agent_attested"
            );
        }
    }
}

fn a_forgery_is_refused_on_every_surface_under_every_policy(site: Site) {
    Agent::enrolled(&site.serve(), "ana");
    site.run(&["identity", "generate", "--agent-id", "ana"]).ok();
    let forger = Agent::new("ana");
    for policy in ["", "1", "0"] {
        let site = site.set("REQUIRE_AGENT_ATTESTATION", policy);
        let daemon = site.serve();
        let mut clients = on_every_transport(&site, &daemon, "ana");
        for forged in [forger.sign_write(note("Forged")), forger.sign_request("store", note("Forged"))] {
            daemon.agent("ana").post("/memories", forged.clone()).refused(403, "ATTESTATION_FAILED");
            for client in &mut clients {
                assert!(client.try_call("store", forged.clone()).unwrap_err().contains("ATTESTATION_FAILED"));
            }
        }
        let store = ["store", "--agent-id", "ana", "--sign", "-T", "Forged", "-c", "x"];
        site.run(&store).fails(4, "does not match");
        site.set("URL", &daemon.url).run(&store).fails(4, "does not match");
    }
    assert_eq!(site.count("memories"), 0);
}

fn each_bulk_row_is_verified(site: Site) {
    let daemon = site.serve();
    let (ana, forger) = (Agent::enrolled(&daemon, "ana"), Agent::new("ana"));
    let twice = ana.sign_write(note("Twice"));
    let rows = json!([
        ana.sign_write(note("First")),
        forger.sign_write(note("Forged")),
        with(ana.sign_write(note("Tampered")), json!({ "content": "Something else" })),
        ana.sign_request("store", note("Full")),
        twice,
        twice,
        forger.sign_request("store", note("Forged last")),
    ]);
    let answer = daemon.agent("ana").post("/memories/bulk", rows).ok();
    let refusals: Vec<Value> =
        answer["errors"].as_array().unwrap().iter().map(|row| json!([row["index"], row["code"]])).collect();
    assert_eq!(
        Value::from(refusals),
        json!([
            [1, "ATTESTATION_FAILED"],
            [2, "ATTESTATION_FAILED"],
            [5, "REPLAYED"],
            [6, "ATTESTATION_FAILED"]
        ])
    );
    assert_eq!(sorted(daemon.search("true")), ["First", "Full", "Twice"]);
}

fn the_full_envelope_covers_everything(site: Site) {
    let daemon = site.serve();
    let (agent, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    enrol(&daemon, "twin", &agent.public_key());
    let signed = agent.sign_request("store", with(note("Whole"), json!({ "tags": ["a"], "priority": 3 })));
    let attestation =
        |change| with(signed.clone(), json!({ "attestation": with(signed["attestation"].clone(), change) }));
    for tampered in [
        with(signed.clone(), json!({ "priority": 10 })),
        with(signed.clone(), json!({ "scope": "collective" })),
        attestation(json!({ "nonce": "another" })),
        attestation(json!({ "signed_at": time_in(-9) })),
        agent.sign_request("update", note("Whole")),
        agent.sign_request_with(
            "store",
            note("Whole"),
            json!({ "tenant": "11111111-1111-1111-1111-111111111111" }),
        ),
    ] {
        ana.post("/memories", tampered).refused(403, "ATTESTATION_FAILED");
    }
    ana.post("/memories?tier=long", signed.clone()).refused(403, "ATTESTATION_FAILED");
    daemon.agent("twin").post("/memories", signed.clone()).refused(403, "ATTESTATION_FAILED");

    let id = text(&ana.post("/memories", signed.clone()).expect(201)["id"]);
    let proof = ana.get(&format!("/memories/{id}/history")).ok()["revisions"][0]["proof"].take();
    assert_has(
        &proof,
        with(signed["attestation"].clone(), json!({ "operation": "store", "agent_id": "ana" })),
    );
    assert_eq!(with(proof["input"].clone(), json!({ "attestation": signed["attestation"] })), signed);
    assert_eq!(proof["key_id"], daemon.get("/agents").ok()["agents"][0]["keys"][0]["key_id"]);

    let delete = |signer: &Agent| {
        ana.send(
            Method::DELETE,
            &format!("/memories/{id}"),
            Some(signer.sign_request("delete", json!({ "id": id }))),
        )
    };
    delete(&Agent::new("ana")).refused(403, "ATTESTATION_FAILED");
    delete(&agent).ok();
}

fn a_replay_changes_nothing_even_after_a_delete(site: Site) {
    let mut daemon = site.serve();
    let agent = Agent::enrolled(&daemon, "ana");
    let merging = with(note("Plan"), json!({ "on_conflict": "merge" }));
    for signed in [agent.sign_write(merging.clone()), agent.sign_request("store", merging)] {
        let ana = daemon.agent("ana");
        let id = text(&ana.post("/memories", signed.clone()).expect(201)["id"]);
        let edited = ana.put(&format!("/memories/{id}"), json!({ "content": "Corrected" })).ok();
        assert_eq!(ana.post("/memories", signed.clone()).refused(409, "REPLAYED")["existing_id"], id);
        if let Some(signature) = signed["signature"].as_str() {
            // Neither another spelling of the signature nor an uncovered field makes it new.
            let respelled = signature.trim_end_matches('=').replace('+', "-").replace('/', "_");
            ana.post(
                "/memories",
                with(signed.clone(), json!({ "signature": respelled, "scope": "collective" })),
            )
            .refused(409, "REPLAYED");
        }
        assert_eq!(ana.memory(&id), edited);

        ana.delete(&format!("/memories/{id}")).ok();
        daemon = site.serve();
        let (mut ana, entries) = (daemon.agent("ana"), site.count("journal"));
        ana.post("/memories", signed.clone()).refused(409, "REPLAYED");
        assert_eq!(ana.post("/memories/bulk", json!([signed])).ok()["created"], 0);
        assert!(ana.try_call("store", signed).unwrap_err().contains("REPLAYED"));
        assert_eq!((site.count("memories"), site.count("journal")), (0, entries));
    }

    let ana = daemon.agent("ana");
    let id = ana.post("/memories", agent.sign_write(note("Shelved"))).expect(201)["id"].take();
    let archive = agent.sign_request("archive", json!({ "ids": [id] }));
    ana.post("/archive", archive.clone()).ok();
    ana.post(&format!("/archive/{}/restore", text(&id)), json!({})).ok();
    ana.post("/archive", archive).refused(409, "REPLAYED");
}

fn edits_decide_whether_the_head_stays_attested(site: Site) {
    let daemon = site.serve();
    let (agent, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let id = text(&ana.post("/memories", agent.sign_write(note("Fact"))).expect(201)["id"]);
    let (path, first_revision) = (format!("/memories/{id}"), ana.memory(&id)["revision"].take());
    let level_after = |edit: Value| ana.put(&path, edit).ok()["metadata"]["attest_level"].take();
    let signed = |edit: Value| agent.sign_request("update", with(edit, json!({ "id": id })));

    assert_eq!(level_after(signed(json!({ "priority": 6 }))), "agent_attested");
    assert_eq!(
        level_after(json!({ "content": "Unsigned", "metadata": { "attest_level": "agent_attested" } })),
        "claimed"
    );
    assert_eq!(level_after(signed(json!({ "priority": 7 }))), "claimed");
    assert_eq!(level_after(signed(json!({ "content": "Signed again" }))), "agent_attested");

    let on = |parent: &Value| {
        agent.sign_request_with(
            "update",
            json!({ "id": id, "content": "On a parent" }),
            json!({ "parent": parent }),
        )
    };
    ana.put(&path, on(&first_revision)).refused(409, "VERSION_CONFLICT");
    ana.put(&path, on(&ana.memory(&id)["revision"])).ok();
}

fn malformed_and_stale_signatures_are_bad_input(site: Site) {
    let daemon = site.serve();
    let (agent, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let signed_at =
        |seconds| agent.sign_write(with(note("Timed"), json!({ "created_at": time_in(seconds) })));
    ana.post("/memories", signed_at(-400)).blames("created_at");
    ana.post("/memories", signed_at(400)).blames("created_at");
    ana.post("/memories", with(signed_at(0), json!({ "created_at": null }))).blames("created_at");
    ana.post("/memories", with(signed_at(0), json!({ "signature": "not base64!" }))).blames("signature");
    ana.post("/memories", with(note("Odd"), json!({ "attestation": { "nonce": "1" } })))
        .blames("attestation.signature");
    ana.post(
        "/memories",
        agent.sign_request_with("store", note("Old"), json!({ "signed_at": time_in(-400) })),
    )
    .blames("attestation.signed_at");
    ana.post("/memories", signed_at(-200)).expect(201);

    let keyless = Agent::new("bo").sign_write(note("No key"));
    daemon.agent("bo").post("/memories", keyless.clone()).refused(403, "ATTESTATION_FAILED");
    assert_eq!(daemon.agent("bo").call("store", keyless)["attest_level"], "claimed");
}

fn a_versioned_title_is_signed_as_it_is_stored(site: Site) {
    let daemon = site.serve();
    let (agent, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let versioned = |signed_title| {
        with(agent.sign_write(note(signed_title)), json!({ "title": "Log", "on_conflict": "version" }))
    };
    ana.post("/memories", versioned("Log")).expect(201);
    ana.post("/memories", versioned("Log")).refused(403, "ATTESTATION_FAILED");
    assert_has(
        &ana.post("/memories", versioned("Log (2)")).expect(201),
        json!({ "title": "Log (2)", "attest_level": "agent_attested" }),
    );
}

fn keys_are_bound_by_admins_and_revoked_for_good(site: Site) {
    let daemon = site.serve();
    let (laptop, desktop, intruder) =
        (Agent::enrolled(&daemon, "ana"), Agent::enrolled(&daemon, "ana"), Agent::new("ana"));
    let (ana, path) = (daemon.agent("ana"), "/agents/ana/pubkey");
    let writes = |signer: &Agent| {
        ana.post("/memories", signer.sign_write(note(&rand::random::<u64>().to_string()))).status
    };

    ana.put(path, json!({ "pubkey_b64": intruder.public_key() })).refused(403, "FORBIDDEN");
    daemon
        .agent("bo")
        .post("/agents", json!({ "agent_id": "ana", "agent_type": "system" }))
        .refused(403, "FORBIDDEN");
    ana.post("/agents", json!({ "agent_id": "ana", "agent_type": "human", "capabilities": ["review"] }))
        .expect(201);
    daemon
        .put("/agents/nobody/pubkey", json!({ "pubkey_b64": intruder.public_key() }))
        .refused(404, "NOT_FOUND");
    daemon.put(path, json!({ "pubkey_b64": format!("AQ{}", "A".repeat(41)) })).blames("pubkey");
    assert_eq!([&laptop, &desktop, &intruder].map(writes), [201, 201, 403]);

    let listed = daemon.get("/agents").ok()["agents"][0].take();
    assert_has(&listed, json!({ "agent_id": "ana", "agent_type": "human", "capabilities": ["review"] }));
    assert_eq!(
        daemon.delete(&format!("{path}?key_id={}", text(&listed["keys"][0]["key_id"]))).ok()["revoked"],
        1
    );
    assert_eq!([&laptop, &desktop].map(writes), [403, 201]);
    daemon.put(path, json!({ "pubkey_b64": laptop.public_key() })).refused(409, "CONFLICT");
    let successor = Agent::new("ana");
    daemon.put(path, json!({ "pubkey_b64": successor.public_key(), "replace": true })).ok();
    assert_eq!([&desktop, &successor].map(writes), [403, 201]);
}

fn the_cli_and_stdio_server_sign_locally_and_remotely(site: Site) {
    let site = site.set("REQUIRE_AGENT_ATTESTATION", "1");
    let daemon = site.serve();
    for (name, site) in [("acme/local", site.clone()), ("acme/remote", site.set("URL", &daemon.url))] {
        site.run(&["store", "--agent-id", name, "--sign", "-T", "t", "-c", "c"])
            .fails(1, "identity generate");
        site.run(&["identity", "generate", "--agent-id", name, "--bind"]).ok();
        let site = site.set("AGENT_ID", name);
        let stored = site.json(&[
            "store",
            "--sign",
            "-T",
            "Größe",
            "-c",
            "1.50 €",
            "--confidence",
            "0.7",
            "--metadata",
            r#"{"é":1e3}"#,
        ]);
        assert_has(&stored, json!({ "attest_level": "agent_attested", "agent_id": name }));
        let id = text(&stored["id"]);
        assert_eq!(
            site.json(&["update", &id, "--sign", "-c", "2 €"])["metadata"]["attest_level"],
            "agent_attested"
        );
        site.run_with_input(&["bulk", "-", "--sign"], note("Row").to_string()).ok();
        site.run(&["delete", &id, "--sign"]).ok();
        let mut server = StdioMcp::start(&site, &["--sign"]);
        server.initialize("editor");
        assert_eq!(server.call("store", note("By MCP"))["attest_level"], "agent_attested");
    }
}

fn a_redacted_write_keeps_neither_secret_nor_signature(site: Site) {
    let daemon = site.set("SECRET_SCREEN_MODE", "redact").serve();
    let (agent, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let secret = format!("ghp_{}", "a1".repeat(18));
    let signed =
        agent.sign_request("store", json!({ "title": "CI", "content": format!("Token {secret} works") }));
    let memory = ana.memory(&text(&ana.post("/memories", signed.clone()).expect(201)["id"]));
    assert_eq!(memory["content"], "Token [REDACTED:github_token] works");
    assert_eq!(memory["metadata"]["attest_level"], "claimed");
    ana.post("/memories", signed).refused(409, "REPLAYED");
    assert_eq!(site.places_holding(&secret), Vec::<String>::new());
}

fn a_refused_request_does_not_use_up_its_signature(site: Site) {
    let daemon = site.serve();
    let (agent, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let id = text(&ana.post("/memories", agent.sign_write(note("Shelved"))).expect(201)["id"]);
    let restore = agent.sign_request("archive_restore", json!({ "id": id }));
    let path = format!("/archive/{id}/restore");
    let purge = agent.sign_request("archive_purge", json!({ "all": true }));
    ana.post(&path, restore.clone()).refused(404, "NOT_FOUND");
    assert_eq!(ana.send(Method::DELETE, "/archive", Some(purge.clone())).ok()["purged"], 0);

    ana.post("/archive", json!({ "ids": [id] })).ok();
    ana.send(Method::DELETE, "/archive", Some(purge)).refused(409, "REPLAYED");
    ana.post(&path, restore).ok();
    let on_a_parent = agent.sign_request_with("archive", json!({ "ids": [id] }), json!({ "parent": "abc" }));
    ana.post("/archive", on_a_parent).blames("attestation.parent");
}

fn all_that_was_signed_is_screened_and_bounded(site: Site) {
    let daemon = site.serve();
    let (agent, ana) = (Agent::enrolled(&daemon, "ana"), daemon.agent("ana"));
    let store = |more| ana.post("/memories", agent.sign_request("store", with(note("Extra"), more)));
    let secret = format!("ghp_{}", "a1".repeat(18));
    assert_eq!(store(json!({ "entity_id": secret })).refused(400, "SECRET_DETECTED")["field"], "entity_id");
    // The server drops this key from the memory, so only the signed request would hold it.
    let dropped = |value| store(json!({ "metadata": { "attest_level": value } }));
    dropped(json!(secret)).refused(400, "SECRET_DETECTED");
    dropped((0..100).fold(json!(1), |inner, _| json!([inner]))).blames("attestation");
    ana.post("/archive", json!({ "ids": [], "reason": secret })).refused(400, "SECRET_DETECTED");
}

fn a_memory_names_its_signer_whatever_the_agent_is_called(site: Site) {
    site.run(&["identity", "generate", "--agent-id", "ana", "--bind"]).ok();
    let mut server = StdioMcp::start(&site.set("AGENT_ID", "ana"), &["--sign"]);
    let id = text(&server.call("store", with(note("Whose"), json!({ "agent_id": "bo" })))["id"]);
    assert_has(&site.json(&["get", &id]), json!({ "owner": "ana", "signed_by": "ana" }));
    assert!(site.run(&["list"]).ok().contains("signed by ana"));
}
